"""GEE's estimators against literal matrix formulas, where R has no counterpart."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import linalg, optimize, stats

import depdata as dd
from depdata.marginal import degrees_of_freedom
from tools.validate import coverage, dense


def uneven(m, family, whole_times=True):
    rng = np.random.default_rng(m)
    data = pd.DataFrame({"id": np.repeat(range(m), 5), "t": [0.0, 1, 2, 4, 7] * m})
    data["t"] += 0 if whole_times else rng.uniform(0, 0.8, 5 * m)
    data["x"], data["arm"] = rng.normal(size=5 * m), 1.0 * (data["id"] % 3 == 0)
    eta = 0.5 * data["x"] + 0.5 * rng.normal(size=m)[data["id"]]
    data["y"] = {
        "gaussian": rng.normal(eta),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-2 * eta))),
        "negbin": rng.poisson(rng.gamma(2, np.exp(eta))),
    }[family]
    return data.sample(frac=0.75, random_state=1)


def fit_both_ways(data, **options):
    fit = dd.gee("y ~ x + arm", data, cluster="id", time="t", **options)
    X = np.column_stack([np.ones(len(data)), data["x"], data["arm"]])
    arrays = (data[name].to_numpy() for name in ("y", "id", "t"))
    return fit, dense.gee_clusters(fit, X, *arrays, options)


def adjusted(clusters):
    """Each cluster's whitened D and residual, the inverse bread, and (I - P_ii)^(-1/2)."""
    Ds, residuals = zip(*map(dense.whitened, clusters), strict=True)
    inverse = np.linalg.inv(sum(D.T @ D for D in Ds))
    roots = [linalg.inv(linalg.sqrtm(np.eye(len(D)) - D @ inverse @ D.T)).real for D in Ds]
    return Ds, residuals, inverse, roots


def wishart_df(clusters, C):
    """Match the total variance of C V C', a matrix of quadratic forms in normal errors."""
    Ds, _, inverse, roots = adjusted(clusters)
    D = np.vstack(Ds)
    C = linalg.inv(linalg.sqrtm(C @ inverse @ C.T)) @ C
    leftover = np.split(np.eye(len(D)) - D @ inverse @ D.T, np.cumsum([len(d) for d in Ds])[:-1])
    P = np.array([C @ inverse @ d.T @ a @ e for d, a, e in zip(Ds, roots, leftover, strict=True)])
    forms = [P[:, s].T @ P[:, t] for s in range(len(C)) for t in range(len(C))]
    return len(C) * (len(C) + 1) / sum(((A + A.T) ** 2).sum() / 2 for A in forms)


@pytest.mark.parametrize(
    ("m", "family", "correlation"),
    [
        (12, "gaussian", "independence"),
        (12, "binomial", "exchangeable"),
        (20, "negbin", "ar1"),
        (80, "binomial", "unstructured"),
        (400, "binomial", "exchangeable"),
    ],
)
def test_corrected_sandwich_and_its_degrees_of_freedom(m, family, correlation):
    fit, clusters = fit_both_ways(uneven(m, family), family=family, correlation=correlation)
    assert dense.distance_to_root(clusters) < 1e-6
    Ds, residuals, inverse, roots = adjusted(clusters)
    scores = np.array([D.T @ A @ e for D, A, e in zip(Ds, roots, residuals, strict=True)])
    assert_allclose(fit.cov, inverse @ scores.T @ scores @ inverse, rtol=1e-5, atol=1e-9)
    df = np.array([wishart_df(clusters, c[None]) for c in np.eye(3)])
    reach = fit.summary()["upper"] - fit.coef
    assert_allclose(reach, stats.t.ppf(0.975, df) * fit.se, rtol=1e-6 if m <= 200 else 2e-3)
    if m <= 200:
        test, eta = fit.wald_test(["x", "arm"]), wishart_df(clusters, np.eye(3)[1:])
        assert test.p_value == approx(
            stats.f.sf(test.statistic * (eta - 1) / (2 * eta), 2, eta - 1)
        )


def test_balanced_arms_give_the_t_test_on_cluster_means(small):
    data = small[small["arm"] != "high"]
    means = data.groupby(["arm", "id"])["y"].mean()
    fit = dd.gee("y ~ arm", data, cluster="id", correlation="exchangeable")
    assert fit.summary()["p_value"].iloc[1] == approx(
        stats.ttest_ind(means["low"], means["control"])[1]
    )


def pairs(fit, clusters):
    rows = [
        (
            min(c.time[j], c.time[k]),
            max(c.time[j], c.time[k]),
            c.pearson[j] * c.pearson[k] / fit.scale,
        )
        for c in clusters
        for j, k in zip(*np.triu_indices(len(c.time), 1), strict=True)
    ]
    return pd.DataFrame(rows, columns=["first", "second", "z"])


@pytest.mark.parametrize(("whole_times", "sign"), [(True, 1), (False, 1), (True, -1)])
def test_ar1_is_least_squares_over_all_pairs(whole_times, sign):
    data = uneven(60, "gaussian", whole_times)
    data["y"] *= sign ** data["t"]
    fit, clusters = fit_both_ways(data, family="gaussian", correlation="ar1")
    table = pairs(fit, clusters)
    best = optimize.minimize_scalar(
        lambda alpha: ((table["z"] - alpha ** (table["second"] - table["first"])) ** 2).sum(),
        bounds=sorted([0, sign]),
        options={"xatol": 1e-9},
    )
    assert fit.alpha == approx(best.x, abs=1e-6)
    assert dense.distance_to_root(clusters) < 1e-6


