import numpy as np

from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme()
SCHOOLS = ["first", "second"]


@scheme.vary
def constants(rng):
    schools, residual = rng.uniform(1.35, 1.95), rng.uniform(2.6, 3.2)
    numbers = {
        "1.70": f"{schools:.2f}",
        "1.86": f"{schools * rng.uniform(1.06, 1.12):.2f}",
        "1.08": f"{schools * rng.uniform(0.5, 0.75):.2f}",
        "2.92": f"{residual:.2f}",
        "2.27": f"{residual * rng.uniform(0.7, 0.85):.2f}",
        "5.33": f"{rng.uniform(4.9, 5.8):.2f}",
        "9.0": f"{rng.uniform(8.4, 9.2):.1f}",
        "40": f"{10 * rng.integers(3, 7)}",
    }
    return Variant(
        setup=numbers,
        statement=numbers,
        note="Your intercept, SDs and second school are made up, to resemble the real ones. Work "
        "from them, and do not fit the models to the data.",
    )


@scheme.lesson
def order_reverses_and_correlation_rises(k):
    first, second = k.predicted_means
    return first < second - 0.5 and k.later_iccs[0] > k.first_icc > k.later_iccs[1]


@scheme.step
def between_schools(k):
    return k.given["schools"].to_numpy() ** 2


@scheme.step
def within_schools(k):
    return k.given["residual"].to_numpy() ** 2


@scheme.step
def precisions(k):
    """Of the population, and of each school's own mean."""
    return 1 / k.between_schools[0], k.two_schools["n"].to_numpy() / k.within_schools[0]


def by_calculator(values):
    """Allows for rounding every step to three figures."""
    return Near(values, 0.02 * values)


@scheme.value("a", 1, "The intraclass correlation.", model='icc["Model 1"]')
def first_icc(k):
    return by_calculator(1 / (1 + k.within_schools[0] / k.between_schools[0]))


first_icc.mistake("Using SDs for variances", lambda k: k.given.iloc[0, 0] / k.given.iloc[0].sum())


def central_range(k, variance):
    ends = np.sqrt(variance) * np.array([-1, 1])
    return Either(*(Near(k.intercept + z * ends, 0.05) for z in (1.96, 2)))


@scheme.value("a", 1, "The two ends of the range.", model="[low, high]", form=["lower", "upper"])
def school_range(k):
    return central_range(k, k.between_schools[0])


school_range.mistake(
    "Including the pupils' variance in the range of school means",
    lambda k: central_range(k, k.between_schools[0] + k.within_schools[0]),
)


@scheme.value("b", 3, "Each school's predicted true mean.", model="predicted.values", form=SCHOOLS)
def predicted_means(k):
    population, own = k.precisions
    return (population * k.intercept + own * k.two_schools["mean"].to_numpy()) / (population + own)


predicted_means.mistake(
    "Shrinking by the intraclass correlation",
    lambda k: k.intercept + k.first_icc * (k.two_schools["mean"].to_numpy() - k.intercept),
)


@scheme.value("b", 1, "Their standard errors.", model="standard_error.values", form=SCHOOLS)
def prediction_errors(k):
    return by_calculator(sum(k.precisions) ** -0.5)


@scheme.value(
    "b",
    2,
    "The smallest whole number of pupils that puts the first school ahead.",
    model="np.ceil(pupils_needed)",
)
def pupils_to_lead(k):
    rival = k.predicted_means[1]
    level = k.within_schools[0] / k.between_schools[0] * (rival - k.intercept) / (10 - rival)
    # Rounding on a calculator can move the answer across a whole number.
    return Either(*(int(np.ceil(level * factor)) for factor in (1, 0.97, 1.03)))


@scheme.value("c", 1, "The two correlations.", model="icc.values[1:]", form=["model 2", "model 3"])
def later_iccs(k):
    return by_calculator(1 / (1 + k.within_schools[1:] / k.between_schools[1:]))


@scheme.value("d", 1, "The share explained within schools.", model='explained["residual"]')
def explained_within(k):
    return by_calculator(1 - k.within_schools[2] / k.within_schools[0])


@scheme.value("d", 1, "The share explained between schools.", model='explained["schools"]')
def explained_between(k):
    return by_calculator(1 - k.between_schools[2] / k.between_schools[0])


explained_between.mistake(
    "Measuring from model 2 in (d)", lambda k: 1 - k.between_schools[2] / k.between_schools[1]
)


@scheme.value("d", 1, "The share of the original total that is left between schools.")
def left_between(k):
    return by_calculator(k.first_icc * (1 - k.explained_between))
