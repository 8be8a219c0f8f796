"""The structure check notices each broken convention."""

import pytest
from nbformat.v4 import new_output
from sample import edit, page

from tools.pages import pairs
from tools.pages.structure import problems


def all_problems(book):
    return "\n".join(problem for page in book.notebooks for problem in problems(book, page))


def test_sample_has_no_problem(book):
    assert all_problems(book) == ""


@pytest.mark.parametrize(
    ("name", "old", "new", "problem"),
    [
        ("birds", "Counts vary", "Counts differ", "out of sync"),
        ("birds", "Count the wrens.", "Count them.", "not the one in the chapter"),
        ("birds", "Write a function.", "Write it.\n\n**(c)** More.", "headings solve ['a', 'b']"),
        ("birds", ":label: wrens", ":label: tits", "`tits` has no solution page"),
        ("birds", "[Solution](../solutions/owls.ipynb)", "", "no link to its solution"),
        ("birds", "{admonition} A remark", "{note}", "directive {note}"),
        ("birds", "{eq}`birds-mean`", "{ref}`birds-mean`", "role {ref}"),
        ("birds", "{eq}`birds-mean`", "{eq}`other`", "not on this page"),
        ("birds", "Counts vary", "Counts <b>vary</b>", "uses HTML"),
        ("birds", r"\infty", r"\def\x{1}", r"uses \def"),
        ("birds", "[setup]", "[set-up]", "not tagged `setup`"),
        ("birds", "[remove-cell]", "[nbval-skip]", "unknown tag `nbval-skip`"),
        ("birds", "[remove-cell]", "[nbval-ignore-output]", "no check cell follows"),
        ("birds", "assert total == 5,", "total == 5,", "asserts nothing"),
        ("birds", "## The mean", "```{code-cell}\n:tags: [remove-cell]\nassert (n := 1)\n```\n"
         "```{code-cell}\n[n for _ in 'ab']\n```", "uses `n`, which a check cell sets"),
        ("owls", '"remove-cell", "marking"', '"marking"', "also needs the tag `remove-cell`"),
        ("owls", '+++ {"tags": ["remove-cell", "marking"]}', "+++", "not in a cell tagged"),
    ],
)  # fmt: skip
def test_problem_in_the_source(book, name, old, new, problem):
    edit(page(book, name).md, old, new)
    assert problem in all_problems(book)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"execution_count": None}, "no stored execution"),
        ({"outputs": [new_output("stream", name="stderr", text="Oh")]}, "an error or a warning"),
        ({"outputs": [new_output("stream", text="RuntimeWarning: x")]}, "prints a warning"),
        ({"outputs": [new_output("stream", text="in /home/me/x.csv")]}, "prints a file path"),
        ({"outputs": [new_output("display_data", {"image/png": ""})]}, "without a caption"),
    ],
)
def test_problem_in_the_outputs(book, change, problem):
    birds = page(book, "birds")
    notebook = pairs.read_stored(birds)
    pairs.code_cells(notebook)[0].update(change)
    pairs.store(birds, notebook)
    assert problem in all_problems(book)
