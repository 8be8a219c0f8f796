"""An instructor who copies the templates of docs/writing.md gets a working exercise."""

import pytest
from sample import HEADER, ROOT, edit, page

from tools.classroom.handout import build_handout
from tools.marking.grade import grade
from tools.pages import myst
from tools.pages.book import BookError, read, write
from tools.pages.structure import problems


def template(containing):
    fences = [token.content for token in myst.PARSER.parse(read(ROOT / "docs/writing.md"))]
    return next(text for text in fences if containing in text)


def test_templates_work_as_they_stand(book):
    chapter = page(book, "birds").md
    write(chapter, f"{read(chapter)}\n{template(':label: herons')}")
    write(book.root / "solutions/herons.md", template("## Marking notes"))
    edit(book.root / "_toc.yml", "wrens}", "wrens}, {file: solutions/herons}")
    write(book.root / "marking/herons.py", template("@scheme.vary"))
    handout = build_handout(book, ["herons"], ["007"])
    assert "def " in read(handout / "student/007/herons.ipynb")
    assert "007,12,12" in read(grade(book, handout / "solved", [], 60) / "grades.csv")
    assert problems(book, page(book, "herons")) == []


def test_solution_without_its_header_is_named(book):
    edit(page(book, "owls").md, HEADER, "")
    with pytest.raises(BookError, match="owls.md must start with the header"):
        build_handout(book, ["owls"])
