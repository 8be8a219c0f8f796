"""Mark a folder of submissions."""

import re
from pathlib import Path

import joblib
from tqdm import tqdm

import depdata

from ..classroom.folder import replace_unedited, require_unedited
from ..classroom.handout import current_tasks
from ..pages.book import Book
from ..pages.execute import needs_stan, prepare_stan
from ..pages.exercises import choose_exercises
from . import hand_marks
from .autograde import Job, Result, autograde
from .gradebook import Script, gradebook, script
from .private import private_folder
from .reports import report_files
from .scheme import scheme_file
from .submissions import Submission, collect
from .task import Task


def grade(book: Book, folder: Path, names: list[str], seconds: int) -> Path:
    target, by_hand = book.root / "_build" / "grades", private_folder(book) / "hand_marks.csv"
    # Both are read again at the end. A fault in them should not wait for every notebook to run.
    require_unedited(target, advice=f"Marks and comments go in {by_hand}. ")
    hand_marks.read_hand_marks(by_hand)

    labels = [exercise.label for exercise in choose_exercises(book, names)]
    labels, submissions = collect(book, folder.resolve(), labels)
    tasks = current_tasks(book, labels)
    if any(needs_stan(task.solution) for task in tasks):
        prepare_stan()
    results = _run_all(book, tasks, submissions, seconds, target / ".cache")

    entered = hand_marks.read_hand_marks(by_hand)
    scripts = [script(s, tasks, results[s.student], entered) for s in submissions]
    by_question = zip(*(marked.all_parts for marked in scripts), strict=True)
    hand_marks.add_rows(by_hand, {p.row: p.hand_out_of for parts in by_question for p in parts})
    replace_unedited(target, {"grades.csv": gradebook(tasks, scripts), **report_files(scripts)})
    _summarize(scripts, by_hand)
    return target


def _run_all(
    book: Book, tasks: list[Task], submissions: list[Submission], seconds: int, cache: Path
) -> dict[str, dict[str, Result]]:
    marks = {task.label: {a.name: a.marks for a in task.scheme.answers} for task in tasks}
    jobs = [
        (submission.student, Job(book.root, label, marks[label], issued, submitted, seconds))
        for submission in submissions
        for label, (issued, submitted) in submission.notebooks.items()
    ]
    calls = (joblib.delayed(_run_once)(student, job, cache) for student, job in jobs)
    finished = joblib.Parallel(n_jobs=-1, return_as="generator_unordered", batch_size=1)(calls)
    done = {
        (student, label): result
        for student, label, result in tqdm(finished, "Marking", len(jobs), unit="notebook")
    }
    return {
        s.student: {label: done[s.student, label] for label in s.notebooks} for s in submissions
    }


def _run_once(student: str, job: Job, cache: Path) -> tuple[str, str, Result]:
    """A clean run is remembered, so that adding hand marks is quick. A failure is tried again."""
    remembered = joblib.Memory(cache, verbose=0).cache(_autograde)
    try:
        stored = remembered.call_and_shelve(job, _inputs(job))
    except Exception as error:  # whatever one notebook does, the others are marked
        return student, job.label, Result(notes=[f"It could not be marked: {error!r}"])
    result = stored.get()
    if result.notes:
        stored.clear()
    return student, job.label, result


def _autograde(job: Job, inputs: str) -> Result:
    return autograde(job)


def _inputs(job: Job) -> str:
    """A fingerprint of the submitted files, the scheme, and the code that marks."""
    scheme = scheme_file(job.root, job.label)
    code = [*Path(__file__).parent.glob("*.py"), *Path(depdata.__file__).parent.rglob("*.py")]
    files = [*job.submitted.parent.rglob("*"), *job.issued.parent.iterdir(), scheme, *code]
    return joblib.hash({str(path): path.read_bytes() for path in files if path.is_file()})


def _summarize(scripts: list[Script], by_hand: Path) -> None:
    if troubled := [marked.student for marked in scripts if marked.notes]:
        print(f"The report has notes on: {', '.join(map(repr, troubled))}")
    notes = "\n".join(note for marked in scripts for note in marked.notes)
    if lacking := sorted(set(re.findall(r"No module named '(\w+)'", notes))):
        print(f"Marks may be lost for want of: {', '.join(lacking)}. Install them, and run again.")
    if waiting := sum(part.waiting for marked in scripts for part in marked.all_parts):
        print(
            f"Parts that wait for a hand mark: {waiting}. The totals leave those marks out.\n"
            f"Enter them in {by_hand}, and run this again."
        )
