import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import depdata as dd

settings.register_profile("seeded", derandomize=True, max_examples=12, deadline=None, database=None)
settings.load_profile("seeded")

SHORT_RUN = {"chains": 2, "num_warmup": 500, "num_save": 1500, "seed": 1}


def by_gee(formula, data, cluster, **options):
    return dd.gee(formula, data, cluster=cluster, **{"correlation": "exchangeable"} | options)


def by_glmm(formula, data, cluster, **options):
    return dd.glmm(f"{formula} + (1 | `{cluster}`)", data, **options)


def by_bayes(formula, data, cluster, **options):
    return dd.bayes_glmm(f"{formula} + (1 | `{cluster}`)", data, **SHORT_RUN | options)


@pytest.fixture(params=[by_gee, by_glmm], scope="session")
def fitter(request):
    """A deterministic fitter, called as fitter(formula, data, cluster, ...)."""
    return request.param


@pytest.fixture(params=[by_gee, by_glmm, by_bayes])
def any_fitter(request):
    return request.param


@pytest.fixture
def bayes():
    return by_bayes


@pytest.fixture
def small():
    """Thirty clusters of four, with a response of each kind."""
    rng = np.random.default_rng(3)
    ids = np.repeat(np.arange(30), 4)
    x, u = rng.normal(size=120), rng.normal(size=30)[ids]
    return pd.DataFrame(
        {
            "id": ids,
            "visit": np.tile(np.arange(4), 30),
            "x": x,
            "arm": np.array(["control", "low", "high"])[ids % 3],
            "weeks": rng.integers(1, 5, 120),
            "y": x + u + rng.normal(size=120),
            "event": (x + u + rng.logistic(size=120) > 0).astype(int),
            "count": rng.poisson(np.exp(0.5 + 0.3 * x + 0.6 * u)),
        }
    )
