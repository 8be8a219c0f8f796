"""Profile intervals against R, and against likelihoods written out in full."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import cases, fit_case, load
from scipy import optimize, stats

import depdata as dd
from depdata.mixed.parameters import Point
from depdata.mixed.profile import profile_interval
from depdata.mixed.search import Maximum

FALL = stats.chi2.ppf(0.95, 1) / 2
# Here lme4's spline misses the end. Two tests below check ours on the likelihood itself.
LME4_MISSES = {
    ("orthodont_slope", "corr(Intercept, t | Subject)"): "lower",
    ("pastes_end_at_zero", "sd(Intercept | cask)"): "upper",
}


@pytest.mark.parametrize("case", cases("profiles") + cases("profiles", "two_factors"))
def test_intervals_match_r(case):
    fit = fit_case(dd.glmm, case)
    table = fit.variance_components()
    assert set(table.index) == set(case["intervals"])
    for name, ends in case["intervals"].items():
        # R reads its ends off a spline, which is good to a thousandth of their distance.
        for side, end in zip(("lower", "upper"), ends, strict=True):
            if LME4_MISSES.get((case["name"], name)) != side:
                assert table.loc[name, side] == approx(end, abs=1e-3 * np.ptp(ends))
    assert_allclose(table["estimate"].iloc[: len(fit.re_sd)], fit.re_sd)
    if "icc" in case:
        assert_allclose(fit.icc().iloc[0, 1:], case["icc"], atol=1e-5)


def test_a_normal_likelihood_gives_the_wald_interval_in_few_evaluations():
    information, weights, calls = np.array([[400.0, 150], [150, 100]]), np.array([1.0, -2]), []

    def likelihood(x, near=None):
        calls.append(x)
        return Point(x, -x @ information @ x / 2, -information @ x)

    best = Maximum(likelihood(np.zeros(2)), information)
    ends = profile_interval(likelihood, best, lambda x: 3 + weights @ x, 0.9)
    se = np.sqrt(weights @ np.linalg.solve(information, weights))
    assert ends == approx(stats.norm.interval(0.9, 3, se), abs=1e-6)
    assert len(calls) < 20


def test_a_zero_variance_has_an_interval_from_zero():
    data = load("pastes").sort_values("cask")
    fit = dd.glmm("strength ~ 1 + (1 | cask)", data, reml=False)
    estimate, lower, upper = fit.variance_components().iloc[0]
    assert (estimate, lower) == (0, 0)
    y = data["strength"].to_numpy().reshape(3, 20) - data["strength"].mean()
    at_upper = optimize.minimize_scalar(
        lambda v: -stats.multivariate_normal(cov=v * np.eye(20) + upper**2).logpdf(y).sum(),
        bounds=(1, 30),
    )
    assert fit.loglik + at_upper.fun == approx(FALL, abs=1e-4)


def proportional_lines():
    rng = np.random.default_rng(1)
    return rng.normal(size=(30, 1)) * (2 + np.array([-3, -1, 1, 3])) + rng.normal(size=(30, 4))


@pytest.mark.parametrize(
    "y", [proportional_lines(), load("orthodont")["distance"].to_numpy().reshape(27, 4)]
)
def test_a_correlations_interval_can_end_at_one(y):
    t, m = np.array([-3.0, -1, 1, 3]), len(y)
    data = pd.DataFrame({"y": y.ravel(), "t": np.tile(t, m), "id": np.repeat(range(m), 4)})
    fit = dd.glmm("y ~ t + (t | id)", data, reml=False)
    _, lower, upper = fit.variance_components().loc["corr(Intercept, t | id)"]
    assert upper == 1

    def deviance(logs):
        a, b, sigma = np.exp(logs)
        Z = np.c_[np.full(4, a), b * t]
        V = Z @ [[1, lower], [lower, 1]] @ Z.T + sigma**2 * np.eye(4)
        return -stats.multivariate_normal(fit.coef.iloc[0] + fit.coef["t"] * t, V).logpdf(y).sum()

    assert fit.loglik + optimize.minimize(deviance, [0.5, -1, 0]).fun == approx(FALL, abs=1e-4)


def test_a_correlation_is_unknown_if_an_sd_may_be_zero(small):
    table = dd.glmm("y ~ x + (visit | id)", small).variance_components()
    assert table.loc["sd(visit | id)", "lower"] == 0
    assert list(table.loc["corr(Intercept, visit | id)"])[1:] == [-1, 1]


def test_an_infinite_shape_has_a_finite_lower_end():
    y = np.tile([3, 4, 5, 6, 7], 20)  # Every cluster is alike, so the SD stays at zero.
    data = pd.DataFrame({"y": y, "id": np.repeat(range(20), 5)})
    table = dd.glmm("y ~ 1 + (1 | id)", data, family="negbin").variance_components()
    estimate, lower, upper = table.loc["shape"]
    assert estimate == upper == np.inf
    at_lower = stats.nbinom.logpmf(y, lower, lower / (lower + 5)).sum()
    assert stats.poisson.logpmf(y, 5).sum() - at_lower == approx(FALL, abs=1e-3)


@pytest.mark.parametrize(("link", "latent"), [("logit", np.pi**2 / 3), ("probit", 1)])
def test_a_binary_icc_is_on_the_latent_scale(small, link, latent):
    fit = dd.glmm("event ~ x + (1 | id)", small, family="binomial", link=link)
    variance = fit.variance_components(0.8).iloc[0] ** 2
    assert_allclose(fit.icc(0.8).loc["id"], variance / (variance + latent), atol=1e-5)


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_a_count_icc_uses_the_log_normal_variance(family):
    data = dd.load("seizure")
    fit = dd.glmm("y ~ post + (1 | id)", data, family=family)
    noise = np.log(1 + 1 / data["y"].mean() + 1 / (fit.shape or np.inf))
    assert fit.icc().loc["id", "estimate"] == approx(1 / (1 + noise / fit.re_sd.iloc[0] ** 2))


def test_a_slope_adds_its_mean_variance_wherever_its_origin_is():
    sleep = dd.load("sleepstudy")
    fit = pickle.loads(pickle.dumps(dd.glmm("Reaction ~ Days + (Days | Subject)", sleep)))
    Z = np.c_[np.ones(180), sleep["Days"]] * fit.re_sd.to_numpy()
    between = np.diag(Z @ fit.re_corr.to_numpy() @ Z.T).mean()
    assert fit.icc().iloc[0, 0] == approx(between / (between + fit.sigma**2))
    moved = dd.glmm("Reaction ~ Days + (Days | Subject)", sleep.eval("Days = 24 * Days + 1000"))
    assert_allclose(moved.icc(), fit.icc(), atol=1e-5)
    with pytest.raises(ValueError, match="level must lie between"):
        fit.icc(95)
