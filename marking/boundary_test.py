import numpy as np
from scipy import optimize, stats

from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme()
DRAWS = 100_000


@scheme.vary
def constants(rng):
    m, n = rng.integers(5, 13), rng.integers(3, 13)
    ratio = round(stats.f.isf(rng.uniform(0.02, 0.048), m - 1, m * (n - 1)), 2)
    within = round(10 ** rng.uniform(0, 2), 2)
    return Variant(
        setup={"8, 5, 2.5": f"{m}, {n}, {ratio}", "ms_within = 1": f"ms_within = {within}"},
        statement={
            "m = 8": f"m = {m}",
            "n = 5": f"n = {n}",
            "F = 2.5": f"F = {ratio}",
            "within them.": f"within them, which is {within}.",
        },
    )


@scheme.lesson
def only_the_exact_test_keeps_its_level(k):
    return k.p_from_f < 0.05 < k.p_chi_square and k.rejection_rates[1] < 0.04 and k.se_factor > 1.2


def likelihood_ratio(k, ratio):
    """From the maximized likelihoods, for a ratio that is off the boundary."""
    between, within = (k.m - 1) * ratio, k.m * (k.n - 1)
    return k.m * k.n * np.log((between + within) / (k.m * k.n)) - k.m * np.log(between / k.m)


def exceeding(k, ratio):
    return stats.f.sf(ratio, k.m - 1, k.m * (k.n - 1))


def simulated(shares):
    return Near(shares, 4.5 * np.sqrt(shares * (1 - shares) / DRAWS))


@scheme.value("a", 2, "The likelihood ratio statistic.", model="statistic(F)")
def lr_statistic(k):
    return likelihood_ratio(k, k.F)


@scheme.value("a", 1, "The P-value from the chi-square.", model='observed["chi-square"]')
def p_chi_square(k):
    return Near(2 * stats.norm.sf(np.sqrt(k.lr_statistic)), 0.0006)


@scheme.value("a", 1, "The P-value from the boundary mixture.", model='observed["mixture"]')
def p_mixture(k):
    return Near(k.p_chi_square / 2, 0.0006)


p_mixture.mistake("Doubling the P-value", lambda k: 2 * k.p_chi_square)


@scheme.value("a", 1, "The P-value from the F distribution.", model='observed["exact F"]')
def p_from_f(k):
    return Near(exceeding(k, k.F), 0.0006)


@scheme.value(
    "b", 2, "The share of simulations in which the statistic is zero.", model="np.mean(null == 0)"
)
def share_zero(k):
    return simulated(1 - exceeding(k, k.m / (k.m - 1)))


share_zero.mistake(
    "Using the formula when", lambda k: 0, says="Using the formula when G is less than 1"
)
share_zero.mistake("Expecting exactly half zeros", lambda k: 0.5)


@scheme.value(
    "b",
    3,
    "The share in which each test rejects.",
    model="events.mean().iloc[:3].tolist()",
    form=["chi-square", "mixture", "F"],
)
def rejection_rates(k):
    cuts = [
        optimize.brentq(lambda f, cut: likelihood_ratio(k, f) - cut, k.m / (k.m - 1), 50, (cut,))
        for cut in stats.chi2.isf([0.05, 0.1], 1)
    ]
    return simulated(np.array([*exceeding(k, cuts), 0.05]))


@scheme.value("c", 2, "The parametric bootstrap's P-value.", model="bootstrap_p")
def p_bootstrap(k):
    return simulated(k.p_from_f)


@scheme.value(
    "d",
    1,
    "The analyst's estimate of the variance of one measurement, if the mean square within "
    "laboratories is the set-up's `ms_within`.",
    model="pooled",
)
def analyst_variance(k):
    """The sample variance, or the estimate by maximum likelihood."""
    squares = k.ms_within * ((k.m - 1) * k.F + k.m * (k.n - 1))
    return Either(squares / (k.m * k.n - 1), squares / (k.m * k.n))


@scheme.value("d", 1, "The mixed model's standard error divided by the analyst's.", model="factor")
def se_factor(k):
    return Either(*np.sqrt(k.F * k.ms_within / np.array(k["analyst_variance"].options)))
