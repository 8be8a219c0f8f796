"""Refusals and coverage where geepack's working correlation is often not positive definite."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import depdata as dd

FAMILIES = ("gaussian", "binomial", "poisson", "negbin")
TRUTH = pd.Series({"arm": 0.4, "x": 0.3})


def _responses(family: str, eta: Any, z: Any, sd: Any = 1) -> Any:
    """Join responses with a known marginal mean by the normal copula of `z`."""
    u, mu = special.ndtr(z), 3 * np.exp(eta)
    if family == "gaussian":
        return eta + sd * z
    if family == "binomial":
        return u < special.expit(eta)
    return stats.poisson.ppf(u, mu) if family == "poisson" else stats.nbinom.ppf(u, 2, 2 / (2 + mu))


def cluster_trial(rng: np.random.Generator, family: str, m: int) -> pd.DataFrame:
    """Lognormal cluster sizes with a median of 20, and a correlation of 0, 0.01 or 0.05."""
    sizes = np.ceil(rng.lognormal(np.log(20), rng.choice([0.5, 1]), m)).astype(int)
    ids, rho = np.repeat(np.arange(m), sizes), rng.choice([0, 0.01, 0.05])
    data = pd.DataFrame({"id": ids, "time": 0, "arm": ids % 2, "x": rng.normal(size=len(ids))})
    z = np.sqrt(rho) * rng.normal(size=m)[ids] + np.sqrt(1 - rho) * rng.normal(size=len(ids))
    return data.assign(y=_responses(family, data[TRUTH.index] @ TRUTH, z))


def growth_study(rng: np.random.Generator, family: str, m: int) -> pd.DataFrame:
    """4, 6 or 10 visits, up to 25% missed, correlated 0.7 to 0.95 at lag one, as the SD triples."""
    n, rho, missed = rng.choice([4, 6, 10]), rng.uniform(0.7, 0.95), rng.choice([0, 0.1, 0.25])
    ids, time = np.divmod(np.arange(m * n), n)
    data = pd.DataFrame({"id": ids, "time": time, "arm": ids % 2, "x": 2 * time / (n - 1) - 1})
    R = rho ** np.sqrt(np.abs(np.subtract.outer(np.arange(n), np.arange(n))))
    z = (rng.normal(size=(m, n)) @ np.linalg.cholesky(R).T).ravel()
    data["y"] = _responses(family, data[TRUTH.index] @ TRUTH, z, sd=2 + data["x"])
    return data[rng.random(m * n) >= missed]


DESIGNS: dict[str, Callable[..., pd.DataFrame]] = {
    "exchangeable": cluster_trial,
    "unstructured": growth_study,
    "ar1": growth_study,
}
CLUSTERS = {"exchangeable": (8, 16, 40), "unstructured": (20, 50, 200), "ar1": (20, 50)}


def one_fit(rng: np.random.Generator, correlation: str, family: str, m: int) -> dict[str, Any]:
    """A refusal of any kind counts as an interval that missed."""
    data = DESIGNS[correlation](rng, family, m)
    options: Any = {"family": family, "correlation": correlation, "time": "time"}
    try:
        fit = dd.gee("y ~ arm + x", data, cluster="id", **options)
    except ValueError:
        return {"refused": True, "substituted": False, "arm": False, "x": False}
    table = fit.summary().loc[TRUTH.index]
    covered = TRUTH.between(table["lower"], table["upper"])
    return {"refused": False, "substituted": fit.alpha_note is not None, **covered}


def study(correlation: str, n_replicates: int, seed: int, n_jobs: int = 1) -> pd.DataFrame:
    settings = {"correlation": [correlation], "m": CLUSTERS[correlation], "family": FAMILIES}
    return dd.run_study(one_fit, n_replicates, seed=seed, settings=settings, n_jobs=n_jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    results = pd.concat(
        study(name, arguments.replicates, arguments.seed, arguments.jobs) for name in DESIGNS
    ).drop(columns="replicate")
    rates = 100 * results.groupby(["correlation", "m", "family"], sort=False).mean()
    print(rates.round(1).to_string())
    print(rates.groupby(["correlation", "m"], sort=False).mean().round(1).to_string())
