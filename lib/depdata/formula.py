"""R-style formulas. Formulaic parses them; this module adds offsets and (effects | group)."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import formulaic
import numpy as np
from formulaic.errors import FormulaicError
from formulaic.parser.algos.tokenize import tokenize
from formulaic.transforms import TRANSFORMS

# Names that R users expect, beside formulaic's own.
FUNCTIONS: dict[str, Any] = {
    "offset": lambda x: x,
    "factor": TRANSFORMS["C"],
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "abs": np.abs,
}


@dataclass(frozen=True)
class Terms:
    """One side of a formula, and the columns that it reads."""

    formula: Any
    columns: tuple[str, ...]
    as_labels: frozenset[str]  # written as C(x) or factor(x)
    in_arithmetic: frozenset[str]  # inside some other call, as in log(x)


@dataclass(frozen=True)
class RandomTerm:
    effects: Terms
    group: tuple[str, ...]  # several columns for a:b
    correlated: bool  # False for a double bar


@dataclass(frozen=True)
class ModelFormula:
    text: str
    response: Terms
    fixed: Terms
    random: tuple[RandomTerm, ...]


@lru_cache(maxsize=256)
def parse(text: str) -> ModelFormula:
    """Split a formula into its response, fixed terms and random terms."""
    try:
        rest, bars = _cut_random_terms(_as_python(text))
        parsed = formulaic.Formula(rest)
        left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
        if not isinstance(left, formulaic.SimpleFormula) or len(left) != 1:
            raise FormulaicError("It needs one response, as in 'y ~ x'.")
        if not isinstance(right, formulaic.SimpleFormula):
            raise FormulaicError("A random term needs brackets, as in 'y ~ x + (1 | id)'.")
        if str(left).startswith("cbind("):
            raise FormulaicError("Put the successes on the left, and name the totals in trials=.")
        random = tuple(term for bar in bars for term in _random_terms(*bar))
        return ModelFormula(text, _terms(left), _terms(right), random)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"Cannot read the formula {text!r}. {reason} "
            "A column name with spaces or symbols goes in backticks, as in `body weight`."
        ) from None


def _as_python(text: str) -> str:
    """Respell what R and Python read differently: x^2, as.factor(x), and names with dots."""

    def respell(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        return {"^": "**", "as.factor(": "factor("}.get(found[0], f"`{found[0]}`")

    quoted = r"""(`[^`]*`|"[^"]*"|'[^']*')"""
    dotted = r"(?<![\w.])(?!np\.|contr\.)[^\W\d]\w*(?:\.\w+)+(?![\w.(])"
    if re.search(r"-\s*offset\(", text.partition("~")[2]):
        raise FormulaicError("To subtract an offset, write + offset(-x).")
    if re.search(r"[~+]\s*\.\s*($|[-+])", text):
        raise FormulaicError("List the predictors in place of the dot.")
    return re.sub(rf"{quoted}|\^|as\.factor\(|{dotted}", respell, text)


def _cut_random_terms(text: str) -> tuple[str, list[tuple[str, str, str]]]:
    """Remove each '+ (effects | group)', and return its three parts."""
    bars, spans, opened, bar = [], [], [], None
    for token in tokenize(text):
        at = token.source_start or 0
        if token.kind is token.Kind.CONTEXT and token.token == "(":
            opened.append(at)
        elif token.kind is token.Kind.OPERATOR and token.token in ("|", "||") and opened:
            bar = (at, token.token, len(opened))
        elif token.kind is token.Kind.CONTEXT and token.token == ")" and opened:
            if bar and bar[2] == len(opened):
                group = text[bar[0] : at].lstrip("| ")
                bars.append((text[opened[-1] + 1 : bar[0]], bar[1], group))
                spans.append((opened[-1], at + 1))
                bar = None
            opened.pop()
    for start, end in reversed(spans):
        before, after = text[:start].rstrip(), text[end:].lstrip()
        if before[-1:] not in "+~" or after[:1] not in "+-":
            raise FormulaicError("Join each random term to the rest with a plus sign.")
        text = f"{before[:-1]} {after}" if before.endswith("+") else f"{before} 1 {after}"
    return text, bars


def _random_terms(effects: str, bar: str, groups: str) -> Iterator[RandomTerm]:
    """Expand a/b into a and a:b."""
    joint: Any = formulaic.Formula(effects)
    nested: Any = formulaic.Formula(f"0 + {groups}")
    if not len(joint) or not len(nested):
        raise FormulaicError("A random term needs an effect and a group, as in (1 | id).")
    for group in nested:
        yield RandomTerm(_terms(joint), tuple(factor.expr for factor in group.factors), bar == "|")


def _terms(formula: Any) -> Terms:
    columns: list[str] = []
    as_labels, in_arithmetic = set(), set()
    for term in formula:
        for factor in term.factors:
            if factor.eval_method.value == "lookup":
                columns.append(factor.expr)
            elif factor.eval_method.value == "python":
                if factor.expr.startswith("offset(") and len(term.factors) > 1:
                    raise FormulaicError("An offset cannot be part of an interaction.")
                names = _names_in(factor.expr)
                columns += names
                if re.match(r"(C|factor)\((`[^`]*`|[\w.]+)[,)]", factor.expr):
                    as_labels.update(names)
                else:
                    in_arithmetic.update(names)
    return Terms(
        formula, tuple(dict.fromkeys(columns)), frozenset(as_labels), frozenset(in_arithmetic)
    )


def _names_in(expression: str) -> list[str]:
    """The columns in a Python expression: every name that is not a function or a module."""
    tree = ast.parse(re.sub(r"`[^`]*`", "0", expression))
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in called]
    constants = ("np", "contr", "Treatment", "Sum", "Helmert", "Poly", "Diff")
    return re.findall(r"`([^`]*)`", expression) + [n for n in names if n not in constants]
