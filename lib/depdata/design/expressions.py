"""One variable of a formula, such as `log(x + 1)`, read into a syntax tree.

Python parses it, once R's operators are respelt and every name is out of its sight. A name can
then be anything, and a column never hides a function or a function a column.
"""

import ast
import re
from dataclasses import dataclass, field
from typing import Any

from .frames import no_such_column
from .functions import CONSTANTS, FUNCTIONS

QUOTED = r"""`(?:\\.|[^`\\])+`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
LEXEME = re.compile(
    rf"""(?P<quoted>{QUOTED})
    | (?<=[(,=%])\s*(?P<range>-?\d+:\d+)(?=\s*(?:[,)&|]|$))
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?
    | (?P<method>(?<=[)\]`])\.[\w.]+)
    | (?:\w+::)?(?P<name>[\w.]+)
    | (?P<operator>%in%|%/%|%%|&&?|\|\|?|!(?!=)|\^|\n)""",
    re.VERBOSE,
)
# `and`, `or` and `not` bind as loosely as R's &, | and !. Python's own & would bind before >.
OPERATORS = {"^": "**", "%%": "%", "%/%": "//", "%in%": "@", "!": " not ", "\n": " "}
OPERATORS |= {"&": " and ", "&&": " and ", "|": " or ", "||": " or "}
SYNONYMS = {"as.factor": "factor"}


@dataclass(frozen=True)
class Expression:
    """Two expressions are the same variable if they have the same standard spelling."""

    spelling: str
    tree: ast.expr = field(compare=False)
    columns: dict[str, str] = field(compare=False)  # from a name in the tree to the data's own

    @property
    def column(self) -> str | None:
        """The column, if the expression is nothing else."""
        return self.columns.get(self.spelling)

    @property
    def function(self) -> str | None:
        """The outermost function, if there is one."""
        return ast.unparse(self.tree.func) if isinstance(self.tree, ast.Call) else None

    @property
    def name(self) -> str:
        """As it is shown in results."""
        return "`Intercept`" if self.column == "Intercept" else self.column or self.spelling


def quoted(column: object) -> str:
    """A column's name as a formula needs it."""
    name = str(column)
    return name if name.isidentifier() else "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def read_expression(text: str, columns: tuple[str, ...]) -> Expression:
    """Parse the text, whose names must be among `columns`, the constants or the functions."""
    hidden: list[str] = []

    def respell(found: re.Match[str]) -> str:
        kind = str(found.lastgroup)
        piece = found[kind]
        if kind == "name" or piece.startswith("`"):
            hidden.append(piece)
            return f" _{len(hidden) - 1}"
        if kind == "range":
            first, last = map(int, piece.split(":"))
            hidden.append("seq")
            return f"_{len(hidden) - 1}({first}, {last})"
        return OPERATORS.get(piece, piece)

    if "#" in re.sub(QUOTED, "", text):  # Python would take the rest for a comment.
        raise SyntaxError("'#' has no meaning here")
    reader = _Reader(hidden, columns)
    tree = reader.visit(ast.parse(LEXEME.sub(respell, text).strip(), mode="eval").body)
    return Expression(ast.unparse(tree), tree, reader.found)


class _Reader(ast.NodeTransformer):
    """Puts the names and R's operators back."""

    def __init__(self, hidden: list[str], columns: tuple[str, ...]) -> None:
        self.hidden, self.columns = hidden, columns
        self.found: dict[str, str] = {}

    def _typed(self, placeholder: str) -> str:
        return self.hidden[int(placeholder[1:])]

    def _column(self, name: str) -> ast.expr:
        if name not in self.columns:
            raise no_such_column(name, self.columns)
        self.found[quoted(name)] = name
        return ast.Name(quoted(name))

    def _value(self, name: str) -> ast.expr | None:
        """A column or a constant, with any attributes: `n.weeks.dt` may be `n.weeks`, then `dt`."""
        if name in self.columns:
            return self._column(name)
        if name in CONSTANTS:
            return ast.Name(name)
        owner, _, attribute = name.rpartition(".")
        value = self._value(owner) if owner else None
        return value and ast.Attribute(value, attribute)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = self._typed(node.id)
        if name.startswith("`"):
            return self._column(re.sub(r"\\([`\\])", r"\1", name[1:-1]))
        value = self._value(name)
        # A misspelt `dose.total` must not pass for an attribute of the column `dose`.
        is_known = name in self.columns or re.search(r"^(np|contr)\.|\.(dt|cat)\.|^[^.]*$", name)
        return value if value and is_known else self._column(name)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function: Any = node.func
        if not isinstance(function, ast.Name):
            function = self.visit(function)
        elif (name := SYNONYMS.get(typed := self._typed(function.id), typed)) in FUNCTIONS:
            function = ast.Name(name)
        elif name == "Q" and len(node.args) == 1:  # formulaic's way of quoting a name
            return self._column(ast.literal_eval(node.args[0]))
        elif name == "cbind":
            raise SyntaxError("Put the successes on the left, and name the totals in trials=")
        else:
            owner, _, method = name.rpartition(".")
            if not (value := self._value(owner)):
                raise ValueError(
                    f"Formulas have no function {name!r}. Use NumPy's, as in np.cbrt(x), or "
                    "compute it as a column of the data."
                )
            function = ast.Attribute(value, method)
        keywords = [
            ast.keyword(self._typed(k.arg or ""), self.visit(k.value)) for k in node.keywords
        ]
        return ast.Call(function, [self.visit(argument) for argument in node.args], keywords)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        joined, *others = (self.visit(value) for value in node.values)
        for other in others:
            joined = ast.BinOp(joined, operator, other)
        return joined

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        operator = ast.Invert() if isinstance(node.op, ast.Not) else node.op
        return ast.UnaryOp(operator, self.visit(node.operand))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left = node.left
        is_product = isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mult | ast.Div)
        is_special = isinstance(node.op, ast.Mod | ast.FloorDiv | ast.MatMult)
        if is_special and is_product and left.col_offset == node.col_offset:
            raise SyntaxError("R and Python read a * b %% c differently, so add brackets")
        left, right = self.visit(left), self.visit(node.right)
        if isinstance(node.op, ast.MatMult):
            return ast.Compare(left, [ast.In()], [right])
        return ast.BinOp(left, node.op, right)
