"""Between a model and `glmm.stan`: the data that it takes, and its draws in the user's terms."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..families import Family, Model
from ..glm import orthonormal_basis
from ..results.mixed import sds_and_correlations
from ..results.variances import correlated_pairs
from ..stan import Variables
from .approximation import Approximation
from .merged_rows import Cells
from .priors import CoefficientPrior, Priors


def stan_data(
    model: Model,
    cells: Cells,
    priors: Priors,
    on_coef: CoefficientPrior,
    rough: Approximation,
    prior_only: bool,
) -> dict[str, Any]:
    family = model.family
    base, average = cells.offset + cells.X @ rough.centre, cells.total / cells.n
    if family.is_linear:
        # Taking the fit out of both sides keeps the digits that a large mean would use.
        base, average = np.zeros_like(base), average - base
    return {
        "family": 0 if prior_only else family.stan_code,
        "C": len(cells.n),
        "P": len(rough.centre),
        "base": base,
        "X": cells.X @ rough.root,
        **_sparse("Z", cells.Z),
        "n": cells.n.astype(int),
        "total": np.zeros(len(cells.n), dtype=int) if family.is_linear else cells.total.astype(int),
        "average": average,
        "within": cells.within,
        **_distinct_counts(model),
        **_layout(model, cells, priors.lkj),
        "prior_rows": on_coef.rows @ rough.root,
        "prior_centre": on_coef.centre - on_coef.rows @ rough.centre,
        "prior_df": on_coef.df,
        "sd_mean": priors.re_sd_mean or 0,
        **_noise(family, priors, rough.dispersion),
        "sd_guess": rough.sd,
        "information": rough.information,
        "pull": rough.pull,
        "pull_by_beta": rough.pull_by_beta,
        "E": rough.earlier.nnz,
        **_sparse("earlier", rough.earlier),
    }


def _noise(family: Family, priors: Priors, guess: float) -> dict[str, Any]:
    """Stan's `noise` is sigma, the shape or, under the shape's default prior, 1 / sqrt(shape)."""
    mean = {"sigma": priors.sigma_mean, "shape": priors.shape_mean}.get(str(family.dispersion))
    inverted = family.has_shape and mean is None
    return {
        "D": int(family.dispersion is not None),
        "inverted": int(inverted),
        "noise_mean": mean or 0,
        "noise_guess": guess**-0.5 if inverted else guess,
    }


def _sparse(name: str, matrix: Any) -> dict[str, Array]:
    """A sparse matrix as Stan wants it, counting from one."""
    parts = {"value": matrix.data, "column": matrix.indices + 1, "start": matrix.indptr + 1}
    return {f"{name}_{part}": values for part, values in parts.items()}


def _distinct_counts(model: Model) -> dict[str, Any]:
    counts = model.y if model.family.has_shape else model.y[:0]
    value, frequency = np.unique(counts, return_counts=True)
    return {"V": len(value), "value": value, "frequency": frequency}


def _layout(model: Model, cells: Cells, lkj: float) -> dict[str, Any]:
    """Where each column of Z keeps its effects, and which columns are correlated."""
    widths = np.array([len(term.names) for term in model.effects])
    # Lewandowski, Kurowicka and Joe's prior is a beta on each partial correlation.
    shapes = [lkj + (q - 2 - given) / 2 for q in widths for given in np.tril_indices(q, -1)[1]]
    return {
        "K": widths.sum(),
        "U": cells.bounds[-1],
        "start": cells.bounds[:-1] + 1,
        "levels": np.diff(cells.bounds),
        "first": np.repeat(np.cumsum(widths) - widths, widths) + 1,
        "R": len(shapes),
        "lkj_shape": shapes,
    }


def draw_labels(model: Model) -> dict[str, pd.Index]:
    """What the columns of each vector of draws stand for."""
    terms = model.effects
    labels = {
        "coef": model.fixed.names,
        "re_sd": [name for term in terms for name in term.names],
        "re_corr": [name for name, _, _ in correlated_pairs(model)],
        "effects": [
            f"{n} = {k}" for term in terms for k in term.grouping.levels for n in term.names
        ],
    }
    return {name: pd.Index(values) for name, values in labels.items() if values}


def in_user_units(
    model: Model, order: Array, unit: float, centre: Array, root: Array, stan: Variables
) -> Variables:
    """Undo the scaling and the change of coordinates; Stan took the terms in `order`."""
    shape, column, start = stan["beta"].shape[:2], 0, 0
    parts: dict[int, tuple[Array, Array, Array]] = {}
    for t in order:
        term = model.effects[t]
        q, m, basis = len(term.names), len(term.grouping.levels), orthonormal_basis(term.Z)
        own = stan["root"][:, :, column : column + q, column : column + q]
        sd, correlation = sds_and_correlations(unit * basis @ own)
        u = stan["u"][:, :, start : start + q * m].reshape(*shape, q, m)
        effects = (unit * u.mT @ basis.T).reshape(*shape, -1)
        parts[t] = (sd, correlation[:, :, *np.triu_indices(q, 1)], effects)
        column, start = column + q, start + q * m
    in_formula_order = zip(*(parts[t] for t in sorted(parts)), strict=True)
    sd, correlation, effects = (np.concatenate(arrays, axis=2) for arrays in in_formula_order)
    variables = {
        "coef": unit * (centre + stan["beta"] @ root.T) @ orthonormal_basis(model.fixed).T,
        "re_sd": sd,
    }
    if correlation.size:
        variables["re_corr"] = correlation
    if name := model.family.dispersion:
        variables[name] = unit * stan["dispersion"][:, :, 0]
    return variables | {"effects": effects}
