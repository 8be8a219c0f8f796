"""Write an assignment: students' notebooks, solved notebooks and a problem sheet."""

import json
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from ..pages import myst
from ..pages.book import Book, BookError, read, write
from ..pages.exercises import Exercise, choose_exercises, parts_solved
from ..pages.pairs import code_cells, digest, markdown_cells, read_stored, tags
from ..pages.plain import notebook_file, plain_cells
from ..pages.refresh import refresh
from .sheet import problem_sheet


def build_handout(book: Book, names: list[str]) -> Path:
    chapters = [exercise.chapter for exercise in choose_exercises(book, names)]
    refresh(book, list(dict.fromkeys(chapters)), rerun=False)
    chosen = choose_exercises(book, names)  # again: the refresh may have brought in edits
    refresh(book, [exercise.solution for exercise in chosen], rerun=False)
    folder = book.root / "_build" / "handout"
    _replace_unedited(folder, handout_files(book, chosen))
    return folder


def handout_files(book: Book, chosen: list[Exercise]) -> dict[str, str]:
    files, statements = {}, []
    for exercise in chosen:
        page, solution = exercise.solution, read_stored(exercise.solution)
        statement = new_markdown_cell(f"# {exercise.heading}\n\n{exercise.source.body}")
        student = plain_cells(book, page, [statement, *_workspace(exercise, solution)])
        kept = [c for c in solution.cells if "remove-cell" not in tags(c) or "marking" in tags(c)]
        files[f"student/{page.name}.ipynb"] = notebook_file(book, student)
        files[f"solved/{page.name}.ipynb"] = notebook_file(book, plain_cells(book, page, kept))
        statements.append(student[0].source)
    files["student/problems.html"] = problem_sheet(book.config["title"], statements)
    return files


def _workspace(exercise: Exercise, solution: NotebookNode) -> list[NotebookNode]:
    """The set-up code, then room to answer each part. The solution's headings give answers away."""
    skeletons: dict[str, list[str]] = {}
    parts = exercise.parts or [""]
    part = parts[0]
    for cell in markdown_cells(solution):
        part = [part, *parts_solved(cell.source)][-1]
        if "skeleton" in tags(cell):
            code = [t.content.rstrip() for t in myst.walk(cell.source) if t.type == "fence"]
            skeletons.setdefault(part, []).extend(code)

    cells = [new_markdown_cell("## Set-up")]
    cells += [new_code_cell(cell.source) for cell in code_cells(solution) if "setup" in tags(cell)]
    for part in parts:
        cells.append(new_markdown_cell(f"## Part ({part})" if part else "## Answer"))
        cells.append(new_markdown_cell("*Write your answer here.*"))
        cells += [new_code_cell(code) for code in [*skeletons.get(part, []), ""]]
    return cells


def _replace_unedited(folder: Path, files: dict[str, str]) -> None:
    """Replace the last handout, unless someone has worked in it."""
    manifest = folder / ".written.json"
    written = json.loads(read(manifest)) if manifest.exists() else {}
    present = [name for name in {**written, **files} if (folder / name).exists()]
    if edited := [name for name in present if digest(read(folder / name)) != written.get(name)]:
        raise BookError(
            f"Edited since the last handout was made: {', '.join(edited)} in {folder}.\n"
            "Nothing there was changed. Move or delete those files, and run again."
        )
    for name in present:
        (folder / name).unlink()
    write(manifest, json.dumps({name: digest(text) for name, text in files.items()}))
    for name, text in files.items():
        write(folder / name, text)
