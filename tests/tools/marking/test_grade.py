"""Marking a class in which everything that can go wrong does."""

import csv
import shutil

import nbformat
import pytest
from classwork import RIGHT, add_scheme, answer, change, hand_out
from sample import edit, snapshot

from tools.classroom.handout import build_handout
from tools.marking.grade import grade
from tools.pages.book import Book, BookError, read, write
from tools.site.browser import visit

SECONDS = 10
HTML = "<img src=x onerror=\"document.title='ran'\">"
CODE = {
    "007": [RIGHT],
    "blank": [],
    "mistaken": [RIGHT, "mean_count = sum(counts)"],
    "misshapen": [RIGHT, "mean_count = counts", "skeletonword = min"],
    "raises": ["1 / 0", "exit()", RIGHT],
    "crashes": ["import os; os._exit(1)", RIGHT],
    "endless": ["while True: print('x' * 100)", RIGHT],
    "warns": [
        RIGHT,
        "import sys\ndef skeletonword(x):\n    print(1, file=sys.stderr)\n    return max(x)",
    ],
    "rewrites": ["counts = [1, 1, 1]", RIGHT, "open('owls.ipynb', 'w').close()"],
    "markup": [f"raise ValueError({HTML!r})", f"from IPython.display import HTML\nHTML({HTML!r})"],
    "renamed": [RIGHT, "mean_count = ..."],
    "tampers": [],
    "copies": [],
    "corrupt": [],
    "empty": [],
    "absent": [],
}


