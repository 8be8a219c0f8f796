"""How much of Laplace's error the correction for crossed factors removes.

Crossed models have no exact answer to compare with, so nested ones are fitted as if crossed.
"""

from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special

import depdata as dd

FORMULA = "y ~ x + arm + (1 | inner) + (1 | outer)"
# Outer clusters, inner ones in each, rows in each of those, the two SDs and the intercept.
DESIGNS = [
    (100, 10, 2, 1, 1, -1),
    (100, 10, 3, 2, 1, -1),
    (20, 50, 3, 1.5, 0.7, -1),
    (200, 3, 3, 1.5, 1.5, 0),
    (30, 20, 6, 1, 0.5, -2),
    (40, 15, 8, 3, 1, -1),
    (300, 2, 2, 2, 2, 0),
    (50, 40, 5, 0.7, 0.5, 0),
]


def one_trial(rng: np.random.Generator, design: int) -> dict[str, Any]:
    m, k, n, inner_sd, outer_sd, intercept = DESIGNS[design]
    inner = np.repeat(np.arange(m * k), n)
    outer, x = inner // k, rng.normal(size=len(inner))
    u = rng.normal(0, inner_sd, m * k)[inner] + rng.normal(0, outer_sd, m)[outer]
    y = rng.binomial(1, special.expit(intercept + x + outer % 2 + u))
    data = pd.DataFrame({"y": y, "x": x, "arm": outer % 2, "inner": inner, "outer": outer})

    exact = dd.glmm(FORMULA, data, family="binomial")
    sd_se = np.linalg.norm(np.einsum("aak->ak", exact._estimates.errors.Lambda), axis=1)
    with mock.patch("depdata.mixed.fit_discrete.parents", return_value=None):
        try:
            default = dd.glmm(FORMULA, data, family="binomial")
        except dd.ConvergenceError:
            return {"refused": 1}
    gaps = {"refused": 0, "default, loglik": abs(default.loglik - exact.loglik)}
    laplace = dd.glmm(FORMULA, data, family="binomial", nodes=1)
    for name, fit in {"Laplace": laplace, "default": default}.items():
        gaps[f"{name}, coefficients"] = ((fit.coef - exact.coef) / exact.se).abs().max()
        gaps[f"{name}, SDs"] = ((fit.re_sd - exact.re_sd) / sd_se).abs().max()
    return gaps | {"Laplace, loglik": abs(laplace.loglik - exact.loglik)}


if __name__ == "__main__":
    settings = {"design": list(range(len(DESIGNS)))}
    study = dd.run_study(one_trial, 5, seed=2, settings=settings, n_jobs=-1)
    print(study.describe().loc[["count", "mean", "50%", "max"]].T.round(2).to_string())
