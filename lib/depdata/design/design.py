"""A model's data as checked arrays, and new rows coded in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import listing
from .collinearity import IndependentColumns
from .expressions import Expression
from .formula import ModelFormula, parse_terms, term_name
from .frames import as_frame
from .grouping import Grouping
from .matrices import build_matrix
from .variables import Values, Variable, complete_rows


@dataclass(frozen=True)
class Effects:
    """One random term: correlated effects, with predictors Z, for each level of a grouping."""

    grouping: Grouping
    Z: IndependentColumns

    @property
    def names(self) -> list[str]:
        return [f"{name} | {self.grouping.name}" for name in self.Z.names]


@dataclass(frozen=True)
class Rows:
    """Predictors for the complete rows of a DataFrame. X is in the user's units."""

    index: pd.Index
    kept: Array
    X: Array
    offset: Array
    Z: list[Array]
    codes: list[Array]

    def eta(self, beta: Array, effects: Sequence[Array] = ()) -> Array:
        """X beta + offset, plus Z u if each term's effects are given, a row for each level."""
        eta = self.X @ beta + self.offset
        for Z, codes, u in zip(self.Z, self.codes, effects, strict=bool(effects)):
            eta += np.einsum("ja,ja->j", Z, u[codes])
        return eta

    def aligned(self, values: Array) -> Array:
        """Spread values over all of the caller's rows, with NaN in those that were dropped."""
        if len(values) == len(self.kept):
            return values
        spread = np.full((len(self.kept), *values.shape[1:]), np.nan)
        spread[self.kept] = values
        return spread


@dataclass(frozen=True)
class Design:
    formula: ModelFormula
    rows: Rows
    y: Array
    success: str | None
    trials: Array
    weights: Array
    has_trials: bool
    has_weights: bool
    time: Values
    fixed: IndependentColumns
    effects: list[Effects]
    groupings: list[Grouping]
    variables: dict[Expression, Variable]

    @property
    def response(self) -> str:
        return self.formula.response.name

    @property
    def cluster(self) -> Grouping:
        """The grouping, for methods that take only one."""
        (only,) = self.groupings
        return only

    def terms_of(self, grouping: Grouping) -> list[Effects]:
        return [term for term in self.effects if term.grouping is grouping]

    def new_rows(self, data: Any, *, slopes: bool, clusters: bool) -> Rows:
        """Code new data as the fitted data were; `slopes` adds Z and `clusters` the groups."""
        if data is None:
            return self.rows
        data = as_frame(data)
        matrices = [self.fixed, *(term.Z for term in self.effects if slopes)]
        used = [v for matrix in matrices for part in matrix.recipe for v in part.variables]
        read = {
            v: self.variables[v].read_new(data) for v in dict.fromkeys(used + self.formula.offsets)
        }
        groups = [term.grouping.of_new_rows(data) for term in self.effects if clusters]
        every_row = np.ones(len(data), dtype=bool)
        kept = complete_rows([*read.values(), *((None, labels) for labels in groups)], every_row)
        values, n_rows = {v: values[kept] for v, (_, values) in read.items()}, int(kept.sum())
        X, *Z = (
            build_matrix(matrix.recipe, self.variables, values, n_rows).only(matrix.names).values
            for matrix in matrices
        )
        offset = total_offset(self.formula, values, n_rows)
        return Rows(data.index, kept, X, offset, Z, [labels.codes[kept] for labels in groups])

    def coefficients_of(self, text: str) -> list[str]:
        """The coefficients that go by a name, or belong to terms typed as in the formula."""
        names, terms = self.fixed.names, list(map(frozenset, self.fixed.terms))
        asked = [term for term in self.formula.fixed if term_name(term) == text]
        if text in names and not asked:
            return [text]
        wanted = set(map(frozenset, asked or parse_terms(str(text), self.formula.columns)))
        if not wanted or not wanted <= set(terms):
            raise ValueError(
                f"The model has no coefficient or term {text!r}. It has {listing(names, 20)}."
            )
        return [name for name, term in zip(names, terms, strict=True) if term in wanted]


def total_offset(formula: ModelFormula, values: dict[Expression, Values], n_rows: int) -> Array:
    return sum((values[offset][:, 0] for offset in formula.offsets), np.zeros(n_rows))
