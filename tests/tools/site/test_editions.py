"""The site and its student edition, built from the sample book."""

import gzip
import os
import re
import subprocess
import sys

import nbformat
import pytest
from audit import audit
from pypdf import PdfReader
from sample import ROOT, edit, page, set_repository, snapshot

from tools.pages.book import BookError, read
from tools.pages.refresh import refresh
from tools.site.browser import serve
from tools.site.build import build_book, build_pdfs, build_student
from tools.site.edition import Edition

DUMMY = "https://github.com/OWNER/NAME"


def containing(folder, word):
    def unpacked(data):  # as Pagefind's index is
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data

    return [path.name for path, data in snapshot(folder).items() if word.encode() in unpacked(data)]


def test_student_edition_holds_only_what_is_released_now(book):
    set_repository(book, DUMMY)
    site = build_student(book, ["birds"])
    assert len(list(site.glob("_images/*"))) == 2
    # The search index holds stems.
    kinds = {name.rpartition(".")[2] for name in containing(site, "owlsansw")}
    assert {"pf_index", "pf_fragment", "html", "ipynb"} <= kinds

    build_student(book, ["wrens"])
    assert containing(site, "wrensansw")
    assert len(list(site.glob("_images/*"))) == 1
    secrets = ["owlsansw", "owlscapt", "solutions/owls", "checkword", "markword", "skeletonword"]
    for word in [*secrets, "docs/instructors", "OWNER/NAME", "owner.github.io", "mybinder.org/v2"]:
        assert containing(site, word) == [], word


def test_each_site_links_to_its_own_pdf_while_that_is_current(book):
    def text(path):
        return "".join(page.extract_text() for page in PdfReader(path).pages)

    site = build_student(book, ["wrens"])
    assert "book.pdf" not in read(site / "index.html")
    whole, students = build_pdfs(book, [])
    html = book.root / "_build/html"
    assert whole.read_bytes() == (html / "book.pdf").read_bytes() and "owlsanswer" in text(whole)
    assert students == site / "book.pdf"
    assert "wrensanswer" in text(students) and "owlsanswer" not in text(students)
    assert all('href="../book.pdf"' in read(s / "chapters/birds.html") for s in (site, html))

    edit(page(book, "birds").md, "Counts vary", "Counts differ")
    build_book(book)
    assert "book.pdf" not in read(html / "index.html") and not (html / "book.pdf").exists()


def test_student_edition_has_no_dead_link(book, browser):
    site = build_student(book, [])
    assert "Solution<" not in read(site / "chapters/birds.html")
    with serve(site) as address:
        for name in ("index.html", "chapters/birds.html"):
            assert audit(browser, address, site, name) == []


def test_mistyped_release_keeps_the_last_site_and_a_failed_build_does_not(book):
    (book.root / "_build/student/solutions").mkdir(parents=True)
    with pytest.raises(BookError, match="Unknown name: owl. Valid names: owls, wrens, birds"):
        build_student(book, ["owl"])
    assert (book.root / "_build/student/solutions").exists()
    (book.root / "index.md").unlink()
    with pytest.raises(BookError, match="missing"):
        build_student(book, [])
    assert not (book.root / "_build/student").exists()


@pytest.mark.parametrize(
    "start", ['+++ {"tags": ["marking"]}', '+++ {"tags": ["Marking"]}', "+++", "The end."]
)
def test_marking_notes_are_never_published(book, start):
    owls = page(book, "owls")
    edit(owls.md, '+++ {"tags": ["remove-cell", "marking"]}', start)
    edit(owls.md, "markword.", "markword.\n\n+++\n\nA further markword.")
    refresh(book, [owls], rerun=False)
    for text in (*Edition(book).source(owls).values(), Edition(book).download(owls)):
        assert "owlsanswer" in text and "markword" not in text


