"""The hierarchical model for binomial proportions."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import check_positive
from ..design import quoted
from ..design.frames import as_table
from ..families import build_model
from ..stan import LARGEST_COUNT, STAN_FOLDER, Draws, Sampler, Variables


def fit_beta(
    y: Any,
    n: Any,
    num_warmup: int = 1000,
    num_save: int = 1000,
    num_thin: int = 1,
    *,
    spread_prior: tuple[float, float] = (1, 1),
    chains: int = 4,
    seed: int | None = None,
    allow_bad_fit: bool = False,
) -> Draws:
    """Sample y_i ~ Binomial(n_i, p_i) with p_i ~ Beta(rho mu, rho (1 - mu)).

    The prior for mu is uniform. The prior for rho is set through the spread 1 / sqrt(1 + rho),
    which is the SD of the p_i as a share of the largest possible, and is uniform by default.
    The spread stops at 1e-5. That limit, not the data, sets the mean of rho's draws, which would
    otherwise be infinite. `summary` gives the median.

    Parameters
    ----------
    y, n
        Successes and trials; `n` may be one number. Units with a missing value or no trials are
        dropped.
    spread_prior
        The two parameters of the spread's beta prior.
    num_warmup, num_save, num_thin, chains, seed, allow_bad_fit
        As in `bayes_glmm`.

    Returns
    -------
    Draws
        `p` (a column for each unit in `labels["p"]`, from the index of `y`), `mu` and `rho`.

    Examples
    --------
    >>> import depdata as dd
    >>> dd.fit_beta([3, 9, 5, 12], 20, 500, 500, 1, seed=1).p.shape
    (2000, 4)
    """
    sampler = Sampler(chains, num_warmup, num_save, num_thin, seed, allow_bad_fit)
    _check_spread_prior(spread_prior)
    y, n, units, n_dropped = _checked_counts(y, n)

    def reported(stan: Variables) -> Variables:
        return {name: stan[name] for name in ("p", "mu", "rho")}

    data = {"m": len(y), "y": y, "n": n, "spread_prior": list(spread_prior)}
    draws = sampler.run(STAN_FOLDER / "beta_binomial.stan", data, reported, {"p": units})
    draws.n_dropped = n_dropped
    return draws


def _check_spread_prior(spread_prior: tuple[float, float]) -> None:
    if np.shape(spread_prior) != (2,):
        raise ValueError(f"spread_prior must be a pair of numbers, not {spread_prior!r}.")
    for value in spread_prior:
        check_positive("Each part of spread_prior", value)


def _checked_counts(y: Any, n: Any) -> tuple[Array, Array, pd.Index, int]:
    """The usable successes and trials as integers, their units' names, and rows dropped."""
    table = as_table(y=y, n=np.full(np.size(y), n) if np.ndim(n) == 0 else n)
    successes, trials = table.columns
    model = build_model(f"{quoted(successes)} ~ 1", table, "binomial", trials=trials)
    if model.trials.max() > LARGEST_COUNT:
        raise ValueError(f"Column {trials!r} is past Stan's limit of {LARGEST_COUNT:,} trials.")
    units = table.index[model.rows.kept]
    return model.y.astype(int), model.trials.astype(int), units, len(table) - len(units)
