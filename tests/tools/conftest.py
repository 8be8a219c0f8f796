import os
import shutil

import pytest
from sample import write_sample

from tools.pages.book import Book
from tools.pages.refresh import refresh
from tools.site.browser import NO_CHROMIUM, chromium, find_chromium


@pytest.fixture(scope="session")
def executed_sample(tmp_path_factory):
    """The sample book with stored outputs. Tests work on copies."""
    book = write_sample(tmp_path_factory.mktemp("sample"))
    refresh(book, book.pages, rerun=True)
    return book


@pytest.fixture
def book(executed_sample, tmp_path):
    return Book(shutil.copytree(executed_sample.root, tmp_path / "a book"))


@pytest.fixture(scope="module")
def browser():
    if not find_chromium() and os.environ.get("CI") != "true":
        pytest.skip(NO_CHROMIUM)
    with chromium() as browser:
        yield browser
