"""Satterthwaite's degrees of freedom: against lmerTest, dense matrices, and by simulation."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import cases, fit_case
from scipy import linalg, stats

import depdata as dd
from tools.validate import false_positives


@pytest.mark.parametrize("case", cases("satterthwaite"))
def test_gaussian_fits_agree_with_lmertest(case):
    fit = fit_case(dd.glmm, case)
    assert (fit.loglik, fit.aic) == approx((case["loglik"], case["aic"]), abs=1e-3)
    assert_allclose(fit.df, case["df"], rtol=0.02)

    predicted = fit.predict(kind="typical").dropna().head()
    X = fit._model.rows.X[:5]
    multiplier = (predicted["upper"] - predicted["estimate"]) / np.diag(X @ fit.cov @ X.T) ** 0.5
    df = np.array(case["prediction_df"])
    assert multiplier.between(*stats.t.ppf(0.975, [1.02 * df, 0.98 * df])).all()

    for term, expected in case["joint"].items():
        # lmerTest's value for a factor changes with the reference level, so all were stored.
        test, df = fit.wald_test(term), expected
        ours = test.df_denominator
        if test.averaged_over:  # The stored test is of the coefficients as they stand.
            chosen = fit.coef.index.isin(fit._model.coefficients_of(term))
            ours = fit._f_reference(np.eye(len(chosen))[chosen])[0]
        spread = np.ptp(df) if np.ptp(df) > 0.02 * df[0] else 0
        assert ours == approx(df[0], abs=0.02 * df[0] + spread)


@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "gaussian"), ("event", "binomial"), ("count", "poisson"), ("count", "negbin")],
)
def test_recoding_a_predictor_changes_nothing(small, response, family):
    data = small.sample(frac=0.7, random_state=1).assign(count=lambda d: d["count"] * d["weeks"])
    plain, recoded = (
        dd.glmm(f"{response} ~ {terms}", data, family=family, nodes=5)
        for terms in ("x + arm + (x | id)", "scale(x) + relevel(arm, 'low') + (I(x + 3) | id)")
    )
    assert recoded.df["scale(x)"] == approx(plain.df["x"], rel=2e-3)
    assert recoded.aic == approx(plain.aic, abs=1e-3)
    test = recoded.wald_test(["scale(x)", "relevel(arm, 'low')"])
    assert astuple(test)[:4] == approx(astuple(plain.wald_test(["x", "arm"]))[:4], rel=2e-3)
    for kind in ("typical", "marginal", "conditional"):
        assert_allclose(recoded.predict(kind=kind), plain.predict(kind=kind), rtol=2e-3, atol=1e-3)


def test_aic_under_reml_is_that_of_maximum_likelihood_in_any_units():
    sleep, formula = dd.load("sleepstudy"), "Reaction ~ Days + (Days | Subject)"
    expected = dd.glmm(formula, sleep, reml=False).aic
    for unit in (1, 86400):
        assert dd.glmm(formula, sleep.assign(Days=sleep["Days"] * unit)).aic == approx(expected)


def jacobian(f, x, h=1e-4):
    return np.array([f(x + step) - f(x - step) for step in h * np.eye(len(x))]).T / (2 * h)


def prediction_variances(X, Z, residual_variances, tau2):
    """Of the coefficients, then of each row's x' beta + z' u, from Henderson's equations."""
    D = np.hstack([X, Z])
    prior = linalg.block_diag(np.zeros((X.shape[1],) * 2), np.eye(Z.shape[1]) / tau2)
    cov = np.linalg.inv(D.T / residual_variances @ D + prior)
    return np.r_[np.diag(cov)[: X.shape[1]], np.diag(D @ cov @ D.T)]


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negbin"])
def test_against_dense_matrices(small, family):
    data = small.sample(frac=0.7, random_state=1).assign(count=lambda d: d["count"] * d["weeks"])
    fit = dd.glmm(f"{'y' if family == 'gaussian' else 'count'} ~ x + (1 | id)", data, family=family)
    X, Z = np.c_[np.ones(len(data)), data["x"]], pd.get_dummies(data["id"], dtype=float).to_numpy()
    mu, y = fit.fitted().to_numpy(), data["y" if family == "gaussian" else "count"].to_numpy()
    if family == "gaussian":
        base = np.full(len(y), fit.sigma**2)
    else:
        base = (mu + fit.shape) ** 2 / (mu * fit.shape * (y + fit.shape)) if fit.shape else 1 / mu
    at = np.array([fit.re_sd.iloc[0] ** 2, 1.0])  # tau^2, and a factor for the residual variances

    def projection(x):
        inverse = np.linalg.inv(x[0] * Z @ Z.T + np.diag(x[1] * base))
        H = X.T @ inverse @ X
        P = inverse - inverse @ X @ np.linalg.solve(H, X.T @ inverse)
        return P, (np.linalg.slogdet(inverse)[1] - np.linalg.slogdet(H)[1] - y @ P @ y) / 2

    if family == "gaussian":
        information = -jacobian(lambda x: jacobian(lambda x: projection(x)[1], x), at)
    else:
        parts = [projection(at)[0] @ G for G in (Z @ Z.T, np.diag(base))]
        information = np.array([[np.trace(A @ B) / 2 for A in parts] for B in parts])
    free = 1 if family == "poisson" else 2
    v = prediction_variances(X, Z, base, at[0])
    J = jacobian(lambda x: prediction_variances(X, Z, x[1] * base, x[0]), at)[:, :free]
    cov, shortfall = np.linalg.inv(information[:free, :free]), 0
    if family != "gaussian":  # the gain in v from one scoring step towards REML
        inverse = np.linalg.inv(at[0] * Z @ Z.T + np.diag(base))
        score = [np.trace((inverse - projection(at)[0]) @ G) / 2 for G in (Z @ Z.T, np.diag(base))]
        shortfall = J @ cov @ score[:free]
    df = 2 / (np.diag(J @ cov @ J.T) / v**2 + (shortfall / (v + shortfall)) ** 2)
    assert_allclose(fit.df, df[:2], rtol=5e-3)
    rows = fit._model.rows
    assert_allclose(fit._uncertainty.of_predictions(rows)[2], df[2:], 5e-3)
    if family == "gaussian":
        predicted = fit.predict(kind="conditional")
        reach = stats.t.ppf(0.975, df[2:]) * np.sqrt(v[2:])
        assert_allclose(predicted["upper"] - predicted["estimate"], reach, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "design"),
    [
        ("gaussian", "a centred predictor with a random slope"),
        ("poisson", "a predictor that barely varies within them"),
    ],
)
def test_false_positives_with_eight_clusters(family, design):
    settings = {"family": family, "design": design}
    rate = dd.run_study(false_positives.one_trial, 600, seed=1, settings=settings)[
        "rejected"
    ].mean()
    low, high = (0.04, 0.065) if family == "gaussian" else (0.03, 0.085)
    margin = 2.5 * np.sqrt(high * (1 - high) / 600)
    assert low - margin < rate < high + margin
