from math import comb

import numpy as np
from scipy import stats

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(
    read_by_hand=["Choosing by the type of response", "Reporting the GLMM's odds ratio"]
)
IN_WORDS = {3: ("Six", "three"), 4: ("Eight", "four"), 5: ("Ten", "five")}


@scheme.vary
def constants(rng):
    return villages(rng) | back_pain(rng) | wards_and_herds(rng)


def villages(rng):
    without, fall, spread = rng.integers([15, 6, 16], [31, 21, 31]) / 10
    with_nets = round(without + fall, 1)
    return Variant(
        setup={
            "-2, -3, np.array([-2, 0, 2])": f"-{without:g}, -{with_nets:g}, "
            f"np.array([-{spread:g}, 0, {spread:g}])"
        },
        statement={
            "$u - 2$": f"$u - {without:g}$",
            "$u - 3$": f"$u - {with_nets:g}$",
            "$-2$, 0 or 2": f"$-{spread:g}$, 0 or {spread:g}",
        },
    )


def back_pain(rng):
    free, if_free = rng.integers([20, 78], [56, 93])
    if_not = round((6700 - free * if_free) / (100 - free))  # so that a third leave
    return Variant(
        setup={"0.4, 0.85, 0.55": f"{free / 100}, {if_free / 100}, {if_not / 100}"},
        statement={"40%": f"{free}%", "85%": f"{if_free}%", "55%": f"{if_not}%"},
    )


def wards_and_herds(rng):
    wards, cows = int(rng.integers(3, 6)), rng.integers(12, 31)
    clean, rate = rng.integers(30, 81), rng.integers(15, 41)
    both_arms, one_arm = IN_WORDS[wards]
    found = round((100 - clean) * rate / 100, 1)
    healthy = 1 - found / 100
    return Variant(
        setup={
            "wards_per_arm = 3": f"wards_per_arm = {wards}",
            "400, 20": f"400, {cows}",
            "0.5, 0.2": f"{clean / 100}, {rate / 100}",
        },
        statement={
            "Six wards": f"{both_arms} wards",
            "three to": f"{one_arm} to",
            "three wards": f"{one_arm} wards",
            "2,400": f"{800 * wards:,}",
            "20 cows": f"{cows} cows",
            "10%": f"{found:g}%",
            "0.9^{20} = 0.88": f"{healthy:g}^{{{cows}}} = {1 - healthy**cows:.2f}",
            "half of all herds": f"{clean}% of all herds",
            "20%": f"{rate}%",
        },
    )


@scheme.lesson
def each_colleague_is_far_out(k):
    average, typical = k.infections_prevented
    independent = stats.binom.sf(0, k.n_cows, (1 - k.clean_share) * k.herd_rate)
    biased = average > 1.15 * typical and k.colleagues_share > k.pain_free + 0.05
    return biased and k.batch_chance + 0.15 < independent < 0.99


@scheme.value(
    "a",
    2,
    "The two numbers, each for 1,000 children.",
    model="[prevented(village_effects).mean(), prevented(0)]",
    form=["ministry", "colleague"],
)
def infections_prevented(k):
    odds = np.exp(np.add.outer([k.without_nets, k.with_nets], k.village_effects))
    without, with_nets = 1000 * odds / (1 + odds)
    fall = without - with_nets
    return Near([fall.mean(), fall[1]], 1)  # each risk may be rounded to three decimal places


@scheme.value("c", 1, "The share free of pain that the colleague would find.", model="among_seen")
def colleagues_share(k):
    odds = k.pain_free / (1 - k.pain_free) * k.seen_if_free / k.seen_if_not
    return odds / (1 + odds)


@scheme.value("d", 1, "The chance that the last sentence asks for.", model="chance")
def chance_same_arm(k):
    return 2 / comb(2 * k.wards_per_arm, k.wards_per_arm)


chance_same_arm.mistake(
    "Answering 1/20 in (d)",
    lambda k: k.chance_same_arm / 2,
    says="Counting only the allocation in which the best wards all have the new routine",
)


@scheme.value("e", 1, "The true chance that the last sentence asks for.", model='chances["Truth"]')
def batch_chance(k):
    return (1 - k.clean_share) * stats.binom.sf(0, k.n_cows, k.herd_rate)
