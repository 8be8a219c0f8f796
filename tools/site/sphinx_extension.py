"""The book's adjustments to Sphinx."""

from docutils import nodes
from sphinx.application import Sphinx


def register_anchors(app: Sphinx, doctree: nodes.document) -> None:
    """Let `page.md#name` reach labels such as bibliography keys; MyST knows only headings."""
    slugs = app.env.metadata[app.env.docname].setdefault("myst_slugs", {})
    for name, explicit in doctree.nametypes.items():
        if explicit:
            slugs.setdefault(name, (0, doctree.nameids[name], name))


def leave_search_to_pagefind(app: Sphinx) -> None:
    app.builder.search = False  # type: ignore[attr-defined]


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("tools.site.charts")
    app.connect("builder-inited", leave_search_to_pagefind)
    app.connect("doctree-read", register_anchors)
    return {"parallel_read_safe": True}
