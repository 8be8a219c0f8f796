import numpy as np
from scipy import optimize, special

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme(read_by_hand=["Dropping the factor"])
FLAT = 0.002  # where an optimizer may stop, which matters for a coefficient near zero


@scheme.vary
def own_simulation(rng):
    return Variant(
        setup={"default_rng(1)": f"RandomState({new_seed(rng)})"},
        statement={"Simulate 200": "The set-up of your notebook simulates 200"},
    )


@scheme.lesson
def probit_misses_the_total(k):
    return abs(k.probit_results[2]) > 0.025


@scheme.step
def design(k):
    return np.c_[np.ones(k.N), k.x]


def three_models(k):
    """Each model's responses, inverse link and variance function, and its dispersion."""
    y = k.responses
    return [
        (y["gaussian"], lambda eta: eta, np.ones_like, k.sigma**2),
        (y["binomial"], special.expit, lambda mu: mu * (1 - mu), 1),
        (y["poisson"], np.exp, lambda mu: mu, 1),
    ]


def canonical_score(beta, k, model):
    y, mean, _, phi = model
    return k.design.T @ (y - mean(k.design @ beta)) / phi


def without_the_derivative(k, model):
    y, mean, variance, phi = model
    mu = mean(k.design @ k.point)
    return k.design.T @ ((y - mu) / (phi * variance(mu)))


def weighted_squares(beta, k, model):
    y, mean, variance, _ = model
    mu = mean(k.design @ beta)
    return np.mean((y - mu) ** 2 / variance(mu))


@scheme.value(
    "d",
    2,
    "The right side at `point`, for the data that the set-up has simulated for you: `x` and "
    "`responses`. Give a row for each of (a) to (c), and columns for the intercept and the slope.",
    model='[scores[name, "formula"] for name in models]',
    form=(3, 2),
)
def scores_at_point(k):
    return [canonical_score(k.point, k, model) for model in three_models(k)]


scores_at_point.mistake(
    "Taking",
    lambda k: [without_the_derivative(k, model) for model in three_models(k)],
    says="Differentiating the linear predictor in place of the mean",
)


@scheme.value(
    "d",
    2,
    "The estimates from those data, laid out in the same way.",
    model='[estimates[name, "root of the equation"] for name in models]',
    form=(3, 2),
)
def three_fits(k):
    roots = [optimize.root(canonical_score, k.true_beta, (k, model)) for model in three_models(k)]
    return Near([root.x for root in roots], FLAT)


three_fits.mistake(
    "Minimizing a weighted sum of squares",
    lambda k: Near(
        [optimize.minimize(weighted_squares, k.true_beta, (k, m)).x for m in three_models(k)], FLAT
    ),
)


@scheme.value(
    "e",
    1,
    "The probit coefficients for the set-up's binary responses, and the sum of the responses less "
    "the sum of the fitted probabilities.",
    model='[*probit_estimates["dd.gee"], totals["Observed"] - totals["Fitted, probit"]]',
    form=["intercept", "slope", "residual_sum"],
)
def probit_results(k):
    y = k.responses["binomial"]
    signed = (2 * y - 1)[:, None] * k.design
    beta = optimize.minimize(lambda b: -special.log_ndtr(signed @ b).sum(), [0, 0]).x
    return Near([*beta, (y - special.ndtr(k.design @ beta)).sum()], [FLAT, FLAT, 0.01])
