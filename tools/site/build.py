"""Build the site, or its student edition."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from ..pages import myst
from ..pages.book import Book, BookError, Page, read, write
from ..pages.exercises import choose_exercises
from ..pages.pairs import digest, markdown_cells, read_stored
from ..pages.refresh import refresh
from ..pages.wheel import build_wheel, wheel_name
from .edition import Edition, Files
from .generated import full_text, with_includes
from .search import build_index

PDF = "book.pdf"
PDF_TEXT = ".pdf-text"  # a fingerprint of what was typeset


def build_book(book: Book) -> Path:
    """The site links to the PDF only while that has the same text."""
    refresh(book, book.pages, rerun=False)
    work = book.root / "_build"
    typeset = (work / PDF).exists() and (work / PDF_TEXT).exists()
    current = typeset and read(work / PDF_TEXT) == _text(book)
    if typeset and not current:
        print("The text has changed, so the site leaves out the PDF until you run `make pdf`.")
    return build(Edition(book, has_pdf=current), work)


def build_student(book: Book, release: list[str]) -> Path:
    """It gets a PDF of its own once `make pdf` has been run."""
    target = book.root / "_build" / "student"
    edition = replace(Edition.for_students(book, release), has_pdf=(target.parent / PDF).exists())
    # Before building, so that a failure cannot leave an earlier, fuller site to be published.
    remove(target)
    refresh(book, edition.pages, rerun=False)
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as work:
        if edition.has_pdf:
            _typeset(edition, Path(work))
        return build(edition, Path(work)).rename(target)


def build_pdfs(book: Book, release: list[str]) -> list[Path]:
    """Typeset the book, and the student edition if there is one, and link the sites to them."""
    work = book.root / "_build"
    choose_exercises(book, release)  # a mistyped name should not wait for the whole book
    refresh(book, book.pages, rerun=False)
    made = [_typeset(Edition(book), work)]
    write(work / PDF_TEXT, _text(book))
    build_book(book)
    if release or (work / "student").exists():
        released = [path.stem for path in work.glob("student/solutions/*.html")]
        made.append(build_student(book, release or released) / PDF)
    return made


def _typeset(edition: Edition, work: Path) -> Path:
    from ..pdf.build import build_pdf  # its tools are installed only on request

    return build_pdf(edition, work / PDF)


def _text(book: Book) -> str:
    texts = [read(p.ipynb) if p.is_paired else full_text(book, p) for p in book.pages]
    return digest([book.config, texts])


def build(edition: Edition, work: Path) -> Path:
    """Build `work/html` from the stored outputs, redoing only the pages that changed."""
    files = edition.frame()
    for page in edition.pages:
        files |= edition.source(page)
    html, record = work / "html", work / ".structure"
    work.mkdir(exist_ok=True)
    with FileLock(work / ".lock"):
        # Sphinx neither re-checks the links on an unchanged page nor repeats a warning, so it
        # starts afresh after a failed build and when a link's target may have gone.
        structure = _structure(edition, files)
        fresh = not record.exists() or read(record) != structure
        record.unlink(missing_ok=True)
        if not run_sphinx(work, files, fresh=fresh):
            raise BookError("The build failed. Warnings count as errors: see the messages above.")
        for page in edition.pages:
            name = f"{page.docname}.ipynb"
            # Sphinx offers its own source for download, on each page that it has just written.
            if page.is_paired and read(html / "_sources" / name) == files[name]:
                write(html / "_sources" / name, edition.download(page))
        write(html / wheel_name(), build_wheel())
        if edition.has_pdf:
            write(html / PDF, (work / PDF).read_bytes())
        build_index(html, [page for page in edition.pages if page.name != "references"])
        write(record, structure)
    return html


def run_sphinx(work: Path, files: Files, *, fresh: bool) -> bool:
    """Build these files into `work/html`, and say whether that went without a warning."""
    from jupyter_book.sphinx import build_sphinx  # slow to import

    source = work / "source"
    if fresh:
        for name in ("source", "html", ".doctrees", "jupyter_execute"):
            remove(work / name)
    for name, content in files.items():
        write(source / name, content)
    status = build_sphinx(
        source,
        work / "html",
        noconfig=True,
        path_config=source / "_config.yml",
        confoverrides={"latex_individualpages": False},
        warningiserror=True,
        keep_going=True,
        quiet=True,
    )
    return status == 0


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def _structure(edition: Edition, files: Files) -> str:
    """A fingerprint of the settings and of everything that a link can point at."""
    headings = [list(map(myst.headings, _prose(page))) for page in edition.pages]
    shared = [files.get(name) for name in ("_config.yml", "_toc.yml", "docs/references.md")]
    return digest([sorted(files), headings, shared])


def _prose(page: Page) -> list[str]:
    if page.is_paired:
        return [cell.source for cell in markdown_cells(read_stored(page))]
    return [with_includes(page)]
