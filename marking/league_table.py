import numpy as np
from scipy.special import ndtr, ndtri

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme()
SIZES = ["small", "large"]
TABLE = 0.003  # the error in a probability when z is rounded to two places


@scheme.vary
def constants(rng):
    m, sd_true = 10 * rng.integers(30, 61), round(rng.uniform(3.5, 5), 1)
    se = round(sd_true * rng.uniform(0.65, 0.9), 1)
    first, tenth = (round(50 - np.hypot(sd_true, se) * ndtri(place / m)) for place in (0.7, 10))
    standard = round(50 - sd_true * rng.uniform(1.7, 2.1))
    low, small = standard - rng.integers(1, 4, size=2)
    large = standard + 2
    se_small, se_large = round(sd_true * rng.uniform(1.3, 1.7), 1), round(rng.uniform(0.9, 1.2), 1)
    return Variant(
        setup={
            "400, 50, 4, 3, 42": f"{m}, 50, {sd_true}, {se}, {standard}",
            "64, 60, 40": f"{first}, {tenth}, {low}",
            "[40, 44]": f"[{small}, {large}]",
            "[6, 1]": f"[{se_small}, {se_large}]",
        },
        statement={
            "400 schools": f"{m} schools",
            "SD 4": f"SD {sd_true}",
            "SD 3": f"SD {se}",
            "scored 64": f"scored {first}",
            "scored 60": f"scored {tenth}",
            "below 42": f"below {standard}",
            "A school scored 40": f"A school scored {low}",
            "40 with a standard error of 6": f"{small} with a standard error of {se_small}",
            "44 with a standard error of 1": f"{large} with a standard error of {se_large}",
        },
    )


@scheme.lesson
def the_two_orderings_disagree(k):
    (small, large), (chance_small, chance_large) = k.two_means, k.two_chances
    return large < small - 0.5 and chance_small > 2 * chance_large and k.chance_better < 0.88


def posterior(k, score, se):
    """The mean and the SD, by adding precisions."""
    variance = 1 / (1 / k.sd_true**2 + 1 / se**2)
    return variance * (k.centre / k.sd_true**2 + score / se**2), np.sqrt(variance)


def chance(z):
    return Near(ndtr(z), TABLE)


def count_below(k, sd):
    count = k.m * ndtr((k.standard - k.centre) / sd)
    return Near(count, 0.05 + 0.03 * count)  # the same rounding, far out in the tail


@scheme.value(
    "a",
    2,
    "The posterior means of the two schools, and the posterior SD of the first.",
    model="[best.mean(), other.mean(), best.std()]",
    form=["first", "tenth", "sd"],
)
def top_posteriors(k):
    means, sd = posterior(k, np.array([k.first, k.tenth]), k.se)
    return [*means, sd]


@scheme.value("a", 2, "The probability that the first is really better.", model="really_better")
def chance_better(k):
    first, tenth, sd = k.top_posteriors
    return chance((first - tenth) / np.hypot(sd, sd))


chance_better.mistake(
    "Comparing the raw scores in (a)", lambda k: chance((k.first - k.tenth) / np.hypot(k.se, k.se))
)
chance_better.mistake(
    "Comparing the raw scores in (a)",
    lambda k: chance(np.sqrt(2) * ndtri(k.chance_better)),
    says="Allowing for the uncertainty in only one of the two schools",
)


@scheme.value(
    "b",
    1,
    "The expected number of failing schools. Do not round these three to whole schools.",
    model='counts.loc["True", "expected below"]',
)
def expected_failing(k):
    return count_below(k, k.sd_true)


@scheme.value(
    "b",
    1,
    "The expected number of published scores below the standard.",
    model='counts.loc["Published", "expected below"]',
)
def expected_published(k):
    return count_below(k, np.hypot(k.sd_true, k.se))


@scheme.value(
    "b",
    1,
    "The expected number of shrunken estimates below the standard.",
    model='counts.loc["Shrunken", "expected below"]',
)
def expected_shrunken(k):
    return count_below(k, np.sqrt(k.sd_true**2 - k.top_posteriors[2] ** 2))


expected_shrunken.mistake(
    "Expecting the shrunken estimates to have an SD",
    lambda k: count_below(k, k.sd_true),
    says="Expecting the shrunken estimates to have the SD of the true means",
)


@scheme.value("c", 1, "The probability that this school is failing.", model="chance_low")
def chance_failing(k):
    mean, sd = posterior(k, k.low, k.se)
    return chance((k.standard - mean) / sd)


chance_failing.mistake(
    "Getting 0.75 in (c)",
    lambda k: chance((k.standard - k.low) / k.se),
    says="Using the score and its standard error alone, which ignores how rare failing schools are",
)


@scheme.value("d", 1, "Each school's posterior mean.", model="both.mean()", form=SIZES)
def two_means(k):
    return posterior(k, *k.two.to_numpy().T)[0]


@scheme.value(
    "d", 2, "The probability that each is failing.", model="both.cdf(standard)", form=SIZES
)
def two_chances(k):
    means, sds = posterior(k, *k.two.to_numpy().T)
    return chance((k.standard - means) / sds)
