"""A Sphinx extension that keeps punctuation on the same line as the maths beside it."""

import re

from docutils import nodes
from sphinx.application import Sphinx

OPENING = re.compile(r"[(\[“‘]+$")
CLOSING = re.compile(r"^[^\s]{1,12}")  # a comma, or the "th" of "jth"


def bind_punctuation(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    for maths in list(doctree.findall(nodes.math)):
        parent = maths.parent
        at = parent.index(maths)
        before, after = _take(parent, at - 1, OPENING), _take(parent, at + 1, CLOSING)
        if before or after:
            pieces = [nodes.Text(before), maths.deepcopy(), nodes.Text(after)]
            parent[at] = nodes.inline("", "", *pieces, classes=["unbroken"])


def _take(parent: nodes.Element, at: int, pattern: re.Pattern[str]) -> str:
    """Cut the match from the child, if that is text."""
    if not 0 <= at < len(parent) or not isinstance(text := parent[at], nodes.Text):
        return ""
    if not (found := pattern.search(text)):
        return ""
    parent[at] = nodes.Text(pattern.sub("", text))
    return found[0]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-resolved", bind_punctuation)
    return {"parallel_read_safe": True}
