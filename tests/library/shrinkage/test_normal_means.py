"""James-Stein and empirical Bayes, against known risks and a numerical marginal likelihood."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import depdata as dd

both = pytest.mark.parametrize("estimator", [dd.james_stein, dd.empirical_bayes])
targets = pytest.mark.parametrize("toward", ["zero", "mean"])


@pytest.mark.parametrize("length", [0, 2, 6])
def test_james_stein_has_its_exact_risk(length):
    P, k = 8, np.arange(200)
    mu = np.full(P, length / np.sqrt(P))
    y = np.random.default_rng(1).normal(mu, size=(100_000, P))
    loss = ((dd.james_stein(y) - mu) ** 2).sum(axis=1)
    exact = P - (P - 2) ** 2 * np.sum(stats.poisson.pmf(k, length**2 / 2) / (P - 2 + 2 * k))
    assert abs(loss.mean() - exact) < 4 * stats.sem(loss)


def test_shrinking_equal_means_toward_their_average_has_risk_three():
    y = np.random.default_rng(2).normal(50, 2, size=(100_000, 12))
    loss = ((dd.james_stein(y, se=2, toward="mean") - 50) ** 2).sum(axis=1) / 4
    assert abs(loss.mean() - 3) < 4 * stats.sem(loss)


def test_positive_part_changes_only_a_negative_factor():
    y = np.array([[0.5, -0.5, 0.5, 0.5], [2, -2, 1, 1]])
    assert_allclose(dd.james_stein(y), [[-1], [0.8]] * y)
    assert_allclose(dd.james_stein(y, positive_part=True), [[0], [0.8]] * y)


@targets
@pytest.mark.parametrize("spread", [0.3, 1.5, 10])
def test_empirical_bayes_maximizes_the_marginal_likelihood(spread, toward):
    se = 0.7
    y = np.random.default_rng(3).normal(0.2, spread, size=9)
    centre, nu2 = optimize.minimize(
        lambda x: -stats.norm.logpdf(y, x[0], np.sqrt(se**2 + x[1])).sum(),
        [0, 1],
        bounds=[(0, 0) if toward == "zero" else (None, None), (0, None)],
        tol=1e-14,
    ).x
    expected = centre + nu2 / (nu2 + se**2) * (y - centre)
    assert_allclose(dd.empirical_bayes(y, se=se, toward=toward), expected, atol=1e-4)


@both
@targets
def test_other_axes_hold_separate_problems(estimator, toward):
    y = np.random.default_rng(4).normal(0, 2, size=(3, 4, 6))
    assert_allclose(
        estimator(y, toward=toward), np.apply_along_axis(estimator, -1, y, toward=toward)
    )


@both
def test_units_do_not_matter(estimator):
    y = np.array([3.0, -1, 4, 1, -5])
    assert_allclose(estimator(1e6 * y, se=1e6), 1e6 * estimator(y))
    assert_allclose(estimator(y + 100, toward="mean"), estimator(y, toward="mean") + 100)


@both
def test_nothing_to_shrink(estimator):
    assert_array_equal(estimator(np.zeros(5)), 0)
    assert_array_equal(estimator(np.full(7, 0.1), toward="mean"), 0.1)


@both
def test_a_series_keeps_its_index_and_is_not_changed(estimator):
    y = pd.Series([3, -1, 4, 1], index=list("dcba"), name="score", dtype="Int64")
    expected = pd.Series(estimator([3, -1, 4, 1]), index=y.index, name="score")
    pd.testing.assert_series_equal(estimator(y), expected)
    assert y.tolist() == [3, -1, 4, 1]


@both
@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2, np.nan, 4], {}, r"missing values \(1 of 4\)"),
        ([1, 2, None, 4], {}, "missing values"),
        (np.ma.masked_equal([1, 2, -99, 4], -99), {}, "missing values"),
        ([1, 2, np.inf, 4], {}, "infinite"),
        ([1, 2, 1e200, 4], {}, "units"),
        (["a", "b", "c"], {}, "not numbers"),
        ([[1, 2, 3], [1, 2]], {}, "same length"),
        (pd.DataFrame({"y": [1, 2, 3]}), {}, "one of its columns"),
        ([], {}, "sequence"),
        (2.0, {}, "sequence"),
        ([1, 2, 3], {"se": 0}, "positive"),
        ([1, 2, 3], {"se": np.nan}, "positive"),
        ([1, 2, 3], {"se": [1, 2, 3]}, "standard errors differ"),
        ([1, 2, 3], {"toward": 0}, "toward must be one of"),
    ],
)
def test_bad_input_is_refused(estimator, y, options, message):
    with pytest.raises(ValueError, match=message):
        estimator(y, **options)


@pytest.mark.parametrize(("toward", "least"), [("zero", 3), ("mean", 4)])
def test_james_stein_needs_enough_means(toward, least):
    dd.james_stein(np.arange(least), toward=toward)
    with pytest.raises(ValueError, match=f"at least {least}"):
        dd.james_stein(np.arange(least - 1), toward=toward)
