import numpy as np

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme()
BOOK = {"patients": [40, 60, 50, 50], "seen": [32, 48, 40, 10], "recovered": [24, 12, 30, 2]}
ROWS = [
    f"{arm} | {early}" for arm in ("Control", "Treated") for early in ("Improved", "Not improved")
]
TREATED, IMPROVED = np.array([0, 0, 1, 1]), np.array([1, 0, 1, 0])
BY_HAND = 0.002  # the rounding of a calculator's intermediate steps


@scheme.vary
def own_table(rng):
    # Both control rows keep exactly the same share, so that (e) has one answer whether the press
    # release is to be right about the treated arm's rate or about the difference.
    step = rng.choice([4, 5, 10])
    control, treated = step * rng.integers(32 // step, 50 // step + 1), rng.integers(44, 60)
    patients = np.array([control, 100 - control, treated, 100 - treated])
    staying = [1 - 1 / step, 1 - 1 / step, rng.uniform(0.72, 0.92), rng.uniform(0.16, 0.32)]
    seen = np.rint(patients * staying).astype(int)
    recovery = np.where(IMPROVED, 0.75, 0.23) + rng.uniform(-0.08, 0.08, 4)
    table = [patients.tolist(), seen.tolist(), np.rint(seen * recovery).astype(int).tolist()]
    return Variant(
        setup={str(old): str(new) for old, new in zip(BOOK.values(), table, strict=True)},
        statement=dict(zip(printed(BOOK.values()), printed(table), strict=True)),
    )


def printed(columns):
    return [" | ".join(map(str, row)) for row in zip(ROWS, *columns, strict=True)]


@scheme.lesson
def completers_flatter_the_treatment(k):
    reported, weighted = np.diff(k.reported_rates).item(), k.weighted_rates[2]
    shrinks = reported > 0.12 and abs(weighted) < reported / 2
    return shrinks and k.filled_differences[0] < weighted and 0.4 < k.share_needed < 0.9


@scheme.step
def columns(k):
    return k.table[list(BOOK)].to_numpy(dtype=float).T


def rates(recovered, out_of):
    control, treated = np.bincount(TREATED, recovered) / np.bincount(TREATED, out_of)
    return Near([control, treated, treated - control], BY_HAND)


def guessing(k, shares):
    """The rates, if these shares of each row's leavers recovered."""
    patients, seen, recovered = k.columns
    return rates(recovered + shares * (patients - seen), patients)


def differences(k, *guesses):
    return Near([guessing(k, shares).value[2] for shares in guesses], BY_HAND)


@scheme.value(
    "a",
    1,
    "The two rates in the press release, as shares between 0 and 1.",
    model="completers / 100",
    form=["control", "treated"],
)
def reported_rates(k):
    return rates(k.columns[2], k.columns[1]).value[:2]


@scheme.value(
    "b",
    1,
    "The largest weight of any patient, if each arm's weights add up to 100.",
    model="1 / staying.min()",
)
def largest_weight(k):
    return (k.columns[0] / k.columns[1]).max()


@scheme.value(
    "b",
    2,
    "The weighted rates. Here and below, a difference is treated minus control, in shares.",
    model="weighted / 100",
    form=["control", "treated", "difference"],
)
def weighted_rates(k):
    return guessing(k, k.columns[2] / k.columns[1])


largest_weight.mistake("Using one weight for each arm", lambda k: 100 / k.columns[1, 2:].sum())
weighted_rates.mistake("Using one weight for each arm", lambda k: rates(k.columns[2], k.columns[1]))
weighted_rates.mistake(
    "Weighting only the numerator",
    lambda k: rates(k.columns[2] * k.columns[0] / k.columns[1], k.columns[1]),
)


@scheme.value(
    "b",
    1,
    "The rise in the difference if one more of the patients it leans on most had recovered.",
    model='compare((table["recovered"] + [0, 0, 0, 1]) / staying, table["patients"])["difference"]'
    ' / 100 - weighted["difference"] / 100',
)
def rise_from_one(k):
    return Near(k.largest_weight / 100, BY_HAND / 2)


@scheme.value(
    "c",
    2,
    "The difference that each colleague finds.",
    model='[as_failures["difference"] / 100, carried["difference"] / 100]',
    form=["not recovered", "carried forward"],
)
def filled_differences(k):
    return differences(k, 0, IMPROVED)


@scheme.value(
    "d",
    3,
    "The extreme differences that agree with the table.",
    model='[lowest["difference"] / 100, highest["difference"] / 100]',
    form=["smallest", "largest"],
)
def extreme_differences(k):
    return differences(k, 1 - TREATED, TREATED)


extreme_differences.mistake(
    "Giving $-4$ and $26$ as the bounds",
    lambda k: differences(k, 0, 1),
    says="Making the same guess about the leavers in both arms",
)


@scheme.value("e", 2, "The share of those leavers who must have recovered.", model="needed")
def share_needed(k):
    others = (k.columns[2] / k.columns[1])[:3]
    none, everyone = differences(k, np.r_[others, 0], np.r_[others, 1]).value
    return Near((np.diff(k.reported_rates).item() - none) / (everyone - none), 3 * BY_HAND)
