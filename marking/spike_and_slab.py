import numpy as np
from scipy import optimize, special

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme(derivations="ad", read_by_hand=["Expecting a wide slab"])
PRIOR = ["share", "tau"]
FITS = 200
SCORES = np.arange(-6, 12, 0.1)  # the centres of bins


@scheme.vary
def constants(rng):
    m, signals, signal = 500 * rng.integers(16, 29), rng.integers(5, 9), rng.integers(50, 61) / 10
    prior, z = rng.integers(5, 16) / 100, rng.integers(200, 231) / 100
    return Variant(
        setup={
            "10_000, 5, 5.0": f"{m:_}, {signals}, {signal}",
            "0.1, 2": f"{prior}, {z}",
            "default_rng(2)": f"RandomState({new_seed(rng)})",
        },
        statement={
            "probability 0.1": f"probability {prior}",
            "z = 2": f"z = {z}",
            "10{,}000": f"{m:,}".replace(",", "{,}"),
            "Simulate": "The set-up of your notebook simulates a first data set, `first_scores`:",
            "five have mean 5": f"{signals} have mean {signal}",
            "0.0005": f"{signals / m:.3g}",
            r"\tau = 5": rf"\tau = {signal}",
        },
    )


@scheme.lesson
def the_wrong_slab_still_wins(k):
    (share, tau), (_, stein, slab) = k.first_estimates, k.total_errors
    displaced = 1.5 * k.n_signals / k.m < share < 0.01 and tau < 0.85 * k.signal
    return displaced and slab < stein / 2 and k.largest_posterior < 0.4


def density(z, share, tau):
    variance = 1 + tau**2
    slab = np.exp(-(z**2) / (2 * variance)) / np.sqrt(variance)
    return ((1 - share) * np.exp(-(z**2) / 2) + share * slab) / np.sqrt(2 * np.pi)


def chance_of_spike(k, tau):
    return (1 - k.prior_chance) * density(k.z_study, 0, 0) / density(k.z_study, k.prior_chance, tau)


def threshold(k, branch):
    """Lambert's W solves the equation of (f). Its branch 0 is the root below 1."""
    z = np.sqrt(-special.lambertw(-((10 / (k.m - 10)) ** 2) / np.e, branch).real)
    p_value = 2 * special.ndtr(-z)
    return Near([z, p_value], [0.01, 0.05 * p_value])  # allows a grid with steps of 0.01


@scheme.step
def first_fit(k):
    return dd.fit_spike_slab(k.first_scores)


@scheme.step
def expected_counts(k):
    noise, signals = density(SCORES, 0, 0), density(SCORES - k.signal, 0, 0)
    return 0.1 * ((k.m - k.n_signals) * noise + k.n_signals * signals)


@scheme.value(
    "b",
    1,
    "Your formula's value when the score is `z_study`, the probability of a nonzero mean is "
    "`prior_chance`, and tau is 1.2.",
    model="null_probability(z_study, prior_chance, 1.2)",
)
def chance_of_zero(k):
    return chance_of_spike(k, 1.2)


chance_of_zero.mistake(
    "Giving the slab's scores variance",
    lambda k: chance_of_spike(k, np.sqrt(1.2**2 - 1)),
    says="Leaving the noise out of the variance of the slab's scores",
)


@scheme.value("e", 0.5, "The largest posterior probability.", model="odds / (1 + odds)")
def largest_posterior(k):
    return 1 - chance_of_spike(k, np.linspace(0, 5, 501)).min()


largest_posterior.mistake(
    "Confusing odds with probability", lambda k: k.largest_posterior / (1 - k.largest_posterior)
)


@scheme.value(
    "f",
    1,
    "The positive score and its P-value when ten real effects are expected.",
    model="needed.loc[10].to_numpy()",
    form=["z", "p_value"],
)
def needed_for_ten(k):
    return threshold(k, -1)


needed_for_ten.mistake(
    "Using the bound when", lambda k: threshold(k, 0), says="Using the bound for a score below 1"
)


@scheme.value(
    "g",
    0.5,
    "The estimates from `first_scores`, the first data set, which the set-up has simulated for "
    "you. Here `share` is the probability of a nonzero mean.",
    model="[share_hat, tau_hat]",
    form=PRIOR,
)
def first_estimates(k):
    found = np.array([k.first_fit.p, k.first_fit.tau])
    return Near(found, 0.02 * found)  # the maximum is on a ridge


first_estimates.mistake(
    "Trusting the optimizer",
    lambda k: Near([0.5, 0], [0.5, 0.3]),  # anywhere along the flat edge
    says="Trusting an optimizer that has stalled where tau is near zero",
)


@scheme.value(
    "g",
    0.5,
    "The medians of the estimates from 200 data sets that you simulate yourself.",
    model="fits.median()",
    form=PRIOR,
    slow=True,
)
def median_estimates(k):
    """From ten times as many data sets, each binned and fitted on a grid."""
    rng = np.random.default_rng(1)
    noise, signals = (density(SCORES - mean, 0, 0) for mean in (0, k.signal))
    counts = rng.multinomial(k.m - k.n_signals, noise / noise.sum(), 10 * FITS)
    counts += rng.multinomial(k.n_signals, signals / signals.sum(), 10 * FITS)
    grid = np.reshape(np.meshgrid(np.geomspace(5e-4, 0.01, 70), np.linspace(1.5, 5.5, 70)), (2, -1))
    best = grid[:, (counts @ np.log(density(SCORES[:, None], *grid))).argmax(axis=1)]
    spread = 4.5 * 0.5 * np.sqrt(1.1 / FITS)  # of the share of estimates below their true median
    low, high = np.quantile(best, [0.5 - spread, 0.5 + spread], axis=1) * [[0.98], [1.02]]
    return Near((low + high) / 2, (high - low) / 2)


@scheme.value(
    "g",
    0.5,
    "The values that maximize the expected log-likelihood.",
    model="limits.iloc[0]",
    form=PRIOR,
)
def limiting_estimates(k):
    def depth(logs):
        return -k.expected_counts @ np.log(density(SCORES, *np.exp(logs)))

    found = np.exp(optimize.minimize(depth, np.log([0.002, 3]), method="Nelder-Mead").x)
    return Near(found, 0.03 * found)


@scheme.value(
    "h",
    0.5,
    "The total squared error of each estimator on `first_scores`, whose true means are `mu`. "
    "Let James–Stein shrink towards zero.",
    model='errors["total"].to_numpy()',
    form=["z", "james_stein", "posterior_mean"],
)
def total_errors(k):
    z, factor = k.first_scores, 1 - (k.m - 2) / (k.first_scores**2).sum()

    def totals(factor):
        found = ((np.array([z, factor * z, k.first_fit.posterior_mean(z)]) - k.mu) ** 2).sum(axis=1)
        return Near(found, [0, 0, 0.03 * found[2]])

    return Either(totals(factor), totals(max(factor, 0)))


@scheme.value(
    "i",
    0.5,
    "The shrinkage factor of a score of 4, at the estimates from `first_scores`.",
    model="shrinkage_factor(4, share_hat, tau_hat)",
)
def factor_at_four(k):
    return Near(k.first_fit.shrinkage_factor(4), 0.006)
