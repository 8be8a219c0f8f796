"""Match the notebooks that came in with the students and the handouts that they belong to."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ..pages.book import Book, BookError, read
from .private import Issued, issued_handouts
from .roster import folded


@dataclass(frozen=True)
class Notebook:
    path: Path
    label: str
    handout: str


@dataclass
class Submission:
    student: str
    notebooks: dict[str, tuple[Path, Path]] = field(default_factory=dict)  # issued, submitted
    notes: list[str] = field(default_factory=list)


def collect(book: Book, folder: Path, labels: list[str]) -> tuple[list[str], list[Submission]]:
    """The exercises to mark, by default those of the handout that most students answered."""
    if not folder.is_dir():
        raise BookError(f"There is no folder {folder}.")
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "__"))]
    found = {path.name: _notebooks(path) for path in entries if path.is_dir()}
    if not any(found.values()):
        raise BookError(f"{folder} must have a folder for each student, as in ID/NAME.ipynb.")
    if loose := [path.name for path in entries if path.suffix in (".ipynb", ".zip")]:
        print(f"Not marked, as they are in no student's folder: {', '.join(loose)}")
    handouts = _likeliest_first(book, [n for notebooks in found.values() for n in notebooks])
    if not labels and not handouts:
        raise BookError("No handout has been made of these exercises: run `make handout` first.")
    labels = labels or handouts[0].labels
    sources = {label: _sources(handouts, label) for label in labels}

    spelling = {folded(name): name for label in labels for name in sources[label][0].roster}
    present = {folded(name) for name in found}
    if len(present) < len(found):
        raise BookError(
            f"Two folders in {folder} differ only in letter case or spaces. Rename one."
        )
    submissions = [_match(spelling.get(folded(s), s), n, sources) for s, n in found.items()]
    absent = [name for key, name in spelling.items() if key not in present]
    submissions += [Submission(name, notes=["Nothing was submitted."]) for name in absent]
    return labels, sorted(submissions, key=lambda submission: folded(submission.student))


def _notebooks(folder: Path) -> list[Notebook]:
    """Known by what the handout wrote in them, so that a renamed notebook is found."""
    notebooks = []
    for path in sorted(folder.rglob("*.ipynb")):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            try:
                origin = json.loads(read(path))["metadata"]["assignment"]
                notebooks.append(Notebook(path, str(origin["exercise"]), str(origin["handout"])))
            except (OSError, ValueError, LookupError, TypeError, RecursionError):
                notebooks.append(Notebook(path, path.stem.casefold(), ""))
    return notebooks


def _likeliest_first(book: Book, notebooks: list[Notebook]) -> list[Issued]:
    issued = issued_handouts(book)
    named = Counter(notebook.handout for notebook in notebooks if notebook.handout)
    if named and not any(name in issued for name, n in named.items() if n == max(named.values())):
        raise BookError(
            f"These notebooks come from a handout that is not in {book.root / 'private'}. Copy "
            "that folder from where the handout was made."
        )
    answered = Counter(notebook.label for notebook in notebooks)
    votes = {name: (named[name], sum(answered[e] for e in h.labels)) for name, h in issued.items()}
    return [issued[name] for name in sorted(issued, key=votes.__getitem__, reverse=True)]


def _sources(handouts: list[Issued], label: str) -> list[Issued]:
    """The exercise's handout, and then any other that could be a latecomer's."""
    if not (having := [handout for handout in handouts if label in handout.labels]):
        raise BookError(f"No handout has been made of `{label}`: run `make handout` first.")
    return [having[0], *(handout for handout in having[1:] if handout.roster)]


def _match(student: str, notebooks: list[Notebook], sources: dict[str, list[Issued]]) -> Submission:
    submission = Submission(student)
    for label, handouts in sources.items():
        issued = next(filter(None, (handout.folder_of(student) for handout in handouts)), None)
        candidates = [
            notebook.path for notebook in notebooks if folded(notebook.label) == folded(label)
        ]
        chosen = [path for path in candidates if path.stem == label] or candidates
        if not issued:
            submission.notes.append(f"{label}: not marked, since this id is not on its roster.")
        elif len(chosen) == 1:
            submission.notebooks[label] = (issued / f"{label}.ipynb", chosen[0])
        elif chosen:
            submission.notes.append(f"{label}: there are several notebooks. Leave only one.")
        else:
            submission.notes.append(f"{label}.ipynb is missing.")
    marked = {submitted for _, submitted in submission.notebooks.values()}
    if others := [notebook.path.name for notebook in notebooks if notebook.path not in marked]:
        submission.notes.append(f"Not marked: {', '.join(others)}.")
    return submission
