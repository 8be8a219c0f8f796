"""What the instructor keeps and git ignores: the secret, and a copy of each handout."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from ..pages.book import Book, BookError, read, write
from .roster import folded


def private_folder(book: Book) -> Path:
    folder = book.root / "private"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def secret(book: Book) -> str:
    path = private_folder(book) / "secret.txt"
    if not path.exists():
        write(path, f"{secrets.token_hex(16)}\n")
        print(f"Made the secret behind the students' data, {path}. Back up that folder.")
    if not (text := read(path).strip()):
        raise BookError(f"{path} is empty. Restore it, or delete it to have a new secret made.")
    return text


@dataclass(frozen=True)
class Issued:
    """A handout as it went out, so that it can be marked after later ones have been made."""

    folder: Path

    @property
    def labels(self) -> list[str]:
        return read(self.folder / "exercises.txt").split()

    @property
    def roster(self) -> list[str]:
        return sorted(path.name for path in (self.folder / "student").iterdir() if path.is_dir())

    def folder_of(self, student: str) -> Path | None:
        if not self.roster:
            return self.folder / "student"
        own = [name for name in self.roster if folded(name) == folded(student)]
        return self.folder / "student" / own[0] if own else None


def keep_handout(book: Book, name: str, labels: list[str], files: dict[str, bytes]) -> None:
    folder = private_folder(book) / "handouts" / name
    for path, content in files.items():
        if path.startswith("student/") and not path.endswith("/problems.html"):
            write(folder / path, content)
    # Last, and every time: this file marks the copy as whole, and dates it.
    (folder / "exercises.txt").write_text("\n".join(labels), encoding="utf-8")


def issued_handouts(book: Book) -> dict[str, Issued]:
    """By name, the latest first."""
    lists = (book.root / "private" / "handouts").glob("*/exercises.txt")
    latest_first = sorted(lists, key=lambda path: -path.stat().st_mtime_ns)
    return {path.parent.name: Issued(path.parent) for path in latest_first}
