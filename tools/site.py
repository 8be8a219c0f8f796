"""Build a site from a staged copy of its sources."""

import subprocess
import sys
from pathlib import Path

import yaml

from .book import Book, Page, read, write
from .generated import fill_in


def page_source(book: Book, page: Page) -> dict[str, str | bytes]:
    if page.is_paired:
        return {f"{page.docname}.ipynb": read(page.ipynb)}
    return {f"{page.docname}.md": fill_in(book, read(page.md))}


def frame(book: Book) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {
        "_config.yml": yaml.safe_dump(book.config),
        "_toc.yml": yaml.safe_dump(book.toc),
    }
    for path in [*book.root.glob("_static/*"), *book.root.glob("docs/**/*.png")]:
        files[path.relative_to(book.root).as_posix()] = path.read_bytes()
    return files


def run_sphinx(work: Path, files: dict[str, str | bytes]) -> int:
    for path in (work / "source").rglob("*"):
        if path.is_file() and path.relative_to(work / "source").as_posix() not in files:
            path.unlink()
    for name, content in files.items():
        write(work / "source" / name, content)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    command += [str(work / "source"), "--path-output", str(work), "-q"]
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode
