"""Redirect or remove the links from one page to the others."""

import posixpath
from collections.abc import Callable
from urllib.parse import urlsplit

from markdown_it.token import Token

from . import myst
from .book import Page


def relink(text: str, page: Page, address: Callable[[str, str], str | None]) -> str:
    """Point each link to another page at `address(docname, href)`, or, if None, keep its words."""

    def replace(token: Token) -> str | None:
        if token.type != "link_open":
            return None
        href = str(token.attrs["href"])
        target = urlsplit(href)
        if target.scheme or not target.path:
            return None
        path = posixpath.normpath(posixpath.join(posixpath.dirname(page.docname), target.path))
        words = token.meta["source"][1:].rpartition("](")[0]
        if new := address(posixpath.splitext(path)[0], href):
            return f"[{words}]({new})"
        # The link under an exercise says nothing once it leads nowhere.
        return "" if words == "Solution" else words

    return myst.rewrite(text, replace)
