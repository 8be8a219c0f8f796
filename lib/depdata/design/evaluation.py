"""The value of an expression in each row of a data frame, by R's rules."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..errors import listing
from . import columns
from .expressions import Expression
from .frames import find_column, with_natural_type
from .functions import CONSTANTS, FUNCTIONS, SEES_MISSING, Coded, concatenate, logical, number

ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Mod: operator.mod,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
LOGIC: dict[type, Callable[..., Any]] = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Invert: lambda x: x ^ True,
}
COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


@dataclass
class Memory:
    """What an expression learnt from the fitted data, so that new rows are treated alike."""

    columns: dict[str, pd.Series] = field(default_factory=dict)
    summaries: dict[ast.expr, Any] = field(default_factory=dict)  # such as mean(x)
    states: dict[ast.expr, dict[str, Any]] = field(default_factory=dict)  # such as ns(x)'s knots


def evaluate(expression: Expression, data: pd.DataFrame, memory: Memory, learn: bool) -> Any:
    """A Series, a DataFrame or `Coded` labels, indexed by position. `learn` fills the memory."""
    evaluator = _Evaluator(expression, data, memory, learn)
    try:
        with np.errstate(all="ignore"):
            value = evaluator.value(expression.tree)
    except Exception as error:  # NumPy's and pandas' functions can raise anything.
        raise ValueError(f"Cannot evaluate {expression.spelling}. {error}") from None
    if expression.function == "offset" and isinstance(value, int | float):
        return pd.Series(value, evaluator.index)
    if not isinstance(value, Coded) and not evaluator.is_per_row(value):
        raise ValueError(f"{expression.spelling} does not give a value for each row of the data.")
    return value


class _Evaluator:
    def __init__(
        self, expression: Expression, data: pd.DataFrame, memory: Memory, learn: bool
    ) -> None:
        self.names, self.data, self.memory, self.learn = expression.columns, data, memory, learn
        self.root, self.index = expression.tree, pd.RangeIndex(len(data))

    def is_per_row(self, value: Any) -> bool:
        return isinstance(value, pd.Series | pd.DataFrame) and value.index.equals(self.index)

    def value(self, node: ast.expr) -> Any:
        if node in self.memory.summaries:
            return self.memory.summaries[node]
        value = self._computed(node)
        is_data = pd.api.types.is_scalar(value) or isinstance(value, list | np.ndarray | pd.Series)
        if self.learn and is_data and not self.is_per_row(value):
            self.memory.summaries[node] = value
        return value

    def _computed(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return self._column(self.names[name]) if name in self.names else CONSTANTS[name]
            case ast.List(items) | ast.Tuple(items):
                return [self.value(item) for item in items]
            case ast.Dict(keys, items):
                return {self.value(k): self.value(v) for k, v in zip(keys, items, strict=True) if k}
            case ast.Attribute(owner, name) if not name.startswith("_"):
                return getattr(self.value(owner), name)
            case ast.Subscript(owner, key) if self.is_per_row(chosen := self.value(key)):
                return self.value(owner)[
                    chosen.astype("boolean").fillna(False)
                ]  # as in mean(x[x > 0])
            case ast.UnaryOp(sign, operand):
                return _operate(type(sign), self.value(operand))
            case ast.BinOp(left, sign, right):
                return _operate(type(sign), self.value(left), self.value(right))
            case ast.Compare(left, [sign], [right]):
                return self._compare(type(sign), self.value(left), self.value(right))
            case ast.Call():
                return self._call(node)
        raise ValueError(f"{ast.unparse(node)} is not something that a formula can compute.")

    def _column(self, name: str) -> pd.Series:
        column, fitted = find_column(self.data, name), self.memory.columns.get(name)
        if fitted is not None and columns.is_categorical(fitted):
            known = columns.as_known_labels(column, fitted.cat.categories)
            column = pd.Series(known.set_ordered(bool(fitted.cat.ordered)), name=name)
        elif column.dtype.kind == "f":
            column = pd.Series(columns.as_numbers(column), name=name)
        elif columns.is_text(column):
            column = pd.Series(columns.as_labels(column), name=name, dtype=object)
        column = column.set_axis(self.index).copy()
        if self.learn:
            self.memory.columns[name] = column
        return column

    def _compare(self, sign: type, left: Any, right: Any) -> Any:
        sides = [side for side in (left, right) if isinstance(side, pd.Series)]
        if sign is ast.In:
            return self._is_among(left, concatenate(right))
        if isinstance(left, list) or isinstance(right, list):
            raise ValueError("To compare with several values, write x %in% c(1, 2).")
        if any(pd.api.types.is_scalar(side) and pd.isna(side) for side in (left, right)):
            raise ValueError("To find missing values, write is.na(x).")
        has_labels = any(columns.is_text(side) or columns.is_categorical(side) for side in sides)
        has_text = isinstance(left, str) or isinstance(right, str)
        if any(map(columns.is_date, sides)) or not sides:
            result = COMPARISONS[sign](left, right)
        elif sign in (ast.Eq, ast.NotEq) and (has_labels or has_text):
            if len(sides) == 2:
                equal = left.astype(str) == right.astype(str)
            else:
                equal = self._is_among(sides[0], [right if left is sides[0] else left])
            result = equal == (sign is ast.Eq)
        elif any(columns.is_categorical(side) and side.cat.ordered for side in sides):
            result = COMPARISONS[sign](left, right)
        else:
            result = COMPARISONS[sign](number(left), number(right))
        return reduce(lambda r, side: r.astype("boolean").mask(side.isna()), sides, result)

    def _is_among(self, x: pd.Series, wanted: list[Any]) -> pd.Series:
        labels = columns.as_labels(x)
        found = columns.positions(wanted, labels.categories)
        absent = [v for v, at in zip(wanted, found, strict=True) if at < 0 and isinstance(v, str)]
        if self.learn and absent:
            raise ValueError(f"{listing(absent)} is not among {listing(labels.categories)}.")
        chosen = [*found[found >= 0], *([-1] if any(map(pd.isna, wanted)) else [])]
        return pd.Series(np.isin(labels.codes, chosen), x.index)

    def _call(self, node: ast.Call) -> Any:
        args = [self.value(argument) for argument in node.args]
        kwargs = {str(k.arg).replace(".", "_"): self.value(k.value) for k in node.keywords}
        function: Callable[..., Any]
        if isinstance(node.func, ast.Name):
            name, function = node.func.id, FUNCTIONS[node.func.id]
        elif isinstance(node.func, ast.Attribute) and not node.func.attr.startswith("_"):
            name, args = node.func.attr, [self.value(node.func.value), *args]
            function = lambda owner, *args, **kwargs: getattr(owner, name)(*args, **kwargs)  # noqa: E731
        else:
            raise ValueError(f"{ast.unparse(node.func)} is not a function.")
        if name == "offset" and node is not self.root:
            raise ValueError("An offset must be a term of its own.")
        if getattr(function, "__is_stateful_transform__", False):
            kwargs["_state"] = self.memory.states.setdefault(node, {})
        return self._on_complete_rows(function, args, kwargs, name in SEES_MISSING)

    def _on_complete_rows(
        self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any], on_all: bool
    ) -> Any:
        """Call the function without the rows that lack an argument, and leave those missing."""
        rows = self.index
        per_row = [value for value in (*args, *kwargs.values()) if isinstance(value, pd.Series)]
        per_row = list(filter(self.is_per_row, per_row))
        if not on_all and (holed := [value.isna() for value in per_row if value.hasnans]):
            rows = rows[~np.logical_or.reduce(holed)]

        def given(value: Any) -> Any:
            if not any(value is column for column in per_row):
                return value
            value = value if rows is self.index else value.iloc[rows]
            return value.astype(bool) if columns.is_logical(value) and not value.hasnans else value

        def spread(value: Any) -> Any:
            if isinstance(value, Coded):
                return Coded(spread(value.labels), value.contrasts)
            if per_row and isinstance(value, np.ndarray) and value.shape[:1] == rows.shape:
                value = (pd.Series if value.ndim == 1 else pd.DataFrame)(value, rows)
            if isinstance(value, pd.Series | pd.DataFrame) and value.index.equals(rows):
                value = value.reindex(self.index)
            return with_natural_type(value) if isinstance(value, pd.Series) else value

        return spread(function(*map(given, args), **{k: given(v) for k, v in kwargs.items()}))


def _operate(sign: type, *operands: Any) -> Any:
    if sign in LOGIC:
        return LOGIC[sign](*map(logical, operands))
    if sign not in ARITHMETIC:
        raise ValueError("It has an operator that formulas do not have.")
    has_dates = any(isinstance(x, pd.Series) and columns.is_date(x) for x in operands)
    result = ARITHMETIC[sign](*(operands if has_dates else map(number, operands)))
    return result.tolist() if isinstance(result, np.ndarray | np.generic) else result
