"""The spike-and-slab fit, against a brute-force search and numerical integration."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import integrate, optimize, stats

import depdata as dd


def with_signals(rng, P, means):
    return rng.normal(size=P) + np.pad(np.asarray(means, dtype=float), (0, P - len(means)))


REGIMES = {
    "all null": lambda rng: rng.normal(size=300),
    "too narrow": lambda rng: rng.normal(0, 0.8, size=100),
    "dense": lambda rng: rng.normal(0, 3, size=200),
    "dense and faint": lambda rng: rng.normal(0, 1.05, size=300),
    "sparse": lambda rng: with_signals(rng, 400, [4, -4]),
    "borderline": lambda rng: np.append(rng.normal(0, 0.95, size=100), rng.uniform(2.8, 3.6)),
    "one huge": lambda rng: with_signals(rng, 200, [1e3]),
    "two scales": lambda rng: np.append(rng.normal(0, 1.5, size=200), rng.uniform(6, 14)),
    "heavy tails": lambda rng: rng.standard_cauchy(size=100),
    "ties": lambda rng: rng.normal(0, 1.2, size=300).round(),
    "tiny": lambda rng: rng.normal(0, 2, size=rng.integers(1, 5)),
}


def loglik(z, p, tau):
    """For one tau and any number of p."""
    p = np.asarray(p, dtype=float)[..., None]
    spike, slab = stats.norm.logpdf(z, scale=[[1], [np.hypot(1, tau)]])
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log1p(-p) + spike, np.log(p) + slab).sum(axis=-1)


def climb(z, p, tau):
    """The height that a local search on the data reaches from here."""
    return -optimize.minimize(
        lambda x: -loglik(z, *np.exp(x)),
        np.log([p, tau]),
        bounds=[(-25, 0), (-10, 250)],
        method="SLSQP",
        tol=1e-10,
    ).fun


def brute_force(z):
    ps = np.append(np.geomspace(0.01 / len(z), 0.2, 25), np.linspace(0.25, 1, 16))
    taus = np.geomspace(0.02, 2 * np.abs(z).max() + 1, 80)
    grid = np.array([loglik(z, ps, tau) for tau in taus])
    row, column = np.unravel_index(grid.argmax(), grid.shape)
    return max(loglik(z, 0, 0), grid.max(), climb(z, ps[column], taus[row]))


@pytest.mark.parametrize("regime", REGIMES)
def test_no_point_of_a_brute_force_search_is_higher(regime):
    for seed in range(12):
        z = REGIMES[regime](np.random.default_rng(seed))
        fit = dd.fit_spike_slab(z)
        assert fit.loglik == approx(loglik(z, fit.p, fit.tau), abs=1e-8)
        assert fit.loglik >= brute_force(z) - 1e-6, f"seed {seed}"


@pytest.mark.parametrize("seed", range(3))
def test_five_signals_among_ten_thousand(seed):
    z = with_signals(np.random.default_rng(seed), 10_000, [5] * 5)
    assert dd.fit_spike_slab(z).loglik >= brute_force(z) - 1e-5


def test_the_higher_of_two_peaks_is_found_on_either_side_of_a_tie():
    body = 1.1 * stats.norm.ppf((np.arange(5000) + 0.5) / 5000)
    winners = set()
    for outlier in np.linspace(15, 15.4, 9):
        z = np.append(body, outlier)
        dense, sparse = climb(z, 0.07, 1.6), climb(z, 0.0004, 10)
        assert dd.fit_spike_slab(z).loglik >= max(dense, sparse) - 1e-6
        if abs(dense - sparse) > 0.01:
            winners.add(dense > sparse)
    assert winners == {True, False}


def test_a_peak_that_barely_clears_the_flat_edge_is_found():
    # Among zeros, one z lifts the likelihood only where the mean Bayes factor exceeds 1.
    def with_one(value):
        return np.append(np.full(500, 0.5), value)

    def best_mean_factor(value):
        sd = np.hypot(1, np.geomspace(1, 20, 500))[:, None]
        z = with_one(value)
        return (stats.norm.pdf(z, scale=sd) / stats.norm.pdf(z)).mean(axis=1).max()

    edge = optimize.brentq(lambda value: best_mean_factor(value) - 1, 3, 6)
    assert dd.fit_spike_slab(with_one(edge + 1e-4)).p > 0
    assert dd.fit_spike_slab(with_one(edge - 1e-4)).p == 0


def test_a_million_means_recover_the_prior():
    rng = np.random.default_rng(1)
    z = with_signals(rng, 1_000_000, rng.normal(0, 3, size=20_000))
    fit = dd.fit_spike_slab(z)
    assert (fit.p, fit.tau) == approx((0.02, 3), rel=0.03)
    # The score equations, on the data.
    w = fit.inclusion_probability(z)
    assert (w.mean(), w @ z**2 / w.sum()) == approx((fit.p, 1 + fit.tau**2), rel=1e-5)


@pytest.mark.parametrize("P", [50, 5000])
@pytest.mark.parametrize("huge", [1e3, 1e9, -1e100])
def test_one_huge_value_is_the_whole_slab(huge, P):
    z = with_signals(np.random.default_rng(1), P, [huge])
    fit = dd.fit_spike_slab(z)
    assert (fit.p, fit.tau) == approx((1 / P, abs(huge)), rel=0.02)
    assert fit.posterior_mean(z)[0] == approx(z[0], rel=1e-5)


@pytest.mark.parametrize("z", [[0.0], [1.0, -1.0], np.zeros(100), np.linspace(-1.5, 1.5, 2000)])
def test_the_all_null_boundary(z):
    fit = dd.fit_spike_slab(z)
    assert (fit.p, fit.tau, fit.loglik) == (0, 0, fit.loglik_null)
    assert fit.loglik == approx(stats.norm.logpdf(z).sum())
    for method in (fit.inclusion_probability, fit.shrinkage_factor, fit.posterior_mean):
        assert_array_equal(method([0, 3, 1e6]), 0)
    assert "every mean equal to zero" in repr(fit)


@pytest.mark.parametrize("z", [[4.0], [3.0, -3.0], [2.0, -3.0, 4.0, 2.5]])
def test_with_no_spike_it_is_normal_empirical_bayes(z):
    fit = dd.fit_spike_slab(z)
    assert fit.p == 1
    assert_allclose(fit.posterior_mean(z), dd.empirical_bayes(z), rtol=1e-6)
    assert "no spike" in repr(fit)


@pytest.mark.parametrize("z", [-4, 0.3, 2, 6])
def test_the_posterior_agrees_with_numerical_integration(z):
    fit = dd.fit_spike_slab(dd.load("prostate")["z"])
    mu = np.linspace(-15, 15, 3001)
    slab = fit.p * stats.norm.pdf(mu, scale=fit.tau) * stats.norm.pdf(z - mu)
    mass, moment = integrate.trapezoid([slab, mu * slab], mu)
    total = mass + (1 - fit.p) * stats.norm.pdf(z)
    assert fit.inclusion_probability(z) == approx(mass / total)
    assert fit.posterior_mean(z) == approx(moment / total)
    assert fit.shrinkage_factor(z) == approx(moment / total / z)


def test_results_are_shaped_like_the_argument():
    z = pd.Series([0.1, -0.4, 6.0, 0.8], index=list("dcba"), name="z")
    fit = dd.fit_spike_slab(z)
    for method in (fit.inclusion_probability, fit.shrinkage_factor, fit.posterior_mean):
        pd.testing.assert_series_equal(method(z), pd.Series(method(z.tolist()), z.index, name="z"))
        assert method(np.ones((2, 3))).shape == (2, 3)
        assert isinstance(method(2), float)
        with pytest.raises(ValueError, match="missing"):
            method([1, np.nan])


def test_the_display_is_short_and_says_when_p_means_little():
    assert len(repr(dd.fit_spike_slab(dd.load("prostate")["z"])).splitlines()) == 2
    assert "do not rely on p" in repr(dd.fit_spike_slab([1.2, -1.1, 1.0]))


@pytest.mark.parametrize(
    ("z", "message"),
    [
        ([], "one-dimensional"),
        (2.0, "one-dimensional"),
        (np.ones((3, 2)), r"shape is \(3, 2\)"),
        ([1, np.nan], "missing"),
        (pd.Series([1, np.inf], index=["a", "b"], name="score"), "'score' has infinite.*'b'"),
        (["1.5", "2"], "numbers as text"),
        (pd.DataFrame({"z": [1, 2]}), "one of its columns"),
    ],
)
def test_bad_input_is_refused(z, message):
    with pytest.raises(ValueError, match=message):
        dd.fit_spike_slab(z)
