"""Simulation-based calibration: with parameters drawn from the prior, their ranks are uniform."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import depdata as dd

from .sweep import FAMILIES

# 99 well-thinned draws, so that ranks run from 0 to 99. No run is thrown out.
RUN: Any = {"chains": 1, "num_warmup": 250, "num_save": 99, "num_thin": 5, "allow_bad_fit": True}
LARGEST_SIMULATED_COUNT = 10**8  # so that a cell's total fits Stan's integers
Pairs = dict[str, tuple[Any, Any]]  # the true value and the draws of each quantity


def mixed(rng: np.random.Generator, seed: int, family: str, link: str | None) -> Pairs:
    """A correlated intercept and slope for one factor, crossed with an intercept for another.

    The priors are chosen ones. `mixed_by_default` has the defaults.
    """
    data = pd.DataFrame({"a": np.repeat(range(6), 6), "b": [0, 1, 2] * 12, "x": [-1, 1] * 18})
    beta, sd = rng.normal(0, 0.5, 2), rng.exponential(0.5, 3)
    corr, dispersion = rng.uniform(-1, 1), rng.exponential(2)
    root = sd[:2, None] * np.array([[1, 0], [corr, np.sqrt(1 - corr**2)]])
    u, w = rng.normal(size=(6, 2)) @ root.T, rng.normal(0, sd[2], 3)
    own = beta + u[data["a"]]
    eta = own[:, 0] + own[:, 1] * data["x"].to_numpy() + w[data["b"]]
    unit = 1.0
    if family == "gaussian":
        data["y"] = rng.normal(eta, dispersion)
        unit = data["y"].std()  # undoes the scaling of the priors by the response
    else:
        data["y"] = discrete(rng, eta, family, link, dispersion)
    coef = {"Intercept": (0, 0.5), "x": (0, 0.5)}
    priors = dd.Priors(re_sd_mean=0.5 / unit, sigma_mean=2 / unit, shape_mean=2, coef=coef)
    fit = dd.bayes_glmm(
        "y ~ x + (x | a) + (1 | b)", data, family=family, link=link, priors=priors, seed=seed, **RUN
    )
    truth = dict(zip(fit.draws, [*beta, *sd, corr, dispersion], strict=False))
    pairs: Pairs = {str(name): (value, fit.draws[name]) for name, value in truth.items()}
    effects = fit.posterior["effects"]
    return pairs | {"slope effect": (u[0, 1], effects[:, 1]), "b effect": (w[0], effects[:, 12])}


def mixed_by_default(rng: np.random.Generator, seed: int, family: str, link: str | None) -> Pairs:
    """A random intercept under the default priors, but for the parts that depend on the response.

    Those have no distribution to draw from: the intercept's centre, and a Gaussian response's unit.
    """
    data = pd.DataFrame({"a": np.repeat(range(6), 6), "x": [-1, 1] * 18})
    intercept, slope = rng.normal(0, 0.5), 2.5 * rng.standard_t(3)
    sd, shape = abs(rng.standard_t(3)), rng.standard_t(3) ** -2
    u = rng.normal(0, sd, 6)
    data["y"] = discrete(
        rng, intercept + slope * data["x"].to_numpy() + u[data["a"]], family, link, shape
    )
    # Choosing by the data alone leaves the ranks uniform.
    if data["y"].max() > LARGEST_SIMULATED_COUNT:
        return mixed_by_default(rng, seed, family, link)
    priors = dd.Priors(coef={"Intercept": (0, 0.5)})
    fit = dd.bayes_glmm(
        "y ~ x + (1 | a)", data, family=family, link=link, priors=priors, seed=seed, **RUN
    )
    truth = dict(zip(fit.draws, [intercept, slope, sd, shape], strict=False))
    pairs: Pairs = {str(name): (value, fit.draws[name]) for name, value in truth.items()}
    return pairs | {"effect": (u[0], fit.posterior["effects"][:, 0])}


def discrete(
    rng: np.random.Generator, eta: Any, family: str, link: str | None, shape: float
) -> Any:
    if family == "binomial":
        return rng.binomial(1, (special.ndtr if link == "probit" else special.expit)(eta))
    spread = rng.gamma(shape, 1 / shape, len(eta)) if family == "negbin" else 1
    return rng.poisson(np.minimum(np.exp(eta) * spread, 10 * LARGEST_SIMULATED_COUNT))


def oneway(rng: np.random.Generator, seed: int, varying: int) -> Pairs:
    n = np.array([1, 2, 3, 5, 8, 13])
    mu, sigma, tau = rng.normal(0, 2.5), rng.exponential(), abs(rng.standard_cauchy())
    s_sigma = abs(rng.normal(0, 0.5))
    theta, own = rng.normal(mu, tau * sigma, 6), sigma * np.exp(varying * rng.normal(0, s_sigma, 6))
    within = own**2 * rng.gamma((n - 1) / 2, 2)
    data = {"m": 6, "n": n, "y_bar": rng.normal(theta, own / np.sqrt(n)), "within": within}
    data |= {"varying": varying, "s_sigma_scale": 0.5}
    draws = dd.run_stan("oneway_anova.stan", data, seed=seed, **RUN)
    pairs = {"mu": (mu, draws.mu), "sigma": (sigma, draws.sigma), "tau": (tau, draws.tau)}
    if varying:
        pairs["s_sigma"] = (s_sigma, draws.s_sigma[:, 0])
    return pairs | {"theta": (theta[1], draws.theta[:, 1])}


def beta_binomial(rng: np.random.Generator, seed: int) -> Pairs:
    mu, rho, n = rng.uniform(), rng.uniform() ** -2 - 1, np.arange(5, 45, 4)
    p = rng.beta(rho * mu, rho * (1 - mu), len(n))
    draws = dd.fit_beta(rng.binomial(n, p), n, seed=seed, **RUN)
    # Stan writes eight digits, so compare at that precision.
    return {
        "mu": (mu, draws.mu),
        "rho": (rho, draws.rho),
        "p": (p[0].round(7), draws.p[:, 0].round(7)),
    }


def group_means(rng: np.random.Generator, seed: int) -> Pairs:
    mu, sigma_u, se = rng.normal(0, 2.5), rng.exponential(), np.linspace(0.5, 2, 8)
    theta = rng.normal(mu, sigma_u, 8)
    data = {"m": 8, "y_bar": rng.normal(theta, se), "se": se, "centred": 0}
    draws = dd.run_stan("group_means.stan", data, seed=seed, **RUN)
    pairs = {"mu": (mu, draws.mu), "sigma_u": (sigma_u, draws.sigma_u)}
    return pairs | {"theta": (theta[0], draws.theta[:, 0])}


MODELS: dict[str, Callable[..., Pairs]] = {
    **{
        f"glmm, {link or family}": partial(mixed, family=family, link=link)
        for family, link in FAMILIES
    },
    **{
        f"glmm, {link or family}, default priors": partial(
            mixed_by_default, family=family, link=link
        )
        for family, link in FAMILIES
        if family != "gaussian"
    },
    "oneway_anova, common": partial(oneway, varying=0),
    "oneway_anova, group": partial(oneway, varying=1),
    "beta_binomial": beta_binomial,
    "group_means": group_means,
}


def ranks(rng: np.random.Generator, model: str) -> list[dict[str, Any]]:
    pairs = MODELS[model](rng, int(rng.integers(2**31)))
    return [
        {"quantity": name, "rank": (draws < true).sum() + rng.integers((draws == true).sum() + 1)}
        for name, (true, draws) in pairs.items()
    ]


def uniformity(rank: pd.Series) -> float:
    return stats.chisquare(np.bincount(rank // 10, minlength=10)).pvalue


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    replicates = parser.parse_args().replicates
    study = dd.run_study(ranks, replicates, seed=1, settings={"model": MODELS}, n_jobs=-1)
    p_values = study.groupby(["model", "quantity"], sort=False)["rank"].apply(uniformity)
    table = p_values.groupby("model", sort=False).agg(quantities="size", smallest_p="min")
    table["inside 90%"] = study["rank"].between(5, 94).groupby(study["model"]).mean()
    print(table.round(3).to_string())
    print(f"{(p_values < 0.05).sum()} of {len(p_values)} P-values are below 0.05")
    raise SystemExit(int(p_values.min() < 0.01 / len(p_values)))
