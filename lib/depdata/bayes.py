"""Bayesian mixed models: the public function, and the data that it hands to `stan/glmm.stan`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .bayes_fit import BayesFit, draw_labels, in_user_units
from .blocks import make_blocks
from .cells import Cells, merge_rows
from .common import Array
from .design import Design, build_design
from .estimating import solve_glm
from .families import find_family
from .mixed_fit import require_random_terms
from .priors import Priors, as_priors, coefficient_prior
from .programs import STAN_FOLDER
from .sampling import LARGEST_COUNT, Sampler

STAN_FAMILIES = {"identity": 1, "logit": 2, "probit": 3, "poisson": 4, "negbin": 5}
MAX_SAVED_VALUES = 200_000_000


def bayes_glmm(
    formula: str,
    data: pd.DataFrame,
    *,
    family: str = "gaussian",
    link: str | None = None,
    trials: str | None = None,
    priors: Priors | Mapping[str, Any] | None = None,
    chains: int = 4,
    num_warmup: int = 1000,
    num_save: int = 1000,
    num_thin: int = 1,
    seed: int | None = None,
    prior_only: bool = False,
    allow_bad_fit: bool = False,
) -> BayesFit:
    """Sample the posterior of a mixed model with Stan.

    Parameters
    ----------
    formula
        As in lme4, with nested or crossed factors: `"y ~ x + (1 + x | site/plot) + (1 | year)"`.
    data
        One row for each observation, in any order. Rows with a missing value are dropped.
    family, link, trials
        As in `glmm`.
    priors
        A `Priors`, or a dict of its settings.
    chains, num_warmup, num_save, num_thin
        Each chain warms up, then saves `num_save` draws, one in every `num_thin` iterations.
        A run with divergences is repeated with smaller steps.
    seed
        Makes the draws repeatable on one machine.
    prior_only
        Leave the likelihood out, for a prior predictive check.
    allow_bad_fit
        Return the first run as it is. Otherwise an R-hat above 1.05, or more than 1% of draws
        divergent, raises `ConvergenceError`.

    Examples
    --------
    >>> import depdata as dd
    >>> fit = dd.bayes_glmm("Reaction ~ Days + (Days | Subject)", dd.load("sleepstudy"), seed=1)
    >>> bool(10 < fit.coef["Days"] < 11)
    True
    """
    from .pilot import approximate

    sampler = Sampler(chains, num_warmup, num_save, num_thin, seed, allow_bad_fit)
    priors = as_priors(priors)
    design = build_design(formula, data, find_family(family, link), trials=trials)
    require_random_terms(design)
    # Coarse groupings go first, so that finer ones are measured from them.
    order = np.argsort([len(term.grouping.levels) for term in design.effects], kind="stable")
    stacked = replace(design, effects=[design.effects[t] for t in order])
    if family == "gaussian":  # This refuses an exact fit, which would leave no proper posterior.
        solve_glm(design, make_blocks(design), tol=1e-2)
    cells = merge_rows(stacked)
    _check_size(design, cells, chains * num_save)
    on_coef = coefficient_prior(design, priors, cells.unit)
    pilot = approximate(design, cells, priors, on_coef, use_data=not prior_only)

    is_gaussian = family == "gaussian"
    base, average = cells.offset + cells.X @ pilot.centre, cells.total / cells.n
    if is_gaussian:
        # Taking the fit out of both sides keeps the digits that a large mean would use.
        base, average = np.zeros_like(base), average - base
    stan_data = {
        "family": 0
        if prior_only
        else STAN_FAMILIES.get(family) or STAN_FAMILIES[design.family.link.name],
        "C": len(cells.n),
        "P": len(pilot.centre),
        "base": base,
        "X": cells.X @ pilot.root,
        **_sparse("Z", cells.Z),
        "n": cells.n.astype(int),
        "total": np.zeros(len(cells.n), dtype=int) if is_gaussian else cells.total.astype(int),
        "average": average,
        "within": cells.within,
        **_distinct_counts(design),
        **_layout(stacked, cells, priors.lkj),
        "prior_rows": on_coef.rows @ pilot.root,
        "prior_centre": on_coef.centre - on_coef.rows @ pilot.centre,
        "prior_df": on_coef.df,
        "sd_mean": priors.re_sd_mean or 0,
        **_noise(family, priors, pilot.dispersion),
        "sd_guess": pilot.sd,
        "information": pilot.information,
        "pull": pilot.pull,
        "pull_by_beta": pilot.pull_by_beta,
        "E": pilot.earlier.nnz,
        **_sparse("earlier", pilot.earlier),
    }
    report = partial(in_user_units, design, order, cells.unit, pilot.centre, pilot.root)
    return BayesFit(
        design, sampler.run(STAN_FOLDER / "glmm.stan", stan_data, report, draw_labels(design))
    )


def _check_size(design: Design, cells: Cells, n_draws: int) -> None:
    if design.family.name != "gaussian" and max(cells.total.max(), cells.n.max()) > LARGEST_COUNT:
        raise ValueError(
            f"The counts in {design.response!r} pass Stan's limit of {LARGEST_COUNT:,}. Use glmm."
        )
    if n_draws * (n_effects := cells.Z.shape[1]) > MAX_SAVED_VALUES:
        raise ValueError(
            f"{n_draws:,} draws of {n_effects:,} random effects is past the limit of "
            f"{MAX_SAVED_VALUES:,} saved values. Lower num_save, or use glmm."
        )


def _noise(family: str, priors: Priors, guess: float) -> dict[str, Any]:
    """Stan's `noise` is sigma, the shape or, under the shape's default prior, 1 / sqrt(shape)."""
    means = {"gaussian": priors.sigma_mean, "negbin": priors.shape_mean}
    inverted = family == "negbin" and priors.shape_mean is None
    return {
        "D": int(family in means),
        "inverted": int(inverted),
        "noise_mean": means.get(family) or 0,
        "noise_guess": guess**-0.5 if inverted else guess,
    }


def _sparse(name: str, matrix: Any) -> dict[str, Array]:
    """A sparse matrix as Stan wants it, counting from one."""
    parts = {"value": matrix.data, "column": matrix.indices + 1, "start": matrix.indptr + 1}
    return {f"{name}_{part}": values for part, values in parts.items()}


def _distinct_counts(design: Design) -> dict[str, Any]:
    counts = design.y if design.family.name == "negbin" else design.y[:0]
    value, frequency = np.unique(counts, return_counts=True)
    return {"V": len(value), "value": value, "frequency": frequency}


def _layout(design: Design, cells: Cells, lkj: float) -> dict[str, Any]:
    """Where each column of Z keeps its effects, and which columns are correlated."""
    widths = np.array([len(term.names) for term in design.effects])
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
