import numpy as np

from tools.marking.scheme import Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Calling the ordinary mean biased"])
FIXED = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 4, 1 / 4, 1 / 2], [1 / 2, 0, 1 / 2]])
AT = "at the set-up's `r_given` and `sigma`"


@scheme.vary
def constants(rng):
    r, sigma = round(rng.uniform(0.15, 0.9), 3), round(np.exp(rng.uniform(0, 4)), 2)
    return Variant(
        setup={"0.5, 1.0": f"{r}, {sigma}"},
        statement={
            r"$r = 0$, $\frac12$ and $1$": f"$r = 0$, ${r}$ and $1$",
            r"at $r = \frac12$ by simulation": rf"at $r = {r}$, $\sigma = {sigma}$ by simulation",
        },
    )


@scheme.lesson
def discarding_is_not_best(k):
    return k.three_variances[2] > k.three_variances[1] > k.least_variance


def four_variances(r):
    return np.array([(3 + 2 * r) / 9, (3 + r) / 8, 1 / 2, (1 + r) / (3 + r)])


def excess(r):
    variances = four_variances(r)
    return variances[:3] / variances[3] - 1


@scheme.value(
    "a",
    1,
    f"The three variances {AT}, in the order of the question.",
    model="sigma**2 * np.array([(3 + 2 * r_given) / 9, (3 + r_given) / 8, 1 / 2])",
    form=(3,),
)
def three_variances(k):
    return k.sigma**2 * ((FIXED**2).sum(axis=1) + 2 * k.r_given * FIXED[:, 0] * FIXED[:, 1])


three_variances.mistake(
    "Counting the covariance once", lambda k: k.sigma**2 * four_variances(k.r_given / 2)[:3]
)


@scheme.value(
    "b",
    1,
    "The weights of the first, second and third measurements, at `r_given`.",
    model="np.array([1, 1, 1 + r_given]) / (3 + r_given)",
    form=(3,),
)
def best_weights(k):
    return k.inverse_covariance.sum(axis=1) * k.least_variance


best_weights.mistake("Weighting by one over each variance", lambda k: FIXED[0])


@scheme.value("b", 1, f"The minimum, {AT}.", model="sigma**2 * (1 + r_given) / (3 + r_given)")
def least_variance(k):
    return 1 / k.inverse_covariance.sum()


@scheme.value(
    "c",
    1,
    "Your table of variances divided by `sigma**2`. Its rows are the three choices of (a) and then "
    "that of (b), and its columns are the correlations 0, `r_given` and 1.",
    model="np.column_stack([variances(r) for r in [0, r_given, 1]])",
    form=(4, 3),
)
def variance_table(k):
    return np.column_stack([four_variances(r) for r in [0, k.r_given, 1]])


@scheme.value(
    "c",
    0.5,
    "For each choice of (a), the share by which its variance exceeds the minimum at `r_given`. "
    "Give 0.2 for 20% more.",
    model='variances(r_given).iloc[:3] / variances(r_given)["best"] - 1',
    form=(3,),
)
def excess_at_given(k):
    return excess(k.r_given)


@scheme.value(
    "c",
    0.5,
    "For each choice of (a), the largest such share for any correlation from 0 to 1 inclusive.",
    model='curves.div(curves["best"], axis=0).max().iloc[:3] - 1',
    form=(3,),
)
def worst_excess(k):
    return excess(0).clip(min=excess(1))  # each is largest at one end


@scheme.value(
    "d",
    2,
    "The coefficients of the four equations at `r_given`, in rows ordered as in your table.",
    model="[w / w[0] for w in weights(r_given).values()]",
    form=(4, 3),
)
def equation_coefficients(k):
    return np.array([[1, 1, 1], [1, 1, 2], [1, 0, 1], [1, 1, 1 + k.r_given]])


@scheme.value(
    "e",
    1,
    f"The inverse of the three measurements' covariance matrix, {AT}.",
    model="np.linalg.inv(sigma**2 * covariance(r_given))",
    form=(3, 3),
)
def inverse_covariance(k):
    r = k.r_given
    return np.array([[1, -r, 0], [-r, 1, 0], [0, 0, 1 - r**2]]) / (k.sigma**2 * (1 - r**2))
