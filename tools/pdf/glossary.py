"""The glossary, set compactly, and the index that is made from it."""

import unicodedata
from dataclasses import dataclass, field
from html import escape
from itertools import groupby

from bs4 import BeautifulSoup, Tag

from .links import ONLY_A_NUMBER, label
from .markup import Code, block, content, expression
from .writer import Writer

ALSO, TAUGHT = "Also:", "Taught in:"


@dataclass
class Term:
    heading: Tag
    paragraphs: list[Tag] = field(default_factory=list)

    def paragraph(self, opening: str) -> Tag | None:
        return next((p for p in self.paragraphs if p.get_text().startswith(opening)), None)

    def places(self, writer: Writer) -> list[str]:
        """The labels of the sections that teach it, less any link to a chapter beside them."""
        links = taught.find_all("a") if (taught := self.paragraph(TAUGHT)) else []
        sections = [a for a in links if not ONLY_A_NUMBER.fullmatch(a.get_text())] or links
        return [
            name for a in sections if (name := writer.links.target(writer.page, str(a["href"])))
        ]


def terms(tree: BeautifulSoup) -> tuple[list[Tag], list[Term]]:
    """What comes before the first term, less the letter headings, and then the terms."""
    introduction: list[Tag] = []
    found: list[Term] = []
    for tag in tree.find_all(True, recursive=False):
        if tag.name == "h3":
            found.append(Term(tag))
        elif tag.name != "h2":
            (found[-1].paragraphs if found else introduction).append(tag)
    return introduction, found


def glossary(tree: BeautifulSoup, writer: Writer) -> str:
    introduction, found = terms(tree)
    written = []
    for term in found:
        anchor = writer.links.offer(writer.page, str(term.heading["id"]))
        for letter in term.heading.find_all_previous("h2", limit=1):
            anchor += writer.links.offer(writer.page, str(letter["id"]))
        prose = [p for p in term.paragraphs if p is not term.paragraph(TAUGHT)]
        parts = [writer.inside(p) if p.name == "p" else writer.write(p) for p in prose]
        name = content(anchor + writer.inside(term.heading))
        written.append(block("term", name, content(" ".join(parts)), term.places(writer)))
    opening = "".join(map(writer.write, introduction))
    return opening + block("two-columns", content("".join(written)))


def index(tree: BeautifulSoup, writer: Writer) -> str:
    """Each term with the pages that teach it, and each other name with the term to see."""
    found = terms(tree)[1]
    entries: dict[str, Code] = {}
    others: dict[str, list[Code]] = {}
    spelling: dict[str, str] = {}
    for term in found:
        name = content(writer.inside(term.heading))
        own = label(writer.page.docname, str(term.heading["id"]))
        entries[_key(term.heading.get_text())] = expression(
            "index-term", name, term.places(writer), own
        )
        for other in _other_names(term):
            key = _key(other.get_text())
            spelling.setdefault(key, writer.inside(other))
            others.setdefault(key, []).append(expression("refer", own, name))
    for key, targets in others.items():
        entries.setdefault(key, expression("index-see", content(spelling[key]), targets))
    letters = groupby(sorted(entries), key=lambda key: key[0] if key[:1].isalpha() else "")
    groups = [(letter.upper(), [entries[key] for key in keys]) for letter, keys in letters]
    return block("index", *groups)


def _other_names(term: Term) -> list[Tag]:
    if not (also := term.paragraph(ALSO)):
        return []
    pieces = [""]
    for node in also.contents[1:]:  # after the italic opening
        first, *rest = [str(node)] if isinstance(node, Tag) else _escaped_parts(str(node))
        pieces[-1] += first
        pieces += rest
    names = [piece.strip().removesuffix(".") for piece in pieces]
    return [BeautifulSoup(name, "html.parser") for name in names if name]


def _escaped_parts(words: str) -> list[str]:
    return [escape(part) for part in words.split(";")]


def _key(name: str) -> str:
    """For sorting word by word, whatever the case, accents and punctuation."""
    plain = unicodedata.normalize("NFKD", name.casefold().replace("-", " ").replace("–", " "))
    return " ".join("".join(c for c in plain if c.isalnum() or c.isspace()).split())
