"""Class lists as spreadsheets save them, and the handouts made from them."""

import subprocess

import nbformat
import pytest
from classwork import add_scheme
from sample import ROOT, edit, snapshot

from tools.classroom.handout import build_handout
from tools.marking.roster import read_roster
from tools.marking.variant import replaced
from tools.pages.book import BookError, read, write


def roster(tmp_path, content):
    write(tmp_path / "class.csv", content)
    return read_roster(tmp_path / "class.csv")


@pytest.mark.parametrize(
    "content",
    [
        "id\n007\nNA\na.b@c",
        "\ufeffID,Name\r\n007,x\r\nNA,y\r\na.b@c,z\r\n,\r\n\r\n",
        'Name; Id \n"Li; A";007\nB, C; NA\nD;a.b@c\n',
        "name\tid\nx\t007\ny\tNA\nz\ta.b@c",
        "name,id\nZoë,007\nx,NA\ny,a.b@c".encode("cp1252"),
        "id\r007\rNA\ra.b@c\r",
    ],
)
def test_ids_stay_text(tmp_path, content):
    assert roster(tmp_path, content) == ["007", "NA", "a.b@c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id\nab1\nx\nAB1", "rows 2 and 4 have the same id"),
        ("id,name\n1,x\n,y", "row 3 has no id"),
        ("id\n1.23457E+11", "has been rounded"),
        ("student\n1", "first row has, once each: id"),
        ("id,ID\n1,2", "once each"),
        ("", "first row"),
        ("id\n", "lists no students"),
        ("id\nZoë".encode("cp1252"), "UTF-8"),
        *(
            (f"id\n{bad}", "cannot name a folder")
            for bad in ["..", "a/b", "a\\b", "=1", "nul", "a."]
        ),
    ],
)
def test_bad_roster_names_its_fault(tmp_path, content, message):
    with pytest.raises(BookError, match=message):
        roster(tmp_path, content)


def test_absent_roster(tmp_path):
    with pytest.raises(BookError, match="No such file"):
        read_roster(tmp_path / "class.csv")


def set_ups(book, students):
    folder = build_handout(book, ["birds"], students) / "student"
    assert sorted(path.name for path in folder.iterdir()) == sorted(students)
    return {s: nbformat.read(folder / s / "owls.ipynb", 4).cells[3].source for s in students}


def test_data_depend_on_the_id_and_the_secret_alone(book, capsys):
    add_scheme(book)
    first = set_ups(book, ["007", "7", "b"])
    assert len(set(first.values())) == 3
    assert (
        "same for every student, as no scheme in marking/ varies it: wrens"
        in capsys.readouterr().out
    )
    assert set_ups(book, ["c", "007"])["007"] == first["007"]
    write(book.root / "private/secret.txt", "another")
    assert set_ups(book, ["007"])["007"] != first["007"]


def test_handout_shows_marks_and_names_and_no_answer(book):
    add_scheme(book)
    folder = build_handout(book, ["owls"], ["007"]) / "student"
    notebook = read(folder / "007/owls.ipynb")
    assert "**8 marks**, of which 4" in notebook and "`mean_count` (4 marks)" in notebook
    assert "Write yours" in notebook and "Write yours" in read(folder / "007/problems.html")
    words = [
        read(book.root / "private/secret.txt").strip(),
        "hiddenword",
        "markword",
        "sum(counts)",
    ]
    assert not any(word.encode() in data for word in words for data in snapshot(folder).values())


def test_scheme_that_no_longer_fits_its_page_is_named(book):
    add_scheme(book)
    edit(book.root / "marking/owls.py", '"a function"', '"a program"')
    with pytest.raises(BookError, match="statement of `owls` does not have.*a program"):
        build_handout(book, ["owls"], ["007"])
    edit(book.root / "marking/owls.py", '"a", 4', '"a", 9')
    with pytest.raises(BookError, match=r"gives part \(a\) 9 marks"):
        build_handout(book, ["owls"])


def test_numbers_are_replaced_whole_and_once():
    changes = {"30": "40", "40 pupils": r"\5 pupils"}
    assert replaced(["30, 300, 0.30, 30.5, 40\npupils, 30."], changes, "") == [
        r"40, 300, 0.30, 30.5, \5 pupils, 40."
    ]


def test_git_ignores_the_secret():
    assert "/private/" in read(ROOT / ".gitignore").split()


def test_misspelt_setting_stops_make():
    command = ["make", "--dry-run", "handout", "EX=stein", "ROSTA=class.csv"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode and "Unknown setting: ROSTA" in result.stderr
