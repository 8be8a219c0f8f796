import math

import numpy as np
from scipy import stats

from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Reusing the numbers 1 to"])
SUBJECTS = np.array([10, 30, 100])
EXPERIMENTS, SUCCESSES = 4000, 5000


@scheme.vary
def constants(rng):
    subject, word, slope, error, words = rng.integers([70, 30, 22, 90, 6], [141, 61, 41, 151, 13])
    effect = round(word * np.sqrt(2 / words) * rng.uniform(1.5, 2.4))
    return Variant(
        setup={
            "100, 40, 30, 120": f"{subject}, {word}, {slope}, {error}",
            "8, 40": f"{words}, {effect}",
        },
        statement={
            r"\sigma_u = 100": rf"\sigma_u = {subject}",
            r"\sigma_v = 40": rf"\sigma_v = {word}",
            r"\sigma_w = 30": rf"\sigma_w = {slope}",
            r"\sigma = 120": rf"\sigma = {error}",
            "k = 8": f"k = {words}",
            r"\beta = 40": rf"\beta = {effect}",
        },
    )


@scheme.lesson
def words_are_the_limit(k):
    subjects, words = k.power_doubled
    return (
        k.power_values[1] < 0.75
        and words > subjects + 0.1
        and k.false_positives_by_subjects[-1] > 0.35
        and k.repeat_chances[0] > 2 * k.repeat_chances[1]
    )


def parts(k, m, words):
    """What the words, the slopes and the errors each add to the variance of the estimate."""
    return 2 * k.sd_word**2 / words, k.sd_slope**2 / m, 2 * k.sd_error**2 / (m * words)


def power(k, m, words):
    shift = k.effect / np.sqrt(sum(parts(k, m, words)))
    return stats.ncx2.sf(stats.chi2.isf(0.05, 1), 1, shift**2)


@scheme.value(
    "a",
    1,
    "The square root of the variance, in ms, for 10, 30 and 100 subjects.",
    model='variances["SE"]',
    form=(3,),
)
def se_of_estimate(k):
    return np.sqrt(sum(parts(k, SUBJECTS, k.k)))


se_of_estimate.mistake(
    "Dividing the words' variance by",
    lambda k: np.sqrt(sum(parts(k, 1, k.k)) / SUBJECTS),
    says="Dividing the words' variance by the number of subjects",
)
se_of_estimate.mistake(
    "Including",
    lambda k: np.sqrt(k.se_of_estimate**2 + k.sd_subject**2 / SUBJECTS),
    says="Including the variance of the subjects' intercepts",
)


@scheme.value(
    "b",
    1,
    "The power with 30 subjects, and its limit.",
    model="list(powers.values())[:2]",
    form=["30 subjects", "limit"],
)
def power_values(k):
    return Near([power(k, 30, k.k), power(k, np.inf, k.k)], 0.006)


@scheme.value(
    "b",
    1,
    "The smallest whole number of words of each kind for which 80% power can be reached.",
    model="fewest_words",
)
def fewest_of_each_kind(k):
    multipliers = [stats.norm.ppf([0.975, 0.8]).sum(), 2.8]
    return Either(*(math.ceil(2 * (z * k.sd_word / k.effect) ** 2) for z in multipliers))


@scheme.value(
    "b",
    1,
    "The power after doubling the subjects, and after doubling the words instead.",
    model="list(powers.values())[2:]",
    form=["subjects", "words"],
)
def power_doubled(k):
    return Near([power(k, 60, k.k), power(k, 30, 2 * k.k)], 0.006)


@scheme.value(
    "c",
    1,
    "The exact false-positive rate of the two-sided 5% test, for 10, 30 and 100 subjects.",
    model="exact_rates",
    form=(3,),
)
def false_positives_by_subjects(k):
    words, slopes, errors = parts(k, SUBJECTS, k.k)
    critical = stats.f.isf(0.05, 1, SUBJECTS - 1) * (slopes + errors) / (words + slopes + errors)
    return Near(stats.f.sf(critical, 1, SUBJECTS - 1), 0.006)


def three_rates(k, m, *, new_words=True):
    """The estimate and the three mean squares are independent, so no responses need be drawn."""
    rng, size = np.random.default_rng(1), 10 * EXPERIMENTS
    words, slopes, errors = parts(k, m, k.k)
    sets = size if new_words else 1
    estimate = rng.normal(0, words**0.5, sets) + rng.normal(0, (slopes + errors) ** 0.5, size)
    d_A, d_B, d_R = m - 1, 2 * k.k - 2, (m - 1) * (2 * k.k - 2)
    A = (slopes + errors) * rng.chisquare(d_A, size) / d_A
    B = (words + errors) * rng.chisquare(d_B, size) / d_B
    R = errors * rng.chisquare(d_R, size) / d_R
    df = (A + B - R) ** 2 / (A**2 / d_A + B**2 / d_B + R**2 / d_R)
    return [
        np.mean((variance > 0) & (stats.f.sf(estimate**2 / variance, 1, d) < 0.05))
        for variance, d in [(A, d_A), (B, d_B), (A + B - R, df)]
    ]


@scheme.value(
    "d",
    2,
    "The simulated false-positive rates: a row for each of 10, 30 and 100 subjects, and a column "
    "for each test in the order given. Count a negative variance as no rejection.",
    model="rates",
    form=(3, 3),
    slow=True,
)
def simulated_rates(k):
    rates = np.array([three_rates(k, m) for m in SUBJECTS])
    return Near(rates, 4.5 * np.sqrt(1.1 * rates * (1 - rates) / EXPERIMENTS))


simulated_rates.mistake(
    "Drawing the words once for the whole simulation",
    lambda k: [three_rates(k, m, new_words=False) for m in SUBJECTS],
)


@scheme.value(
    "e",
    2,
    "The chance of the second success, in the same direction, given the first. If you simulate, "
    f"go on until you have at least {SUCCESSES:,} first successes.",
    model="[same_words, new_words]",
    form=["same words", "new words"],
)
def repeat_chances(k):
    words, slopes, errors = parts(k, 100, k.k)
    grid = (np.arange(100) + 0.5) / 100
    shifts = np.sqrt(words / (slopes + errors)) * stats.norm.ppf(grid)
    critical = stats.t.isf(0.025, 99) * np.sqrt(stats.chi2.ppf(grid, 99) / 99)
    success = stats.norm.sf(critical[:, None] - shifts).mean(axis=0)
    chances = np.array([np.average(success, weights=success), success.mean()])
    return Near(chances, 4.5 * np.sqrt(chances * (1 - chances) / SUCCESSES))
