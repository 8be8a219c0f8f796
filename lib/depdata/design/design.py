"""A model's data as checked arrays, and new rows coded in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from ..arrays import Array
from ..errors import listing
from .collinearity import IndependentColumns
from .expressions import Expression
from .formula import ModelFormula, Term, parse_terms, term_name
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
    values: dict[Expression, Values]  # of each variable, in the rows used
    sources: pd.DataFrame  # a copy of the columns that predictions need, in the rows used

    @property
    def response(self) -> str:
        return self.formula.response.name

    @property
    def cluster(self) -> Grouping:
        """The grouping, for methods that take only one."""
        (only,) = self.groupings
        return only

    @property
    def shares(self) -> Array:
        """Each row's part in an average over the data, counting trials and weights."""
        return self.trials * self.weights / (self.trials @ self.weights)

    def source_names(self, clusters: bool) -> list[str]:
        """The columns that the predictors come from and, with `clusters`, the groupings."""
        predictors = {name for v in self.variables for name in v.columns.values()}
        return [name for name in self.sources.columns if clusters or name in predictors]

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

    def terms_named(self, text: str) -> list[Term]:
        """The terms typed as in the formula, or none if the text names only a coefficient."""
        names, terms = self.fixed.names, {frozenset(term): term for term in self.fixed.terms}
        asked = [term for term in self.formula.fixed if term_name(term) == text]
        if text in names and not asked:
            return []
        wanted = set(map(frozenset, asked or parse_terms(str(text), self.formula.columns)))
        if not wanted or not wanted <= set(terms):
            raise ValueError(
                f"The model has no coefficient or term {text!r}. It has {listing(names, 20)}."
            )
        return [term for key, term in terms.items() if key in wanted]

    def coefficients_of(self, text: str) -> list[str]:
        """The coefficients that go by a name, or belong to terms typed as in the formula."""
        wanted, pairs = self.terms_named(text), zip(self.fixed.names, self.fixed.terms, strict=True)
        return [name for name, term in pairs if term in wanted] or [text]

    def averaged_effect(self, term: Term) -> Array:
        """Weights on the coefficients that give a term's own, once the interactions that contain
        it are averaged over the rows' values of their other variables."""
        recipe = [part for part in self.fixed.recipe if set(term) < set(part.term)]
        own, others = (
            build_matrix(recipe, self.variables, self.values, len(self.y), as_ones)
            for as_ones in (set(self.variables) - set(term), term)
        )
        # What is left of an interaction's column is a sum of columns of lower order.
        Q, R = np.linalg.qr(self.fixed.values)
        lower = solve_triangular(R, Q.T @ own.values) * (self.shares @ others.values)
        weights = np.eye(len(R))
        weights[:, [self.fixed.names.index(name) for name in own.names]] = lower
        return weights[[other == term for other in self.fixed.terms]]


def total_offset(formula: ModelFormula, values: dict[Expression, Values], n_rows: int) -> Array:
    return sum((values[offset][:, 0] for offset in formula.offsets), np.zeros(n_rows))
