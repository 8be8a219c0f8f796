import numpy as np
from scipy import special

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme()
CLINICS = ["small", "large"]
NODES, WEIGHTS = special.roots_hermitenorm(3)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


@scheme.vary
def constants(rng):
    few, many = rng.integers(2, 5), rng.integers(28, 49)
    low, high = round(few / rng.uniform(1.3, 2.2), 2), round(many / rng.uniform(1.75, 2.1), 1)
    return Variant(
        setup={"(2, 1)": f"({few}, {low})", "(40, 20)": f"({many}, {high})"},
        statement={
            "y = 2": f"y = {few}",
            r"\lambda = 1": rf"\lambda = {low}",
            "y = 40": f"y = {many}",
            r"\lambda = 20": rf"\lambda = {high}",
            "40! = 110.321": f"{many}! = {special.gammaln(many + 1):.3f}",
        },
    )


@scheme.lesson
def fixed_nodes_miss_the_large_clinic(k):
    small, large = k.three_node_values / k.accurate_values
    return abs(small - 1) < 0.25 and large < 0.05 and np.abs(k.percent_errors).max() < 1


@scheme.step
def both(k):
    """The two counts, and the two expected numbers."""
    return np.array(list(k.clinics.values())).T


def poisson(k, u):
    y, rate = k.both
    return np.exp(y * (np.log(rate) + u) - rate * np.exp(u) - special.gammaln(y + 1))


def height(k, u):
    return poisson(k, u) * np.exp(-((u / k.sd) ** 2) / 2) / (np.sqrt(2 * np.pi) * k.sd)


def by_calculator(values):
    return Near(values, 0.01 * np.abs(values))


@scheme.value("a", 2, "The two approximate likelihoods.", model="ordinary.values", form=CLINICS)
def three_node_values(k):
    return by_calculator(WEIGHTS @ poisson(k, k.sd * NODES[:, None]))


three_node_values.mistake(
    "Counting the normal density twice", lambda k: WEIGHTS @ height(k, k.sd * NODES[:, None])
)


@scheme.value("b", 2, "The two modes.", model='laplace.loc["Step 2"].values', form=CLINICS)
def clinic_modes(k):
    y, rate = k.both
    variance = k.sd**2
    # Lambert's function gives the exact mode, which two of Newton's steps all but reach.
    lambert = special.lambertw(variance * rate * np.exp(variance * y)).real
    return by_calculator(variance * y - lambert)


@scheme.value(
    "b",
    2,
    "The second derivative of the log integrand at each mode, with its sign.",
    model='-laplace.loc["s"].values ** -2',
    form=CLINICS,
)
def second_derivatives(k):
    return by_calculator(-k.both[1] * np.exp(k.clinic_modes) - 1 / k.sd**2)


@scheme.value(
    "b",
    2,
    "Laplace's approximations to the two likelihoods.",
    model='laplace.loc["Area"].values',
    form=CLINICS,
)
def laplace_values(k):
    return by_calculator(area(k, k.second_derivatives))


def area(k, second_derivative):
    return height(k, k.clinic_modes) * np.sqrt(-2 * np.pi / second_derivative)


def without_population(k):
    return k.second_derivatives + 1 / k.sd**2


NO_POPULATION = "Leaving the normal density's term out of the curvature"
second_derivatives.mistake("Leaving", without_population, says=NO_POPULATION)
laplace_values.mistake("Leaving", lambda k: area(k, without_population(k)), says=NO_POPULATION)
laplace_values.mistake(
    "Reporting the height",
    lambda k: height(k, k.clinic_modes),
    says="Reporting the integrand's height as the likelihood",
)


@scheme.value("c", 1, "The two accurate likelihoods.", model="exact.values", form=CLINICS)
def accurate_values(k):
    grid, step = np.linspace(-7, 7, 701, retstep=True)
    return step * height(k, grid[:, None]).sum(axis=0)


@scheme.value(
    "c",
    1,
    "Laplace's approximation less the accurate value, as a percentage of the accurate value. "
    "Compute both without rounding.",
    model='100 * (ratios["Laplace / exact"].values - 1)',
    form=CLINICS,
)
def percent_errors(k):
    return Near(100 * (k.laplace_values / k.accurate_values - 1), 0.06)
