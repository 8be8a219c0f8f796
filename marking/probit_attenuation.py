import numpy as np
from scipy import special

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(
    read_by_hand=[
        "Leaving out the independence",
        "Subtracting the variances",
        "Drawing the average",
    ]
)
DRAWS = 100_000
ROWS = np.array([[1, 0], [1, 2], [1, 5]])
NODES, WEIGHTS = special.roots_hermitenorm(200)


@scheme.vary
def constants(rng):
    slope, variance = round(rng.uniform(1.2, 4), 1), round(rng.uniform(2, 8), 1)
    intercept, trend = round(rng.uniform(-1.8, -0.4), 2), round(rng.uniform(0.3, 1.4), 2)
    first, second = round(rng.uniform(0.6, 2), 2), round(rng.uniform(0.2, 0.9), 2)
    covariance = round(rng.choice([-1, 1]) * rng.uniform(0.25, 0.6) * np.sqrt(first * second), 2)
    return Variant(
        setup={
            "2, 4, 20": f"{slope}, {variance}, 20",
            "[-1.0, 1.0]": f"[{intercept}, {trend}]",
            "[[1.0, 0.3], [0.3, 0.5]]": f"[[{first}, {covariance}], [{covariance}, {second}]]",
        },
        statement={"2x + u": f"{slope}x + u", "variance 4": f"variance {variance}"},
    )


@scheme.lesson
def averaging_flattens(k):
    return k.marginal_slope < 0.6 * k.slope and np.abs(k.by_formula - typical(k)).max() > 0.05


def typical(k):
    return special.ndtr(ROWS @ k.beta)


def averaged(fixed, variance):
    """By quadrature, and not by the formula that is to be proved."""
    return np.average(special.ndtr(fixed + np.sqrt(variance) * NODES), weights=WEIGHTS)


@scheme.value(
    "a",
    1,
    "For your simulation, use the set-up's `beta` and `Sigma`, with x and z both equal to (1, t). "
    "Give the formula's probabilities at t = 0, 2 and 5.",
    model='check["formula"].loc[[0, 2, 5]]',
    form=(3,),
)
def by_formula(k):
    return np.array([averaged(z @ k.beta, z @ k.Sigma @ z) for z in ROWS])


@scheme.value(
    "a",
    1,
    f"Your simulation's estimates of the same three, from at least {DRAWS:,} draws.",
    model='check["simulated"].loc[[0, 2, 5]]',
    form=(3,),
)
def by_simulation(k):
    return Near(k.by_formula, 4.5 * np.sqrt(k.by_formula * (1 - k.by_formula) / DRAWS))


by_simulation.mistake(
    "Taking the expectation inside", typical, says="Averaging the effects before applying the link"
)


@scheme.value("b", 1, "The marginal slope on the probit scale.")
def marginal_slope(k):
    return special.ndtri(averaged(k.slope, k.var_u))


@scheme.value(
    "b",
    1,
    "The slope that the ordinary regression would find. If you simulate, use at least 20,000 "
    "clusters, with x uniform from -3 to 3.",
    model='fit.coef["x"]',
)
def regression_slope(k):
    return Near(k.marginal_slope, 0.08 * k.marginal_slope)  # 4.5 standard errors or more


for answer in (marginal_slope, regression_slope):
    answer.mistake(
        "Passing the variance where the SD is wanted", lambda k: k.slope / np.hypot(1, k.var_u)
    )
