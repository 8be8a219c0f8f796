import itertools

import numpy as np
from scipy import optimize, special

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Drawing the GEE's curve"])
NODES, WEIGHTS = special.roots_hermitenorm(60)
WEIGHTS = WEIGHTS / WEIGHTS.sum()
PATTERNS = np.array(list(itertools.product([0, 1], repeat=10)))
LINE = ["intercept", "slope"]
# Each student simulates with a seed of their own, so an estimate can be held only to its target.
# Estimates from one class are skewed, and so get more than the usual 4.5 standard errors.
ONE_CLASS, REPLICATES = 5.5, 100


@scheme.vary
def constants(rng):
    slope, sd = round(rng.uniform(0.7, 1.6), 2), round(rng.uniform(1.8, 3.2), 1)
    intercept = round(-slope * rng.uniform(4.5, 6.5), 1)
    return Variant(
        setup={"-6, 1, 2.3": f"{intercept}, {slope}, {sd}"},
        statement={"-6 + t": f"{intercept} + {slope}t", "2.3": f"{sd}"},
    )


@scheme.lesson
def the_wrong_curve_promises_too_much(k):
    return np.ceil(k.practices_needed) > np.ceil(k.practices_promised)


@scheme.step
def truth(k):
    return np.array([k.beta_0, k.beta_1, k.sd_u], dtype=float)


def risks(t, intercept, slope, sd):
    return special.expit(np.add.outer(intercept + slope * t, sd * NODES))


def closest_line(k, parameters):
    log_odds = special.logit(risks(k.practices, *parameters) @ WEIGHTS)
    return np.polyfit(k.practices, log_odds, 1)[::-1]


@scheme.step
def sampling_covariance(k):
    """Of the GLMM's estimates, from the expected information over all patterns of successes."""

    def log_chances(parameters):
        p = risks(k.practices, *parameters).clip(1e-12, 1 - 1e-12)
        return np.log(np.exp(PATTERNS @ np.log(p) + (1 - PATTERNS) @ np.log1p(-p)) @ WEIGHTS)

    scores = optimize.approx_fprime(k.truth, log_chances, 1e-5)
    return np.linalg.inv(k.n_skaters * scores.T * np.exp(log_chances(k.truth)) @ scores)


@scheme.step
def conditional_errors(k):
    return np.sqrt(np.diag(k.sampling_covariance))


@scheme.step
def marginal_errors(k):
    gradient = optimize.approx_fprime(k.truth, lambda parameters: closest_line(k, parameters))
    return np.sqrt(np.diag(gradient @ k.sampling_covariance @ gradient.T))


@scheme.value(
    "a",
    0.5,
    "The proportion who succeed at each practice, in your simulated class.",
    model="observed",
    form=(10,),
)
def class_proportions(k):
    p = k.true_population_curve
    return Near(p, 4.5 * np.sqrt(p * (1 - p) / k.n_skaters) + 0.03)


@scheme.value(
    "b",
    1,
    "The GLMM's estimates for your class, with the practices numbered from 1.",
    model="[*mixed.coef, *mixed.re_sd]",
    form=[*LINE, "SD"],
)
def glmm_estimates(k):
    return Near(k.truth, ONE_CLASS * k.conditional_errors)


glmm_estimates.mistake(
    "Drawing a new", lambda k: [*k.true_line, 0], says="Drawing a new effect for every row"
)


@scheme.value(
    "b",
    1,
    "The population curve at the ten practices, with the true parameters in place of your "
    "estimates. If you integrate by simulation, here or later, use at least a million draws.",
    model="population(practices)",
    form=(10,),
)
def true_population_curve(k):
    return Near(risks(k.practices, *k.truth) @ WEIGHTS, 0.006)  # allows simulation, or few nodes


true_population_curve.mistake(
    "Averaging on the logit scale", lambda k: special.expit(k.beta_0 + k.beta_1 * k.practices)
)


@scheme.value(
    "c", 1, "The approximation, at the true parameters.", model="lines.values[1]", form=LINE
)
def line_by_rule(k):
    return k.truth[:2] / np.sqrt(1 + 0.346 * k.sd_u**2)


line_by_rule.mistake(
    "Using 2.3 as the variance",
    lambda k: k.truth[:2] / np.sqrt(1 + 0.346 * k.sd_u),
    says="Using the SD as the variance",
)


@scheme.value(
    "c",
    2,
    "The coefficients that `marginal_coef` would give if the GLMM's estimates were exactly the "
    "true parameters.",
    model="[true_intercept, true_slope]",
    form=LINE,
)
def true_line(k):
    return closest_line(k, k.truth)


@scheme.step
def gee_target(k):
    """The slope of a logistic regression on the true proportions."""
    x = np.vander(k.practices, 2, increasing=True)
    solved = optimize.root(
        lambda line: x.T @ (k.true_population_curve - special.expit(x @ line)), k.true_line
    )
    return solved.x[1]


@scheme.value("d", 0.5, "The GEE's slope for your class.", model='gee.coef["practice"]')
def gee_slope(k):
    return Near(k.gee_target, ONE_CLASS * k.marginal_errors[1])


@scheme.value(
    "d",
    1,
    "The mean of each slope over the repeated simulations.",
    model="study.mean().values[1:4]",
    form=["GLMM", "marginal_coef", "GEE"],
)
def mean_slopes(k):
    targets = np.array([k.beta_1, k.true_line[1], k.gee_target])
    errors = np.array([k.conditional_errors[1], *2 * [k.marginal_errors[1]]]) / np.sqrt(REPLICATES)
    return Near(targets, 4.5 * errors + 0.02 * targets)  # 100 skaters leave a little bias


@scheme.value("e", 1, "The factor by which a practice multiplies her odds.", model="np.exp(beta_1)")
def skater_odds_ratio(k):
    return np.exp(k.beta_1)


@scheme.value(
    "e", 1, "The answer for the coach, as a value of t that need not be whole.", model="needed"
)
def practices_needed(k):
    return optimize.brentq(lambda t: risks(t, *k.truth) @ WEIGHTS - 0.9, 0, 40)


@scheme.value("e", 0.5, "The value of t that the wrong curve would give.", model="promised")
def practices_promised(k):
    return (np.log(9) - k.beta_0) / k.beta_1
