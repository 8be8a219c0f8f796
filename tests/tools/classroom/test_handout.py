"""Handouts, made from the sample book."""

import nbformat
import pytest
from nbclient import NotebookClient
from sample import edit, snapshot

from tools.classroom.handout import build_handout
from tools.pages.book import BookError, read, write
from tools.site.browser import visit


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*"))


def test_student_gets_the_question_and_no_answer(book):
    folder = build_handout(book, ["owls"])
    cells = nbformat.read(folder / "student/owls.ipynb", 4).cells
    assert cells[0].source.startswith("# Exercise 1.1 (Owls)")
    assert [cell.source for cell in cells[2:]] == [
        "## Set-up",
        "counts = [1, 2, 3]",
        "## Part (a)",
        "*Write your answer here.*",
        "",
        "## Part (b)",
        "*Write your answer here.*",
        "def skeletonword(counts):\n    raise NotImplementedError",
        "",
    ]
    solved = read(folder / "solved/owls.ipynb")
    assert all(word in solved for word in ("owlsanswer", "owlscaption", "markword", "image/png"))
    assert not any(word in solved for word in ("checkword", "skeletonword", ":::"))


@pytest.mark.parametrize("name", ["student/owls.ipynb", "solved/owls.ipynb"])
def test_notebook_runs_elsewhere(book, tmp_path, name):
    notebook = nbformat.read(build_handout(book, ["owls"]) / name, 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert all(c.execution_count for c in notebook.cells if c.cell_type == "code" and c.source)


def test_chapter_gives_all_its_exercises_and_the_next_handout_replaces_them(book):
    folder = build_handout(book, ["birds"])
    assert len(listing(folder)) == 5
    write(folder / "student/notes.txt", "mine")
    build_handout(book, ["wrens"])
    assert listing(folder) == [
        "solved/wrens.ipynb",
        "student/notes.txt",
        "student/problems.html",
        "student/wrens.ipynb",
    ]


@pytest.mark.parametrize("next_name", ["owls", "wrens"])
def test_edited_handout_is_kept(book, next_name):
    folder = build_handout(book, ["owls"])
    edit(folder / "student/owls.ipynb", "Write your answer here.", "It is 2.")
    before = snapshot(folder)
    with pytest.raises(BookError, match="student/owls.ipynb"):
        build_handout(book, [next_name])
    assert snapshot(folder) == before


def test_sheet_typesets_its_maths_offline(book, browser):
    sheet = build_handout(book, ["owls", "wrens"]) / "student/problems.html"
    tab = browser.new_page(offline=True)
    visit(tab, sheet.as_uri())
    assert tab.locator("h1").all_inner_texts() == ["Exercise 1.1 (Owls)", "Exercise 1.2 (Wrens)"]
    assert tab.locator("mjx-container svg").count() == 2
    glyph = tab.locator("mjx-container use").first
    assert glyph.evaluate("glyph => getComputedStyle(glyph).stroke") == "none"
    assert tab.locator(".unbroken").count() == 1  # the formula that a full stop follows
