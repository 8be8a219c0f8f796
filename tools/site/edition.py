"""The sources of one edition of the site.

Sphinx is given only these files, so what an edition withholds cannot reach its search index,
images or downloads.
"""

import re
from dataclasses import dataclass
from typing import Any

import yaml
from nbformat import NotebookNode

from ..pages.book import Book, Page, Repository
from ..pages.exercises import Exercise, choose_exercises, exercises
from ..pages.links import relink
from ..pages.pairs import caption, markdown_cells, read_stored, tags, to_json
from ..pages.plain import notebook_file, plain_cells
from ..pages.visibility import for_readers
from .contents import contents
from .generated import full_text

Files = dict[str, str | bytes]
ASSETS = ["_static/**/*.*", "_templates/*.html", "docs/**/*.png", "docs/**/*.svg"]
ANSWER = re.compile(r"^<!-- answers: (\w+) -->\n(.*?)^<!-- end -->\n", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Edition:
    book: Book
    withheld: frozenset[str] = frozenset()  # docnames
    has_pdf: bool = False

    @classmethod
    def for_students(cls, book: Book, release: list[str]) -> "Edition":
        released = [exercise.solution for exercise in choose_exercises(book, release)]
        withheld = [p.docname for p in book.pages if p.is_solution and p not in released]
        return cls(book, frozenset([*withheld, "docs/instructors", "docs/marking"]))

    @property
    def pages(self) -> list[Page]:
        return [page for page in self.book.pages if page.docname not in self.withheld]

    @property
    def repository(self) -> Repository | None:
        """It holds every solution, so an edition that withholds any has no way there."""
        return None if self.withheld else self.book.repository

    def frame(self) -> Files:
        """Everything but the pages."""
        toc, group_pages = contents(self.book, self.withheld)
        files: Files = {
            "_config.yml": yaml.safe_dump(self._config()),
            "_toc.yml": yaml.safe_dump(toc),
            **group_pages,
        }
        for pattern in ASSETS:
            for path in sorted(self.book.root.glob(pattern)):
                files[path.relative_to(self.book.root).as_posix()] = path.read_bytes()
        return files

    def source(self, page: Page) -> Files:
        if page.is_paired:
            return {f"{page.docname}.ipynb": to_json(self._notebook(page))}
        text = ANSWER.sub(self._if_released, full_text(self.book, page))
        return {f"{page.docname}.md": self._unlink(text, page)}

    def download(self, page: Page) -> str:
        cells = plain_cells(self.book, page, self._notebook(page).cells, self.repository)
        return notebook_file(self.book, cells, self.repository)

    def _if_released(self, answer: re.Match[str]) -> str:
        return "" if f"solutions/{answer[1]}" in self.withheld else answer[2]

    def _notebook(self, page: Page) -> NotebookNode:
        notebook = read_stored(page)
        notebook.cells = for_readers(notebook.cells)
        for cell in markdown_cells(notebook):
            cell.source = self._unlink(cell.source, page)
            if page.is_solution and "statement" in tags(cell):
                cell.source += f"\n\n{_way_back(exercises(self.book)[page.name])}"
        for cell in filter(caption, notebook.cells):
            cell.metadata.mystnb.figure.caption = self._unlink(caption(cell), page)
        return notebook

    def _unlink(self, text: str, page: Page) -> str:
        return relink(text, page, lambda docname, href: None if docname in self.withheld else href)

    def _config(self) -> dict[str, Any]:
        config, repository = self.book.config, self.repository
        config["sphinx"]["config"]["html_context"]["has_pdf"] = self.has_pdf
        if repository:
            config["repository"]["url"] = repository.url
            config["html"] |= {"use_repository_button": True, "use_issues_button": True}
            config["sphinx"]["config"]["html_theme_options"]["use_source_button"] = True
        else:
            config["repository"]["url"] = ""
            del config["launch_buttons"]
        return config


def _way_back(exercise: Exercise) -> str:
    chapter = f"../{exercise.chapter.docname}.ipynb"
    return (
        f"This is [Exercise {exercise.number}]({chapter}#{exercise.label}) "
        f"of [Chapter {exercise.chapter_number}]({chapter})."
    )
