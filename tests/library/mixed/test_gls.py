"""`gls` against nlme and mmrm, against dense algebra, and on requests that have no answer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import case_data, cases, load, r_names
from scipy import stats

import depdata as dd

CORRELATIONS = ["independence", "exchangeable", "ar1", "unstructured"]


def simulate(m=60, alpha=0.6, kept=0.8):
    rng, T = np.random.default_rng(0), 4
    data = pd.DataFrame({"id": np.repeat(range(m), T), "t": np.tile([0, 1, 3, 4], m)})
    R = alpha ** np.abs(np.subtract.outer([0, 1, 3, 4], [0, 1, 3, 4]))
    data["x"], data["arm"] = rng.normal(size=m * T), data["id"] % 2
    data["y"] = data["x"] + rng.multivariate_normal(np.zeros(T), R, m, method="cholesky").ravel()
    return data[rng.random(m * T) < kept]


def gls(data, correlation, formula="y ~ x + arm", **options):
    return dd.gls(formula, data, cluster="id", time="t", correlation=correlation, **options)


def dense_covariance(fit, data):
    same = np.equal.outer(data["id"].to_numpy(), data["id"].to_numpy())
    return fit.residual_cov.loc[data["t"], data["t"]].to_numpy() * same


@pytest.mark.parametrize("case", cases("gls"))
def test_against_r(case):
    options = {key: case[key] for key in ("cluster", "time", "correlation", "reml") if key in case}
    fit = dd.gls(case["formula"], case_data(case), **options)

    def stored(field):
        return np.array([case[field][name] for name in r_names(fit)])

    assert fit.n_obs == case["n_obs"]
    assert fit.loglik == approx(case["loglik"], abs=1e-5)
    assert_allclose((fit.coef - stored("coef")) / fit.se, 0, atol=1e-3)
    assert_allclose(fit.se, stored("se"), rtol=1e-3)
    assert_allclose(fit.sigma, case["sigma"], rtol=1e-3)
    assert_allclose(fit.alpha, case["alpha"], atol=1e-3)
    if case["package"] == "mmrm":
        assert_allclose(fit.df, stored("df"), rtol=2e-3)
        first, X = fit.predict().dropna()[:5], fit._model.rows.X[:5]
        reach = stats.t.ppf(0.975, case["prediction_df"]) * np.sqrt(np.diag(X @ fit.cov @ X.T))
        assert_allclose(first["upper"] - first["estimate"], reach, rtol=1e-3)
        joint = fit.wald_test(list(fit.coef.index[-case["joint"]["size"] :]))
        assert joint.statistic / joint.df == approx(case["joint"]["f"], rel=1e-3)
        # mmrm splits a joint test in a way that changes with the coding.
        assert joint.df_denominator == approx(case["joint"]["df"], rel=0.05)


@pytest.mark.parametrize("correlation", CORRELATIONS)
@pytest.mark.parametrize(("m", "alpha"), [(60, 0.6), (150, -0.5)])
def test_against_dense_algebra(correlation, m, alpha):
    data = simulate(m, alpha)
    fit = gls(data, correlation, reml=False)
    V, X = dense_covariance(fit, data), np.column_stack([np.ones(len(data)), data[["x", "arm"]]])
    cov = np.linalg.inv(X.T @ np.linalg.solve(V, X))
    assert_allclose(fit.cov, cov, atol=1e-10)
    assert_allclose(fit.coef, cov @ X.T @ np.linalg.solve(V, data["y"]))
    assert fit.loglik == approx(stats.multivariate_normal(fit.fitted(), V).logpdf(data["y"]))
    assert_allclose(fit.residuals(), (data["y"] - fit.fitted()) / np.sqrt(np.diag(V)))
    n_parameters = 3 + {"independence": 1, "unstructured": 10}.get(correlation, 2)
    assert gls(data, correlation).aic == approx(2 * (n_parameters - fit.loglik))
    if correlation in ("exchangeable", "ar1"):
        assert np.sign(fit.alpha) == np.sign(alpha)


@pytest.mark.parametrize("correlation", CORRELATIONS)
@pytest.mark.parametrize(("alpha", "unit"), [(0.6, 1e3), (0.6, 0.1), (-0.5, 1)])
def test_order_units_origins_and_offsets_do_not_matter(correlation, alpha, unit):
    data = simulate(alpha=alpha)
    moved = data.eval(f"y = 1e6 * (y + 1e4) + t\no = t\nx = x / 1e5 + 1\nt = {unit} * t + 2020.1")
    fit = gls(data, correlation)
    other = gls(moved.sample(frac=1, random_state=0), correlation, "y ~ x + arm + offset(o)")
    assert_allclose(other.coef[1:], fit.coef[1:] * [1e11, 1e6], rtol=1e-5)
    assert_allclose(other.df[1:], fit.df[1:], rtol=1e-3)
    assert_allclose(other.residual_cov, 1e12 * fit.residual_cov, rtol=1e-5)
    assert_allclose(other.residuals()[data.index], fit.residuals(), atol=1e-5)


@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_simulations_have_the_fitted_distribution(correlation):
    data = simulate(20).sample(frac=1, random_state=0)
    data.iloc[0, data.columns.get_loc("x")] = np.nan
    fit = pickle.loads(pickle.dumps(gls(data, correlation)))
    draws, n = fit.simulate(3000, seed=0), 3000
    assert draws.iloc[0].isna().all()
    root = np.linalg.cholesky(dense_covariance(fit, data[1:]))
    z = np.linalg.solve(root, draws.sub(fit.fitted(), axis=0)[1:])
    assert_allclose(z @ z.T / n, np.eye(len(z)), atol=5 * np.sqrt(2 / n))


def test_balanced_data_give_the_exact_degrees_of_freedom():
    data = simulate(kept=1)
    assert_allclose(gls(data, "independence").df, 237, rtol=1e-3)
    assert_allclose(gls(data, "exchangeable", "y ~ arm + t").df[1:], [58, 179], rtol=1e-3)
    fit = gls(data, "unstructured", "y ~ arm * factor(t)")
    last = data[data["t"] == 4]
    pooled = stats.ttest_ind(last["y"][last["arm"] == 1], last["y"][last["arm"] == 0])
    contrast = fit.contrast({"arm": 1, fit.coef.index[-1]: 1})
    assert contrast["p_value"].item() == approx(pooled.pvalue, rel=1e-4)


def test_ar1_that_cannot_be_negative_stops_at_independence():
    data = simulate(alpha=-0.5).eval("t = t / 2")
    fit, independent = gls(data, "ar1"), gls(data, "independence")
    assert fit.alpha == 0
    assert_allclose(fit.summary(), independent.summary(), rtol=1e-4)


@pytest.mark.parametrize("correlation", ["exchangeable", "ar1"])
def test_one_giant_cluster(correlation):
    rng, n = np.random.default_rng(0), 60_000
    data = pd.DataFrame({"id": np.minimum(np.arange(n) // 5, 200), "t": np.arange(n)})
    data["y"] = rng.normal(size=n) + rng.normal(size=201)[data["id"]]
    fit = gls(data, correlation, "y ~ 1")
    assert fit.alpha == approx(0.5, abs=0.1) if correlation == "exchangeable" else fit.alpha > 0
    with pytest.raises(ValueError, match="60,000 rows, and the limit"):
        _ = fit.residual_cov


def test_exchangeable_intervals_and_tests_are_those_of_the_random_intercept():
    sleep, formula = dd.load("sleepstudy"), "Reaction ~ Days"
    fits = {
        name: dd.gls(formula, sleep, cluster="Subject", time="Days", correlation=name, reml=False)
        for name in ("independence", "exchangeable", "ar1", "unstructured")
    }
    mixed = dd.glmm(f"{formula} + (1 | Subject)", sleep, reml=False)
    alpha = fits["exchangeable"].variance_components().loc["alpha"]
    assert_allclose(alpha, mixed.icc().iloc[0], atol=1e-4)
    table = dd.compare(**fits)
    gain = dd.compare(mixed)["statistic"].iloc[1]
    assert table.loc["exchangeable", "statistic"] == approx(gain, abs=1e-4)
    assert "against independence" in table.loc["ar1", "note"]
    assert table.loc["unstructured", "df"] == 53
    assert list(table["aic"]) == approx([fit.aic for fit in fits.values()])


def test_an_occasions_sd_has_the_profile_interval_of_a_normal_sample():
    sleep = dd.load("sleepstudy").query("Days < 3")
    options = {"cluster": "Subject", "time": "Days", "correlation": "unstructured"}
    fit = dd.gls("Reaction ~ factor(Days)", sleep, **options)
    table = fit.variance_components()
    assert_allclose(table["estimate"], [*fit.sigma, *fit.alpha])
    ratios = (sleep.query("Days == 1")["Reaction"].std() / table.loc["sigma[1]"][1:]) ** 2
    assert_allclose(17 * (ratios - 1 - np.log(ratios)), 3.8415, atol=1e-3)
    assert_allclose(fit.residuals("quantile"), fit.residuals(), atol=1e-8)
    assert_allclose(fit.means("Days")["estimate"], sleep.groupby("Days")["Reaction"].mean())


def test_display():
    data = load("orthodont")
    fit = dd.gls("distance ~ age * Sex", data, cluster="Subject", correlation="exchangeable")
    assert "Log-likelihood -216.88 (REML)" in repr(fit)
    assert "Residual correlation exchangeable, alpha 0.632; SD 2.285" in repr(fit)
    assert fit.residual_cov.shape == (4, 4)


@pytest.mark.parametrize(
    ("change", "correlation", "formula", "message"),
    [
        (lambda d: d[d.t != 4 * d.arm], "unstructured", "y ~ x", "both occasions.*0 and 4"),
        (lambda d: d[d.id < 4], "unstructured", "y ~ x", "4 clusters are too few for 4"),
        (lambda d: d[d.id < 5], "unstructured", "y ~ arm * factor(t)", "too few clusters"),
        (lambda d: d.eval("y = y * t"), "unstructured", "y ~ factor(t)", "exactly on occasion 0"),
        (lambda d: d.eval("t = t + id"), "unstructured", "y ~ x", "65 distinct occasions"),
        (lambda d: d.eval("t = t // 2"), "ar1", "y ~ x", "repeated time 0.0 where id = 0"),
        (lambda d: d[d.t == 0], "exchangeable", "y ~ x", "has a single row"),
        (lambda d: d.eval("y = id"), "exchangeable", "y ~ x", "alpha runs to 1"),
        (lambda d: d.eval("y = id"), "ar1", "y ~ x", "alpha runs to 1"),
        (lambda d: d.eval("y = id"), "unstructured", "y ~ x", "determine those on another"),
        (lambda d: d.eval("y = 3 * x"), "ar1", "y ~ x", "fits 'y' exactly"),
        (lambda d: d, "exchangeable", "y ~ factor(id)", "no variation between clusters"),
        (lambda d: d, "unstructured", "y ~ factor(id)", "no variation between clusters"),
        (lambda d: d[d.t < 2], "ar1", "y ~ factor(id)", "nothing to estimate it from"),
        (lambda d: d, "ar1", "y ~ x + (1 | id)", "no random terms"),
        (lambda d: d, "toeplitz", "y ~ x", "correlation must be one of"),
    ],
)
def test_refusals_name_the_cause(change, correlation, formula, message):
    with pytest.raises(ValueError, match=message):
        gls(change(simulate(61, kept=1)), correlation, formula)
