"""Write an assignment: students' notebooks, solved notebooks and a problem sheet."""

from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell
from tqdm import tqdm

from ..marking.model import model_code, solved_cells
from ..marking.private import keep_handout, secret
from ..marking.task import Task, Version
from ..marking.variant import Variant
from ..pages.book import Book
from ..pages.exercises import choose_exercises
from ..pages.pairs import digest
from ..pages.plain import notebook_file, plain_cells
from ..pages.refresh import refresh
from .attachments import attach
from .folder import replace_unedited, set_aside
from .sheet import problem_sheet
from .workspace import visible_check, workspace

Versions = dict[str, dict[str, Version]]  # by student and by exercise; "" is every student


def build_handout(book: Book, names: list[str], roster: list[str] | None = None) -> Path:
    tasks = current_tasks(book, names)
    versions = _personal(book, tasks, roster) if roster else the_books_own(tasks)
    files = handout_files(book, tasks, versions)
    folder = book.root / "_build" / "handout"
    replace_unedited(folder, files)
    set_aside(folder, ["student", "solved"], keep=set(files))
    keep_handout(book, _name(versions), [task.label for task in tasks], files)
    return folder


def current_tasks(book: Book, names: list[str]) -> list[Task]:
    chapters = [exercise.chapter for exercise in choose_exercises(book, names)]
    refresh(book, list(dict.fromkeys(chapters)), rerun=False)
    chosen = choose_exercises(book, names)  # the refresh may have brought in edits
    refresh(book, [exercise.solution for exercise in chosen], rerun=False)
    return [Task(exercise) for exercise in chosen]


def the_books_own(tasks: list[Task]) -> Versions:
    return {"": {task.label: task.version(Variant()) for task in tasks}}


def _personal(book: Book, tasks: list[Task], roster: list[str]) -> Versions:
    if fixed := [task.label for task in tasks if not task.scheme.draw]:
        print(f"The same for every student, as no scheme in marking/ varies it: {', '.join(fixed)}")
    key, common = secret(book), the_books_own(tasks)[""]
    return {
        student: common | {t.label: t.personal(key, student)[0] for t in tasks if t.scheme.draw}
        for student in tqdm(roster, "Drawing data", unit="student", disable=None)
    }


def _name(versions: Versions) -> str:
    return digest(repr(versions))


def handout_files(book: Book, tasks: list[Task], versions: Versions) -> dict[str, bytes]:
    """No file names the repository, which holds every solution."""
    files: dict[str, bytes] = {}
    name, title = _name(versions), book.config["title"]

    def add(folder: Path, notebooks: dict[Task, list[NotebookNode]]) -> None:
        found: dict[str, bytes] = {}
        for task, cells in notebooks.items():
            attach(task.exercise.solution, cells, found)
            origin = {"assignment": {"handout": name, "exercise": task.label}}
            found[f"{task.label}.ipynb"] = notebook_file(book, cells, metadata=origin).encode()
        files.update({(folder / file).as_posix(): content for file, content in found.items()})

    add(Path("solved"), {t: plain_cells(book, t.exercise.solution, solved_cells(t)) for t in tasks})
    for student, own in versions.items():
        blank = {t: [_statement(book, t, own[t.label]), *workspace(t, own[t.label])] for t in tasks}
        add(Path("student", student), blank)
        sheet = problem_sheet(title, student, [cells[0].source for cells in blank.values()])
        files[Path("student", student, "problems.html").as_posix()] = sheet.encode()
        if student:
            add(Path("solved", student), {t: _solved(t, own[t.label], blank[t][0]) for t in tasks})
    return files


def _solved(task: Task, version: Version, statement: NotebookNode) -> list[NotebookNode]:
    """Without the prose, whose numbers are the book's."""
    checks = map(visible_check, filter(None, map(task.scheme.of_part, task.marks)))
    return [statement, *map(new_code_cell, [*model_code(task, version), *checks])]


def _statement(book: Book, task: Task, version: Version) -> NotebookNode:
    cell = new_markdown_cell(f"# {task.exercise.heading}\n\n{version.statement}")
    return plain_cells(book, task.exercise.solution, [cell])[0]