def test_rebuild_redoes_one_page_and_rechecks_links(book, capfd):
    def make_book():  # in a process of its own, as Sphinx keeps state between builds
        command = [sys.executable, "-m", "tools", "book"]
        subprocess.run(command, cwd=book.root, env=os.environ | {"PYTHONPATH": ROOT}, check=True)

    make_book()
    html = book.root / "_build/html"
    chapter = read(html / "chapters/birds.html")
    assert 'href="../docs/references.html#liang1986"' in chapter
    assert re.search(r'id="liang1986">Liang', read(html / "docs/references.html"))
    assert "1 hour" in read(html / "docs/instructors.html")
    assert "github.com" not in chapter and "mybinder" not in chapter

    untouched = (html / "solutions/owls.html").stat().st_mtime_ns
    edit(page(book, "birds").md, "Counts vary", "Counts differ")
    make_book()
    assert "Counts differ" in read(html / "chapters/birds.html")
    assert read(html / "_sources/chapters/birds.ipynb") == Edition(book).download(book.chapters[0])
    assert (html / "solutions/owls.html").stat().st_mtime_ns == untouched

    edit(page(book, "birds").md, "## The mean", "## The average")
    with pytest.raises(BookError, match="build failed"):
        build_book(book)
    assert "'the-mean'" in capfd.readouterr().err


def test_unknown_citation_fails_every_build(book, capfd):
    edit(page(book, "birds").md, "#liang1986", "#liang1987")
    for _ in range(2):
        with pytest.raises(BookError, match="build failed"):
            build_book(book)
        assert "liang1987" in capfd.readouterr().err


def test_one_setting_switches_on_binder_and_source_links(book):
    set_repository(book, f"{DUMMY}.git")
    html = build_book(book)
    chapter = read(html / "chapters/birds.html")
    assert "mybinder.org/v2/gh/OWNER/NAME/main?urlpath=lab/tree/chapters/birds.ipynb" in chapter
    assert f"{DUMMY}/blob/main/chapters/birds.md" in chapter
    download = read(html / "_sources/chapters/birds.ipynb")
    assert "(https://owner.github.io/NAME/docs/references.html#liang1986)" in download
    assert f"pip install git+{DUMMY}" in download


@pytest.mark.parametrize("url", ["OWNER/NAME", f'{DUMMY}"><script>', f"{DUMMY}/tree/main"])
def test_malformed_repository_is_refused(book, url):
    set_repository(book, url)
    with pytest.raises(BookError, match="repository.url"):
        build_book(book)


def test_download_is_plain(book):
    notebook = nbformat.reads(Edition(book).download(page(book, "birds")), 4)
    nbformat.validate(notebook)
    text = "\n".join(cell.source for cell in notebook.cells)
    assert "(Liang and\nZeger (1986)), as the owls" in text
    assert "\\mu\n\\tag{1}\n$$" in text
    assert "**A remark**\n\nBy (1), $\\mu < \\infty$." in text
    assert "**Exercise 1.2 (Wrens)**" in text
    assert not re.search(r":::|\{eq\}|\]\(|:label:|checkword|Solution", text)
    assert "jupytext" not in notebook.metadata


def test_students_notebook_installs_the_library_from_the_site(book, tmp_path):
    site = book.root / "_build/student"
    with serve(site) as address:
        edit(book.root / "_config.yml", "baseurl: ''", f"baseurl: {address}")
        build_student(book, [])
        download = nbformat.read(site / "_sources/chapters/birds.ipynb", 4)
        assert f"({address}docs/references.html#liang1986)" in download.cells[0].source
        wheel = re.search(r"%pip install --quiet (\S+)", download.cells[2].source)[1]
        install = ["install", "--quiet", "--no-deps", "--no-index", "--target", tmp_path / "lib"]
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        subprocess.run([sys.executable, "-m", "pip", *install, wheel], check=True, env=environment)
    assert (tmp_path / "lib/depdata/data/ticks.csv").exists()
    assert not list((tmp_path / "lib").rglob("*.ipynb"))


@pytest.mark.parametrize("url", ["my.site/book", "https://my.site/$(date)", "https://a b"])
def test_site_address_that_is_not_plain_is_refused(book, url):
    edit(book.root / "_config.yml", "baseurl: ''", f"baseurl: {url}")
    with pytest.raises(BookError, match="html.baseurl"):
        Edition(book).download(page(book, "birds"))
