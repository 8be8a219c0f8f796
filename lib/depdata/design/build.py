"""The one path from a formula and a data frame to checked arrays, shared by every fitter."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import listing
from . import columns
from .collinearity import independent
from .design import Design, Effects, Rows, total_offset
from .formula import ModelFormula, Term, parse
from .frames import as_frame, column_names, find_column
from .grouping import cluster_term, group_labels, make_grouping
from .matrices import Matrix, build_matrix, plan
from .response import response_values
from .variables import Values, Variable, complete_rows, predictor_values, read


def build_design(
    formula: str,
    data: Any,
    *,
    is_binary: bool = False,
    cluster: Any = None,
    time: str | None = None,
    trials: str | None = None,
    weights: str | None = None,
) -> Design:
    """Read every variable that a model uses, drop incomplete rows once, and check what is left."""
    if not isinstance(formula, str):
        raise ValueError(
            "The first argument must be a formula, such as 'y ~ x'; the data come next."
        )
    data = as_frame(data)
    model = parse(formula, column_names(data))
    groups = [term.group for term in model.random]
    groups = groups if cluster is None else [cluster_term(cluster, model.columns), *groups]

    # As in R, each variable is computed from all the rows before any is dropped.
    in_terms = [v for term in _all_terms(model) for v in term] + model.offsets
    in_groups = [v for group in groups for v in group]
    readings = {v: read(v, data) for v in dict.fromkeys([*in_terms, model.response, *in_groups])}
    predictors = {v: predictor_values(readings[v]) for v in dict.fromkeys(in_terms)}
    y, success = response_values(readings[model.response], is_binary)
    ids = {v: group_labels(readings[v]) for v in dict.fromkeys(in_groups)}
    named = {name: _amounts(data, name) for name in (trials, weights) if name is not None}

    kept = np.ones(len(data), dtype=bool)
    for name, amounts in named.items():
        kept &= (amounts > 0) | ((y > 0) & (name == trials))  # Successes in no trials are refused.
    times = {} if time is None else {time: columns.as_predictor(find_column(data, time))}
    computed = [*predictors.items(), (model.response, y), *ids.items()]
    others = [*named.items(), *times.items()]
    kept = complete_rows(
        [(readings[v], values) for v, values in computed] + [(None, v) for _, v in others], kept
    )
    if not (n_rows := int(kept.sum())):
        raise _no_rows([(v.name, values) for v, values in computed] + others)

    def keep(values: Values) -> Values:
        values = values.copy() if n_rows == len(kept) else values[kept]
        return columns.without_unused(values) if isinstance(values, pd.Categorical) else values

    y, n = keep(y), None if trials is None else keep(named[trials])
    if n is not None:
        columns.check_counts(trials, n, "trials= must name the number of trials in each row.")
    values = {v: keep(predictor) for v, predictor in predictors.items()}
    variables = {v: Variable.fitted(readings[v], values[v]) for v in values}

    def matrix(terms: list[Term]) -> Matrix:
        return build_matrix(plan(terms, variables, n_rows), variables, values, n_rows)

    fixed, offset = independent(matrix(model.fixed), n), total_offset(model, values, n_rows)
    groupings = {
        frozenset(group): make_grouping([readings[v] for v in group], [keep(ids[v]) for v in group])
        for group in dict.fromkeys(groups)
    }
    effects = []
    for term in model.random:
        Z, grouping = matrix(term.effects), groupings[frozenset(term.group)]
        for part in [Z] if term.correlated else [Z.only([name]) for name in Z.names]:
            effects.append(Effects(grouping, independent(part, n)))
    _check_distinct(effects)
    Zs, codes = [term.Z.values for term in effects], [term.grouping.codes for term in effects]
    ones = np.ones(n_rows)
    used = [*predictors, *(v for term in model.random for v in term.group)]
    sources = {name: find_column(data, name).array for v in used for name in v.columns.values()}
    return Design(
        formula=model,
        has_trials=trials is not None,
        has_weights=weights is not None,
        rows=Rows(data.index, kept, fixed.values, offset, Zs, codes),
        y=y,
        success=success if np.isin(y, (0, 1)).all() else None,
        trials=ones if n is None else n,
        weights=ones if weights is None else keep(named[weights]),
        time=None if time is None else keep(times[time]),
        fixed=fixed,
        effects=effects,
        groupings=list(groupings.values()),
        variables=variables,
        values=values,
        sources=pd.DataFrame({k: keep(v) for k, v in sources.items()}, range(n_rows), copy=False),
    )


def _all_terms(model: ModelFormula) -> list[Term]:
    return model.fixed + [effect for term in model.random for effect in term.effects]


def _amounts(data: pd.DataFrame, name: str) -> Array:
    values = columns.as_numbers(find_column(data, name))
    if (values < 0).any():
        negative = listing(np.unique(values[values < 0]))
        raise ValueError(f"Column {name!r} must not be negative, but has {negative}. Correct them.")
    return values


def _no_rows(used: list[tuple[str, Values]]) -> ValueError:
    empty = [name for name, values in used if len(values) and pd.isna(values).all()]
    cause = f": {listing(empty)} has no values" if empty else ""
    return ValueError(f"No row of the data is complete in the columns used{cause}.")


def _check_distinct(effects: list[Effects]) -> None:
    names = [name for term in effects for name in term.names]
    if twice := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise ValueError(
            f"The random effect {listing(twice)} appears twice. Write "
            "(1 + x | id) for correlated effects, or (1 + x || id) for uncorrelated ones."
        )
