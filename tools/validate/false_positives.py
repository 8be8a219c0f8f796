"""How often a mixed model's 5% tests reject a true hypothesis, with eight clusters."""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import depdata as dd

FAMILIES = ("gaussian", "binomial", "poisson", "negbin")
# The fixed and random terms, and what is tested. No predictor has an effect.
DESIGNS = {
    "a treatment of whole clusters": ("arm + (1 | id)", "arm"),
    "a predictor that barely varies within them": ("level + (1 | id)", "level"),
    "a predictor that varies only within them": ("time + (1 | id)", "time"),
    "a centred predictor with a random slope": ("center(time) + (time | id)", "center(time)"),
    "a treatment, adjusted for a feature of the cluster": ("arm + level + (1 | id)", "arm"),
    "a treatment and time, jointly": ("arm + time + (1 | id)", ["arm", "time"]),
}


def one_trial(rng: np.random.Generator, family: str, design: str) -> dict[str, Any]:
    ids = np.repeat(np.arange(8), rng.integers(8, 17, 8))
    data = pd.DataFrame({"id": ids, "arm": ids % 2})
    data["time"] = data.groupby("id").cumcount() / 5
    data["level"] = rng.normal(size=8)[ids] + 0.05 * rng.normal(size=len(ids))
    terms, tested = DESIGNS[design]
    u = rng.normal(0, [[0.7], [0.4]], (2, 8))[:, ids]
    eta = u[0] + u[1] * (data["time"] - 1) * ("(time |" in terms)
    data["y"] = {
        "gaussian": rng.normal(eta),
        "binomial": rng.binomial(1, special.expit(eta)),
        "poisson": rng.poisson(5 * np.exp(eta)),
        "negbin": rng.poisson(rng.gamma(3, 5 / 3 * np.exp(eta))),
    }[family]
    try:
        return {
            "rejected": dd.glmm(f"y ~ {terms}", data, family=family).wald_test(tested).p_value
            < 0.05
        }
    except ValueError:
        return {"rejected": np.nan}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    settings = {"design": list(DESIGNS), "family": list(FAMILIES)}
    study = dd.run_study(
        one_trial, arguments.trials, seed=arguments.seed, settings=settings, n_jobs=-1
    )
    rates = study.astype({"rejected": float}).pivot_table(
        "rejected", "design", "family", sort=False
    )
    print(
        (100 * rates).round(1).to_string(),
        f"Refused: {study['rejected'].isna().mean():.2%}",
        sep="\n",
    )
