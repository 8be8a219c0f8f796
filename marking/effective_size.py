import numpy as np

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme()


@scheme.vary
def constants(rng):
    m, n = rng.integers(20, 45), 4 * rng.integers(7, 16)
    sd = round(rng.uniform(12, 24), 1)
    sd_means = round(sd * np.sqrt(rng.uniform(2, 5) / n), 1)
    small, large = n // 2, n // 2 * (m + 1)
    return Variant(
        setup={
            "30, 40": f"{m}, {n}",
            "18.0, 5.0": f"{sd}, {sd_means}",
            "[20] * 29 + [620]": f"[{small}] * {m - 1} + [{large}]",
        },
        statement={
            "40 patients": f"{n} patients",
            "30": f"{m}",
            "1,200": f"{m * n:,}",
            "18 mmHg": f"{sd} mmHg",
            "5 mmHg": f"{sd_means} mmHg",
            r"18/\sqrt{1200}": rf"{sd}/\sqrt{{{m * n}}}",
            "29 of": f"{m - 1} of",
            "20 patients": f"{small} patients",
            "620": f"{large:,}",
            "600": f"{large - small:,}",
            "20 women and 20 men": f"{small} women and {small} men",
        },
    )


@scheme.lesson
def trimming_helps(k):
    # With a smaller correlation, the uncorrected standard error would pass in (c).
    return k.rho > 0.03 and k.se_trimmed < k.se_uneven


def by_calculator(value, share=0.012):
    """Allows for rounding every step to three figures, which squaring and subtracting magnify."""
    return Near(value, share * value)


def se_of_mean(k, sizes):
    """From the sum of all the covariances, and not from the design effect's formula."""
    total = sizes.sum() + k.rho * (sizes * (sizes - 1)).sum()
    return by_calculator(k.sd_reading * np.sqrt(total) / sizes.sum())


@scheme.value("a", 3, "The right standard error of the overall mean.")
def se_mean(k):
    return k.sd_practice_mean / np.sqrt(k.m)


@scheme.value("a", 2, "The design effect.")
def deff(k):
    return by_calculator(k.n * (k.sd_practice_mean / k.sd_reading) ** 2, 0.015)


@scheme.value("a", 2, "The intraclass correlation.")
def rho(k):
    return by_calculator((k.deff - 1) / (k.n - 1), 0.025)


deff.mistake("Taking the ratio of standard errors for the design effect", lambda k: k.deff**0.5)
rho.mistake(
    "Estimating the correlation by",
    lambda k: (k.sd_practice_mean / k.sd_reading) ** 2,
    says="Taking the ratio of the two variances for the correlation",
)


@scheme.value("b", 3, "The standard error of the mean of all the second survey's readings.")
def se_uneven(k):
    return se_of_mean(k, k.uneven_sizes)


@scheme.value("b", 2, "The standard error after the readings are thrown away.")
def se_trimmed(k):
    return se_of_mean(k, np.full(k.m, k.uneven_sizes.min()))


se_uneven.mistake("Using the average size in (b)", lambda k: k.se_mean)


@scheme.value("c", 1, "The reader's standard error for the difference between the sexes.")
def se_reader(k):
    return by_calculator(2 * k.se_mean)


@scheme.value("c", 2, "The right standard error for that difference.")
def se_difference(k):
    return by_calculator(2 * k.sd_reading * np.sqrt((1 - k.rho) / (k.m * k.n)))
