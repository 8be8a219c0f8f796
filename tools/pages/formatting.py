"""Lay out the code in a page's .md as `make lint` expects it."""

import subprocess
import sys

import jupytext
import nbformat

from . import pairs
from .book import BookError, Page, write


def format_code(pages: list[Page]) -> None:
    for page in pages:
        pairs.adopt_notebook_edits(page)
        source = pairs.read_source(page)
        text = pairs.to_json(source)
        for command in (["check", "--fix-only", "--select=I"], ["format"]):
            ruff = subprocess.run(
                [sys.executable, "-m", "ruff", *command, "-q", "--stdin-filename", page.ipynb],
                input=text,
                capture_output=True,
                encoding="utf-8",
            )
            if ruff.returncode:
                raise BookError(f"{page.docname}.md: {ruff.stderr}")
            text = ruff.stdout
        formatted = nbformat.reads(text, 4)
        if formatted.cells != source.cells:
            write(page.md, jupytext.writes(formatted, pairs.FORMAT))
