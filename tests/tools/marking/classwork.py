"""A scheme for the sample book's exercise `owls`, and ways to answer it."""

import shutil

import nbformat
from sample import edit, page

from tools.classroom.handout import build_handout
from tools.pages.book import write

SCHEME = """
from tools.marking.scheme import Scheme
from tools.marking.variant import Variant

scheme = Scheme()


@scheme.vary
def own_counts(rng):
    return Variant({"[1, 2, 3]": str(rng.integers(1, 1000, 3).tolist())}, {"a function": "yours"})


@scheme.lesson
def skewed(k):
    return k.mean_count > 1.1 * sorted(k.counts)[1]


@scheme.value("a", 4, "The mean.", model="sum(counts) / 3")
def mean_count(k):
    return sum(k.counts) / 3


mean_count.mistake("Forgetting to divide", lambda k: sum(k.counts))


@scheme.function("b", 6, "The largest.", call="skeletonword(counts)", form=(), model="max")
def skeletonword(k, f):
    assert f([3, 9, 4]) == 9, "hiddenword"
"""
NOTES = "| Part | Marks | For |\n|---|---|---|\n| (a) | 8 | markword |\n| (b) | 12 | Code |"
RIGHT = "mean_count = sum(counts) / len(counts)\nskeletonword = max"


def add_scheme(book):
    write(book.root / "marking/owls.py", SCHEME)
    edit(page(book, "owls").md, "Full marks for markword.", NOTES)


def hand_out(book, roster, folder):
    """A folder of submissions, as yet blank."""
    return shutil.copytree(build_handout(book, ["owls"], roster) / "student", folder)


def change(path, how):
    notebook = nbformat.read(path, 4)
    how(notebook.cells)
    nbformat.write(notebook, path)


def answer(path, *sources):
    change(path, lambda cells: cells.extend(map(nbformat.v4.new_code_cell, sources)))
