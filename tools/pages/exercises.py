"""Exercise statements, read from the chapters that hold them."""

import functools
import re
from dataclasses import dataclass

from . import myst
from .book import Book, BookError, Page, choose, read

PART = re.compile(r"^\*\*\(([a-z])\)\*\*", re.MULTILINE)
PART_HEADING = re.compile(r"\(([a-z])\)")
RATING = re.compile(
    r"\*Difficulty:\s+(easy|medium|hard)\.\s+Time:\s+([^*]+?)\.\s+Needs:\s+([^*]+?)\.\*"
)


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
    def chapter_number(self) -> str:
        return self.number.partition(".")[0]

    @property
    def solution(self) -> Page:
        return Page(self.chapter.root, f"solutions/{self.label}")

    @property
    def rating(self) -> list[str]:
        """Difficulty, time and prerequisites."""
        if not (match := RATING.match(self.source.body)):
            raise BookError(
                f"{self.chapter.docname}.md: the exercise `{self.label}` must start with a line "
                "like *Difficulty: easy. Time: 1 hour. Needs: Chapter 1.*"
            )
        return [" ".join(field.split()) for field in match.groups()]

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


@functools.cache
def _statements(text: str) -> list[myst.Directive]:
    return [d for d in map(myst.directive, myst.parse(text)) if d and d.name == "exercise"]


def exercises(book: Book) -> dict[str, Exercise]:
    """Every exercise by its label, in the book's order."""
    found: dict[str, Exercise] = {}
    for number, chapter in enumerate(book.chapters, 1):
        sources = _statements(read(chapter.md)) if chapter.md.exists() else []
        for position, source in enumerate(sources, 1):
            label = source.options.get("label", "")
            if not label or label in found:
                raise BookError(
                    f"{chapter.docname}.md: the exercise '{source.title}' needs a :label: "
                    "that no other exercise has."
                )
            found[label] = Exercise(label, f"{number}.{position}", chapter, source)
    return found


def choose_exercises(book: Book, names: list[str]) -> list[Exercise]:
    """The exercises with these labels; a chapter's name stands for all of its exercises."""
    everything = exercises(book).values()
    groups = {exercise.label: [exercise] for exercise in everything}
    for exercise in everything:
        groups.setdefault(exercise.chapter.name, []).append(exercise)
    chosen = {exercise.label: exercise for group in choose(names, groups) for exercise in group}
    return list(chosen.values())


def parts_solved(text: str) -> list[str]:
    """The letters of the headings such as `## (a) ...`."""
    matches = [PART_HEADING.match(title) for level, title in myst.headings(text) if level == 2]
    return [match[1] for match in matches if match]
