"""Bayesian mixed models: the public function."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..families import Model, build_model
from ..glm import make_blocks, solve_glm
from ..glm.scoring import ROUGH
from ..results.mixed import require_random_terms
from ..stan import LARGEST_COUNT, STAN_FOLDER, Sampler
from .approximation import approximate
from .fit import BayesFit
from .merged_rows import Cells, merge_rows
from .priors import Priors, as_priors, coefficient_prior
from .translation import draw_labels, in_user_units, stan_data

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
    sampler = Sampler(chains, num_warmup, num_save, num_thin, seed, allow_bad_fit)
    priors = as_priors(priors)
    model = build_model(formula, data, family, link, trials=trials)
    require_random_terms(model)
    if model.family.stan_code is None:
        raise ValueError(f"glmm.stan has no branch for family={family!r}. Use glmm.")
    # Coarse groupings go first, so that finer ones are measured from them.
    order = np.argsort([len(term.grouping.levels) for term in model.effects], kind="stable")
    stacked = replace(model, effects=[model.effects[t] for t in order])
    if model.family.is_linear:  # This refuses an exact fit, which leaves no proper posterior.
        solve_glm(model, make_blocks(model, stacked.effects[-1].grouping), ROUGH)
    cells = merge_rows(stacked)
    _check_size(model, cells, chains * num_save)
    on_coef = coefficient_prior(model, priors, cells.unit)
    rough = approximate(model, cells, priors, on_coef, use_data=not prior_only)

    values = stan_data(stacked, cells, priors, on_coef, rough, prior_only)
    report = partial(in_user_units, model, order, cells.unit, rough.centre, rough.root)
    posterior = sampler.run(STAN_FOLDER / "glmm.stan", values, report, draw_labels(model))
    return BayesFit(model, posterior, prior_only)


def _check_size(model: Model, cells: Cells, n_draws: int) -> None:
    if not model.family.is_linear and max(cells.total.max(), cells.n.max()) > LARGEST_COUNT:
        raise ValueError(
            f"The counts in {model.response!r} pass Stan's limit of {LARGEST_COUNT:,}. Use glmm."
        )
    if n_draws * (n_effects := cells.Z.shape[1]) > MAX_SAVED_VALUES:
        raise ValueError(
            f"{n_draws:,} draws of {n_effects:,} random effects is past the limit of "
            f"{MAX_SAVED_VALUES:,} saved values. Lower num_save, or use glmm."
        )
