"""Tables, from Markdown and from pandas alike."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bs4 import Tag

from .markup import Code, block, content, expression, text

NUMBER = re.compile(r"[-−+<>]? ?[\d,]*\d(\.\d+)?%?")
FIGURES = re.compile(r"[-−+<>(\[]? ?\d[-−+\d.,e%()\[\]± ]*(?:to [-−\d.]+\)?)?|-?inf|NaN|nan|")


@dataclass
class Cell:
    tag: Tag
    row: int
    column: int
    rows: int
    columns: int

    @property
    def words(self) -> str:
        return " ".join(self.tag.get_text().split())


def table(tag: Tag, write: Callable[[Tag], str]) -> str:
    _raise_index_names(tag)
    cells = _cells(tag)
    if not cells:
        return ""
    head = len(tag.select("thead tr"))
    width = max(cell.column + cell.columns for cell in cells)
    bodies = {id(cell): write(cell.tag) for cell in cells}
    aligns, longest = [], []
    for column in range(width):
        own = [cell for cell in cells if cell.column == column and cell.columns == 1]
        body = [cell for cell in own if cell.row >= head]
        numeric = _is_numeric(body)
        if numeric:
            bodies |= _aligned_numbers(body)
        typed = re.search(r"left|right|center", str(own[0].tag.get("style", ""))) if own else None
        aligns.append(Code(typed[0] if typed else "right" if numeric else "left"))
        longest.append(_longest_words(own, bodies, body if numeric else []))
    written = [
        (cell.column, cell.row, cell.columns, cell.rows, content(bodies[id(cell)]))
        for cell in cells
    ]
    title = tag.find("caption")
    heading = block("table-title", content(write(title))) if isinstance(title, Tag) else ""
    return heading + block("book-table", head, aligns, longest, written)


def _cells(table: Tag) -> list[Cell]:
    """Each cell with its place in the grid, allowing for those that span several."""
    cells, taken = [], set()
    for row, line in enumerate(table.find_all("tr")):
        column = 0
        for tag in line.find_all(["th", "td"], recursive=False):
            while (row, column) in taken:
                column += 1
            rows, columns = (int(str(tag.get(name, "1"))) for name in ("rowspan", "colspan"))
            taken |= {(row + i, column + j) for i in range(rows) for j in range(columns)}
            cells.append(Cell(tag, row, column, rows, columns))
    return cells


def _raise_index_names(table: Tag) -> None:
    """pandas gives the names of the index a row of their own, which paper does not need."""
    if len(rows := table.select("thead tr")) < 2:
        return
    above, names = (row.find_all("th") for row in rows[-2:])
    pairs = list(zip(above, names, strict=False))
    clash = any(upper.get_text().strip() and lower.get_text().strip() for upper, lower in pairs)
    if len(above) == len(names) and not clash:
        for upper, lower in pairs:
            upper.extend(list(lower.contents))
        rows[-1].decompose()


def _is_numeric(body: list[Cell]) -> bool:
    """Whether most of a column's entries are figures, and none of the rest is long."""
    filled = [cell for cell in body if cell.words]
    others = [cell for cell in filled if cell.tag.find(True) or not FIGURES.fullmatch(cell.words)]
    return 2 * len(others) < len(filled) and all(len(cell.words) <= 12 for cell in others)


def _aligned_numbers(body: list[Cell]) -> dict[int, str]:
    """True minus signs, and room after each number so that the decimal points line up."""
    plain = [cell for cell in body if not cell.tag.find(True) and FIGURES.fullmatch(cell.words)]
    tails = {id(c): re.sub(r"^[^.%]*", "", c.words) for c in plain if NUMBER.fullmatch(c.words)}
    widest = max(tails.values(), key=len, default="")
    written = {}
    for cell in plain:
        room = widest[len(tails.get(id(cell), widest)) :]
        signed = re.sub(r"(?<!\d)-", "−", cell.words)
        written[id(cell)] = f"#{expression('figures', signed, room)}"
    return written


def _longest_words(cells: list[Cell], bodies: dict[int, str], whole: list[Cell]) -> list[Code]:
    """A few candidates for the widest thing in a column that no line break can divide."""
    found = {bodies[id(cell)]: len(cell.words) for cell in whole}
    for cell in cells:
        for string in cell.tag.strings:
            parent = string.parent.name if string.parent else ""
            if parent == "tex":
                continue
            for word in string.split():
                is_code = parent == "code"
                markup = f"#{expression('literal', word)}" if is_code else text(word)
                found[markup] = len(word) + is_code * len(word) // 3
    return [content(markup) for markup in sorted(found, key=lambda markup: -found[markup])[:3]]
