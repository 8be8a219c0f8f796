"""The marks that a person enters. Their file is only ever added to."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from ..pages.book import BookError
from .roster import Table, read_table

COLUMNS = ["answer", "out_of", "mark", "comment"]


@dataclass(frozen=True)
class HandMark:
    mark: float | None = None
    comment: str = ""


def row_name(label: str, part: str, student: str) -> str:
    """One piece of text, in which a spreadsheet cannot turn 007 into 7."""
    return f"{label}{f' ({part})' if part else ''} by {student.strip()}"


def read_hand_marks(path: Path) -> dict[str, HandMark]:
    found: dict[str, HandMark] = {}
    for number, row in _table(path).rows.items():
        try:
            mark = float(row["mark"].replace(",", ".")) if row["mark"] else None
        except ValueError:
            mark = math.nan
        if mark is not None and not math.isfinite(mark):
            raise BookError(f"{path}, row {number}: the mark {row['mark']!r} is not a number.")
        if not row["answer"] or row["answer"] in found:
            raise BookError(f"{path}, row {number}: `answer` is empty, or repeats an earlier row.")
        found[row["answer"]] = HandMark(mark, row["comment"])
    return found


def add_rows(path: Path, out_of: dict[str, float]) -> None:
    table, known = _table(path), read_hand_marks(path)
    start = path.read_bytes() if path.exists() else b""
    new = [{"answer": name, "out_of": f"{n:g}"} for name, n in out_of.items() if name not in known]
    if not new:
        return
    with path.open("a", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, table.columns, delimiter=table.delimiter)
        if not start:
            writer.writeheader()
        elif not start.endswith(b"\n"):
            file.write("\r\n")
        writer.writerows(new)


def _table(path: Path) -> Table:
    return read_table(path, COLUMNS) if path.exists() else Table(",", COLUMNS, {})
