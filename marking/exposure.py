import numpy as np

import depdata as dd
from tools.marking.scheme import Either, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Averaging the two rates in (c)"])
INTERVAL = ["estimate", "lower", "upper"]
# A row for each ward, and a column for each year.
INFECTIONS = np.array([[48, 34, 37, 23, 24, 14], [24, 33, 17, 21, 12, 13]]).T
CATHETERS = np.array([[65, 60, 55, 48, 40, 32], [34, 31, 24, 27, 17, 17]]).T  # hundreds of days
PATIENTS = np.array([[22, 21, 21, 20, 19, 17], [23, 22, 21, 21, 20, 18]]).T  # thousands of days


def table(infections, catheters, patients):
    """As the statement prints it."""
    counts = np.stack([infections, 100 * catheters, 1000 * patients], axis=1)
    rows = zip([*range(1, 7), "All"], [*counts, counts.sum(axis=0)], strict=True)
    return "\n".join(
        f"| {ward} | " + " | ".join(f"{a:,} → {b:,}" for a, b in row) + " |" for ward, row in rows
    )


def code(infections, catheters, patients):
    """As the set-up has them."""
    before, after = infections.T.tolist()
    return [
        f"{before} + {after}",
        *(str(days.T.ravel().tolist()) for days in (catheters, patients)),
    ]


def shared_out(rng, totals, like):
    return np.transpose([rng.multinomial(totals[t], like[:, t] / like[:, t].sum()) for t in (0, 1)])


@scheme.vary
def own_table(rng):
    high, low, ill = rng.integers(9, 14), rng.integers(3, 6), rng.integers(8, 14)
    others = np.array([rng.integers(17, 27), rng.integers(3, 8)])  # thousands of days, as is `ill`
    patients = PATIENTS + rng.integers(-2, 3, (6, 1)) + rng.integers(0, 2, (6, 2))
    catheters = shared_out(rng, 10 * (ill + others), CATHETERS)
    infections = shared_out(rng, high * ill + low * others, catheters * INFECTIONS / CATHETERS)
    book, own = (INFECTIONS, CATHETERS, PATIENTS), (infections, catheters, patients)
    return Variant(
        setup=dict(zip(code(*book), code(*own), strict=True))
        | {"10 / 1000, 4 / 1000": f"{high} / 1000, {low} / 1000"},
        statement={
            table(*book): table(*own),
            "10 infections": f"{high} infections",
            "4 among": f"{low} among",
        },
    )


@scheme.lesson
def the_two_ratios_point_opposite_ways(k):
    return k.ratio_per_catheter_day > 1.15 and k.ratio_per_patient_day < 0.85


def by_year(k, column):
    return k.wards[column].to_numpy(float).reshape(2, 6)


def change(k, column):
    before, after = by_year(k, column).sum(axis=1)
    return after / before


def interval(k, response, *exposures):
    """From `dd.gee` with its default errors, or from the plain sandwich, in closed form."""
    offsets = "".join(f" + offset(log({name}))" for name in exposures)
    fit = dd.gee(f"{response} ~ after{offsets}", k.wards, cluster="ward", family="poisson")
    default = fit.summary(exponentiate=True).loc["after", INTERVAL].to_numpy(float)
    y, days = by_year(k, response), np.prod([by_year(k, name) for name in exposures], axis=0)
    residuals = y / y.sum(axis=1, keepdims=True) - days / days.sum(axis=1, keepdims=True)
    se = np.linalg.norm(residuals[1] - residuals[0])
    return Either(default, default[0] * np.exp(1.96 * se * np.array([0, -1, 1])))


@scheme.value("a", 1, "The ratio per catheter-day.", model='by_hand["Per catheter-day"]')
def ratio_per_catheter_day(k):
    return change(k, "infections") / change(k, "catheter_days")


@scheme.value("a", 1, "The ratio per patient-day.", model='by_hand["Per patient-day"]')
def ratio_per_patient_day(k):
    return change(k, "infections") / change(k, "patient_days")


ratio_per_patient_day.mistake("Comparing the counts", lambda k: change(k, "infections"))


@scheme.value(
    "b",
    2,
    "The ratio per catheter-day and its interval, from `dd.gee` with the Poisson family.",
    model='ratios.loc["Per catheter-day"]',
    form=INTERVAL,
)
def gee_per_catheter_day(k):
    return interval(k, "infections", "catheter_days")


@scheme.value(
    "b",
    2,
    "The same per patient-day.",
    model='ratios.loc["Per patient-day"]',
    form=INTERVAL,
    slow=True,
)
def gee_per_patient_day(k):
    return interval(k, "infections", "patient_days")


gee_per_patient_day.mistake(
    "Putting both offsets in one model",
    lambda k: interval(k, "infections", "catheter_days", "patient_days"),
)


@scheme.value(
    "b",
    1,
    "The same for the third ratio, by which the first of these is multiplied to give the second.",
    model='ratios.loc["Use of catheters"]',
    form=INTERVAL,
    slow=True,
)
def gee_third_ratio(k):
    return interval(k, "catheter_days", "patient_days")


@scheme.value(
    "c",
    3,
    "Each group's catheter-days in each year, in days and not in thousands.",
    model="days.to_numpy().T.ravel()",
    form=["ill_before", "ill_after", "others_before", "others_after"],
)
def group_days(k):
    totals = [by_year(k, name).sum(axis=1) for name in ("infections", "catheter_days")]
    return np.linalg.solve([[k.HIGH_RATE, k.LOW_RATE], [1, 1]], totals).ravel()
