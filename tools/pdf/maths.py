"""Translate a page's TeX into Typst's notation, in one run of pandoc."""

import json
import re
import subprocess
from pathlib import Path

import pypandoc

from ..pages.book import BookError, Page

# By its path, since pypandoc would prefer a newer pandoc on the system.
PANDOC = Path(pypandoc.__file__).with_name("files") / "pandoc"
SEPARATOR = "// next formula"
OPERATOR = re.compile(r"\\operatorname\*?\s*\{([A-Za-z]+)\}")
BARE_MATRIX = r"\\begin\{(array\}\{[lcr| ]*|matrix)\}"
CASES = re.compile(r"\\begin\{cases\}.*?\\end\{cases\}", re.DOTALL)
STRING = r'"(?:\\.|[^"\\])*"'
# Where pandoc's translation is valid, but not spaced or sized as TeX would have it.
REPAIRS = {
    r"#h\(0em\)": "thick",  # \;
    r"#h\(-1em\)": "#h(-1em / 6)",  # \!
    r"#scale\(x: (\d+)%, y: \d+%\)\[\\?(.)\]": r'#tall(\1%, "\2")',  # \big(
    r"#scale\(x: (\d+)%, y: \d+%\)\[([\w.]+)\]": r"#tall(\1%, sym.\2)",  # \big\langle
    r"(?<!\\)\\\|": 'class("normal", bar.v)',
    r"(?<!\.)\bparallel\b": 'class("normal", bar.v.double)',  # \|
    r'upright\(","\)': 'class("normal", comma)',  # 1{,}000
    r'delim: "\(", upright\("bare"\) ?': "delim: #none, ",
    r"(\\\n\s*&?(?: quad| #h\(2em\))*) ([+-]) ": r"\1 #sum-goes-on($\2$) ",
}


def translate(page: Page, formulas: list[str]) -> dict[str, str]:
    """The Typst for each formula, without its dollars."""
    if not (formulas := list(dict.fromkeys(formulas))):
        return {}
    blocks = []
    for tex in formulas:
        maths = [{"t": "DisplayMath"}, _prepare(tex)]
        blocks.append({"t": "Para", "c": [{"t": "Math", "c": maths}]})
        blocks.append({"t": "RawBlock", "c": ["typst", SEPARATOR]})
    document = json.dumps({"pandoc-api-version": [1, 23], "meta": {}, "blocks": blocks})
    results = _pandoc(page, document).split(SEPARATOR)[:-1]
    return {tex: _repair(tex, r.strip()[1:-1]) for tex, r in zip(formulas, results, strict=True)}


def _prepare(tex: str) -> str:
    """The same formula, without the constructs whose spacing pandoc would lose."""
    # It runs the columns of a matrix together unless it has brackets, so it is lent a marked pair.
    tex = re.sub(BARE_MATRIX, r"\\begin{pmatrix}\\text{bare}", tex)
    tex = re.sub(r"\\end\{(array|matrix)\}", r"\\end{pmatrix}", tex).replace("{,}", r"\text{,}")
    return CASES.sub(lambda cases: cases[0].replace("&", r"& \quad "), tex)


def _pandoc(page: Page, document: str) -> str:
    command = [str(PANDOC), "--from=json", "--to=typst", "--wrap=none", "--fail-if-warnings"]
    result = subprocess.run(command, input=document, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise BookError(f"{page.docname}.md cannot be typeset:\n{result.stderr.strip()}")
    return result.stdout


def _repair(tex: str, formula: str) -> str:
    for name in set(OPERATOR.findall(tex)):
        formula = re.sub(rf'(?<!upright\()"{name}"', f'op("{name}")', formula)
    if r"\left\{" not in tex:  # Typst would stretch every pair of braces
        formula = _replace(r"(?<!\\)([{}])", r"\\\1", formula)
    for pattern, replacement in REPAIRS.items():
        formula = _replace(pattern, replacement, formula)
    # A line break at the very end would escape the closing dollar.
    return formula.strip().removesuffix("\\").strip()


def _replace(pattern: str, replacement: str, formula: str) -> str:
    """Everywhere but in the formula's words."""
    either = f"{pattern}|(?P<words>{STRING})"
    return re.sub(either, lambda match: match["words"] or match.expand(replacement), formula)
