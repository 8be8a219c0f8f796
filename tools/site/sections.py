"""The built pages as plain text, a section at a time."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pylatexenc.latex2text import LatexNodes2Text
from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..pages.book import read

RECORDS = "section[id]:not(#exercise-content), div.exercise, dl.py"
HEADINGS = "h1, h2, h3, h4, h5, h6, .admonition-title, dt"
LEFT_OUT = ".headerlink, .onlyprint, .section-number, .toctree-wrapper, details.hide, script, "
LEFT_OUT += "figcaption .caption-number"
UNREADABLE = ".cell_input, .output, div.math, pre"
SUBSCRIPTS = str.maketrans("0123456789ijkmnu", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₘₙᵤ")
LATEX = LatexNodes2Text()


@dataclass(frozen=True)
class Section:
    docname: str
    anchor: str
    page: str
    title: str
    text: str  # without its subsections, and with … for each piece of code or displayed maths
    calls: list[str]  # the library functions that it uses
    last_link: str  # the first link of its last paragraph

    @property
    def address(self) -> str:
        return f"{self.docname}.html#{self.anchor}"


def sections(html: Path, docname: str) -> Iterator[Section]:
    (article,) = LexborHTMLParser(read(html / f"{docname}.html")).css("article.bd-article")
    _replace(article, LEFT_OUT, "")
    for maths in article.css("span.math"):
        maths.replace_with(_as_text(maths.text()))
    page = _text(article.css("h1")[0])
    # Innermost first, so that each piece of text belongs to one section.
    for element in reversed(article.css(RECORDS)):
        heading = element.css(HEADINGS)[0]
        anchor = element.id or heading.id or ""
        title = anchor.removeprefix("depdata.") if heading.tag == "dt" else _text(heading)
        heading.decompose()
        calls = sorted(set(re.findall(r"\bdd\.(\w+)\(", element.text())))
        links = [str(link.attributes["href"]) for link in element.css("p:last-child > a[href]")]
        _replace(element, UNREADABLE, " … ")
        for row in element.css("tr"):
            row.replace_with(f" {'; '.join(map(_text, row.css('th, td')))}. ")
        text = re.sub("(… )+", "… ", _text(element))
        element.decompose()
        if anchor:
            yield Section(docname, anchor, page, title, text, calls, "".join(links[:1]))


def _replace(within: LexborNode, selector: str, text: str) -> None:
    while found := within.css_first(selector):
        found.replace_with(text)


@functools.cache
def _as_text(tex: str) -> str:
    text = LATEX.latex_to_text(tex[2:-2].replace(r"\operatorname", r"\text"))
    text = re.sub(r"_([\dijkmnu]+)(?![a-z])", lambda found: found[1].translate(SUBSCRIPTS), text)
    return text.replace("^2", "²").replace("^⊤", "ᵀ").strip()


def _text(element: LexborNode) -> str:
    return " ".join(element.text().split())
