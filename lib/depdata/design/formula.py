"""R's formulas, with lme4's random terms.

Formulaic parses the text, given R's table of operators. This module expands the tree that it
returns into terms, and refuses whatever R would drop in silence.
"""

import re
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import ASTNode, FormulaParser, Operator, OperatorResolver, Token

from .expressions import QUOTED, Expression, quoted, read_expression

MAX_COLUMNS = 1000  # of a model matrix
COMPARISONS = ("==", "!=", "<=", ">=", "<", ">")

Term = tuple[Expression, ...]  # the variables of an interaction; none for the intercept
Node = Any  # formulaic's ASTNode or Token


@dataclass(frozen=True)
class RandomTerm:
    effects: list[Term]
    group: Term
    correlated: bool  # False for a double bar


@dataclass(frozen=True)
class ModelFormula:
    text: str
    columns: tuple[str, ...]  # those of the data that it was read against
    response: Expression
    fixed: list[Term]
    offsets: list[Expression]
    random: list[RandomTerm]


class ROperators(OperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        loosest_first = [("|", "||"), ("+", "-"), ("*", "/"), ("in",), (":",), COMPARISONS]
        infix = [
            Operator(symbol, arity=2, precedence=rank, associativity="left")
            for rank, symbols in enumerate(loosest_first)
            for symbol in symbols
        ]
        signs = [Operator(f"sign{s}", arity=1, precedence=8, fixity="prefix") for s in "+-"]
        powers = [Operator(s, arity=2, precedence=9, associativity="right") for s in ("^", "**")]
        return infix + signs + powers


class RParser(FormulaParser):
    def get_tokens_from_formula(
        self, formula: str, *, context: MutableMapping[str, Any]
    ) -> Iterator[Token]:
        depth, after_value = 0, False
        for token in tokenize(_masked(formula)):
            if token.kind is not Token.Kind.OPERATOR:
                depth += (token.token == "(") - (token.token == ")")
                after_value = token.token != "("
                typed = formula[token.source_start : (token.source_end or 0) + 1]
                yield Token(typed.removeprefix("{"), kind=token.kind)
                continue
            # Formulaic joins neighbouring operators, as in `+ -1`.
            for symbol in re.findall(r"in|\*\*|\|\||[=!<>]=|.", token.token):
                if symbol in ("|", "||") and not depth:
                    raise SyntaxError("A random term needs brackets, as in 'y ~ x + (1 | id)'")
                is_sign = symbol in "+-" and not after_value
                yield Token("sign" * is_sign + symbol, kind="operator")
                after_value = False


def _symbol(node: ASTNode) -> str:
    return node.operator.symbol.removeprefix("sign")


def _masked(text: str) -> str:
    """Text of the same length, with nothing left in a name or a string to be taken for syntax."""
    text = re.sub(rf"{QUOTED}|::", lambda found: "_" * len(found[0]), text)
    return re.sub(r"(?<=\w)\s+(?=\()", lambda found: "_" * len(found[0]), text)


@lru_cache(maxsize=256)
def parse(text: str, columns: tuple[str, ...]) -> ModelFormula:
    """Split a formula into its response, fixed terms, offsets and random terms."""
    tilde = _masked(text).find("~")
    try:
        if tilde < 0 or not text[:tilde].strip():
            raise SyntaxError("It needs one response, as in 'y ~ x'")
        response = read_expression(text[:tilde], columns)
        side = _Side(columns, dot=[c for c in columns if c not in response.columns.values()])
        fixed = side.with_intercept(_tree(text[tilde + 1 :]))
    except (FormulaicError, SyntaxError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error).splitlines()[0]
        raise ValueError(
            f"Cannot read the formula {text!r}. {reason[0].upper()}{reason[1:].rstrip('.')}. "
            "A column name with spaces or symbols goes in backticks, as in `body weight`."
        ) from None
    return ModelFormula(text, columns, response, fixed, side.offsets, side.random)


def parse_terms(text: str, columns: tuple[str, ...]) -> list[Term]:
    """The terms in some text, such as `a:b`, or none if it is not a sum of terms."""
    try:
        return _Side(columns).plain_terms(_tree(text))
    except (FormulaicError, SyntaxError, ValueError):
        return []


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term) or "Intercept"


def _tree(text: str) -> Node:
    tree = RParser(ROperators()).get_ast(text)
    if tree is None:
        raise SyntaxError("Nothing follows the '~'. For an intercept alone, write 'y ~ 1'")
    return tree


def _written(node: Node) -> str:
    if isinstance(node, Token):
        return node.token
    parts = [f"({_written(a)})" if isinstance(a, ASTNode) else _written(a) for a in node.args]
    symbol = _symbol(node).replace(":", "*")
    return symbol + parts[0] if len(parts) == 1 else f" {symbol} ".join(parts)


