"""Build a few pages on their own and photograph them."""

import shutil
from pathlib import Path

import nbformat
from filelock import FileLock

from . import myst, site
from .book import Book, BookError, Page, read
from .browser import PHONE_WIDTH, chromium, serve, visit
from .refresh import refresh

SLICE_HEIGHT = 1500


def preview(book: Book, pages: list[Page], *, phone: bool, dark: bool) -> None:
    if missing := [f"{page.docname}.md" for page in pages if not page.md.exists()]:
        raise BookError(f"Not written yet: {', '.join(missing)}")
    refresh(book, [page for page in pages if page.is_paired], rerun=False)
    work = book.root / "_build" / "preview" / pages[0].name
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / ".lock"):
        files = site.frame(book)
        for page in book.pages:
            whole = page in pages or (page.name == "references" and (book.root / "references.bib").exists())
            files |= site.page_source(book, page) if whole else _outline(page)
        shutil.rmtree(work / "_build", ignore_errors=True)
        if site.run_sphinx(work, files):
            raise BookError("Sphinx failed: see its message above.")
        _photograph(work / "_build" / "html", pages, work, phone=phone, dark=dark)


def _outline(page: Page) -> dict[str, str | bytes]:
    """Just the page's headings: enough to check links to it, and quick to build."""
    found = myst.headings(read(page.md)) if page.md.exists() else []
    text = "\n\n".join(f"{'#' * level} {title}" for level, title in found) or f"# {page.name}"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text, id="outline")])
    plain = not page.is_paired if page.md.exists() else not page.is_solution and (page.name == "preface" or not page.docname.startswith("chapters/") and page.name != "phrasebook")
    if plain:
        return {f"{page.docname}.md": text}
    return {f"{page.docname}.ipynb": nbformat.writes(notebook)}


def _photograph(html: Path, pages: list[Page], folder: Path, *, phone: bool, dark: bool) -> None:
    width = PHONE_WIDTH if phone else 900
    for old in folder.glob("*.png"):
        old.unlink()
    with serve(html) as address, chromium() as browser:
        tab = browser.new_page(
            viewport={"width": width, "height": SLICE_HEIGHT},
            color_scheme="dark" if dark else "light",
        )
        for page in pages:
            visit(tab, f"{address}{page.docname}.html")
            height = tab.evaluate("document.documentElement.scrollHeight")
            for number, top in enumerate(range(0, height, SLICE_HEIGHT), 1):
                path = folder / f"{page.name}-{number:02}.png"
                tab.screenshot(
                    path=path,
                    full_page=True,
                    clip={"x": 0, "y": top, "width": width, "height": SLICE_HEIGHT},
                )
                print(path)
