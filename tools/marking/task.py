"""An exercise as it is set: its marks, its scheme, and each student's version of it."""

import functools
import hmac
import re
import warnings
from dataclasses import dataclass

import numpy as np
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

from ..pages.book import BookError
from ..pages.exercises import Exercise
from ..pages.pairs import code_cells, markdown_cells, read_stored, tags
from .roster import folded
from .scheme import Key, Scheme, load_scheme, plain
from .variant import Variant, replaced

PART_MARKS = re.compile(
    r"^(?:\| *\(([a-z])\) *\| *([\d.]+) *\||\*\*\(([a-z])\) ([\d.]+) marks?\b)", re.MULTILINE
)
FULL_MARKS = 20.0
MOST_DRAWS = 200


@dataclass(frozen=True)
class Version:
    statement: str
    setup: list[str]  # the code of each cell


class Task:
    def __init__(self, exercise: Exercise) -> None:
        self.exercise, self.label = exercise, exercise.label
        self.solution: NotebookNode = read_stored(exercise.solution)
        self.scheme: Scheme = load_scheme(exercise.chapter.root, exercise.label)
        self._check_marks()

    @property
    def notes(self) -> str:
        return "\n\n".join(c.source for c in markdown_cells(self.solution) if "marking" in tags(c))

    @functools.cached_property
    def marks(self) -> dict[str, float]:
        """From the marking notes. Unless they give each part's marks, the exercise is one part."""
        found = {a or c: float(b or d) for a, b, c, d in PART_MARKS.findall(self.notes)}
        return found if found and list(found) == self.exercise.parts else {"": FULL_MARKS}

    def automatic_marks(self, part: str) -> float:
        return sum(answer.marks for answer in self.scheme.of_part(part))

    def _check_marks(self) -> None:
        for part in {answer.part for answer in self.scheme.answers}:
            if self.automatic_marks(part) > self.marks.get(part, 0):
                raise BookError(
                    f"marking/{self.label}.py gives part ({part}) {self.automatic_marks(part):g} "
                    f"marks, but the solution's marking notes give it {self.marks.get(part, 0):g}. "
                    "The notes need a row such as `| (a) | 5 | ... |` for every part."
                )

    def version(self, variant: Variant) -> Version:
        setup = [cell.source for cell in code_cells(self.solution) if "setup" in tags(cell)]
        rating, gap, problem = self.exercise.source.body.partition("\n\n")
        (problem,) = replaced([problem], variant.statement, f"The statement of `{self.label}`")
        note = f"\n\n*{variant.note}*" if variant.note else ""
        return Version(
            rating + gap + problem + note,
            replaced(setup, variant.setup, f"The set-up of `{self.label}`"),
        )

    def key(self, version: Version) -> Key:
        return Key(self.scheme, as_python(version.setup), self.exercise.solution.md.parent)

    def personal(self, secret: str, student: str) -> tuple[Version, Key]:
        """The student's first draw that teaches the lesson, and in which mistakes show."""
        assert self.scheme.draw
        message = f"{folded(student)}/{self.label}"
        seed = hmac.digest(secret.encode(), message.encode(), "sha256")
        rng = np.random.default_rng(int.from_bytes(seed))
        for _ in range(MOST_DRAWS):
            version = self.version(self.scheme.draw(rng))
            with warnings.catch_warnings(action="ignore"):
                if self.is_fair(key := self.key(version)):
                    return version, key
        raise BookError(f"marking/{self.label}.py: its lesson held in none of {MOST_DRAWS} draws.")

    def is_fair(self, key: Key) -> bool:
        quick = [answer for answer in self.scheme.answers if not answer.slow]
        return (
            bool(self.scheme.holds(key))
            and all(answer.accepts(key, plain(key[answer.name])) for answer in quick)  # no NaN
            and not any(a.accepts(key, plain(m.wrong(key))) for a in quick for m in a.mistakes)
        )


def as_python(cells: list[str]) -> str:
    return TransformerManager().transform_cell("\n".join(cells))
