from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import betaln, softmax

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Leaving", "Arguing that the UMVUE cannot be beaten"])
MONTE_CARLO = 4.5 / np.sqrt(400)  # of a posterior mean, in posterior SDs

# The grid is of mu and the spread, 1 / sqrt(1 + rho). Each prior is a density for the spread.
MU, SPREAD = np.arange(0.152, 0.42, 0.004)[:, None], np.arange(0.002, 0.6, 0.004)
RHO = 1 / SPREAD**2 - 1
UNIFORM = np.ones_like(SPREAD)
SENSIBLE = [
    UNIFORM,
    stats.beta.pdf(SPREAD, 1, 50),
    stats.beta.pdf(SPREAD, 4, 66),
    stats.expon.pdf(RHO, scale=50) / SPREAD**3,
    stats.lognorm.pdf(RHO, 2) / SPREAD**3,
]


@scheme.vary
def shuffled_seasons(rng):
    # Eighteen players are too few to sample, so each one's at-bats are dealt out afresh.
    real = dd.load("baseball")
    season = real["r"] + (real["p"] * real["n"]).round().astype(int)
    hits = rng.hypergeometric(season, 45 + real["n"] - season, 45)
    later = ((season - hits) / real["n"]).round(3).tolist()
    code = '.set_index("name")'
    lines = [
        f'players["r"] = {hits.tolist()}',
        'players["y"] = (players["r"] / 45).round(3)',
        f'players["p"] = [\n    {str(later[:9])[1:-1]},\n    {str(later[9:])[1:-1]},\n]',
    ]
    return Variant(
        setup={code: "\n".join([code, *lines])},
        note="In your data each player's real season has been shuffled, so that his first 45 "
        "at-bats are a random 45 of them. Work from the data frame in the set-up of your "
        "notebook, and do not load it again.",
    )


@scheme.lesson
def pooling_wins_and_rho_has_no_upper_limit(k):
    of_spread = k.likelihood.sum(axis=0)
    gains = (k.hits.mean() / 45 - k.later) ** 2 - (abilities(k, UNIFORM)[0] - k.later) ** 2
    return (
        k.mse_posterior < 0.6 * k.mse_raw
        and of_spread[0] > 0.3 * of_spread.max()
        and abs(gains.mean()) < 2 * gains.sem()
    )


def on_grid(y, n):
    a, b = MU * RHO, (1 - MU) * RHO
    pairs, counts = np.unique([y, n - y], axis=1, return_counts=True)
    terms = betaln(a[..., None] + pairs[0], b[..., None] + pairs[1]) @ counts
    return softmax(terms - len(y) * betaln(a, b))


def moments(mass, y, n):
    """The posterior means and SDs of the p."""
    mass = mass / mass.sum()
    given = ((MU * RHO)[..., None] + y) / (RHO[:, None] + n)
    mean = np.tensordot(mass, given)
    variance = (given - mean) ** 2 + given * (1 - given) / (RHO[:, None] + n + 1)
    return mean, np.sqrt(np.tensordot(mass, variance))


@scheme.step
def likelihood(k):
    return on_grid(k.hits.to_numpy(), 45)


def abilities(k, prior):
    return moments(k.likelihood * prior, k.hits.to_numpy(), 45)


def quantile(points, mass, levels):
    upper_edges = points + (points[1] - points[0]) / 2
    return np.interp(levels, mass.cumsum() / mass.sum(), upper_edges)


def spanning(lowest, highest):
    return Near((lowest + highest) / 2, (highest - lowest) / 2)


