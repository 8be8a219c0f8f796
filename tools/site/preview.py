"""Build a few pages on their own and photograph them."""

from pathlib import Path

from filelock import FileLock
from nbformat.v4 import new_markdown_cell, new_notebook

from ..pages import myst
from ..pages.book import Book, Page
from ..pages.pairs import to_json
from ..pages.refresh import refresh
from ..pages.structure import problems
from .browser import PHONE_WIDTH, chromium, serve, visit
from .build import run_sphinx
from .edition import Edition, Files
from .generated import with_includes

TABLET_WIDTH = 900  # the widest layout without sidebars
SLICE_HEIGHT = 1400


def preview(book: Book, pages: list[Page], *, phone: bool, dark: bool) -> None:
    refresh(book, pages, rerun=False)
    edition = Edition(book)
    files = edition.frame()
    for page in book.pages:
        whole = page in pages or page.name == "references"
        files |= edition.source(page) if whole else _outline(book, page)
    work = book.root / "_build" / "preview" / pages[0].name
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / ".lock"):
        run_sphinx(work, files, fresh=True)
        _photograph(work, pages, PHONE_WIDTH if phone else TABLET_WIDTH, dark)
    for page in pages:
        for problem in problems(book, page) if page.is_paired else []:
            print(f"{page.docname}: {problem}")


def _outline(book: Book, page: Page) -> Files:
    """Just the page's headings: enough to check links to it, and quick to build."""
    written = page.md.exists()
    found = myst.headings(with_includes(page)) if written else [(1, page.name)]
    text = "\n\n".join(f"{'#' * level} {title}" for level, title in found)
    if page.is_paired or (not written and (page.is_solution or page in book.chapters)):
        return {f"{page.docname}.ipynb": to_json(new_notebook(cells=[new_markdown_cell(text)]))}
    return {f"{page.docname}.md": text}


def _photograph(work: Path, pages: list[Page], width: int, dark: bool) -> None:
    for old in work.glob("*.png"):
        old.unlink()
    with serve(work / "html") as address, chromium() as browser:
        tab = browser.new_page(
            viewport={"width": width, "height": SLICE_HEIGHT},
            color_scheme="dark" if dark else "light",
        )
        for page in pages:
            visit(tab, f"{address}{page.docname}.html")
            height = tab.evaluate("document.documentElement.scrollHeight")
            for number, top in enumerate(range(0, height, SLICE_HEIGHT), 1):
                path = work / f"{page.name}-{number:02}.png"
                tab.screenshot(
                    path=path,
                    full_page=True,
                    clip={"x": 0, "y": top, "width": width, "height": SLICE_HEIGHT},
                )
                print(path)
