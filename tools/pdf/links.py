"""Where each link leads in the printed book."""

import posixpath
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from bs4 import Tag

from ..pages.book import BookError, Page
from .markup import call, content
from .plan import REFERENCES

ONLY_A_NUMBER = re.compile(r"(Chapters?\s+)?\d+")


def label(docname: str, fragment: str = "") -> str:
    # Sphinx turns the label `own_gee` into the anchor `own-gee`, and links use both.
    return f"{docname}#{fragment.lower().replace('_', '-')}"


@dataclass
class Links:
    """The places that pages offer and those that they ask for, compared once all are written."""

    site: str | None
    offered: set[str] = field(default_factory=set)
    wanted: dict[tuple[str, str], str] = field(default_factory=dict)

    def offer(self, page: Page, fragment: str = "") -> str:
        """The markup for an anchor. Of two with one name, the first counts."""
        name = label(page.docname, fragment)
        if name in self.offered:
            return ""
        self.offered.add(name)
        return call("anchor", name)

    def target(self, page: Page, href: str) -> str | None:
        """The label to which a link leads, unless it leaves the book."""
        parts = urlsplit(href)
        docname, suffix = posixpath.splitext(resolve(page, parts.path))
        if parts.scheme or parts.netloc or suffix not in ("", ".md", ".ipynb", ".html"):
            return None
        name = label(docname, unquote(parts.fragment))
        self.wanted[page.docname, href] = name
        return name

    def link(self, page: Page, tag: Tag, words: str) -> str:
        href = str(tag.get("href", ""))
        if not href:
            return words
        if name := self.target(page, href):
            words = re.sub(r"^Chapter (?=\d)", "Chapter~", words)
            # The contents find a chapter, and the alphabet finds a citation.
            findable = name.endswith("#") and ONLY_A_NUMBER.fullmatch(tag.get_text())
            is_citation = name.startswith(label(REFERENCES)) and not name.endswith("#")
            return call("refer" if findable or is_citation else "refer-page", name, content(words))
        if urlsplit(href).scheme:
            return call("link", href, content(words))
        # One of the site's own files, such as the library's wheel.
        return call("link", self.site + resolve(page, href), content(words)) if self.site else words

    def check(self) -> None:
        dead = [
            f"{docname}.md: the link to {href} leads nowhere."
            for (docname, href), name in self.wanted.items()
            if name not in self.offered
        ]
        if dead:
            raise BookError("\n".join(dead))


def resolve(page: Page, path: str) -> str:
    """A path in a page's link, from the root of the book."""
    if not path:
        return f"{page.docname}.md"
    joined = posixpath.join(posixpath.dirname(page.docname), unquote(path))
    return posixpath.normpath(joined).lstrip("/")
