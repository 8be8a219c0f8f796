"""Typeset an edition as one PDF."""

import re
import tempfile
from pathlib import Path

import typst

from ..pages.book import BookError, write
from ..site.edition import Edition
from .manuscript import MAIN, Manuscript

PAGE_FILE = re.compile(r"pages[/\\](\S+?)\.typ")


def build_pdf(edition: Edition, target: Path) -> Path:
    """Write the PDF from the stored outputs. A failure leaves no earlier PDF in its place."""
    target.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as work:
        for name, content in Manuscript(edition).files().items():
            write(Path(work, name), content)
        write(target, _typeset(Path(work)))
    return target


def _typeset(folder: Path) -> bytes:
    try:
        # PDF/A refuses a character that the fonts lack, which would otherwise print as a box.
        pdf, warnings = typst.compile_with_warnings(
            folder / MAIN, root=folder, ignore_system_fonts=True, pdf_standards=["a-2b"]
        )
    except typst.TypstError as error:
        raise BookError(_explain(error)) from error
    if warnings:
        raise BookError("\n".join(dict.fromkeys(map(_explain, warnings))))
    return pdf


def _explain(problem: typst.TypstError | typst.TypstWarning) -> str:
    found = PAGE_FILE.search(problem.diagnostic)
    return f"{f'{found[1]}.md' if found else 'The book'} cannot be typeset: {problem.message}"
