"""Profile-likelihood intervals for any smooth function of a likelihood's parameters.

The interval holds the function's values over the region where twice the fall in log-likelihood is
under the chi-square quantile. So each end is one constrained search, and no profile is traced.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ..arrays import Array
from ..checks import tail_area
from ..errors import ConvergenceError
from .parameters import Likelihood
from .search import Maximum, spread

# All of these are in standard errors.
PRECISION = 1e-6  # of an end
AT_LIMIT = 2e-5  # an end so near its limit is there, but for the search's precision
NUDGE = 0.1  # a zero SD is a stationary point, which a search that began on it would never leave
DIFFERENCE = 1e-5  # the step for the function's derivatives
IMPOSSIBLE = 1e6  # a finite fall in log-likelihood, from which the search can step back
MAX_STEPS = 200  # ten are usual


def profile_interval(
    likelihood: Likelihood,
    best: Maximum,
    function: Callable[[Array], float],
    level: float,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> tuple[float, float]:
    """The interval for `function(x)`, whose values cannot pass `limits`.

    The function should be cheap, and smooth at its limits: a variance, not an SD.
    """
    radius = -special.ndtri(tail_area(level))
    lower = _least(likelihood, best, function, radius, limits[0])
    return lower, -_least(likelihood, best, lambda x: -function(x), radius, -limits[1])


def _least(
    f: Likelihood, best: Maximum, function: Callable[[Array], float], radius: float, limit: float
) -> float:
    """The function's minimum where the log-likelihood has fallen by at most radius^2 / 2."""
    from scipy.optimize import minimize

    # In z, the region is close to a ball. The identity bounds the steps where it is flat.
    identity = np.eye(len(best.point.x))
    root, last = spread(best.information + identity), best.point

    def g(z: Array) -> float:
        return function(best.point.x + root @ z)

    def slope(z: Array) -> Array:
        return np.array([g(z + h) - g(z - h) for h in DIFFERENCE * identity]) / (2 * DIFFERENCE)

    def room(z: Array) -> tuple[float, Array]:
        nonlocal last
        if not np.array_equal(x := best.point.x + root @ z, last.x):
            last = f(x, last)
        if not np.isfinite(last.value):
            return -IMPOSSIBLE, -z
        return last.value - best.point.value + radius**2 / 2, last.gradient @ root

    nudge = NUDGE * np.cos(np.arange(len(identity))) / np.sqrt(len(identity))
    se = float(np.linalg.norm(slope(nudge)))
    # From the end of the Wald interval, and scaled so that the curvature is SLSQP's first guess.
    origin, scale = g(nudge), radius / se
    found = minimize(
        lambda z: scale * (g(z) - origin),
        nudge - scale * slope(nudge),
        jac=lambda z: scale * slope(z),
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda z: room(z)[0], "jac": lambda z: room(z)[1]},
        options={"ftol": PRECISION, "maxiter": MAX_STEPS},
    )
    if not found.success:
        raise ConvergenceError(
            "The end of a profile interval was not found, as the data say too little about the "
            "variances. Simplify the random effects, or use bayes_glmm."
        )
    return limit if g(found.x) - limit < AT_LIMIT * se else g(found.x)
