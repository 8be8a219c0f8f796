"""Read a page of an edition into one tree of HTML: its prose, its code and its outputs.

The site's own parser reads the Markdown, so the two never disagree about what a page says. Besides
HTML's elements, the tree has <tex>, <eq>, <target>, <box>, <listing> and <printed>.
"""

import base64
from collections.abc import Sequence
from html import escape

import nbformat
from bs4 import BeautifulSoup
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from myst_parser.mdit_to_docutils.base import default_slugify
from nbformat import NotebookNode

from ..pages import myst
from ..pages.book import BookError, Page
from ..pages.pairs import caption, tags
from ..site.edition import Edition
from .docstrings import Library

REMARKS = ("note", "tip", "important", "warning", "caution")


def read_page(edition: Edition, page: Page) -> BeautifulSoup:
    [(name, source)] = edition.source(page).items()
    reader = Reader(page)
    if name.endswith(".ipynb"):
        html = "".join(map(reader.cell, nbformat.reads(source, 4).cells))
    else:
        html = reader.markdown(str(source))
    return BeautifulSoup(html, "html.parser")


def element(tag: str, inner: str = "", **attributes: str) -> str:
    written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
    return f"<{tag}{written}>{inner}</{tag}>"


class Reader(RendererHTML):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self.page, self.library = page, Library(page)
        self.slugs: list[str] = []
        own = "fence colon_fence code_block math_inline math_inline_double math_block"
        own += " math_block_label myst_role myst_target myst_line_comment myst_block_break"
        self.rules |= dict.fromkeys([*own.split(), "front_matter"], self._token)  # type: ignore[arg-type]

    def markdown(self, text: str) -> str:
        tokens = myst.PARSER.parse(text)
        for token, following in zip(tokens, tokens[1:], strict=False):
            if token.type == "heading_open":
                token.attrs["id"] = self._slug(following)
            elif token.type.startswith("footnote"):
                raise BookError(f"{self.page.docname}.md: the PDF cannot show a footnote.")
        return self.render(tokens, myst.PARSER.options, {})

    def cell(self, cell: NotebookNode) -> str:
        if cell.cell_type != "code":
            return self.markdown(cell.source) if cell.cell_type == "markdown" else ""
        shown = cell.source.strip() and "hide-input" not in tags(cell)
        code = element("listing", escape(cell.source), language="python") if shown else ""
        return code + "".join(self._output(output, cell) for output in cell.outputs)

    def _output(self, output: NotebookNode, cell: NotebookNode) -> str:
        data = output.get("data", {})
        if "image/svg+xml" in data:
            svg = base64.b64encode(data["image/svg+xml"].encode()).decode()
            return self._figure(f"data:image/svg+xml;base64,{svg}", cell)
        for kind in ("image/png", "image/jpeg"):
            if kind in data:
                return self._figure(f"data:{kind};base64,{data[kind]}", cell)
        if "text/html" in data:
            return element("output", data["text/html"])
        if "text/markdown" in data:
            return self.markdown(data["text/markdown"])
        printed = output.get("text") or data.get("text/plain", "")
        return element("printed", escape(printed)) if printed.strip() else ""

    def _figure(self, address: str, cell: NotebookNode) -> str:
        alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt", "")
        words = element("figcaption", self._inline(caption(cell))) if caption(cell) else ""
        return element("figure", element("img", src=address, alt=alt) + words)

    def _inline(self, text: str) -> str:
        return self.render(myst.PARSER.parseInline(text), myst.PARSER.options, {})

    def _slug(self, heading: Token) -> str:
        words = [t.content for t in heading.children or [] if t.type in ("text", "code_inline")]
        slug, repeats = default_slugify("".join(words)), 0
        while slug in self.slugs:  # as MyST does it
            repeats += 1
            slug = f"{slug}-{repeats}"
        self.slugs.append(slug)
        return slug

    def _token(self, tokens: Sequence[Token], position: int, *_: object) -> str:
        token = tokens[position]
        if found := myst.directive(token):
            return self._directive(found)
        match token.type:
            case "fence" | "colon_fence" | "code_block":
                return element("listing", escape(token.content), language=token.info.strip())
            case "math_inline":
                return element("tex", escape(token.content))
            case "math_block" | "math_block_label" | "math_inline_double":
                return element("tex", escape(token.content), display="block", label=token.info)
            case "myst_role" if token.meta["name"] == "eq":
                return element("eq", label=token.content)
            case "myst_role":
                role = token.meta["name"]
                raise BookError(f"{self.page.docname}.md: the PDF cannot show the role {{{role}}}.")
            case "myst_target":
                return element("target", id=token.content)
        return ""

    def _directive(self, found: myst.Directive) -> str:
        if found.name == "eval-rst":
            return self.library.entries(found.body)
        if found.name not in ("admonition", "exercise", *REMARKS):
            problem = f"the PDF cannot show the directive {{{found.name}}}"
            raise BookError(f"{self.page.docname}.md: {problem}.")
        title, body = found.title, found.body
        if found.name in REMARKS:
            title, body = found.name.capitalize(), f"{title}\n{body}"
        inner = element("header", self._inline(title)) + self.markdown(body)
        classes = f"{found.name} {found.options.get('class', '')}"
        return element("box", inner, label=found.options.get("label", ""), **{"class": classes})