def _not_arithmetic(reason: str, meant: str) -> ValueError:
    return ValueError(
        f"On the right of a formula, operators combine terms, and {reason}. "
        f"For arithmetic, write I({meant})."
    )


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Each set of variables once, in its first spelling."""
    found: dict[frozenset[Expression], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MAX_COLUMNS:
            raise ValueError(
                f"The formula has more terms than the limit of {MAX_COLUMNS} coefficients."
            )
    return list(found.values())


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(a + b for a in left for b in right)


def _summands(node: Node) -> list[tuple[str, Node]]:
    """The signed parts of a sum, found without recursion since there may be a thousand."""
    parts = []
    while isinstance(node, ASTNode) and _symbol(node) in ("+", "-"):
        *rest, last = node.args
        parts.append((_symbol(node), last))
        if not rest:
            return parts[::-1]
        node = rest[0]
    return [("+", node), *parts[::-1]]


@dataclass
class _Side:
    """Expands a tree into terms, and sets aside the intercept, offsets and random terms."""

    columns: tuple[str, ...]
    dot: list[str] = field(default_factory=list)
    intercept: bool | None = None
    offsets: list[Expression] = field(default_factory=list)
    random: list[RandomTerm] = field(default_factory=list)

    def with_intercept(self, node: Node) -> list[Term]:
        terms = sorted(self._sum(node, "+"), key=len)
        return terms if self.intercept is False else [(), *terms]

    def plain_terms(self, node: Node) -> list[Term]:
        """For an operand or a grouping, where only variables have a meaning."""
        inner = _Side(self.columns, self.dot)
        terms = inner._sum(node, "+")
        inner._refuse_extras()
        if inner.intercept is not None:
            raise _not_arithmetic("a 0 or 1 has no meaning inside one", _written(node))
        return terms

    def _refuse_extras(self) -> None:
        if self.offsets:
            raise ValueError(
                "An offset cannot be part of an interaction or a random term. Add it on its own, "
                f"as in 'y ~ x + {self.offsets[0].spelling} + (1 | id)'."
            )
        if self.random:
            raise SyntaxError("Join each random term to the rest with a plus sign")

    def _sum(self, node: Node, outer_sign: str) -> list[Term]:
        terms: list[Term] = []
        parts = _summands(node)
        for position, (sign, part) in enumerate(parts):
            net_sign = "+" if sign == outer_sign else "-"
            is_number = isinstance(part, Token) and re.fullmatch(r"[\d.]*\d[\d.]*L?", part.token)
            if is_number and part.token in ("0", "1"):
                self.intercept = (part.token == "1") == (net_sign == "+")
                continue
            found = [] if is_number else self._summand(part, net_sign)
            removed = set(map(frozenset, found if sign == "-" else []))
            kept = [term for term in terms if frozenset(term) not in removed] if removed else terms
            if is_number or (removed and len(kept) == len(terms)):
                before = _written(parts[position - 1][1]) if position else ""
                reason = f"{_written(part)} is not a term that can be added or taken away there"
                raise _not_arithmetic(reason, f"{before} {sign} {_written(part)}".lstrip(" +"))
            terms = kept if sign == "-" else _distinct(terms + found)
        return terms

    def _summand(self, node: Node, sign: str) -> list[Term]:
        if isinstance(node, Token):
            return self._variables(node.token, sign)
        if _symbol(node) in ("+", "-"):
            return self._sum(node, sign)
        if _symbol(node) not in ("|", "||"):
            return self._interactions(node)
        if sign == "-":
            raise SyntaxError("Join each random term to the rest with a plus sign")
        inner = _Side(self.columns)
        effects, groups = inner.with_intercept(node.args[0]), inner.plain_terms(node.args[1])
        inner._refuse_extras()
        if not effects:
            raise SyntaxError("A random term needs an effect and a group, as in (1 | id)")
        self.random += [RandomTerm(effects, g, _symbol(node) == "|") for g in groups]
        return []

    def _variables(self, text: str, sign: str) -> list[Term]:
        if text == ".":
            if not self.dot:
                raise SyntaxError("The dot stands for no column here")
            return [(read_expression(quoted(name), self.columns),) for name in self.dot]
        variable = read_expression(text, self.columns)
        if variable.function != "offset":
            return [(variable,)]
        if sign == "-":
            raise ValueError("To subtract an offset, write + offset(-x).")
        if variable in self.offsets:
            raise ValueError(f"{variable.spelling} appears twice. Write one offset, for the sum.")
        self.offsets.append(variable)
        return []

    def _interactions(self, node: Node) -> list[Term]:
        symbol, is_power = _symbol(node), _symbol(node) in ("^", "**")
        if symbol in COMPARISONS:
            raise _not_arithmetic("a comparison is not a term", _written(node))
        operands = node.args[:1] if is_power else node.args
        if any(
            isinstance(a, Token) and a.kind is Token.Kind.VALUE and a.token != "." for a in operands
        ):
            raise _not_arithmetic("a number is not a term", _written(node))
        left = self.plain_terms(node.args[0])
        if is_power:
            order = _written(node.args[1])
            if len(left) < 2 or not order.isdecimal() or int(order) < 1:
                raise _not_arithmetic("a power only crosses different terms", _written(node))
            terms = left
            for _ in range(min(int(order), len(left)) - 1):
                terms = _products(left, terms)
            return terms
        right = self.plain_terms(node.args[1])
        if len(left) == len(right) == 1 and set(right[0]) <= set(left[0]):
            raise _not_arithmetic("a variable has no interaction with itself", _written(node))
        if symbol == "*":
            return _distinct(left + right + _products(left, right))
        if symbol == "/":
            return _distinct(left + _products([sum(left, ())], right))
        return _products(left, [sum(right, ())] if symbol == "in" else right)
