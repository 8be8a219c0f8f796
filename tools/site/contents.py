"""The site's table of contents, in which the solutions fold away under their chapters."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..pages import myst
from ..pages.book import Book, read
from ..pages.exercises import Exercise, exercises

ALL_SOLUTIONS = "contents/solutions"


def contents(book: Book, withheld: frozenset[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The table of contents, and the pages that head its groups of solutions."""
    toc, listed = book.toc, {page.docname for page in book.pages} - withheld
    solved = [e for e in exercises(book).values() if e.solution.docname in listed]
    pages, groups, everything = {}, [], []
    for title, name, members in _by_chapter(solved):
        lines = "\n".join(f"- [{_title(e)}](../{e.solution.docname}.ipynb)" for e in members)
        chapter = f"[the chapter](../{members[0].chapter.docname}.ipynb)"
        pages[f"{name}.md"] = (
            f"# Solutions for {title}\n\nThe exercises are in {chapter}.\n\n{lines}\n"
        )
        entries = [{"file": e.solution.docname, "title": _title(e)} for e in members]
        groups.append({"file": name, "title": title.removeprefix("Chapter "), "sections": entries})
        everything.append(f"## {title}\n\n{lines}\n")
    if groups:
        pages[f"{ALL_SOLUTIONS}.md"] = "\n".join(["# Solutions by chapter\n", *everything])

    grouped = {exercise.solution.docname for exercise in solved}
    for part in toc["parts"]:
        entries, part["chapters"] = part["chapters"], []
        for entry in entries:
            if entry["file"] in listed - grouped:
                part["chapters"].append(entry)
            elif entry["file"] in grouped and groups:  # they all go where the first one was
                part["chapters"].append({"file": ALL_SOLUTIONS, "sections": groups})
                groups = []
    toc["parts"] = [part for part in toc["parts"] if part["chapters"]]
    return toc, pages


def _by_chapter(solved: list[Exercise]) -> Iterator[tuple[str, str, list[Exercise]]]:
    for chapter, group in groupby(solved, lambda exercise: exercise.chapter):
        members = list(group)
        title = f"Chapter {members[0].chapter_number}: {myst.headings(read(chapter.md))[0][1]}"
        yield title, f"contents/chapter-{chapter.name}", members


def _title(exercise: Exercise) -> str:
    return f"{exercise.number} {exercise.source.title}"
