import numpy as np
from scipy import stats

from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme()
PROPOSALS = ["first", "second"]
POWER = 0.006  # two decimal places


@scheme.vary
def constants(rng):
    """The budget buys an even number of practices of the best size, with nothing left over."""
    sd, rho, per_patient = rng.integers(12, 21), rng.integers(3, 7) / 100, 5 * rng.integers(6, 15)
    n, m = rng.integers(16, 31), 2 * rng.integers(13, 23)
    per_practice = 10 * round(per_patient * n**2 * rho / (1 - rho) / 10)
    budget, other = m * (per_practice + per_patient * n), round(rho * rng.uniform(2.3, 3), 2)
    effect = round(2 * sd * np.sqrt((rho + (1 - rho) / n) / m) * rng.uniform(2.8, 3.1), 1)
    few, many = 2 * round(m * 0.18), 2 * int(budget / (per_practice + per_patient * n / 4) / 2)
    large, small = ((budget // count - per_practice) // per_patient for count in (few, many))
    return Variant(
        setup={
            "15, 0.04, 4.5": f"{sd}, {rho}, {effect}",
            "1200, 50, 72_000": f"{per_practice}, {per_patient}, {budget:_}",
            "(12, 96), (48, 6)": f"({few}, {large}), ({many}, {small})",
            "0.10, 12": f"{other:.2f}, {few}",
        },
        statement={
            "15 mmHg": f"{sd} mmHg",
            "0.04": f"{rho}",
            "4.5 mmHg": f"{effect} mmHg",
            "£1,200": f"£{per_practice:,}",
            "£50": f"£{per_patient}",
            "£72,000": f"£{budget:,}",
            "12 practices of 96": f"{few} practices of {large}",
            "48 practices of 6": f"{many} practices of {small}",
            "0.10": f"{other:.2f}",
            "Only 12": f"Only {few}",
        },
    )


@scheme.lesson
def design_matters_and_few_practices_are_a_ceiling(k):
    best = k.best_se_and_power[1]
    return (
        best > max(0.8, k.proposal_powers.max() + 0.1)
        and k.power_as_planned < best - 0.1
        and 0.01 < k.informed_design[2] - k.power_as_planned < 0.04
        and k.power_with_offer < 0.78
    )


def se(k, m, n, rho):
    return 2 * k.sd * np.sqrt((1 / n + rho * (1 - 1 / n)) / m)


def power(k, error):
    return stats.norm.cdf(k.effect / error - stats.norm.isf(0.025))


def affordable(k, n):
    """How many practices of this size the budget buys."""
    return k.budget / (k.per_practice + k.per_patient * n)


def designs(k, rho, slack):
    """Every affordable design whose standard error is within `slack` of the least, best first."""
    m, n = np.mgrid[4:120, 1:80].reshape(2, -1)
    errors = np.where(m <= affordable(k, n), se(k, m, n, rho), np.inf)
    close = np.flatnonzero(errors <= (1 + slack) * errors[m % 2 == 0].min())
    return [(m[i], n[i], errors[i]) for i in close[np.lexsort([errors[close], m[close] % 2])]]


def ideal_size(k, rho):
    return np.sqrt(k.per_practice * (1 - rho) / (k.per_patient * rho))


@scheme.step
def best_designs(k):
    return designs(k, k.rho, 0.003)


@scheme.value(
    "a",
    2,
    "Each proposal's standard error for the difference between the arms, in mmHg.",
    model='proposed["SE"].tolist()',
    form=PROPOSALS,
)
def proposal_ses(k):
    return se(k, *np.transpose(k.proposals), k.rho)


proposal_ses.mistake("Ignoring the correlation", lambda k: se(k, *np.transpose(k.proposals), 0))
proposal_ses.mistake(
    "Taking $m$ as the number in each arm",
    lambda k: k.proposal_ses / np.sqrt(2),
    says="Taking the number of practices in the trial for the number in each arm",
)


@scheme.value("a", 2, "Each proposal's power.", model='proposed["power"].tolist()', form=PROPOSALS)
def proposal_powers(k):
    return Near(power(k, k.proposal_ses), POWER)


@scheme.value(
    "b", 2, "The best whole number of patients in each practice.", model='best["patients in each"]'
)
def best_patients_each(k):
    return Either(*(n for _, n, _ in k.best_designs))


@scheme.value("b", 1, "The number of practices in both arms together.", model='best["practices"]')
def best_practices(k):
    return Either(*(m for m, _, _ in k.best_designs))


@scheme.value(
    "b",
    2,
    "That design's standard error and power.",
    model='[best["SE"], best["power"]]',
    form=["se", "power"],
)
def best_se_and_power(k):
    *_, error = k.best_designs[0]
    return Near([error, power(k, error)], [0.01 * error, POWER])


@scheme.value("c", 1, "The power of your design from (b).", model='as_planned["power"]')
def power_as_planned(k):
    return Either(*(Near(power(k, se(k, m, n, k.other_rho)), POWER) for m, n, _ in k.best_designs))


@scheme.value(
    "c",
    2,
    "The design that you would have chosen within the budget, in whole numbers, and its power.",
    model='[had_we_known[name] for name in ["practices", "patients in each", "power"]]',
    form=["practices", "patients in each", "power"],
)
def informed_design(k):
    """The optimum is flat, so a design passes if it is as good as the best or a fair rounding."""
    close, size = designs(k, k.other_rho, 0.04), ideal_size(k, k.other_rho)
    *_, least = close[0]
    return Either(
        *(
            Near([m, n, power(k, error)], POWER)
            for m, n, error in close
            if power(k, error) > power(k, least) - POWER
            or abs(m - affordable(k, size)) < 3
            or (abs(n - size) < 1 and m > affordable(k, n) - 2)
        )
    )


@scheme.value(
    "c",
    1,
    "The power that the wrong guess has cost you, as a difference.",
    model='had_we_known["power"] - as_planned["power"]',
)
def power_lost(k):
    powers = [option.value[2] for option in k["informed_design"].options]
    return Either(*(Near(known - k.power_as_planned, 2 * POWER) for known in powers))


power_lost.mistake(
    "Comparing 60% with 83%",
    lambda k: k.best_se_and_power[1] - k.power_as_planned,
    says="Counting the effect of the larger correlation as a cost of the wrong guess",
)


@scheme.value("d", 2, "The most power that the funder's money could buy.", model='ceiling["power"]')
def power_with_offer(k):
    return Near(power(k, se(k, k.willing, np.inf, k.rho)), POWER)
