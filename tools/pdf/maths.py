"""Translate a page's TeX into Typst's notation, in one run of pandoc."""

import json
import re

from ..pages.book import Page
from .pandoc import convert

SEPARATOR = "// next formula"
OPERATOR = re.compile(r"\\operatorname\*?\s*\{([A-Za-z]+)\}")
# Where pandoc's translation is valid, but not spaced or sized as TeX would have it.
REPAIRS = {
    r"#h\(0em\)": "thick",
    r"#h\(-1em\)": "#h(-1em / 6)",
    r"#scale\(x: (\d+)%, y: \d+%\)\[\\?(.)\]": r'#tall(\1%, "\2")',
    r"(?<!\\)\\\|": 'class("normal", bar.v)',
    r"\bparallel\b": 'class("normal", bar.v.double)',
}


def translate(page: Page, formulas: list[str]) -> dict[str, str]:
    """The Typst for each formula, without its dollars."""
    if not (formulas := list(dict.fromkeys(formulas))):
        return {}
    blocks = []
    for tex in formulas:
        blocks.append({"t": "Para", "c": [{"t": "Math", "c": [{"t": "DisplayMath"}, tex]}]})
        blocks.append({"t": "RawBlock", "c": ["typst", SEPARATOR]})
    document = json.dumps({"pandoc-api-version": [1, 23], "meta": {}, "blocks": blocks})
    results = convert(page, document, "--from=json", "--to=typst").split(SEPARATOR)[:-1]
    return {tex: _repair(tex, r.strip()[1:-1]) for tex, r in zip(formulas, results, strict=True)}


def _repair(tex: str, formula: str) -> str:
    for name in set(OPERATOR.findall(tex)):
        formula = re.sub(rf'(?<!upright\()"{name}"', f'op("{name}")', formula)
    for pattern, replacement in REPAIRS.items():
        formula = re.sub(pattern, replacement, formula)
    # A line break at the very end would escape the closing dollar.
    return formula.strip().removesuffix("\\").strip()
