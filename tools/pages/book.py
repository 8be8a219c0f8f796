"""The book's pages, as listed in _toc.yml."""

import copy
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml

T = TypeVar("T")
PAIRED_HEADER = re.compile(r"---\n(?:(?!---).*\n)*jupytext:")
GITHUB_REPOSITORY = re.compile(r"https://github\.com/([\w-]+)/([\w.-]+?)(?:\.git)?/?", re.ASCII)

SITE_ADDRESS = re.compile(r"https?://[\w.:/~%-]+", re.ASCII)  # safe to put in a command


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
        return self.md.exists() and bool(PAIRED_HEADER.match(read(self.md)))


@dataclass(frozen=True)
class Repository:
    owner: str
    name: str

    @property
    def url(self) -> str:
        return f"https://github.com/{self.owner}/{self.name}"

    @property
    def site(self) -> str:
        """Where GitHub Pages serves the book."""
        host = f"{self.owner.lower()}.github.io"
        return f"https://{host}/" if self.name.lower() == host else f"https://{host}/{self.name}/"


@dataclass(frozen=True)
class Book:
    root: Path

    @property
    def config(self) -> dict[str, Any]:
        return read_yaml(self.root / "_config.yml")

    @property
    def toc(self) -> dict[str, Any]:
        return read_yaml(self.root / "_toc.yml")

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

    @property
    def site(self) -> str | None:
        """The address at which students read the book, ending in a slash."""
        if not (url := self.config["html"].get("baseurl")):
            return None
        if not SITE_ADDRESS.fullmatch(url):
            raise BookError(
                f"_config.yml: html.baseurl is {url!r}, but must be empty or a plain address that "
                "starts with https://."
            )
        return f"{url.rstrip('/')}/"

    @property
    def repository(self) -> Repository | None:
        if not (url := self.config["repository"]["url"]):
            return None
        if not (match := GITHUB_REPOSITORY.fullmatch(url)):
            raise BookError(
                f"_config.yml: repository.url is {url!r}, "
                "but must be empty or of the form https://github.com/OWNER/NAME."
            )
        return Repository(*match.groups())


def choose(names: list[str], known: dict[str, T]) -> list[T]:
    """Look up names typed by the user, each once."""
    if unknown := [name for name in names if name not in known]:
        raise BookError(f"Unknown name: {', '.join(unknown)}. Valid names: {', '.join(known)}.")
    return [known[name] for name in dict.fromkeys(names)]


def require_written(pages: list[Page]) -> None:
    if missing := [f"{page.docname}.md" for page in pages if not page.md.exists()]:
        raise BookError(f"Listed in _toc.yml, but missing: {', '.join(missing)}")


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


_parse_yaml = functools.cache(yaml.safe_load)  # a class's handouts read the settings many times


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return copy.deepcopy(_parse_yaml(read(path)))
    except yaml.YAMLError as error:
        raise BookError(f"{path.name} is not valid YAML: {error}") from error


def write(path: Path, content: str | bytes) -> None:
    """Replace a file in one step. An unchanged file keeps its time, so Sphinx skips it."""
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_bytes(data)
    draft.replace(path)
