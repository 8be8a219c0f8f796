import numpy as np
from scipy.linalg import block_diag

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme()
HOME = np.array([0, 1, 2, 3, 3, 3])


@scheme.vary
def own_scores(rng):
    a, b, c = np.sort(rng.choice(np.arange(1, 12), 3, replace=False))
    middle, gap = rng.integers(9, 15), rng.integers(1, 4)
    family = [int(middle + step * gap) for step in (-1, 0, 1)]
    variance, correlation = rng.integers(9, 19), rng.choice([0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75])
    return Variant(
        setup={
            "[2], [4], [9], [10, 11, 12]": f"[{a}], [{b}], [{c}], {family}",
            "16": f"{variance}",
            "0.5": f"{correlation}",
        },
        statement={
            "2, 4 and 9": f"{a}, {b} and {c}",
            "10, 11 and 12": "{}, {} and {}".format(*family),
            "16": f"{variance}",
            "$0.5$": f"${correlation}$",
            "correlation 0.5": f"correlation {correlation}",
        },
    )


@scheme.lesson
def the_smallest_error_is_the_worst(k):
    return k.sandwich_errors[2] < 0.8 * min(k.sandwich_errors[:2]) and np.argmax(k.true_sds) == 2


def correlation(alpha):
    return block_diag(np.eye(3), alpha + (1 - alpha) * np.eye(3))


@scheme.step
def shares(k):
    """Each score's share in each estimate, from the whole matrix and not the weights of (a)."""
    rows = np.array([np.linalg.solve(correlation(alpha), np.ones(6)) for alpha in k.alphas])
    return rows / rows.sum(axis=1, keepdims=True)


@scheme.step
def residuals(k):
    return np.concatenate(k.households) - k.three_estimates[:, None]


def sandwich(terms):
    return np.linalg.norm(terms @ np.eye(4)[HOME], axis=1)


@scheme.value(
    "b",
    3,
    "The three estimates, in the order of `alphas`.",
    model='results["estimate"].to_numpy()',
    form=(3,),
)
def three_estimates(k):
    return k.shares @ np.concatenate(k.households)


@scheme.value(
    "b",
    3,
    "Their plain sandwich standard errors, in the same order.",
    model='results["sandwich SE"].to_numpy()',
    form=(3,),
)
def sandwich_errors(k):
    return sandwich(k.shares * k.residuals)


sandwich_errors.mistake(
    "Squaring before adding within the household",
    lambda k: np.linalg.norm(k.shares * k.residuals, axis=1),
)
sandwich_errors.mistake(
    "Leaving the working correlation out of the sandwich", lambda k: sandwich(k.residuals / 6)
)
sandwich_errors.mistake(
    "Reporting",
    lambda k: [np.sqrt(k.phi / np.linalg.inv(correlation(alpha)).sum()) for alpha in k.alphas],
    says="Reporting the model-based standard errors",
)


@scheme.value(
    "c",
    2,
    "The three true SDs, in the same order.",
    model='results["true SD"].to_numpy()',
    form=(3,),
)
def true_sds(k):
    covariance = k.true_variance * correlation(k.true_correlation)
    return np.sqrt(np.diag(k.shares @ covariance @ k.shares.T))


@scheme.value(
    "d",
    2,
    "The limits of the estimate, its sandwich standard error and its true SD. Write `np.inf` for "
    "any that grows without limit.",
    model="[*list(by_hand(-0.499999).values())[1:], true_sd(-0.499999)]",
    form=["estimate", "se", "sd"],
)
def three_limits(k):
    sd = np.sqrt(k.true_variance * correlation(k.true_correlation)[3:, 3:].mean())
    return Near([np.mean(k.households[-1]), 0, sd], 0.02)
