"""The book's pages, as listed in _toc.yml."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml


class BookError(Exception):
    """A problem that the user can fix, reported without a traceback."""


@dataclass(frozen=True)
class Page:
    root: Path
    docname: str  # as in _toc.yml: "chapters/gee"

    @property
    def name(self) -> str:
        return self.docname.rpartition("/")[2]

    @property
    def md(self) -> Path:
        return self.root / f"{self.docname}.md"

    @property
    def ipynb(self) -> Path:
        return self.root / f"{self.docname}.ipynb"

    @property
    def is_solution(self) -> bool:
        return self.docname.startswith("solutions/")

    @property
    def is_paired(self) -> bool:
        return self.md.exists() and read(self.md).startswith("---\njupytext:")


@dataclass(frozen=True)
class Book:
    root: Path

    @property
    def config(self) -> dict[str, Any]:
        return yaml.safe_load(read(self.root / "_config.yml"))

    @property
    def toc(self) -> dict[str, Any]:
        return yaml.safe_load(read(self.root / "_toc.yml"))

    @property
    def pages(self) -> list[Page]:
        toc = self.toc
        files = [entry["file"] for part in toc["parts"] for entry in part["chapters"]]
        return [Page(self.root, file) for file in [toc["root"], *files]]

    @property
    def chapters(self) -> list[Page]:
        """The numbered chapters, in order."""
        parts = [part for part in self.toc["parts"] if part.get("numbered")]
        return [Page(self.root, entry["file"]) for part in parts for entry in part["chapters"]]

    @property
    def notebooks(self) -> list[Page]:
        return [page for page in self.pages if page.is_paired]

    def find(self, names: list[str], among: list[Page]) -> list[Page]:
        """The pages with these names, each once."""
        known = {page.name: page for page in among}
        if unknown := [name for name in names if name not in known]:
            raise BookError(
                f"Unknown name: {', '.join(unknown)}. Valid names: {', '.join(known)}.\n"
                "A new page needs a line in _toc.yml and the header shown in docs/writing.md."
            )
        return [known[name] for name in dict.fromkeys(names)]


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def write(path: Path, content: str | bytes) -> None:
    """Replace a file in one step. An unchanged file keeps its time, so Sphinx skips it."""
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_bytes(data)
    draft.replace(path)
