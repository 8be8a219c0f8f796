"""Every page of the real site, in a browser."""

import pytest
from audit import audit
from bs4 import BeautifulSoup
from sample import ROOT

from tools.classroom.handout import handout_files, the_books_own
from tools.marking.task import Task
from tools.pages.book import Book, read
from tools.pages.exercises import exercises
from tools.site.browser import serve, visit
from tools.site.build import build
from tools.site.edition import Edition

BOOK = Book(ROOT)


@pytest.fixture(scope="module")
def html():
    return build(Edition(BOOK), ROOT / "_build")


@pytest.fixture(scope="module")
def site(html):
    with serve(html) as address:
        yield address


@pytest.mark.parametrize("docname", [page.docname for page in BOOK.pages])
def test_page_has_no_fault(browser, site, html, docname):
    assert audit(browser, site, html, f"{docname}.html") == []


def test_exercises_have_one_number(html):
    for exercise in exercises(BOOK).values():
        soup = BeautifulSoup(read(html / f"{exercise.chapter.docname}.html"), "html.parser")
        title = soup.find(id=exercise.label).find(class_="admonition-title").text
        assert title.startswith(f"Exercise {exercise.number} ")
        assert f"Exercise {exercise.number} " in read(html / f"{exercise.solution.docname}.html")


def test_search_has_one_box_and_finds_a_chapter(browser, site):
    tab = browser.new_page(viewport={"width": 1400, "height": 900})
    visit(tab, f"{site}index.html")
    box = tab.locator(".search-button__button:visible")
    assert box.count() == 1
    box.click()
    tab.keyboard.type("shrinkage\n")
    tab.wait_for_selector("ul.search a[href*='chapters/shrinkage.html']")


def test_problem_sheet_of_every_exercise_has_no_fault(browser, tmp_path):
    tasks = list(map(Task, exercises(BOOK).values()))
    sheet = handout_files(BOOK, tasks, the_books_own(tasks))["student/problems.html"]
    (tmp_path / "sheet.html").write_bytes(sheet)
    with serve(tmp_path) as address:
        faults = audit(browser, address, tmp_path, "sheet.html")
    # It is meant for paper, not for a phone.
    assert [fault for fault in faults if not fault.startswith("scrolls sideways")] == []
