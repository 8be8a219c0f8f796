"""The one path from a formula and a DataFrame to checked arrays, shared by every fitter."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from . import columns
from .common import Array, listing
from .families import Family
from .formula import ModelFormula, Terms, parse
from .grouping import Grouping, known_clusters, make_grouping
from .matrices import MAX_COLUMNS, Matrix, build_matrix, orthonormal_basis

WIDEST_OFFSET = 60

Values = Any  # a float array with NaN for missing values, or a pandas Categorical


@dataclass(frozen=True)
class Effects:
    """One random term: correlated effects, with predictors Z, for each level of a grouping."""

    grouping: Grouping
    Z: Matrix
    basis: Array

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
    family: Family
    rows: Rows
    y: Array
    success: str | None
    trials: Array
    weights: Array
    time: Values
    fixed: Matrix
    basis: Array
    effects: list[Effects]
    groupings: list[Grouping]
    levels: dict[str, pd.Index]  # of each predictor that holds labels

    @property
    def response(self) -> str:
        return str(self.formula.response.formula[0].factors[0].expr)

    def new_rows(self, data: pd.DataFrame | None, *, slopes: bool, clusters: bool) -> Rows:
        """Code new data as the fitted data were; `slopes` adds Z and `clusters` the groups."""
        if data is None:
            return self.rows
        terms = [self.formula.fixed, *(term.effects for term in self.formula.random if slopes)]
        read: dict[str, Values] = {}
        for name in dict.fromkeys(name for part in terms for name in part.columns):
            column, known = columns.find_column(data, name), self.levels.get(name)
            read[name] = (
                columns.as_numbers(column)
                if known is None
                else columns.as_known_labels(column, known)
            )
        groups = [known_clusters(data, term.grouping) for term in self.effects if clusters]
        kept = _complete([*read.values(), *groups], len(data))
        frame = _frame({name: values[kept] for name, values in read.items()}, kept.sum())
        fixed = build_matrix(self.fixed.spec, frame)
        Z = [build_matrix(t.Z.spec, frame).only(t.Z.names).values for t in self.effects if slopes]
        codes = [labels.codes[kept] for labels in groups]
        return Rows(data.index, kept, fixed.values, fixed.offset, Z, codes)


def build_design(
    formula: str,
    data: pd.DataFrame,
    family: Family,
    *,
    cluster: str | None = None,
    time: str | None = None,
    trials: str | None = None,
    weights: str | None = None,
) -> Design:
    """Read every column that a model uses, drop incomplete rows once, and check what is left."""
    if not isinstance(formula, str):
        raise ValueError(
            "The first argument must be a formula, such as 'y ~ x'; the data come next."
        )
    model = parse(formula)
    if trials is not None and family.name != "binomial":
        raise ValueError(f"trials={trials!r} applies only to family='binomial'.")
    group_columns = [term.group for term in model.random] if cluster is None else [(cluster,)]

    predictors = _read_predictors([model.fixed, *(term.effects for term in model.random)], data)
    response_name, y, success = _read_response(model.response, data, family)
    ids = {c: columns.as_labels(columns.find_column(data, c)) for g in group_columns for c in g}
    amounts = {name: _read_amounts(data, name) for name in (trials, weights) if name is not None}
    times = {} if time is None else {time: _read_time(data, time)}

    used: list[tuple[str, Values]] = [(response_name, y)]
    used += [item for read in (predictors, ids, amounts, times) for item in read.items()]
    kept = _complete([values for _, values in used], len(data))
    for name, values in amounts.items():
        # Successes out of no trials stay in, to be refused below.
        kept &= (values > 0) | ((y > 0) & (name == trials))
    if not kept.any():
        empty = [name for name, values in used if pd.isna(values).all()]
        cause = f": {listing(empty)} has no values" if empty and len(data) else ""
        raise ValueError(f"No row of the data is complete in the columns used{cause}.")
    all_kept, n_rows = kept.all(), int(kept.sum())

    def keep(values: Values) -> Values:
        values = values if all_kept else values[kept]
        is_labels = isinstance(values, pd.Categorical)
        return columns.without_unused(values) if is_labels else values

    y, predictors = keep(y).copy(), {name: keep(values) for name, values in predictors.items()}
    n = None if trials is None else keep(amounts[trials]).copy()
    if n is not None:
        columns.check_counts(trials, n, "trials= must name the number of trials in each row.")
    columns.check_response(response_name, y, n, family)
    levels = {k: v.categories for k, v in predictors.items() if isinstance(v, pd.Categorical)}
    _check_levels(levels, model)

    frame = _frame(predictors, n_rows)
    fixed = build_matrix(model.fixed.formula, frame)
    if family.name != "gaussian" and np.ptp(fixed.offset) > WIDEST_OFFSET:
        raise ValueError(
            f"The offset spans {np.ptp(fixed.offset):.3g} on the {family.link.name} scale, and the "
            f"limit is {WIDEST_OFFSET}. An exposure goes in as offset(log(exposure))."
        )
    groupings = {
        g: make_grouping(g, [keep(ids[c]) for c in g]) for g in dict.fromkeys(group_columns)
    }
    effects = []
    for term in model.random if cluster is None else ():
        Z = build_matrix(term.effects.formula, frame)
        for part in [Z] if term.correlated else [Z.only([name]) for name in Z.names]:
            effects.append(Effects(groupings[term.group], part, orthonormal_basis(part, n)))
    _check_distinct(effects)
    Zs, codes = [term.Z.values for term in effects], [term.grouping.codes for term in effects]
    ones = np.ones(n_rows)
    return Design(
        formula=model,
        family=family,
        rows=Rows(data.index, kept, fixed.values, fixed.offset, Zs, codes),
        y=y,
        success=success if n is None else None,
        trials=ones if n is None else n,
        weights=ones if weights is None else keep(amounts[weights]).copy(),
        time=None if time is None else keep(times[time]).copy(),
        fixed=fixed,
        basis=orthonormal_basis(fixed, n),
        effects=effects,
        groupings=list(groupings.values()),
        levels=levels,
    )


def _frame(values: dict[str, Values], n_rows: int) -> pd.DataFrame:
    return pd.DataFrame(values, index=pd.RangeIndex(n_rows), copy=False)


def _complete(read: list[Values], n_rows: int) -> Array:
    missing = np.zeros(n_rows, dtype=bool)
    for values in read:
        missing |= pd.isna(values)
    return ~missing


def _read_predictors(parts: list[Terms], data: pd.DataFrame) -> dict[str, Values]:
    read: dict[str, Values] = {}
    for name in dict.fromkeys(name for part in parts for name in part.columns):
        column = columns.find_column(data, name)
        in_arithmetic = any(name in part.in_arithmetic for part in parts)
        # With x + C(x), or C(x) + log(x), the column must stay a number.
        bare = any(f.expr == name for part in parts for t in part.formula for f in t.factors)
        if any(name in part.as_labels for part in parts) and not (in_arithmetic or bare):
            read[name] = columns.as_labels(column)
        else:
            read[name] = columns.as_predictor(column, in_arithmetic)
    return read


def _read_response(
    terms: Terms, data: pd.DataFrame, family: Family
) -> tuple[str, Array, str | None]:
    name = ":".join(factor.expr for factor in terms.formula[0].factors)
    if terms.columns == (name,):
        return name, *columns.as_response(columns.find_column(data, name), family)
    read = _read_predictors([terms], data)
    present = _complete(list(read.values()), len(data))
    frame = _frame({key: values[present] for key, values in read.items()}, present.sum())
    computed = build_matrix(terms.formula, frame).values
    if computed.shape[1] != 1:
        raise ValueError(f"The response {name!r} must be one column of numbers.")
    y = np.full(len(data), np.nan)
    y[present] = computed[:, 0]
    return name, y, None


def _read_amounts(data: pd.DataFrame, name: str) -> Array:
    values = columns.as_numbers(columns.find_column(data, name))
    if (values < 0).any():
        negative = listing(np.unique(values[values < 0]))
        raise ValueError(f"Column {name!r} must not be negative, but has {negative}. Correct them.")
    return values


def _read_time(data: pd.DataFrame, name: str) -> Values:
    return columns.as_predictor(columns.find_column(data, name), in_arithmetic=False)


def _check_levels(levels: dict[str, pd.Index], model: ModelFormula) -> None:
    for name, found in levels.items():
        if len(found) < 2:
            raise ValueError(
                f"Column {name!r} has only the level {listing(found)} in the rows used, so its "
                "effect cannot be estimated. Drop it from the formula."
            )
    # Checked before the matrix is built, because building it could exhaust the memory.
    for part in (model.fixed, *(term.effects for term in model.random)):
        for term in part.formula:
            names = [n for n in levels for f in term.factors if n in (f.expr, *_inner(f.expr))]
            width = prod(len(levels[name]) for name in names)
            if width > MAX_COLUMNS:
                raise ValueError(
                    f"The term {str(term)!r} has {width} levels, and the limit is {MAX_COLUMNS}. "
                    "Treat it as a cluster, or merge levels."
                )


def _inner(expression: str) -> list[str]:
    """The column in C(column, ...)."""
    function, _, arguments = expression.partition("(")
    return [arguments.split(",")[0].strip("`)")] if function in ("C", "factor") else []


def _check_distinct(effects: list[Effects]) -> None:
    names = pd.Index([name for term in effects for name in term.names])
    if names.has_duplicates:
        raise ValueError(
            f"The random effect {listing(names[names.duplicated()])} appears twice. Write "
            "(1 + x | id) for correlated effects, or (1 + x || id) for uncorrelated ones."
        )
