"""The cells in which a student answers: the set-up, then each part with its marks and checks."""

import json

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from depdata.teaching.assignments import Form

from ..marking.model import by_part
from ..marking.scheme import Answer, FunctionAnswer
from ..marking.task import Task, Version
from ..pages import myst
from ..pages.pairs import tags

ADVICE = (
    "Marking runs this notebook from top to bottom, and then reads the names listed under each "
    "part, so do not use them for anything else. Assign what your code computed, or type it to at "
    "least three significant figures, rounding only at the end. Give shares and probabilities "
    "between 0 and 1. Add cells wherever you like. The checks look at the form of an answer, and "
    "not at whether it is right."
)


def workspace(task: Task, version: Version) -> list[NotebookNode]:
    """The solution's own headings give answers away, so none is used."""
    cells = [new_markdown_cell("## Set-up")]
    cells += [locked(new_code_cell(code), f"setup-{i}") for i, code in enumerate(version.setup, 1)]
    cells += [new_markdown_cell(ADVICE)] if task.scheme.answers else []
    parts = task.exercise.parts or [""]
    placed = [(part or parts[0], cell) for part, cell in by_part(task) if "skeleton" in tags(cell)]
    for part in parts:
        tokens = [token for at, cell in placed if at == part for token in myst.walk(cell.source)]
        skeletons = [token.content.rstrip() for token in tokens if token.type == "fence"]
        answers = task.scheme.of_part(part)
        cells.append(new_markdown_cell(_heading(task, part)))
        cells.append(new_markdown_cell("*Write your answer here.*"))
        cells += [new_code_cell(code) for code in [*skeletons, ""]]
        if blanks := [_blank(a) for a in answers if not isinstance(a, FunctionAnswer)]:
            cells.append(new_code_cell("\n".join(blanks)))
        if answers:
            cells.append(locked(new_code_cell(visible_check(answers)), f"check-{part}"))
    return cells


def locked(cell: NotebookNode, name: str) -> NotebookNode:
    """nbgrader's description of a cell that students should not change."""
    cell.metadata.update(editable=False, deletable=False)
    cell.metadata.nbgrader = NotebookNode(
        grade=False, solution=False, task=False, locked=True, grade_id=name, schema_version=3
    )
    return cell


def _heading(task: Task, part: str) -> str:
    lines = [f"## Part ({part})" if part else "## Answer"]
    if part in task.marks:
        answers, rest = task.scheme.of_part(part), task.marks[part] - task.automatic_marks(part)
        split = f", of which {rest:g} for your working and writing" if answers and rest else ""
        lines += ["", f"**{_marks(task.marks[part])}**{split}.", ""]
        lines += [f"- `{a.name}` ({_marks(a.marks)}): {a.asks}{_form(a)}" for a in answers]
    return "\n".join(lines).strip()


def _marks(count: float) -> str:
    return f"{count:g} mark{'s' * (count != 1)}"


def _form(answer: Answer) -> str:
    if isinstance(answer.form, set):
        return f" One of {', '.join(f'`{_code(option)}`' for option in sorted(answer.form))}."
    return ""


def _blank(answer: Answer) -> str:
    if isinstance(answer.form, list):
        return f"{answer.name} = {{{', '.join(f'{_code(label)}: ...' for label in answer.form)}}}"
    return f"{answer.name} = ..."


def visible_check(answers: list[Answer]) -> str:
    lines = [f"    {_code(answer.shown)}: {_form_code(answer.form)}," for answer in answers]
    return "\n".join(
        ["from depdata import check_answers", "", "check_answers(globals(), {", *lines, "})"]
    )


def _form_code(form: Form) -> str:
    if isinstance(form, set):  # sorted, since the order in which they were typed could tell
        return f"{{{', '.join(map(_code, sorted(form)))}}}"
    return f"[{', '.join(map(_code, form))}]" if isinstance(form, list) else repr(form)


def _code(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
