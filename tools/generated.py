"""Parts of the appendices that are written from other sources when the site is built."""

import re

import pybtex.database
from pybtex.exceptions import PybtexError
from pybtex.style.formatting.plain import Style

from .book import Book, BookError, read
from .exercises import exercises

MARKER = re.compile(r"^<!-- generated: (references|exercises) -->$", re.MULTILINE)


def bibliography(book: Book) -> str:
    """One paragraph for each entry of references.bib, labelled with its key."""
    style = Style(name_style="lastfirst", abbreviate_names=True)
    try:
        database = pybtex.database.parse_string(read(book.root / "references.bib"), "bibtex")
        entries = list(style.format_entries(database.entries.values()))
    except PybtexError as error:
        raise BookError(f"references.bib: {error}") from error
    return "\n\n".join(
        f"({entry.key})=\n{' '.join(entry.text.render_as('markdown').split())}" for entry in entries
    )


def exercise_table(book: Book) -> str:
    rows = [["Exercise", "Name", "Difficulty", "Time", "Needs"], ["---"] * 5]
    for exercise in exercises(book).values():
        link = f"[{exercise.number} {exercise.source.title}](../{exercise.solution.docname}.ipynb)"
        rows.append([link, f"`{exercise.label}`", *exercise.rating])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def fill_in(book: Book, text: str) -> str:
    """Replace each `<!-- generated: NAME -->` line."""
    generators = {"references": bibliography, "exercises": exercise_table}
    return MARKER.sub(lambda match: generators[match[1]](book), text)
