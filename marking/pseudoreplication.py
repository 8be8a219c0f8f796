import numpy as np
from scipy import stats

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme(
    read_by_hand=["Clustering by treatment", 'Reading (c) as "no effect"', "Choosing between"]
)
SHUFFLES = 2000
BOTH = ["difference", "se"]


@scheme.vary
def some_pups(rng):
    # Seventeen litters are too few to sample, and too many students would get the same ones.
    litters = """.query("Treatment != 'Low'")"""
    return Variant(
        setup={litters: f"{litters}\npups = pups.sample(frac=0.7, random_state={new_seed(rng)})"},
        note="Your data are a random 70% of the pups. Work from the data frame in the set-up of "
        "your notebook, and do not load it again. `Lsize` is still the size of the whole litter.",
    )


@scheme.lesson
def pups_mislead_and_litter_size_matters(k):
    z_pups, z_litters, z_adjusted = (
        d / se for d, se in [k.t_on_pups, k.gee_by_litter, k.with_size]
    )
    return z_pups < -2.5 and abs(z_litters) < 2 and z_adjusted < -3 and k.share_rejecting > 0.25


def t_test(weight, high):
    """The difference with its pooled standard error, or with Welch's."""
    dosed, control = weight[high == 1], weight[high == 0]
    gap = dosed.mean() - control.mean()
    tests = [stats.ttest_ind(dosed, control, equal_var=equal) for equal in (True, False)]
    return Either(*([gap, gap / test.statistic] for test in tests))


def dose_effect(k, formula):
    fits = [dd.gee(formula, k.pups, cluster="Litter", **se) for se in ({}, {"se": "robust"})]
    return Either(*([fit.coef["high"], fit.se["high"]] for fit in fits))


@scheme.step
def by_mother(k):
    return k.pups.groupby("Litter", observed=True).agg(
        weight=("weight", "mean"), n=("weight", "size"), high=("high", "first")
    )


@scheme.step
def shuffles(k):
    """Each shuffle's difference, and whether the t test rejects."""
    mothers, weight = k.by_mother, k.pups["weight"].to_numpy()
    rows, centred = len(weight), mothers["n"] * (mothers["weight"] - weight.mean())
    labels = np.random.default_rng(1).permuted(np.tile(mothers["high"], (10 * SHUFFLES, 1)), axis=1)
    dosed = labels @ mothers["n"].to_numpy()
    spread = dosed * (1 - dosed / rows)
    gaps = labels @ centred.to_numpy() / spread
    f_ratio = (rows - 2) * gaps**2 * spread / (rows * weight.var() - gaps**2 * spread)
    return gaps, f_ratio > stats.f.ppf(0.95, 1, rows - 2)


def share(events):
    return Near(events.mean(), 4.5 * events.std() / np.sqrt(SHUFFLES))


@scheme.value(
    "a",
    1,
    "High dose minus control, and its standard error, from the t test on pups.",
    model="[by_pup.slope, by_pup.stderr]",
    form=BOTH,
)
def t_on_pups(k):
    return t_test(k.pups["weight"], k.pups["high"])


@scheme.value(
    "a",
    2,
    "The number of pups that the test counts, and of independent units.",
    model="[len(pups), len(litters)]",
    form=["counted", "independent"],
)
def numbers(k):
    return [len(k.pups), len(k.by_mother)]


@scheme.value(
    "b",
    2,
    "The share of shuffles in which the t test, with equal variances, rejects.",
    model='shuffled["rejects"].mean()',
)
def share_rejecting(k):
    return share(k.shuffles[1])


@scheme.value(
    "b",
    1,
    "The share with a difference as large as the real one.",
    model='shuffled["as large"].mean()',
)
def share_as_large(k):
    return share(np.abs(k.shuffles[0]) >= abs(k.t_on_pups[0]) - 1e-12)


share_rejecting.mistake("Shuffling pups", lambda k: Near(0.05, 0.025))


@scheme.value(
    "c",
    1,
    "The difference and its standard error, from the litter means.",
    model="[by_litter.slope, by_litter.stderr]",
    form=BOTH,
)
def t_on_litters(k):
    return t_test(k.by_mother["weight"], k.by_mother["high"])


@scheme.value(
    "c",
    2,
    "The same from `dd.gee`, with its default working correlation.",
    model='[dose_only.coef["high"], dose_only.se["high"]]',
    form=BOTH,
)
def gee_by_litter(k):
    return dose_effect(k, "weight ~ high")


@scheme.value(
    "d",
    2,
    "The difference and its standard error from `dd.gee` as in (c), with `Lsize` and `sex` added.",
    model='[adjusted.coef["high"], adjusted.se["high"]]',
    form=BOTH,
)
def with_size(k):
    return dose_effect(k, "weight ~ high + Lsize + sex")
