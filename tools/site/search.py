"""Index the built site with Pagefind, a section at a time."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

from bs4 import BeautifulSoup, SoupStrainer, Tag
from pylatexenc.latex2text import LatexNodes2Text

from ..pages.book import BookError, Page, read, write

GLOSSARY = "docs/glossary"
RECORDS = "section[id]:not(#exercise-content), div.exercise, dl.py"
UNREADABLE = ".headerlink, .onlyprint, .cell_input, details.hide, .output, div.math, pre, script, "
UNREADABLE += ".toctree-wrapper, .caption-number:not(.admonition-title *), .section-number"
# These mention everything in the chapter, and teach none of it.
RECAPS = {"what-you-will-learn", "summary", "check-yourself", "further-reading", "exercises"}
LATEX = LatexNodes2Text()


@dataclass(frozen=True)
class Section:
    docname: str
    anchor: str
    page: str
    title: str
    body: Tag  # without its subsections

    @property
    def address(self) -> str:
        return f"{self.docname}.html#{self.anchor}"


def build_index(html: Path, pages: list[Page]) -> None:
    sections = [section for page in pages for section in _sections(html, page.docname)]
    terms = _terms_taught(sections)
    shutil.rmtree(html / "pagefind", ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        for section in sections:
            record = _record(section, terms[section.address])
            write(Path(folder, section.docname, f"{section.anchor}.html"), record)
        options = ["--site", folder, "--output-path", str(html / "pagefind"), "--keep-index-url"]
        if subprocess.run([sys.executable, "-m", "pagefind", "--silent", *options]).returncode:
            raise BookError("Pagefind could not index the site: see its message above.")


def _sections(html: Path, docname: str) -> Iterator[Section]:
    article = BeautifulSoup(
        read(html / f"{docname}.html"), "html.parser", parse_only=SoupStrainer("article")
    )
    for element in article.select(UNREADABLE):
        element.extract()
    for maths in article.select("span.math"):
        maths.replace_with(_as_text(maths.text))
    page = _text(article.h1)
    # Innermost first, so that each piece of text belongs to one record.
    for element in reversed(article.select(RECORDS)):
        heading = element.extract().select_one("h1, h2, h3, h4, h5, h6, .admonition-title, dt")
        assert heading
        title = _text(heading.extract().select_one(".descname") or heading)
        if anchor := element.get("id") or heading.get("id"):
            yield Section(docname, str(anchor), page, title, element)


def _as_text(tex: str) -> str:
    text = LATEX.latex_to_text(re.sub(r"\\operatorname", r"\\text", tex[2:-2]))
    return text.replace("^2", "²").replace("^⊤", "ᵀ").strip()


def _text(element: Tag | None) -> str:
    return " ".join(element.text.split()) if element else ""


def _terms_taught(sections: list[Section]) -> dict[str, list[str]]:
    """The glossary's names for what each section teaches, which its text may never use."""
    terms = defaultdict(list)
    for entry in (section for section in sections if section.docname == GLOSSARY):
        paragraphs = {_text(p).partition(":")[0]: p for p in entry.body.select("p")}
        if taught := paragraphs.get("Taught in"):
            others = re.sub(r" \([^()]*\)", "", _text(paragraphs.get("Also")).removeprefix("Also:"))
            address = str(taught.extract().select("a")[0]["href"]).removeprefix("../")
            terms[address] += [entry.title, others]
    return terms


def _record(section: Section, terms: list[str]) -> str:
    teaches = section.docname.startswith("chapters/") and section.anchor not in RECAPS
    for row in section.body.select("tr"):
        row.replace_with(f" {'; '.join(_text(cell) for cell in row.select('th, td'))}. ")
    meta = {"title" if teaches else "heading": section.title, "page": section.page}
    meta |= {"terms": " ".join(terms)}
    tags = "".join(
        f'<meta data-pagefind-meta="{name}[content]" content="{escape(value)}">'
        for name, value in meta.items()
    )
    text = escape(_text(section.body))
    weight = 1 if teaches else 0.5
    return f'<html lang="en"><head>{tags}</head><body><p data-pagefind-weight="{weight}">{text}'