@scheme.function(
    "a",
    3,
    "Your function. It is given two pandas Series, whose trials may differ from player to player, "
    "and returns a dict of arrays with a row for each draw. It may not call `dd.fit_beta`.",
    call='fit_beta(hits, pd.Series(45, hits.index), 1000, 1000, 1)["p"]',
    form=(None, 18),
)
def fit_beta(k, f):
    # These players differ clearly and there are many of them, so the prior matters little.
    rng = np.random.default_rng(1)
    n = rng.integers(40, 500, 100)
    y = rng.binomial(n, rng.beta(18, 42, 100))
    with patch.object(dd, "fit_beta", side_effect=AssertionError):  # the work must be their own
        draws, mass = f(pd.Series(y), pd.Series(n), 500, 600, 2), on_grid(y, n)
    p, (mean, sd) = np.asarray(draws["p"]), moments(mass, y, n)
    assert p.shape[1:] == (100,) and len(p) % 600 == 0
    assert np.all(np.abs(p.mean(axis=0) - mean) < 0.6 * sd)
    assert np.allclose(p.std(axis=0), sd, rtol=0.3, atol=0)
    assert abs(np.mean(draws["mu"]) - (mass * MU).sum()) < 0.004
    assert 0.7 < np.median(draws["rho"]) / (mass * RHO).sum() < 1.4


def mse(estimates, target):
    return float(np.mean((estimates - target) ** 2))


@scheme.value(
    "b",
    1,
    "The mean squared error of the raw averages, with each player counting equally.",
    model='squared_errors["no pooling"].mean()',
)
def mse_raw(k):
    return Either(mse(k.hits / 45, k.later), mse(k.players["y"], k.later))  # y is rounded


def against_whole_season(k):
    return mse(k.hits / 45, (k.hits + k.later * k.players["n"]) / (45 + k.players["n"]))


mse_raw.mistake("Using the wrong columns", lambda k: mse(k.hits / k.players["n"], k.later))
mse_raw.mistake("Scoring against the whole season", against_whole_season)


def error_under(k, priors):
    limits = []
    for mean, sd in (abilities(k, prior) for prior in priors):
        # The players' Monte Carlo errors are partly shared, hence twice the independent value.
        error = 2 * MONTE_CARLO * np.linalg.norm(2 * (mean - k.later) * sd) / len(mean)
        limits += [mse(mean, k.later) - error, mse(mean, k.later) + error]
    return spanning(min(limits), max(limits))


@scheme.value(
    "b", 1, "The same for your posterior means.", model='squared_errors["partial pooling"].mean()'
)
def mse_posterior(k):
    return error_under(k, SENSIBLE)


mse_posterior.mistake(
    "Choosing a prior such as Exponential(1)",
    lambda k: error_under(k, [stats.expon.pdf(RHO) / SPREAD**3]),
    says="Choosing a prior for rho that prevents pooling",
)


@scheme.value(
    "c",
    0.5,
    "The posterior median of `mu`.",
    model='quantiles.loc["mu", "median"]',
)
def mu_median(k):
    masses = [k.likelihood @ prior for prior in SENSIBLE]
    limits = [
        quantile(MU[:, 0], mass, 0.5 + MONTE_CARLO * np.array([-0.5, 0.5])) for mass in masses
    ]
    return spanning(np.min(limits), np.max(limits))


@scheme.value(
    "c",
    0.5,
    "The posterior median of `rho` under the default priors of `dd.fit_beta`.",
    model='quantiles.loc["rho", "median"]',
)
def rho_median(k):
    levels = 0.5 + MONTE_CARLO * np.array([0.5, -0.5])
    return spanning(*(1 / quantile(SPREAD, k.likelihood.sum(axis=0), levels) ** 2 - 1))


@scheme.value(
    "c",
    1,
    "The mean squared error of complete pooling, scored as in (b).",
    model='squared_errors["complete pooling"].mean()',
)
def mse_complete(k):
    # The share of hits, or its posterior mean under a symmetric beta prior.
    shares = [(k.hits.sum() + extra) / (810 + 2 * extra) for extra in (0, 0.5, 1, 2)]
    return Either(*(mse(share, k.later) for share in [*shares, k.players["y"].mean()]))
