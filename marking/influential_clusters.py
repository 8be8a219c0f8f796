import numpy as np

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import sampled

scheme = Scheme(read_by_hand=["Concluding that girls and boys do equally well"])
SCHOOLS = np.arange(1, 20)
TERMS = ["verbal", "social"]


@scheme.vary
def some_primary_schools(rng):
    # Every secondary school stays, since the exercise leaves them out one by one.
    return sampled(rng, 'dd.load("scotssec")', "primary", 0.95)


@scheme.lesson
def one_school_carries_the_finding(k):
    """Refits are slow, so influence is judged from the schools' gaps and a rough fit."""
    (estimate, *slopes, _), se = rough_fit(k)
    sizes = np.bincount(k.pupils["second"].cat.codes, minlength=len(SCHOOLS))
    shifts = sizes / (sizes.sum() - sizes) * (gaps(k, slopes) - estimate) / se
    z, jackknife_ratio = estimate / se, shifts.std() * np.sqrt(len(SCHOOLS) - 1)
    return (
        1.95 < z < 1.7 + shifts.max()
        and shifts.max() > 1.1 * np.sort(abs(shifts))[-2]
        and jackknife_ratio > max(1.4, z / 1.7)
        and k.gap_all_schools[1] > 0
    )


def rough_fit(k):
    """Generalized least squares, with primary schools at about their share of the variance."""
    primary = k.pupils["primary"].cat.codes.to_numpy()
    data = k.pupils[["attain", "girl", "verbal", "social"]].assign(one=1).to_numpy(float).T
    sizes = np.bincount(primary)
    removed = (1 - (1 + 0.065 * sizes) ** -0.5) / sizes
    y, *X = (column - (removed * np.bincount(primary, column))[primary] for column in data)
    coef, squares, *_ = np.linalg.lstsq(np.transpose(X), y)
    return coef, np.sqrt(squares[0] / len(y) * np.linalg.inv(np.inner(X, X))[0, 0])


def gaps(k, slopes):
    adjusted = k.pupils["attain"].to_numpy() - k.pupils[TERMS].to_numpy() @ slopes
    cell = 2 * k.pupils["second"].cat.codes + k.pupils["girl"]
    means = np.bincount(cell, adjusted) / np.bincount(cell)
    return means[1::2] - means[::2]


@scheme.step
def first_fit(k):
    return dd.glmm(k.formula, k.pupils)


@scheme.step
def refits(k):
    """The estimate and its standard error without each school."""
    fits = (dd.glmm(k.formula, k.pupils[k.pupils["second"] != school]) for school in SCHOOLS)
    return np.array([[fit.coef["girl"], fit.se["girl"]] for fit in fits])


@scheme.value(
    "a",
    1,
    "The coefficient of `girl`, and its 95% interval. Use REML throughout.",
    model='first.summary().loc["girl"]',
    form=["estimate", "lower", "upper"],
)
def gap_all_schools(k):
    return Near(
        k.first_fit.coef["girl"] + k.first_fit.se["girl"] * np.array([0, -1.96, 1.96]), 2e-3
    )


@scheme.value(
    "a", 1, "The number of the secondary school that matters most.", model="school", slow=True
)
def influential_school(k):
    return SCHOOLS[abs(k.refits[:, 0] - k.gap_all_schools[0]).argmax()]


def largest_intercept(k):
    intercepts = k.first_fit.random_effects().query("group == 'second'").set_index("level")
    return intercepts["estimate"].abs().idxmax()


influential_school.mistake(
    "Looking for influence among the predicted intercepts", largest_intercept
)


@scheme.value(
    "a",
    1,
    "The coefficient of `girl` without that school.",
    model='without.loc[school, "estimate"]',
    slow=True,
)
def gap_without_school(k):
    return Near(k.refits[k.influential_school - 1, 0], 0.001)


@scheme.value(
    "b",
    2,
    "The gap, girls minus boys, in each secondary school, in order of the schools' numbers.",
    model='gaps["gap"]',
    form=(len(SCHOOLS),),
)
def school_gaps(k):
    return Near(gaps(k, k.first_fit.coef[TERMS]), 0.006)


@scheme.value("c", 2, "The jackknife standard error.", model="jackknife_se", slow=True)
def se_by_jackknife(k):
    estimates, m = k.refits[:, 0], len(SCHOOLS)
    centres = [estimates.mean(), k.gap_all_schools[0]]
    return Either(*(np.sqrt((m - 1) / m * ((estimates - c) ** 2).sum()) for c in centres))


for ddof in (0, 1):
    se_by_jackknife.mistake(
        "Taking the SD of the 19 refits as the jackknife's error",
        lambda k, ddof=ddof: k.refits[:, 0].std(ddof=ddof),
    )


@scheme.value(
    "d",
    2,
    "The gap, girls minus boys, that you report from your mended model, and its standard error. "
    "Enter `verbal` and `social` as before.",
    model='mended.summary().loc["girl"]',
    form=["estimate", "se"],
    slow=True,
)
def gap_mended(k):
    random_parts = [
        "(1 | primary) + (girl | second)",
        "(1 | primary) + (girl || second)",
        "(1 | primary) + (1 | second) + (1 | second:sex)",
        "(girl | primary) + (girl | second)",
        "(girl || primary) + (girl || second)",
    ]
    fits = [dd.glmm(f"attain ~ verbal + social + girl + {part}", k.pupils) for part in random_parts]
    return Either(*(Near([fit.coef["girl"], fit.se["girl"]], 0.005) for fit in fits))


gap_mended.mistake(
    "Deleting school 14",
    lambda k: k.refits[k.influential_school - 1],
    says="Deleting the school, and reporting the same model's estimate and standard error",
)
