"""The benchmark's data and models."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import depdata as dd

PREDICTORS = ["x1", "x2", "x3", "x4", "x5"]
FIXED = "y ~ " + " + ".join(PREDICTORS)


def simulate(sizes: Any, family: str = "binomial", slope_sd: float = 0) -> pd.DataFrame:
    """Five predictors, the last constant in each cluster, and a random intercept of SD 1."""
    rng = np.random.default_rng(1)
    ids = np.repeat(np.arange(len(sizes)), sizes)
    data = pd.DataFrame(rng.normal(size=(len(ids), 5)), columns=PREDICTORS)
    data["x5"] = rng.binomial(1, 0.5, len(sizes))[ids].astype(float)
    u = rng.normal(size=(2, len(sizes)))[:, ids]
    eta = -0.5 + data.to_numpy() @ [0.5, -0.3, 0.2, 0, 0.4] + u[0] + slope_sd * u[1] * data["x1"]
    draw = {
        "gaussian": lambda: rng.normal(eta),
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negbin": lambda: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
    }
    data = data.assign(y=draw[family](), id=ids)
    return data.assign(t=data.groupby("id").cumcount() + 1)


def ticks() -> pd.DataFrame:
    """Height is standardized, as the peers need."""
    data = dd.load("ticks").sort_values("BROOD")
    return data.assign(HEIGHT=(data["HEIGHT"] - 462) / 36, YEAR="y" + data["YEAR"].astype(str))


def polls() -> pd.DataFrame:
    return dd.load("polls").dropna().astype({"edu": str, "age": str})


@dataclass(frozen=True)
class Problem:
    name: str
    fitter: str
    formula: str
    make_data: Callable[[], pd.DataFrame]
    peers: tuple[str, ...]
    target: float
    options: dict[str, Any] = field(default_factory=dict)

    def fit(self, data: pd.DataFrame, **changes: Any) -> Any:
        return getattr(dd, self.fitter)(self.formula, data, **self.options | changes)


def seconds(call: Callable[[], Any], budget: float = 2) -> tuple[float, Any]:
    """The median of as many calls as fit in the budget, up to 25, and the last result."""
    times: list[float] = []
    while sum(times) < budget and len(times) < 25:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def _problems() -> list[Problem]:
    many, binary = partial(simulate, [5] * 20_000), {"family": "binomial"}
    gee_peers, intercept = ("geepack", "statsmodels"), FIXED + " + (1 | id)"
    problems = []
    for correlation in ("exchangeable", "ar1", "unstructured"):
        options = binary | {
            "cluster": "id",
            "time": "t",
            "correlation": correlation,
            "se": "robust",
        }
        name = f"GEE, 20,000 clusters of 5, {correlation}"
        problems.append(Problem(name, "gee", FIXED, many, gee_peers, 20, options))
    exchangeable = {"correlation": "exchangeable", "se": "robust"}
    problems += [
        Problem(
            "GEE, 50 clusters of 400, exchangeable",
            *("gee", FIXED, partial(simulate, [400] * 50), gee_peers, 4),
            binary | exchangeable | {"cluster": "id"},
        ),
        Problem(
            "GEE, ticks",
            *("gee", "TICKS ~ YEAR * HEIGHT", ticks, gee_peers, 1),
            exchangeable | {"cluster": "BROOD", "family": "poisson"},
        ),
        Problem(
            "GLMM, 20,000 clusters of 5, 11 nodes",
            *("glmm", intercept, many, ("glmm", "lme4"), 4),
            binary | {"nodes": 11},
        ),
        Problem(
            "GLMM, 20,000 clusters of 5, Laplace",
            *("glmm", intercept, many, ("gpboost", "glmm", "glmmTMB"), 2),
            binary | {"nodes": 1},
        ),
        Problem(
            "GLMM, 2,000 clusters of 10, slope, 7 nodes",
            *("glmm", FIXED + " + (1 + x1 | id)", partial(simulate, [10] * 2000, slope_sd=0.5)),
            *(("glmm",), 2, binary | {"nodes": 7}),
        ),
        Problem(
            "Stan, polls",
            *("bayes_glmm", "bush ~ edu + age + female + black + (1 | state)", polls),
            *(("rstanarm",), 10, binary | {"seed": 1}),
        ),
    ]
    for family in ("poisson", "negbin"):
        model = ("bayes_glmm", "TICKS ~ YEAR * HEIGHT + (1 | BROOD)", ticks, ("rstanarm",), 10)
        problems.append(Problem(f"Stan, ticks, {family}", *model, {"family": family, "seed": 1}))
    return problems


PROBLEMS = _problems()
