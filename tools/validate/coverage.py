"""How often 95% GEE intervals cover the truth with few clusters, by choice of reference."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import depdata as dd

FAMILIES = ("gaussian", "binomial", "poisson")
# Cluster sizes, and which clusters are treated.
DESIGNS = {
    "10 equal": ([10] * 10, [0, 1] * 5),
    "10 unequal sizes": ([2, 3, 4, 5, 6, 8, 10, 14, 18, 30], [0, 1] * 5),
    "3 of 10 treated": ([10] * 10, [1] * 3 + [0] * 7),
    "3 of 20 treated": ([10] * 20, [1] * 3 + [0] * 17),
}
TRUTH = pd.Series({"arm": 0.4, "x": 0.3})


def one_trial(
    rng: np.random.Generator, family: str, design: str, correlation: str
) -> list[dict[str, Any]]:
    """A normal copula with correlation 0.3 joins responses whose marginal model is known."""
    sizes, arms = DESIGNS[design]
    ids = np.repeat(np.arange(len(sizes)), sizes)
    data = pd.DataFrame({"id": ids, "arm": np.array(arms)[ids], "x": rng.normal(size=len(ids))})
    eta = (data[TRUTH.index] @ TRUTH).to_numpy()
    z = np.sqrt(0.3) * rng.normal(size=len(sizes))[ids] + np.sqrt(0.7) * rng.normal(size=len(ids))
    if family == "poisson":
        data["y"] = stats.poisson.ppf(special.ndtr(z), 3 * np.exp(eta))
    else:
        data["y"] = eta + z if family == "gaussian" else special.ndtr(z) < special.expit(eta)
    try:
        fit, plain = (
            dd.gee("y ~ arm + x", data, cluster="id", family=family, correlation=correlation, se=se)
            for se in ("corrected", "robust")
        )
    except ValueError:
        return []
    error, df = (fit.coef - TRUTH).abs(), fit.df
    return [
        {
            "term": term,
            "plain": error[term] < special.ndtri(0.975) * plain.se[term],
            "t on m - p": error[term] < special.stdtrit(len(sizes) - 3, 0.975) * fit.se[term],
            "default": error[term] < special.stdtrit(df[term], 0.975) * fit.se[term],
        }
        for term in TRUTH.index
    ]


if __name__ == "__main__":
    settings = {
        "design": DESIGNS,
        "family": FAMILIES,
        "correlation": ("independence", "exchangeable"),
    }
    study = dd.run_study(one_trial, 2000, seed=2, settings=settings, n_jobs=-1)
    cells = study.groupby(["term", *settings], sort=False)
    rates = 100 * cells[["plain", "t on m - p", "default"]].mean()
    print(rates.groupby(["term", "design"], sort=False).agg(["min", "max"]).round(1).to_string())
    print(f"Refused: {1 - len(study) / (2000 * len(rates)):.2%}")
