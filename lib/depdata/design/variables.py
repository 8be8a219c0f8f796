"""A formula's variables: read from the fitted data, then read in the same way from new rows."""

import ast
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import listing
from . import columns
from .evaluation import Memory, evaluate
from .expressions import Expression
from .frames import find_column
from .functions import Coded

PROBED_ROWS = 200

Values = Any  # floats, with a column for each of the variable's, or a pandas Categorical


@dataclass(frozen=True)
class Reading:
    """An expression's value in every row of some data, before incomplete rows are dropped."""

    expression: Expression
    value: Any  # a Series or a DataFrame
    contrasts: Any
    memory: Memory
    undefined: Array  # rows with no value, though none of the columns used is missing there


def read(expression: Expression, data: pd.DataFrame, memory: Memory | None = None) -> Reading:
    """Evaluate an expression, with the `memory` of the fitted data if these are new rows."""
    learn, memory = memory is None, memory or Memory()
    if expression.column is not None:
        column = find_column(data, expression.column)
        return Reading(expression, column, None, memory, np.zeros(len(data), dtype=bool))
    value, contrasts = evaluate(expression, data, memory, learn), None
    if isinstance(value, Coded):
        value, contrasts = value.labels, value.contrasts
    cells = value.to_numpy().reshape(len(value), -1 if len(value) else 1)
    undefined = pd.isna(cells).any(axis=1)
    infinite = np.isinf(cells).any(axis=1) if cells.dtype.kind == "f" else np.zeros_like(undefined)
    if any(isinstance(node, ast.Name) and node.id == "NA" for node in ast.walk(expression.tree)):
        undefined = np.zeros_like(undefined)
    for name in expression.columns.values() if undefined.any() else ():
        undefined = undefined & ~pd.isna(_labels_or_values(data, name))
    if infinite.any():
        value = value.mask(pd.Series(infinite), axis=0)
    if isinstance(value, pd.Series):
        value = value.rename(expression.name)
    return Reading(expression, value, contrasts, memory, undefined | infinite)


def _labels_or_values(data: pd.DataFrame, name: str) -> Any:
    if name not in map(str, data.columns):  # New rows need no column that was only summarized.
        return np.zeros(len(data))
    column = find_column(data, name)
    return columns.as_labels(column) if columns.is_text(column) else column.array


def complete_rows(read_as: list[tuple[Reading | None, Values]], kept: Array) -> Array:
    """Narrow `kept` to rows with no missing value. A value that is undefined there is an error."""
    for reading, values in read_as:
        missing: Any = pd.isna(values)
        missing = missing.any(axis=1) if missing.ndim == 2 else missing
        kept = kept & ~(missing if reading is None else missing & ~reading.undefined)
    for reading, _ in read_as:
        if reading is not None and (count := np.count_nonzero(reading.undefined & kept)):
            raise ValueError(
                f"{reading.expression.name!r} is infinite or undefined in {count} rows (the log "
                "of zero, perhaps). Correct or drop those rows."
            )
    return kept


def predictor_values(reading: Reading) -> Values:
    """As in R, a boolean is a factor."""
    value = reading.value
    if isinstance(value, pd.DataFrame):
        return value.to_numpy(dtype=float, na_value=np.nan)
    if reading.expression.function == "offset":
        if columns.is_text(value) or columns.is_categorical(value):
            raise ValueError(
                f"An offset must be a number, but {value.name!r} holds labels or text."
            )
    elif columns.is_logical(value):
        return _as_logical(value)
    values = columns.as_predictor(value)
    return values if isinstance(values, pd.Categorical) else values[:, None]


def _as_logical(column: pd.Series) -> Values:
    codes = np.nan_to_num(columns.as_numbers(column), nan=-1)
    if not np.isin(codes, (-1, 0, 1)).all():
        raise ValueError(f"Column {column.name!r} must hold True or False, as it did in the fit.")
    return pd.Categorical.from_codes(codes.astype(int), dtype=pd.CategoricalDtype([False, True]))


@dataclass(frozen=True)
class Variable:
    """A fitted predictor: numbers in one or more columns, or a factor with these `levels`."""

    expression: Expression
    memory: Memory
    suffixes: list[str]  # of the numeric columns' names
    levels: pd.Index | None = None
    contrasts: Any = None
    is_logical: bool = False

    @classmethod
    def fitted(cls, reading: Reading, values: Values) -> "Variable":
        """Describe the variable, given its values in the rows used."""
        value, name = reading.value, reading.expression.name
        suffixes = [f"[{k}]" for k in value.columns] if isinstance(value, pd.DataFrame) else [""]
        numeric = cls(reading.expression, reading.memory, suffixes)
        if not isinstance(values, pd.Categorical):
            return numeric
        if len(values.categories) < 2:
            raise ValueError(
                f"Column {name!r} has only the level {listing(values.categories)} in the rows "
                "used, so its effect cannot be estimated. Drop it from the formula."
            )
        return replace(
            numeric,
            levels=values.categories,
            contrasts=reading.contrasts,
            is_logical=columns.is_logical(value),
        )

    def read_new(self, data: pd.DataFrame) -> tuple[Reading, Values]:
        check_row_by_row(self.expression, self.memory)
        reading = read(self.expression, data, self.memory)
        if isinstance(value := reading.value, pd.DataFrame):
            return reading, predictor_values(reading)
        if self.levels is None:
            return reading, columns.as_numbers(value)[:, None]
        if self.is_logical:
            return reading, _as_logical(value)
        return reading, columns.as_known_labels(value, self.levels)

    def coding(self, full: bool) -> tuple[Array, list[str]]:
        """A factor's row of the model matrix for each level, and the columns' names."""
        name, levels = self.expression.name, [] if self.levels is None else list(self.levels)
        if full and self.contrasts is None:
            return np.eye(len(levels)), [f"{name}[{level}]" for level in levels]
        if self.contrasts is None:
            names = [name] if self.is_logical else [f"{name}[T.{level}]" for level in levels[1:]]
            return np.eye(len(levels))[:, 1:], names
        try:
            matrix = self.contrasts.get_coding_matrix(levels, reduced_rank=not full)
        except (AttributeError, ValueError) as error:
            raise ValueError(f"The contrasts in {name} cannot be used. {error}") from None
        template = self.contrasts.get_factor_format(levels, reduced_rank=not full)
        return matrix.to_numpy(float), [template.format(name=name, field=k) for k in matrix]


def check_row_by_row(expression: Expression, memory: Memory) -> None:
    """Refuse new rows if a row's value depends on the others, as a rank or a running total does.

    Such an expression gives itself away when it is tried on some of the fitted rows, reversed.
    """
    if not memory.columns:
        return
    fitted = pd.DataFrame(memory.columns)
    some = np.arange(len(fitted))[:: -max(len(fitted) // PROBED_ROWS, 2)]
    whole, part = (read(expression, rows, memory).value for rows in (fitted, fitted.iloc[some]))
    if not _are_same(whole.iloc[some], part):
        raise ValueError(
            f"A row's value of {expression.name} depends on the other rows, so it has no meaning "
            "for new ones. Compute it as a column of both data sets."
        )


def _are_same(first: Any, second: Any) -> bool:
    if isinstance(first, pd.Series) and first.dtype.kind != "f":
        return list(map(str, first)) == list(map(str, second))
    return np.allclose(first, second, rtol=1e-9, atol=1e-12, equal_nan=True)