def test_unstructured_is_indexed_by_pair_of_occasions():
    fit, clusters = fit_both_ways(
        uneven(80, "gaussian"), family="gaussian", correlation="unstructured"
    )
    means = pairs(fit, clusters).groupby(["first", "second"])["z"].mean()
    assert list(fit.alpha.index) == list(means.index)
    assert_allclose(fit.alpha, means, atol=1e-6)


def test_negbin_under_independence_is_maximum_likelihood():
    data = uneven(60, "negbin")
    fit = dd.gee("y ~ x", data, cluster="id", family="negbin")

    def deviance(x):
        mu, shape = np.exp(x[0] + x[1] * data["x"]), np.exp(x[2])
        return -stats.nbinom.logpmf(data["y"], shape, shape / (shape + mu)).sum()

    assert_allclose(
        [*fit.coef, np.log(fit.shape)], optimize.minimize(deviance, [0, 0, 0]).x, atol=1e-5
    )


def test_predictions_are_the_intercepts_of_shifted_fits(small):
    options = {"cluster": "id", "family": "poisson", "correlation": "exchangeable"}
    predicted = dd.gee("count ~ x", small, **options).predict(pd.DataFrame({"x": [1.5]}), level=0.9)
    shifted = dd.gee("count ~ I(x - 1.5)", small, **options).summary(level=0.9)
    assert_allclose(
        predicted.iloc[0], np.exp(shifted.loc["Intercept", predicted.columns]), rtol=1e-6
    )


def test_residuals_give_the_scale_and_weights_act_as_frequencies(small):
    fit = dd.gee("count ~ x", small, cluster="id", family="poisson", weights="weeks")
    assert np.average(fit.residuals() ** 2, weights=small["weeks"]) == approx(fit.scale)
    assert_allclose(fit.fitted() + fit.residuals("response"), small["count"], atol=1e-9)
    repeated = small.loc[small.index.repeat(small["weeks"])]
    expanded = dd.gee("count ~ x", repeated, cluster="id", family="poisson")
    assert_allclose(fit.summary(), expanded.summary(), rtol=1e-6)
    assert fit.qic == approx(expanded.qic)


def test_whole_terms_can_be_tested(small):
    fit = dd.gee("y ~ x * arm", small, cluster="id")
    assert fit.wald_test("arm:x") == fit.wald_test(["x:arm[T.high]", "x:arm[T.low]"])
    average_slope = fit.contrast({"x": 1, "x:arm[T.high]": 1 / 3, "x:arm[T.low]": 1 / 3})
    assert fit.wald_test("x").p_value == approx(average_slope["p_value"].item())


@pytest.mark.parametrize("family", coverage.FAMILIES)
def test_default_intervals_cover_with_ten_clusters(family):
    settings = {"family": [family], "design": ["10 equal"], "correlation": ["exchangeable"]}
    study = dd.run_study(coverage.one_trial, 600, seed=1, settings=settings)
    assert study.groupby("term")["default"].mean().between(0.92, 0.98).all()


def many_levels(m, levels):
    rng = np.random.default_rng(1)
    ids = np.repeat(range(m), rng.integers(1, 8, m))
    g = pd.Categorical(rng.integers(levels, size=len(ids)))
    return pd.DataFrame({"id": ids, "g": g, "y": rng.normal(size=m)[ids] + rng.normal(size=len(g))})


def test_degrees_of_freedom_with_more_coefficients_than_rows_in_a_cluster():
    data, options = many_levels(30, 9), {"family": "gaussian", "correlation": "exchangeable"}
    fit = dd.gee("y ~ g", data, cluster="id", **options)
    X = np.column_stack([np.ones(len(data)), np.eye(9)[data["g"].cat.codes, 1:]])
    y, ids = data["y"].to_numpy(), data["id"].to_numpy()
    clusters = dense.gee_clusters(fit, X, y, ids, ids, options)
    assert_allclose(fit.df, [wishart_df(clusters, c[None]) for c in np.eye(9)], rtol=1e-6)
    assert fit.wald_test("g").df_denominator == approx(wishart_df(clusters, np.eye(9)[1:]) - 7)


def test_estimated_degrees_of_freedom_are_close_to_the_exact_ones(monkeypatch):
    fit = dd.gee("y ~ g", many_levels(400, 40), cluster="id", correlation="exchangeable")
    exact_joint, estimated = fit.wald_test("g").df_denominator, fit.df
    monkeypatch.setattr(degrees_of_freedom, "FEW_CLUSTERS", 400)
    monkeypatch.setattr(degrees_of_freedom, "JOINT_BUDGET", 0)
    assert_allclose(estimated, fit.df, rtol=0.01)
    assert fit.wald_test("g").df_denominator == approx(exact_joint, rel=0.01)


def test_memory_grows_with_the_data_and_not_with_the_square_of_the_coefficients():
    data = many_levels(1000, 150)  # One 150-by-150 matrix for each cluster would take 180 MB.
    tracemalloc.start()
    fit = dd.gee("y ~ g", data, cluster="id", correlation="exchangeable")
    tables, test = [fit.summary(), fit.predict(data[:500])], fit.wald_test("g")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert all(table.notna().all(axis=None) for table in tables) and test.df == 149
