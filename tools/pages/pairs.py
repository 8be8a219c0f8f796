"""Keep the two halves of a page in step without losing an edit to either.

The .ipynb half records two fingerprints: of the cells when the halves last agreed, which tells
which half has been edited since, and of the code and outputs of the last clean run.
"""

import copy
import functools
import hashlib
import json
from typing import Any

import jupytext
import nbformat
from jupytext.myst import MystMetadataParsingError, myst_to_notebook
from nbformat import NotebookNode

from .book import BookError, Page, read, write
from .exercises import Exercise

FORMAT = "md:myst"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def markdown_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "markdown"]


def caption(cell: NotebookNode) -> str:
    return cell.metadata.get("mystnb", {}).get("figure", {}).get("caption", "").strip()


@functools.cache
def _from_markdown(text: str) -> NotebookNode:
    return jupytext.reads(text, FORMAT)


def text_fingerprint(notebook: NotebookNode) -> str:
    # The round trip drops what a .md cannot hold, such as empty cells and JupyterLab's state.
    cells = _from_markdown(jupytext.writes(notebook, FORMAT)).cells
    return digest([(cell.cell_type, cell.source, cell.metadata) for cell in cells])


def run_fingerprint(notebook: NotebookNode) -> str:
    return digest([(c.source, c.execution_count, c.outputs) for c in code_cells(notebook)])


def fingerprints(notebook: NotebookNode) -> dict[str, str]:
    return notebook.metadata.setdefault("fingerprints", NotebookNode())


def has_current_outputs(notebook: NotebookNode) -> bool:
    return fingerprints(notebook).get("run") == run_fingerprint(notebook)


def read_source(page: Page) -> NotebookNode:
    try:
        return copy.deepcopy(_from_markdown(read(page.md)))
    except MystMetadataParsingError as error:
        raise BookError(f"{page.docname}.md: {error}") from error


def read_stored(page: Page) -> NotebookNode:
    if not page.ipynb.exists():
        return nbformat.v4.new_notebook()
    try:
        return nbformat.reads(read(page.ipynb), 4)
    except (ValueError, nbformat.ValidationError) as error:
        raise BookError(
            f"{page.docname}.ipynb is not a notebook (a merge conflict?). "
            f"Delete it, and `make refresh NB={page.name}` rebuilds it from the .md."
        ) from error


def adopt_notebook_edits(page: Page) -> None:
    """Carry edits made only in the .ipynb over to the .md."""
    source, stored = read_source(page), read_stored(page)
    if not stored.cells:
        return
    agreed = fingerprints(stored).get("text")
    in_ipynb = text_fingerprint(stored)
    if in_ipynb == agreed or in_ipynb == (in_md := text_fingerprint(source)):
        return
    if in_md != agreed:
        raise BookError(
            f"{page.docname}.md and {page.docname}.ipynb have both been edited, so neither was "
            "changed.\nCopy what you want to keep into the .md, delete the .ipynb, and run again. "
            f"To see the differences:\n  .venv/bin/jupytext --diff {page.docname}.md "
            f"{page.docname}.ipynb"
        )
    write(page.md, jupytext.writes(stored, FORMAT))
    store(page, stored)
    print(f"{page.docname}.md: took the edits made in the .ipynb")


def copy_statement(page: Page, exercise: Exercise) -> None:
    """Splice the statement into the .md, leaving the rest of the file as it was typed."""
    text = read(page.md)
    notebook = myst_to_notebook(text, add_source_map=True)
    for cell, line in zip(notebook.cells, notebook.metadata.source_map, strict=True):
        if "statement" not in tags(cell):
            continue
        edited = cell.metadata.get("copied") not in (None, digest(cell.source))
        if edited and cell.source != exercise.copy:
            raise BookError(
                f"{page.docname}.md: the copy of the statement has been edited. Make that edit in "
                f'{exercise.chapter.docname}.md, then delete "copied" from the line above the copy.'
            )
        lines = text.splitlines(keepends=True)
        marker = f"+++ {json.dumps({'copied': digest(exercise.copy), 'tags': tags(cell)})}\n"
        rest = "".join(lines[line:]).replace(cell.source, exercise.copy, 1)
        write(page.md, "".join([*lines[: line - 1], marker, rest]))
        return
    raise BookError(f"{page.docname}.md needs a cell tagged `statement`: see docs/writing.md.")


def with_stored_outputs(page: Page) -> NotebookNode | None:
    """The page's text with its stored outputs, or None if those came from other code."""
    source, stored = read_source(page), read_stored(page)
    for new, old in zip(code_cells(source), code_cells(stored), strict=False):
        new.outputs, new.execution_count = old.outputs, old.execution_count
    fingerprints(source).update(fingerprints(stored))
    return source if has_current_outputs(source) else None


def to_json(notebook: NotebookNode) -> str:
    """The text of an .ipynb file, with cell ids that depend only on the cells."""
    seen: list[str] = []
    for cell in notebook.cells:
        cell.id = digest([cell.source, seen.count(cell.source)])[:8]
        seen.append(cell.source)
    return nbformat.writes(notebook) + "\n"


def store(page: Page, notebook: NotebookNode) -> None:
    """Write the .ipynb, with nothing in it that differs between runs or machines."""
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    notebook.metadata.get("jupytext", {}).pop("default_lexer", None)
    notebook.metadata.pop("widgets", None)
    fingerprints(notebook)["text"] = text_fingerprint(notebook)
    write(page.ipynb, to_json(notebook))
    # Jupytext may refuse to open a pair whose .ipynb is the newer half.
    if page.md.stat().st_mtime < page.ipynb.stat().st_mtime:
        page.md.touch()
