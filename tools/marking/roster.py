"""Read the class list, and other tables that an instructor keeps in a spreadsheet."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from ..pages.book import BookError

FOLDER_NAME = re.compile(r"\w([\w .@'+-]{0,78}[\w-])?")
ROUNDED_NUMBER = re.compile(r"\d\.\d+E\+\d+", re.IGNORECASE)
RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    delimiter: str
    columns: list[str]  # in lower case
    rows: dict[int, dict[str, str]]  # by the number that a spreadsheet shows


def read_table(path: Path, needed: list[str], errors: str = "strict") -> Table:
    try:
        text = path.read_text(encoding="utf-8-sig", errors=errors)
        for delimiter in ",;\t":  # a spreadsheet's choice depends on its language
            header, *rows = list(csv.reader(io.StringIO(text), delimiter=delimiter)) or [[]]
            columns = [name.strip().casefold() for name in header]
            if all(columns.count(name) == 1 for name in needed):
                padded = ([*map(str.strip, row), *[""] * len(columns)] for row in rows)
                numbered = enumerate((dict(zip(columns, r, strict=False)) for r in padded), 2)
                return Table(delimiter, columns, {n: r for n, r in numbered if any(r.values())})
    except OSError as error:
        raise BookError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeError, csv.Error) as error:
        raise BookError(f"Cannot read {path}. Save it as CSV UTF-8.") from error
    raise BookError(
        f"{path} must be a CSV file whose first row has, once each: {', '.join(needed)}."
    )


def read_roster(path: Path) -> list[str]:
    students: dict[str, int] = {}
    # Only the ids are used, so a name in another encoding does no harm.
    rows = read_table(path, ["id"], errors="replace").rows
    for number, row in rows.items():
        student, where = row["id"], f"{path}, row {number}"
        if not student:
            raise BookError(f"{where} has no id.")
        if ROUNDED_NUMBER.fullmatch(student):
            raise BookError(f"{where}: the id {student} has been rounded. Format the ids as text.")
        if not FOLDER_NAME.fullmatch(folded(student)) or RESERVED_ON_WINDOWS.fullmatch(student):
            raise BookError(
                f"{where}: the id {student!r} cannot name a folder on every computer. Use up to 80 "
                "letters, digits and - _ . @, starting with a letter or digit, and save as UTF-8."
            )
        if (first := students.setdefault(folded(student), number)) != number:
            raise BookError(f"{path}: rows {first} and {number} have the same id, {student}.")
    if not students:
        raise BookError(f"{path} lists no students.")
    return [row["id"] for row in rows.values()]


def folded(student: str) -> str:
    """Ids that some computers would take for the same folder are one id."""
    return unicodedata.normalize("NFC", student).strip().casefold()
