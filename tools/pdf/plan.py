"""The order of the printed book, and the number or letter of each page of the site in it."""

from dataclasses import dataclass
from itertools import count
from string import ascii_uppercase

from ..pages.book import Page
from ..pages.exercises import exercises
from ..site.edition import Edition

GLOSSARY, REFERENCES = "docs/glossary", "docs/references"
ROMAN = [(10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I")]


@dataclass(frozen=True)
class Unit:
    page: Page
    kind: str = ""  # "Chapter", "Appendix", "Solution", or nothing if it has no number
    number: str = ""

    def numbered(self, position: int) -> str:
        """The number of one of its figures or equations."""
        prefix = f"S{self.number}" if self.kind == "Solution" else self.number
        return f"{prefix}.{position}" if prefix else str(position)


@dataclass(frozen=True)
class Part:
    units: list[Unit]
    title: str = ""  # a part without one has no page of its own
    number: str = ""


def plan(edition: Edition) -> list[Part]:
    """The front matter, then the parts of _toc.yml, and last the glossary and the references."""
    book, pages = edition.book, {page.docname: page for page in edition.pages}
    back = [Unit(pages.pop(name)) for name in (GLOSSARY, REFERENCES) if name in pages]
    numbers = {page: str(number) for number, page in enumerate(book.chapters, 1)}
    solved = {exercise.solution: exercise.number for exercise in exercises(book).values()}
    parts = [Part([Unit(pages[book.toc["root"]])])]
    part_numbers, letters, in_front = count(1), count(1), True
    for entry in book.toc["parts"]:
        listed = [pages[item["file"]] for item in entry["chapters"] if item["file"] in pages]
        title = entry.get("caption", "")
        if entry.get("numbered"):
            units = [Unit(page, "Chapter", numbers[page]) for page in listed]
            parts.append(Part(units, title, _roman(next(part_numbers)) if title else ""))
            in_front = False
        elif in_front:
            parts[0].units.extend(map(Unit, listed))
        else:
            units = [Unit(page, "Solution", n) for page, n in solved.items() if page in listed]
            others = [page for page in listed if page not in solved]
            units += [Unit(page, "Appendix", _letter(next(letters))) for page in others]
            parts.append(Part(units, title))
    return [part for part in [*parts, Part(back)] if part.units]


def _roman(number: int) -> str:
    return next((s + _roman(number - value) for value, s in ROMAN if value <= number), "")


def _letter(number: int) -> str:
    """A to Z, then AA."""
    rounds, position = divmod(number - 1, len(ascii_uppercase))
    return ascii_uppercase[position] * (rounds + 1)
