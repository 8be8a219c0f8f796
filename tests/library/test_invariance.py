"""Properties that hold for any data: what must not change a fit."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import depdata as dd

seeds = st.integers(0, 2**31)
families = st.sampled_from(["gaussian", "binomial", "poisson", "negbin"])
models = st.sampled_from(["independence", "exchangeable", "ar1", "unstructured", "1", "1 + x"])


def simulate(seed, family):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"id": np.repeat(range(120), 4), "t": [0, 1, 3, 4] * 120})
    data["x"], data["arm"] = rng.normal(size=480), data["id"] % 2
    u = rng.normal(size=(2, 120))[:, data["id"]]
    eta = 0.4 * data["x"] - 0.3 * data["arm"] + 0.5 * u[0] + 0.2 * u[1] * data["x"]
    data["y"] = {
        "gaussian": rng.normal(eta),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-2 * eta))),
        "poisson": rng.poisson(2 * np.exp(eta)),
        "negbin": rng.poisson(rng.gamma(3, np.exp(eta))),
    }[family]
    return data[rng.random(480) < 0.85]


def fit(data, family, model):
    if model.startswith("1"):
        return dd.glmm(f"y ~ x * arm + ({model} | id)", data, family=family)
    return dd.gee("y ~ x * arm", data, cluster="id", family=family, correlation=model, time="t")


def assert_same_rows(table, expected):
    assert np.abs((table["estimate"] - expected["estimate"]) / expected["se"]).max() < 1e-4
    assert_allclose(table["se"], expected["se"], rtol=1e-3)
    assert_allclose(table["p_value"], expected["p_value"], atol=1e-3)


@given(seeds, families, models)
def test_row_order_and_cluster_labels_do_not_matter(seed, family, model):
    data, rng = simulate(seed, family), np.random.default_rng(seed)
    labels = np.array([f"c{i}" for i in rng.permutation(120)])
    shuffled = data.assign(id=labels[data["id"]]).sample(frac=1, random_state=rng)
    untouched = shuffled.copy(deep=True)
    assert_same_rows(fit(shuffled, family, model).summary(), fit(data, family, model).summary())
    pd.testing.assert_frame_equal(shuffled, untouched)


@given(seeds, families, models, st.integers(-9, 9), st.sampled_from([0, -2000, 1e6]))
def test_a_predictors_units_and_origin_do_not_matter(seed, family, model, power, origin):
    data, unit = simulate(seed, family), 10.0**power
    moved = fit(data.assign(x=unit * (data["x"] + origin)), family, model)
    back = {
        "Intercept": {"Intercept": 1, "x": unit * origin},
        "x": {"x": unit},
        "arm": {"arm": 1, "x:arm": unit * origin},
        "x:arm": {"x:arm": unit},
    }
    assert_same_rows(moved.contrast(back), fit(data, family, model).summary())


@given(seeds, st.sampled_from(["logit", "probit"]))
def test_trials_give_the_estimates_of_the_expanded_rows(seed, link):
    data, rng = simulate(seed, "gaussian"), np.random.default_rng(seed)
    data["n"] = rng.integers(1, 6, len(data))
    data["y"] = rng.binomial(data["n"], 1 / (1 + np.exp(-data["y"])))
    rows = data.loc[data.index.repeat(data["n"])]
    rows["y"] = rows.groupby(level=0).cumcount() < rows["y"]
    options = {"family": "binomial", "link": link}
    for fitter in (
        lambda d, **more: dd.gee("y ~ x + arm", d, cluster="id", **options, **more).summary(),
        lambda d, **more: dd.glmm("y ~ x + arm + (1 | id)", d, **options, **more).summary(),
        lambda d, **more: dd.glmm("y ~ x + arm + (1 | id)", d, **options, **more).marginal_coef(),
    ):
        assert_same_rows(fitter(data, trials="n"), fitter(rows))


@given(seeds, models, st.integers(-9, 9), st.sampled_from([0, 1e6]))
def test_a_gaussian_responses_units_and_origin_do_not_matter(seed, model, power, origin):
    data, unit = simulate(seed, "gaussian"), 10.0**power
    moved = fit(data.assign(y=unit * (data["y"] + origin)), "gaussian", model)
    table = moved.contrast({name: {name: 1 / unit} for name in ("x", "arm")})
    assert_same_rows(table, fit(data, "gaussian", model).summary().loc[["x", "arm"]])


def test_bayesian_slopes_do_not_depend_on_units_origin_or_row_order(bayes):
    ticks = dd.load("ticks")
    moved = ticks.assign(HEIGHT=(ticks["HEIGHT"] - 462) / 1000).sample(frac=1, random_state=1)
    raw, centred = (
        bayes("TICKS ~ YEAR * HEIGHT", d, "BROOD", family="poisson") for d in (ticks, moved)
    )
    error = raw.se["HEIGHT"] * np.sqrt(
        sum(1 / f.summary().loc["HEIGHT", "ess"] for f in (raw, centred))
    )
    assert centred.coef["HEIGHT"] / 1000 == approx(raw.coef["HEIGHT"], abs=4 * error)
