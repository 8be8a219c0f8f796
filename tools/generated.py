"""Parts of the appendices that are written from other sources when the site is built."""

import html
import re
from collections.abc import Callable

import pybtex.database
from pybtex.style.formatting.plain import Style

from .book import Book


def references(book: Book) -> str:
    entries = pybtex.database.parse_file(book.root / "references.bib").entries.values()
    style = Style(name_style="lastfirst", abbreviate_names=True)
    return "\n\n".join(
        f"({entry.key})=\n{html.unescape(entry.text.render_as('markdown'))}".replace("\n", " ")
        .replace(")= ", ")=\n", 1)
        for entry in style.format_entries(entries)
    )


GENERATORS: dict[str, Callable[[Book], str]] = {"references": references}


def fill_in(book: Book, text: str) -> str:
    """Replace each `<!-- generated: NAME -->` line."""
    marker = re.compile(r"^<!-- generated: (\w+) -->$", re.MULTILINE)
    return marker.sub(lambda match: GENERATORS[match[1]](book), text)
