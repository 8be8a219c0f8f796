"""Every file that Typst needs for an edition: one for each page, and one that orders them."""

from pathlib import Path

from bs4 import BeautifulSoup

from ..pages.book import BookError, read
from ..pages.exercises import exercises
from ..site.edition import Edition, Files
from .glossary import glossary, index
from .images import Images
from .links import Links
from .markup import block, content, text
from .plan import GLOSSARY, REFERENCES, Part, Unit, plan
from .reading import read_page
from .rearrange import gather_answers, link_statement, number_exercises
from .writer import Writer

MAIN = "main.typ"
STYLE = Path(__file__).with_name("style")
IMPORTS = "".join(f'#import "/style/{path.name}": *\n' for path in sorted(STYLE.glob("*.typ")))


class Manuscript:
    def __init__(self, edition: Edition) -> None:
        self.edition, self.book = edition, edition.book
        self.exercises = exercises(self.book)
        self.links, self.images = Links(self.book.site), Images(edition.frame())
        self.index = ""

    def files(self) -> Files:
        files: Files = {f"style/{path.name}": read(path) for path in STYLE.glob("*.typ")}
        written = []
        for part in plan(self.edition):
            opening = block("part", part.number, content(text(part.title))) if part.title else ""
            for unit in part.units:
                name = f"pages/{unit.page.docname}.typ"
                files[name] = IMPORTS + self._page(unit, part)
                opening += block("include ", f"/{name}")
            written.append(opening)
        self.links.check()
        front, rest = content(written[0]), content("".join(written[1:]) + self.index)
        files[MAIN] = IMPORTS + block("book", front, rest, **self._imprint())
        return files | self.images.files

    def _imprint(self) -> dict[str, object]:
        config, repository = self.book.config, self.edition.repository
        licence = BeautifulSoup(config["html"].get("extra_footer", ""), "html.parser").get_text()
        return {
            "title": str(config["title"]),
            "author": str(config.get("author", "")),
            "edition": "Student edition" if self.edition.withheld else None,
            "licence": licence,
            "site": self.book.site or (repository and repository.site),
            "repository": repository and repository.url,
        }

    def _page(self, unit: Unit, part: Part) -> str:
        page, tree = unit.page, read_page(self.edition, unit.page)
        number_exercises(tree, self.exercises)
        gather_answers(tree)
        if unit.kind == "Solution":
            link_statement(tree, self.exercises[page.name])
        writer = Writer(unit, tree, self.links, self.images)
        if not (heading := tree.h1):
            raise BookError(f"{page.docname}.md needs a title: a line that starts with `# `.")
        title = writer.inside(heading.extract())
        if (
            page.docname == self.book.toc["root"]
            and heading.get_text() == self.book.config["title"]
        ):
            title = "About this book"
        anchors = self.links.offer(page) + self.links.offer(page, str(heading.get("id", "")))
        if page.docname == GLOSSARY:
            body, self.index = glossary(tree, writer), index(tree, writer)
        elif page.docname == REFERENCES:
            body = block("reference-list", content(writer.inside(tree)))
        else:
            body = writer.inside(tree)
        pieces = content(anchors), content(title), content(body)
        if unit.kind == "Solution":
            return block("solution", unit.number, *pieces)
        return block("chapter", unit.kind, unit.number, bool(part.title), *pieces)
