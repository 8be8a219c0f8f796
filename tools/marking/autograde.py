"""The automatic marks for one notebook."""

import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell
from nbgrader.utils import compute_checksum, determine_grade

from ..pages.book import read
from ..pages.pairs import code_cells
from .hidden import FINDING
from .runner import run
from .task import as_python

PROJECT = str(Path(__file__).parents[2])
HIDDEN_CHECK = """import sys as _sys
if _sys.path[0] != {project!r}:
    _sys.path.insert(0, {project!r})
    _sys.modules.pop("tools", None)  # the student may have a module of that name
from tools.marking.hidden import check as _check
_check({source!r}, {name!r}, globals())"""


@dataclass(frozen=True)
class Job:
    root: Path
    label: str
    marks: dict[str, float]  # for each answer
    issued: Path  # the notebook as this student was given it
    submitted: Path
    seconds: int


@dataclass(frozen=True)
class Finding:
    marks: float = 0
    verdict: str = "Not checked."
    given: str = ""
    expected: str = ""


@dataclass
class Result:
    findings: dict[str, Finding] = field(default_factory=dict)
    cells: list[NotebookNode] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def autograde(job: Job) -> Result:
    try:
        submitted = nbformat.reads(read(job.submitted), 4)
        cells = [_stripped(cell) for cell in submitted.cells if cell.cell_type != "raw"]
    except Exception:  # a file from a student can be anything
        return Result(notes=[f"{job.submitted.name} cannot be read as a notebook."])
    handout = code_cells(nbformat.reads(read(job.issued), 4))
    _drop_blanks(cells, handout, list(job.marks))
    issued = _locked(handout)
    notes = _changes(issued, submitted.cells)
    setup = as_python([cell.source for name, cell in issued.items() if name.startswith("setup")])
    source = (str(job.root), job.label, setup, str(job.issued.parent))
    hidden = [_hidden_check(source, name, marks) for name, marks in job.marks.items()]
    visible = {cell.source for name, cell in issued.items() if name.startswith("check")}
    cells = [cell for cell in cells if cell.source not in visible]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as work:
        try:
            for folder in (job.submitted.parent, job.issued.parent):
                shutil.copytree(folder, work, dirs_exist_ok=True, copy_function=shutil.copyfile)
                Path(work).chmod(0o700)  # the original may be read-only
        except OSError as error:
            notes.append(f"Some files could not be copied: {error}")
        ran = run([*cells, *hidden], Path(work), job.seconds)
    cells, hidden = ran[: len(cells)], ran[len(cells) :]
    notes += [
        f"The cell that starts `{cell.source.strip().splitlines()[0][:60]}` {failure}"
        for cell in cells
        if (failure := _failure(cell, job.seconds))
    ]
    findings = {n: _finding(cell, job.seconds) for n, cell in zip(job.marks, hidden, strict=True)}
    notes += [f"`{n}`: {f.verdict}" for n, f in findings.items() if f.verdict.startswith("Not ch")]
    return Result(findings, cells, notes)


def _stripped(cell: NotebookNode) -> NotebookNode:
    """With no stored output, and no metadata that could affect the run."""
    if cell.cell_type == "code":
        return new_code_cell(cell.source)
    return new_markdown_cell(cell.source, attachments=cell.get("attachments") or {})


def _locked(cells: list[NotebookNode]) -> dict[str, NotebookNode]:
    return {cell.metadata.nbgrader.grade_id: cell for cell in cells if "nbgrader" in cell.metadata}


def _changes(issued: dict[str, NotebookNode], submitted: list[NotebookNode]) -> list[str]:
    """Cells are compared by their text, since some editors drop nbgrader's metadata."""
    changed = []
    for name, original in issued.items():
        copies = (NotebookNode(original, source=cell.source.strip()) for cell in submitted)
        if compute_checksum(original) not in map(compute_checksum, copies):
            kind, _, part = name.partition("-")
            check = f"the check of part ({part})" if part else "the check"
            changed.append("the set-up" if kind == "setup" else check)
    note = (
        f"Edited or removed: {', '.join(dict.fromkeys(changed))}. "
        "The answers were held to the data and checks that were issued."
    )
    return [note] if changed else []


def _drop_blanks(cells: list[NotebookNode], issued: list[NotebookNode], names: list[str]) -> None:
    """A line such as `deff = ...`, left as it was, would erase an answer given above it."""
    lines = (line for cell in issued for line in cell.source.splitlines())
    blanks = {line for line in lines if line.partition(" = ")[0] in names}
    for cell in (cell for cell in cells if cell.cell_type == "code"):
        cell.source = "\n".join(line for line in cell.source.split("\n") if line not in blanks)


def _hidden_check(source: tuple[str, str, str, str], name: str, marks: float) -> NotebookNode:
    cell = new_code_cell(HIDDEN_CHECK.format(project=PROJECT, source=source, name=name))
    cell.metadata.nbgrader = NotebookNode(
        grade=True, solution=False, locked=True, grade_id=name, points=marks, schema_version=3
    )
    return cell


def _finding(cell: NotebookNode, seconds: int) -> Finding:
    """nbgrader gives full marks to a check that never ran, and none to one that warns."""
    shown = [
        o.data[FINDING] for o in cell.outputs if "verdict" in o.get("data", {}).get(FINDING, ())
    ]
    if not shown:
        failure = _failure(cell, seconds) or "was never reached."
        return Finding(verdict=f"Not checked: the check {failure}")
    cell.outputs = [output for output in cell.outputs if output.output_type == "error"]
    return Finding(determine_grade(cell)[0] or 0, **shown[-1])


def _failure(cell: NotebookNode, seconds: int) -> str:
    errors = {o.ename: o.evalue for o in cell.get("outputs", []) if o.output_type == "error"}
    if "CellTimeoutError" in errors:
        return f"was stopped after {seconds} seconds."
    if "DeadKernelError" in errors:
        return "crashed Python."
    return next((f"raised {name}: {value[:300]}" for name, value in errors.items()), "")
