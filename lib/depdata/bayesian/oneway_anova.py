"""The hierarchical model for normal group means."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import check_choice, check_positive
from ..design import quoted
from ..design.frames import as_table
from ..errors import listing
from ..families import Model, build_model
from ..stan import STAN_FOLDER, Draws, Sampler, Variables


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


def _checked_groups(
    y: Any, treatment: Any, variances: str, s_sigma_scale: float
) -> tuple[Array, Array, pd.Index, int]:
    """The usable responses, their groups numbered from 0, the groups' names, and rows dropped."""
    check_choice("variances", variances, ("common", "group"))
    check_positive("s_sigma_scale", s_sigma_scale)
    table = as_table(y=y, treatment=treatment)
    response, group = table.columns
    model = build_model(f"{quoted(response)} ~ 1", table, "gaussian", cluster=group)
    _check_groups_vary(model, s_sigma_scale if variances == "group" else 0)
    grouping = model.cluster
    return model.y, grouping.codes, grouping.levels, len(table) - len(model.y)


def _check_groups_vary(model: Model, s_sigma_scale: float) -> None:
    """Identical values pull a group's SD to zero, and enough of them leave no proper posterior."""
    grouping = model.cluster
    standardized = (model.y - model.y.mean()) / (model.y.std(ddof=1) or 1.0)
    n = np.bincount(grouping.codes)
    tied = n * pd.Series(standardized).groupby(grouping.codes).var(ddof=0).to_numpy() < 1e-24
    if tied.all():
        raise ValueError(
            f"{model.response!r} never varies within a {grouping.name!r}, so sigma cannot be "
            "estimated. Some groups need two or more different values."
        )
    if ((n[tied] - 1) ** 2).sum() * s_sigma_scale**2 >= 1:
        raise ValueError(
            f"{model.response!r} is constant where {grouping.name} is "
            f"{listing(grouping.levels[tied & (n > 1)])}, which drives those groups' own variances "
            "to zero. Use variances='common', or a smaller s_sigma_scale."
        )
