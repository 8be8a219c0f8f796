"""The model answer: a solution's cells, with its results put under the names that are marked."""

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from ..pages import myst
from ..pages.exercises import parts_solved
from ..pages.pairs import tags
from ..pages.visibility import for_markers
from .task import Task, Version


def by_part(task: Task) -> list[tuple[str | None, NotebookNode]]:
    """Each cell with the part that it is under. Cells after the parts are under None."""
    part: str | None = None if task.exercise.parts else ""
    found = []
    for cell in task.solution.cells:
        if cell.cell_type == "markdown" and task.exercise.parts:
            for level, title in myst.headings(cell.source):
                part = next(iter(parts_solved(f"## {title}")), None) if level == 2 else part
        found.append((part, cell))
    return found


def solved_cells(task: Task) -> list[NotebookNode]:
    placed = by_part(task)
    last = {part: cell for part, cell in placed if cell.cell_type == "code"}
    cells = []
    for part, cell in placed:
        cells += for_markers([cell])
        if part is not None and cell is last.get(part):
            cells += _naming(task, part)
    unplaced = [part for part in task.marks if part not in last]
    return cells + [cell for part in unplaced for cell in _naming(task, part)]


def model_code(task: Task, version: Version) -> list[str]:
    """The solution's code, after this student's set-up."""
    cells = [cell for cell in solved_cells(task) if cell.cell_type == "code"]
    return version.setup + [cell.source for cell in cells if "setup" not in tags(cell)]


def _naming(task: Task, part: str) -> list[NotebookNode]:
    lines = [f"{a.name} = {a.model}" for a in task.scheme.of_part(part) if a.model != a.name]
    return [new_code_cell("\n".join(["# Under the names that are marked", *lines]))] * bool(lines)
