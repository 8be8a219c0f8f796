"""Parse the MyST Markdown of a page with the parser that builds the site."""

from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from myst_parser.config.main import MdParserConfig
from myst_parser.parsers.mdit import create_md_parser

PARSER = create_md_parser(
    MdParserConfig(enable_extensions={"colon_fence", "dollarmath"}), RendererHTML
)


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
    for token in PARSER.parse(text):
        yield token
        yield from token.children or []
        if found := directive(token):
            yield from walk(found.body)


def headings(text: str) -> list[tuple[int, str]]:
    """The level and text of each heading."""
    tokens = PARSER.parse(text)
    return [
        (int(token.tag[1]), tokens[i + 1].content)
        for i, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
