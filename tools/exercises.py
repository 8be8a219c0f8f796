"""Exercise statements, read from the chapters that hold them."""

import re
from dataclasses import dataclass

from . import myst
from .book import Book, BookError, Page, read

PART = re.compile(r"^\*\*\(([a-z])\)\*\*", re.MULTILINE)


@dataclass(frozen=True)
class Exercise:
    label: str
    number: str
    chapter: Page
    source: myst.Directive

    @property
    def heading(self) -> str:
        return f"Exercise {self.number} ({self.source.title})"

    @property
    def parts(self) -> list[str]:
        return PART.findall(self.source.body)

    @property
    def copy(self) -> str:
        """The statement as its solution page shows it."""
        fence = self.source.fence
        return (
            f"{fence}{{admonition}} {self.heading}\n:class: exercise\n\n{self.source.body}\n{fence}"
        )


def exercises(book: Book) -> dict[str, Exercise]:
    """Every exercise by its label, in the book's order."""
    found: dict[str, Exercise] = {}
    for number, chapter in enumerate(book.chapters, 1):
        tokens = myst.PARSER.parse(read(chapter.md)) if chapter.md.exists() else []
        sources = [d for d in map(myst.directive, tokens) if d and d.name == "exercise"]
        for position, source in enumerate(sources, 1):
            label = source.options.get("label", "")
            if not label or label in found:
                raise BookError(
                    f"{chapter.docname}.md: the exercise '{source.title}' needs a :label: "
                    "that no other exercise has."
                )
            found[label] = Exercise(label, f"{number}.{position}", chapter, source)
    return found
