"""Every exercise's scheme, against its solution page and over a class of sixty."""

import ast
import contextlib
import functools
import itertools
import os
import re

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from sample import ROOT

from depdata.datasets import DOWNLOADED
from depdata.teaching.assignments import read_answer
from tools.classroom.workspace import workspace
from tools.marking.model import by_part, model_code
from tools.marking.scheme import FunctionAnswer, plain, scheme_file
from tools.marking.task import Task, as_python
from tools.marking.variant import Variant
from tools.pages.book import Book
from tools.pages.exercises import exercises
from tools.pages.pairs import caption, markdown_cells
from tools.pages.visibility import is_check

# An instructor's own exercise need not have a scheme.
EXERCISES = {n: e for n, e in exercises(Book(ROOT)).items() if scheme_file(ROOT, n).exists()}
SECRET = os.environ.get("MARKING_SECRET", "a test")
CLASS = [f"{number:03}" for number in range(1, 61)]


@functools.cache
def task_of(label):
    return Task(EXERCISES[label])


@pytest.fixture(
    params=[
        pytest.param(label, marks=pytest.mark.needs_data(*needed) if needed else ())
        for label, exercise in EXERCISES.items()
        for needed in [[name for name in DOWNLOADED if f'load("{name}")' in exercise.source.body]]
    ]
)
def task(request):
    return task_of(request.param)


def run(task, cells):
    """The names that a notebook of these cells ends with."""
    matplotlib.use("template")  # draws nothing
    names = {"__name__": "__main__", "display": print}
    with contextlib.chdir(task.exercise.solution.md.parent), matplotlib.rc_context():
        for cell in cells:
            exec(as_python([cell]), names)
    plt.close("all")
    return names


def test_the_books_fifty_exercises_have_schemes():
    assert len(EXERCISES) >= 50


def test_scheme_covers_the_parts_and_the_mistakes(task):
    assert sum(task.marks.values()) == 20 and list(task.marks) == task.exercise.parts
    computing = {
        part
        for part, cell in by_part(task)
        if part and cell.cell_type == "code" and not is_check(cell) and not caption(cell)
    }
    marked = {answer.part for answer in task.scheme.answers}
    assert marked and computing - marked <= set(task.scheme.derivations)

    text = "\n\n".join(cell.source for cell in markdown_cells(task.solution))
    section = text.partition("## Where students go wrong")[2].partition("\n## ")[0]
    listed = [
        " ".join(h.split()) for h in re.findall(r"^(?:- )?\*\*(.+?)\*\*", section, re.M | re.S)
    ]
    named = [m.heading for answer in task.scheme.answers for m in answer.mistakes]
    named += task.scheme.read_by_hand
    assert [h for h in listed if not h.startswith(tuple(named))] == []
    assert [n for n in named if not any(h.startswith(n) for h in listed)] == []


def test_blank_handout_runs_and_answers_nothing(task, capsys):
    version = task.version(Variant())
    given = set(run(task, version.setup))
    assert not given & {*task.scheme.steps, *(answer.name for answer in task.scheme.answers)}
    capsys.readouterr()
    run(task, [cell.source for cell in workspace(task, version) if cell.cell_type == "code"])
    assert capsys.readouterr().out.count("is not answered yet") == len(task.scheme.answers)
    assert task.is_fair(task.key(version))  # the book's own data, which go out without a roster


def test_model_answer_gets_every_mark_and_mistakes_lose_theirs(task):
    version, key = task.personal(SECRET, CLASS[0])
    names = run(task, model_code(task, version))
    wrong = {
        a.name: (names[a.name], None if isinstance(a, FunctionAnswer) else key[a.name])
        for a in task.scheme.answers
        if not a.accepts(key, names[a.name])
    }
    assert not wrong, wrong
    for answer in task.scheme.answers:
        read_answer(eval(answer.shown, names), answer.form)
        for mistake in answer.mistakes:
            assert not answer.accepts(key, plain(mistake.wrong(key))), mistake.heading


def test_lesson_holds_for_sixty_students_and_a_copy_fails(task):
    versions, keys = zip(*(task.personal(SECRET, student) for student in CLASS), strict=True)
    assert all(task.scheme.holds(key) for key in keys)
    for version in versions:
        ast.parse(as_python(version.setup))
    # A choice among words is the lesson, so it is the same for everyone.
    numbers = [a for a in task.scheme.answers if not a.slow and not isinstance(a.form, set)]
    keys = [task.key(task.version(Variant())), *keys]
    read = [[read_answer(plain(key[a.name]), a.form) for a in numbers] for key in keys]
    earned = np.array(
        [
            [a.accepts(keys[own], copy) for a, copy in zip(numbers, read[other], strict=True)]
            for own, other in itertools.permutations(range(len(keys)), 2)
            if own
        ]
    )
    by_answer = {a.name: f"{share:.2f}" for a, share in zip(numbers, earned.mean(0), strict=True)}
    print("Share of copies accepted:", by_answer)
    assert not earned.all(axis=1).any()
    assert np.average(earned.mean(axis=0), weights=[a.marks for a in numbers]) < 1 / 3
