"""Code and printed output, as lines that Typst can colour and wrap."""

import re
from itertools import groupby

from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

from .markup import Code, expression

STYLES = {Token.Comment: "comment", Token.Keyword: "keyword", Token.Operator.Word: "keyword"}
STYLES |= {Token.String: "string"}
ESCAPE_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
ROOM = 72  # characters that fit in the narrowest listing, after a wrapped line's own indent


def lines(source: str, language: str = "") -> list[Code]:
    """A call of `code-line` for each line. An unknown language is left uncoloured."""
    source = ESCAPE_CODE.sub("", source).expandtabs()
    try:
        lexer = get_lexer_by_name(language or "text")
    except ClassNotFound:
        lexer = get_lexer_by_name("text")
    rows: list[list[tuple[str, str]]] = [[]]
    for kind, words in lexer.get_tokens(source):
        style = next((name for parent, name in STYLES.items() if kind in parent), "")
        first, *others = words.split("\n")
        rows[-1].append((style, first))
        rows += [[(style, other)] for other in others]
    return [_line(row) for row in rows[:-1]]


def _line(row: list[tuple[str, str]]) -> Code:
    whole = "".join(words for _, words in row)
    pieces = []
    for style, group in groupby(row, key=lambda piece: piece[0]):
        if words := "".join(words for _, words in group):
            pieces.append(expression(style, words) if style else words)
    indent = min(len(whole) - len(whole.lstrip()), ROOM // 2)
    unbroken = any(indent + len(word) > ROOM for word in whole.split())
    return expression("code-line", indent, unbroken, *pieces)
