"""Every page of the real site, in a browser."""

import io
import re

import pytest
from audit import audit, search
from bs4 import BeautifulSoup
from charts import play_with_charts
from playwright.sync_api import expect
from pypdf import PdfReader
from queries import QUERIES
from sample import ROOT

from tools.classroom.handout import handout_files, the_books_own
from tools.marking.task import Task
from tools.pages.book import Book, read
from tools.pages.exercises import exercises
from tools.site.browser import PHONE_WIDTH, serve, visit
from tools.site.build import build
from tools.site.contents import ALL_SOLUTIONS
from tools.site.edition import Edition

BOOK = Book(ROOT)


@pytest.fixture(scope="module")
def html():
    return build(Edition(BOOK), ROOT / "_build")


@pytest.fixture(scope="module")
def site(html):
    with serve(html) as address:
        yield address


@pytest.mark.parametrize(
    "docname", [*(page.docname for page in BOOK.pages), "search", ALL_SOLUTIONS]
)
def test_page_has_no_fault(browser, site, html, docname):
    assert audit(browser, site, html, f"{docname}.html") == []


def test_exercises_have_one_number(html):
    for exercise in exercises(BOOK).values():
        soup = BeautifulSoup(read(html / f"{exercise.chapter.docname}.html"), "html.parser")
        title = soup.find(id=exercise.label).find(class_="admonition-title").text
        assert title.startswith(f"Exercise {exercise.number} ")
        assert f"Exercise {exercise.number} " in read(html / f"{exercise.solution.docname}.html")


def test_search_has_one_box_that_leads_to_a_section(browser, site):
    tab = browser.new_page(viewport={"width": 1400, "height": 900})
    visit(tab, f"{site}chapters/gee.html")
    box = tab.locator(".search-button__button:visible")
    assert box.count() == 1
    box.click()
    tab.keyboard.type("variogram\n")
    tab.locator("#search-hits a").first.click()
    tab.wait_for_url(f"{site}chapters/growth.html#the-variogram")


@pytest.fixture(scope="module")
def search_page(browser, site):
    tab = browser.new_page()
    tab.goto(f"{site}search.html")
    return tab


@pytest.mark.parametrize(("query", "section"), QUERIES.items())
def test_search_finds_the_section_that_teaches(search_page, query, section):
    hits = search(search_page, query)
    assert section.replace("#", ".html#") in list(hits)[:3]
    for sentence in hits.values():
        assert not re.search(r"\\[a-zA-Z(]|\$\w", sentence) and len(sentence) < 700


def test_search_keeps_a_query_as_text(search_page):
    search(search_page, "<img src=x>")
    assert search_page.locator("#search-status img").count() == 0


def test_every_chart_moves(browser, site):
    pages = [page for page in BOOK.notebooks if "show_chart(" in read(page.md)]
    assert sum(play_with_charts(browser, site, page.docname) for page in pages) >= 8


def test_solution_links_back_to_its_exercise(html):
    for exercise in exercises(BOOK).values():
        link = f'href="../{exercise.chapter.docname}.html#{exercise.label}"'
        assert link in read(html / f"{exercise.solution.docname}.html")


def test_starting_points_and_appendices_are_in_reach(browser, site):
    tab = browser.new_page(viewport={"width": 1280, "height": 800})
    visit(tab, f"{site}index.html")
    starts = tab.locator("article ul").first.bounding_box()
    assert starts["y"] + starts["height"] < 800
    assert tab.locator("nav.bd-links a[href*='solutions']:visible").count() == 1
    visit(tab, f"{site}solutions/ticks.html")
    assert tab.locator("nav.bd-links a.current:visible").inner_text().startswith("13.3")


def test_notebook_button_saves_a_notebook(browser, site):
    tab = browser.new_page()
    visit(tab, f"{site}solutions/budget.html")
    tab.locator(".dropdown-download-buttons").hover()
    with tab.expect_download() as download:
        tab.locator(".btn-download-source-button").click()
    assert download.value.suggested_filename == "budget.ipynb"


def test_code_fits_a_laptop_and_paper(browser, site):
    tab = browser.new_page(viewport={"width": 1280, "height": 800}, color_scheme="dark")
    visit(tab, f"{site}chapters/gee.html")
    code = tab.locator("article .cell_input pre:visible")
    assert code.count() > 10
    tab.add_style_tag(content="@media screen { pre { white-space: pre !important } }")
    assert not code.evaluate_all("all => all.some(e => e.scrollWidth > e.clientWidth)")

    visit(tab, f"{site}solutions/pseudoreplication.html")
    tab.evaluate(
        "addEventListener('beforeprint', () => ink = getComputedStyle(document.body).color)"
    )
    printed = "".join(p.extract_text() for p in PdfReader(io.BytesIO(tab.pdf(format="A5"))).pages)
    assert '"aslarge":abs(test.slope)>=abs(by_pup.slope)}' in "".join(printed.split())
    assert max(map(int, re.findall(r"\d+", tab.evaluate("ink")))) < 80
    assert tab.evaluate("document.documentElement.dataset.theme") == "dark"


def test_a_phone_shows_row_names_and_closes_its_drawer(browser, site):
    tab = browser.new_page(viewport={"width": PHONE_WIDTH, "height": 800}, has_touch=True)
    visit(tab, f"{site}chapters/gee.html")
    table = tab.locator(".output.text_html.hides-more").first
    name = table.locator("tbody th").first
    before = name.bounding_box()["x"]
    assert "sideways" in table.evaluate("box => getComputedStyle(box, '::before').content")
    assert table.evaluate("box => { box.scrollLeft = 1000; return box.scrollLeft }") > 0
    assert name.bounding_box()["x"] == pytest.approx(before, abs=2)

    tab.locator(".secondary-toggle:visible").tap()
    tab.locator("dialog[open] a", has_text="Efficiency").tap()
    expect(tab.locator("dialog[open]")).to_have_count(0)
    expect(tab.locator("#efficiency > h2")).to_be_in_viewport()


def test_problem_sheet_of_every_exercise_has_no_fault(browser, tmp_path):
    tasks = list(map(Task, exercises(BOOK).values()))
    sheet = handout_files(BOOK, tasks, the_books_own(tasks))["student/problems.html"]
    (tmp_path / "sheet.html").write_bytes(sheet)
    with serve(tmp_path) as address:
        faults = audit(browser, address, tmp_path, "sheet.html")
    # It is meant for paper, not for a phone.
    assert [fault for fault in faults if not fault.startswith("scrolls sideways")] == []
