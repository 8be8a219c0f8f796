"""Parse the MyST Markdown of a page with the parser that builds the site."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline, link
from markdown_it.token import Token
from myst_parser.config.main import MdParserConfig
from myst_parser.parsers.mdit import create_md_parser


def _link_with_source(state: StateInline, silent: bool) -> bool:
    """The parser's own rule for links, which also records how each was typed."""
    start, first = state.pos, len(state.tokens)
    found = link(state, silent)
    if found and not silent:
        token = next(token for token in state.tokens[first:] if token.type == "link_open")
        token.meta["source"] = state.src[start : state.pos]
    return found


PARSER = create_md_parser(
    MdParserConfig(enable_extensions={"colon_fence", "dollarmath"}), RendererHTML
)
PARSER.inline.ruler.at("link", _link_with_source)
parse = functools.cache(PARSER.parse)  # each text is read many times, so no caller changes a token


@dataclass(frozen=True)
class Directive:
    name: str
    title: str
    options: dict[str, str]
    body: str
    fence: str


def directive(token: Token) -> Directive | None:
    """The directive that a token opens, if it opens one."""
    if token.type not in ("fence", "colon_fence") or not token.info.strip().startswith("{"):
        return None
    name, _, title = token.info.strip()[1:].partition("}")
    lines, options = token.content.splitlines(), {}
    while lines and lines[0].startswith(":") and not lines[0].startswith("::"):
        key, _, value = lines.pop(0)[1:].partition(":")
        options[key] = value.strip()
    return Directive(name, title.strip(), options, "\n".join(lines).strip(), token.markup)


def walk(text: str) -> Iterator[Token]:
    """Every token in order, including inline ones and those inside directives."""
    for token in parse(text):
        yield token
        yield from token.children or []
        if found := directive(token):
            yield from walk(found.body)


def equation_labels(*texts: str) -> list[str]:
    """The labels of the numbered equations, in the order of their numbers."""
    return [t.info for text in texts for t in walk(text) if t.type == "math_block_label"]


def headings(text: str) -> list[tuple[int, str]]:
    """The level and text of each heading."""
    tokens = parse(text)
    return [
        (int(token.tag[1]), tokens[i + 1].content)
        for i, token in enumerate(tokens)
        if token.type == "heading_open"
    ]


def rewrite(text: str, replace: Callable[[Token], str | None]) -> str:
    """Swap each block, link and role for `replace(token)`; where that is None, keep it as typed."""
    lines = text.split("\n")
    # Last first, so that the line numbers of earlier tokens stay true.
    for token in reversed(parse(text)):
        if not token.map or token.nesting:
            continue
        start, end = token.map
        typed = "\n".join(lines[start:end])
        if directive(token):
            token = token.copy(content=rewrite("\n".join(lines[start + 1 : end - 1]), replace))
            typed = "\n".join([lines[start], token.content, lines[end - 1]])
        for child in token.children or []:
            if (source := _source(child)) and (new := replace(child)) is not None:
                # The parser strips the indentation of lines in a list or a quotation.
                pattern = r"\n[\s>]*".join(re.escape(line.strip()) for line in source.split("\n"))
                typed = new.join(re.split(pattern, typed, maxsplit=1))
        new = replace(token)
        lines[start:end] = (typed if new is None else new).split("\n")
    return "\n".join(lines)


def _source(token: Token) -> str:
    if token.type == "myst_role":
        return f"{{{token.meta['name']}}}`{token.content}`"
    return token.meta.get("source", "")
