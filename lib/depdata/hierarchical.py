"""Two classic hierarchical models: normal group means, and binomial proportions."""

from typing import Any

import numpy as np
import pandas as pd

from .common import Array, check_choice, listing
from .design import Design, build_design, quoted
from .design.frames import as_table
from .families import find_family
from .priors import check_positive
from .programs import STAN_FOLDER
from .sampling import LARGEST_COUNT, Draws, Sampler, Variables


def fit_oneway_anova(
    y: Any,
    treatment: Any,
    num_warmup: int = 1000,
    num_save: int = 1000,
    num_thin: int = 1,
    *,
    variances: str = "common",
    s_sigma_scale: float = 0.5,
    chains: int = 4,
    seed: int | None = None,
    allow_bad_fit: bool = False,
) -> Draws:
    """Sample Y_ij ~ Normal(theta_i, sigma^2) with theta_i ~ Normal(mu, tau^2 sigma^2).

    With y standardized, the priors are mu ~ Normal(0, 2.5^2), sigma ~ Exponential(1) and
    tau ~ half-Cauchy(0, 1).

    Parameters
    ----------
    y, treatment
        The responses and their groups. Pairs with a missing value are dropped.
    variances
        `"common"`, or `"group"` for log sigma_i ~ Normal(log sigma, s_sigma^2). Then sigma is the
        median of the sigma_i, and the theta_i keep the one variance tau^2 sigma^2.
    s_sigma_scale
        The scale of the half-normal prior on s_sigma.
    num_warmup, num_save, num_thin, chains, seed, allow_bad_fit
        As in `bayes_glmm`.

    Returns
    -------
    Draws
        `theta` (a column for each group in `labels["theta"]`), `mu`, `sigma` and `tau`; with group
        variances, also `sigma_group` and `s_sigma`.

    Examples
    --------
    >>> import depdata as dd
    >>> sleep = dd.load("sleepstudy")
    >>> dd.fit_oneway_anova(sleep["Reaction"], sleep["Subject"], 500, 500, 1, seed=1).theta.shape
    (2000, 18)
    """
    sampler = Sampler(chains, num_warmup, num_save, num_thin, seed, allow_bad_fit)
    y, group, levels, n_dropped = _checked_groups(y, treatment, variances, s_sigma_scale)
    varying = variances == "group"

    centre, scale = y.mean(), y.std(ddof=1)
    standardized = (y - centre) / scale
    n = np.bincount(group)
    y_bar = np.bincount(group, standardized) / n
    within = np.bincount(group, (standardized - y_bar[group]) ** 2)

    def in_units_of_y(stan: Variables) -> Variables:
        draws = {name: centre + scale * stan[name] for name in ("theta", "mu")}
        draws |= {"sigma": scale * stan["sigma"], "tau": stan["tau"]}
        if varying:
            draws["sigma_group"] = scale * stan["sigma_group"]
            draws["s_sigma"] = stan["s_sigma"][..., 0]
        return draws

    data = {"m": len(n), "n": n, "y_bar": y_bar, "within": within}
    data |= {"varying": int(varying), "s_sigma_scale": s_sigma_scale}
    labels = {"theta": levels, "sigma_group": levels} if varying else {"theta": levels}
    draws = sampler.run(STAN_FOLDER / "oneway_anova.stan", data, in_units_of_y, labels)
    draws.n_dropped = n_dropped
    return draws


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


def _checked_groups(
    y: Any, treatment: Any, variances: str, s_sigma_scale: float
) -> tuple[Array, Array, pd.Index, int]:
    """The usable responses, their groups numbered from 0, the groups' names, and rows dropped."""
    check_choice("variances", variances, ("common", "group"))
    check_positive("s_sigma_scale", s_sigma_scale)
    table = as_table(y=y, treatment=treatment)
    response, group = table.columns
    design = build_design(
        f"{quoted(response)} ~ 1", table, find_family("gaussian", None), cluster=group
    )
    _check_groups_vary(design, s_sigma_scale if variances == "group" else 0)
    grouping = design.groupings[0]
    return design.y, grouping.codes, grouping.levels, len(table) - len(design.y)


def _check_groups_vary(design: Design, s_sigma_scale: float) -> None:
    """Identical values pull a group's SD to zero, and enough of them leave no proper posterior."""
    grouping = design.groupings[0]
    standardized = (design.y - design.y.mean()) / (design.y.std(ddof=1) or 1.0)
    n = np.bincount(grouping.codes)
    tied = n * pd.Series(standardized).groupby(grouping.codes).var(ddof=0).to_numpy() < 1e-24
    if tied.all():
        raise ValueError(
            f"{design.response!r} never varies within a {grouping.name!r}, so sigma cannot be "
            "estimated. Some groups need two or more different values."
        )
    if ((n[tied] - 1) ** 2).sum() * s_sigma_scale**2 >= 1:
        raise ValueError(
            f"{design.response!r} is constant where {grouping.name} is "
            f"{listing(grouping.levels[tied & (n > 1)])}, which drives those groups' own variances "
            "to zero. Use variances='common', or a smaller s_sigma_scale."
        )


def _check_spread_prior(spread_prior: tuple[float, float]) -> None:
    if np.shape(spread_prior) != (2,):
        raise ValueError(f"spread_prior must be a pair of numbers, not {spread_prior!r}.")
    for value in spread_prior:
        check_positive("Each part of spread_prior", value)


def _checked_counts(y: Any, n: Any) -> tuple[Array, Array, pd.Index, int]:
    """The usable successes and trials as integers, their units' names, and rows dropped."""
    table = as_table(y=y, n=np.full(np.size(y), n) if np.ndim(n) == 0 else n)
    successes, trials = table.columns
    design = build_design(
        f"{quoted(successes)} ~ 1", table, find_family("binomial", None), trials=trials
    )
    if design.trials.max() > LARGEST_COUNT:
        raise ValueError(f"Column {trials!r} is past Stan's limit of {LARGEST_COUNT:,} trials.")
    units = table.index[design.rows.kept]
    return design.y.astype(int), design.trials.astype(int), units, len(table) - len(units)