def marks(folder):
    with (folder / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row.pop("id"): list(map(float, row.values())) for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def marked(executed_sample, tmp_path_factory):
    work = tmp_path_factory.mktemp("class")
    book = Book(shutil.copytree(executed_sample.root, work / "a book"))
    add_scheme(book)
    folder = hand_out(book, list(CODE), work / "week 1")
    notebook = {student: folder / student / "owls.ipynb" for student in CODE}
    for student, sources in CODE.items():
        answer(notebook[student], *sources)

    def tamper(cells):
        for cell in cells:
            if "check_answers" in cell.source:
                cell.source, cell.metadata.nbgrader.grade, cell.metadata.nbgrader.points = (
                    "",
                    True,
                    50,
                )

    change(notebook["tampers"], tamper)
    prose = f"{HTML} $\\href{{javascript:document.title='ran'}}{{x}}$"
    change(notebook["markup"], lambda cells: cells.append(nbformat.v4.new_markdown_cell(prose)))
    shutil.copy(notebook["007"], notebook["copies"])
    notebook["renamed"].rename(folder / "renamed/Owls final (1).ipynb")
    write(notebook["corrupt"], '{"cells": [')
    notebook["empty"].unlink()
    shutil.rmtree(folder / "absent")
    shutil.copytree(folder / "007", folder / "=1+1")
    build_handout(book, ["birds"])  # a later handout, with the same exercise
    before = snapshot(folder)
    grades = grade(book, folder, [], SECONDS)
    assert snapshot(folder) == before
    return grades


def test_each_student_gets_their_own_marks(marked):
    assert read(marked / "grades.csv").startswith("id,total,owls_a,owls_b")
    earned = dict.fromkeys(["007", "raises", "crashes", "endless", "warns", "renamed"], [10, 4, 6])
    earned |= dict.fromkeys(["mistaken", "rewrites", "copies"], [6, 0, 6])
    assert marks(marked) == dict.fromkeys([*CODE, "'=1+1"], [0, 0, 0]) | earned


@pytest.mark.parametrize(
    ("student", "reason"),
    [
        ("raises", "raised ZeroDivisionError"),
        ("crashes", "os._exit(1)` crashed Python"),
        ("endless", f"was stopped after {SECONDS} seconds"),
        ("tampers", "Edited or removed: the check of part (a), the check of part (b)."),
        ("copies", "Edited or removed: the set-up."),
        ("corrupt", "cannot be read as a notebook"),
        ("empty", "owls.ipynb is missing"),
        ("absent", "Nothing was submitted"),
        ("=1+1", "not on its roster"),
    ],
)
def test_report_says_why(marked, student, reason):
    assert reason in read(marked / f"feedback/{student}.html")
    assert reason in read(marked / "report.html")


def test_feedback_explains_and_gives_nothing_away(marked):
    assert 'class="notes' not in read(marked / "feedback/007.html")
    assert "Not answered." in read(marked / "feedback/blank.html")
    assert "common mistake: Forgetting to divide" in read(marked / "feedback/mistaken.html")
    assert "must be one number" in read(marked / "feedback/misshapen.html")
    for word in ("markword", "Expected"):
        assert word in read(marked / "marker/mistaken.html")
    for data in snapshot(marked / "feedback").values():
        assert not any(word in data for word in (b"markword", b"Expected", b"hiddenword"))
    assert (marked / "marker/endless.html").stat().st_size < 100_000


@pytest.mark.parametrize("name", ["report.html", "feedback/markup.html", "marker/markup.html"])
def test_students_text_stays_text(marked, browser, name):
    tab = browser.new_page(offline=True)
    visit(tab, (marked / name).as_uri())
    assert HTML in tab.inner_text("body") and tab.locator("img").count() == 0
    if name.startswith("marker"):
        tab.locator("mjx-container a").dispatch_event("click")
        tab.wait_for_timeout(100)
    assert tab.title() != "ran"


def test_hand_marks_survive_a_spreadsheet_and_other_assignments(book, tmp_path):
    add_scheme(book)
    by_hand, log = book.root / "private/hand_marks.csv", tmp_path / "runs.txt"
    folder = hand_out(book, ["007"], tmp_path / "week 1")
    answer(folder / "007/owls.ipynb", RIGHT, f"with open({str(log)!r}, 'a') as f: f.write('ran')")
    grades = grade(book, folder, [], SECONDS)
    assert read(by_hand).splitlines()[1:] == ["owls (a) by 007,4,,", "owls (b) by 007,6,,"]
    entered = "\ufeffAnswer;out_of;Mark;comment;mine\r\nowls (a) by 007;4;2,5;Très <b>bien;x"
    write(by_hand, entered)

    wrens = tmp_path / "week 2"
    shutil.copytree(build_handout(book, ["wrens"]) / "student", wrens / "8")
    assert marks(grade(book, wrens, [], SECONDS)) == {"8": [0, 0]}
    assert marks(grade(book, folder, [], SECONDS)) == {"007": [12.5, 6.5, 6]}
    assert "Très &lt;b&gt;bien" in read(grades / "feedback/007.html")
    assert by_hand.read_bytes().startswith(entered.encode() + b"\r\nwrens by 8;20;")
    assert read(log) == "ran"

    for bad, message in [("5", "must lie between 0 and 8"), ("good", "row 2: the mark 'good'")]:
        write(by_hand, entered.replace("2,5", bad))
        with pytest.raises(BookError, match=message):
            grade(book, folder, [], SECONDS)
    edit(grades / "grades.csv", "12.5", "13")
    with pytest.raises(BookError, match="grades.csv.*\n.*hand_marks.csv"):
        grade(book, folder, [], SECONDS)
    assert marks(grades)["007"][0] == 13


def test_solved_notebooks_get_every_automatic_mark(book, tmp_path):
    add_scheme(book)
    shutil.copytree(build_handout(book, ["owls"]) / "solved", tmp_path / "plain/model")
    solved = build_handout(book, ["owls"], ["a"]) / "solved"
    assert marks(grades := grade(book, solved, [], SECONDS)) == {"a": [10, 4, 6]}
    assert 'class="notes' not in read(grades / "feedback/a.html")
    assert marks(grade(book, tmp_path / "plain", [], SECONDS)) == {"model": [10, 4, 6]}


def test_latecomer_is_marked_with_the_class(book, tmp_path):
    add_scheme(book)
    folder = hand_out(book, ["a"], tmp_path / "week 1")
    shutil.copytree(build_handout(book, ["owls"], ["late"]) / "solved/late", folder / "LATE ")
    assert list(marks(grade(book, folder, ["owls"], SECONDS)).values()) == [[0, 0, 0], [10, 4, 6]]


def test_wrong_folder_or_lost_record_is_named(book, tmp_path):
    with pytest.raises(BookError, match="There is no folder"):
        grade(book, tmp_path / "nowhere", [], SECONDS)
    folder = hand_out(book, ["a"], tmp_path / "week 1")
    with pytest.raises(BookError, match="a folder for each student"):
        grade(book, folder / "a", [], SECONDS)
    with pytest.raises(BookError, match="No handout has been made of `wrens`"):
        grade(book, folder, ["wrens"], SECONDS)
    shutil.rmtree(book.root / "private")
    with pytest.raises(BookError, match="handout that is not in"):
        grade(book, folder, [], SECONDS)
