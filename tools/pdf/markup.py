"""Write Typst source in which the author's text is never read as markup or code."""

import re

# Quotation marks are left alone, for Typst to curl.
SPECIAL = re.compile(r"[\\#@$<>_*`\[\]~/=+-]|(?<=\d)\.(?!\d)")


class Code(str):
    """Typst source for a value, which `value` passes on as it is."""


def text(words: str) -> str:
    return SPECIAL.sub(r"\\\g<0>", re.sub(r"\s+", " ", words, flags=re.ASCII))


def content(markup: str) -> Code:
    return Code(f"[{markup.strip()}]")


def value(item: object) -> str:
    match item:
        case Code():
            return item
        case str():
            return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'
        case list() | tuple():
            return f"({''.join(f'{value(element)},' for element in item)})"
        case None:
            return "none"
        case _:
            return str(item).lower()


def expression(function: str, /, *arguments: object, **named: object) -> Code:
    pairs = [f"{name}: {value(item)}" for name, item in named.items()]
    return Code(f"{function}({', '.join([*map(value, arguments), *pairs])})")


def call(function: str, /, *arguments: object, **named: object) -> str:
    """A call within markup. The semicolon keeps a following bracket or full stop out of it."""
    return f"#{expression(function, *arguments, **named)};"


def block(function: str, /, *arguments: object, **named: object) -> str:
    return f"\n\n{call(function, *arguments, **named)}\n\n"
