"""Index the built site with Pagefind, so that each result is a section."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from html import escape
from pathlib import Path

from ..pages.book import BookError, Page, write
from .sections import Section, sections

GLOSSARY = "docs/glossary"
ENTRY = re.compile(r"(.*?)(?: Also: (.*)\.)? Taught in: .*")
# These mention everything in the chapter, and teach none of it.
RECAPS = {"what-you-will-learn", "summary", "check-yourself", "further-reading", "exercises"}


def build_index(html: Path, pages: list[Page]) -> None:
    found = [section for page in pages for section in sections(html, page.docname)]
    # The glossary gives a section the names that its own text may never use.
    terms: dict[str, list[str]] = defaultdict(list)
    for at, entry in enumerate(found):
        if entry.docname == GLOSSARY and (parts := ENTRY.fullmatch(entry.text)):
            others = re.sub(r" \([^()]*\)", "", parts[2] or "")
            terms[entry.last_link.removeprefix("../")] += [entry.title, others]
            terms[entry.address] += [others]
            found[at] = replace(entry, text=parts[1])

    for entry in found:
        if entry.anchor.startswith("depdata."):  # a method is sought without its class
            terms[entry.address].append(entry.anchor.rpartition(".")[2])

    shutil.rmtree(html / "pagefind", ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        for section in found:
            record = _record(section, terms[section.address])
            write(Path(folder, section.docname, f"{section.anchor}.html"), record)
        options = ["--site", folder, "--output-path", str(html / "pagefind"), "--keep-index-url"]
        if subprocess.run([sys.executable, "-m", "pagefind", "--silent", *options]).returncode:
            raise BookError("Pagefind could not index the site: see its message above.")


def _record(section: Section, terms: list[str]) -> str:
    """_static/search.mjs weights these fields, and puts the sections that teach first."""
    teaches = section.docname.startswith("chapters/") and section.anchor not in RECAPS
    fields = {
        "title" if teaches else "heading": section.title,
        "terms" if teaches else "also": "; ".join(terms),
        "calls": " ".join(section.calls),
        "page": section.page,
    }
    head = "".join(
        f'<meta data-pagefind-meta="{name}[content]" content="{escape(value)}">'
        for name, value in fields.items()
    )
    body = f'<p data-pagefind-weight="{1 if teaches else 0.5}">{escape(section.text)}</p>'
    return f'<html lang="en"><head>{head}</head><body>{body}</body></html>'
