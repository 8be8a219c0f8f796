"""Profile-likelihood intervals for any smooth function of a likelihood's parameters.

The interval holds the function's values over the region where twice the fall in log-likelihood is
under the chi-square quantile. So each end is a constrained search, and no profile is traced.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from ..arrays import Array
from ..checks import tail_area
from ..environment import one_thread
from ..errors import ConvergenceError
from .parameters import Likelihood, Point
from .search import Maximum, spread

Function = Callable[[Array], float]

# These four are in standard errors.
PRECISION = 1e-6  # of an end
AT_LIMIT = 2e-5  # an end so near its limit is there, but for the search's precision
NUDGE = 0.1  # a zero SD is a stationary point, which a search that began on it would never leave
DIFFERENCE = 1e-5  # the step for the function's derivatives
STRAIGHT = 0.95  # a cosine: a function whose slope turns further may have several local ends
OTHER_STARTS = 3  # to try then; each costs as much as the first
IMPOSSIBLE = 1e6  # a finite fall in log-likelihood, from which the search can step back
MAX_SEARCHES, MAX_STEPS = 12, 30  # one search of eight steps is usual


@one_thread
def profile_interval(
    likelihood: Likelihood,
    best: Maximum,
    function: Function,
    level: float,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> tuple[float, float]:
    """The interval for `function(x)`, whose values cannot pass `limits`.

    The function should be cheap, and smooth at its limits: a variance, not an SD.
    """
    # With x = centre + root z the region is nearly a ball. The identity bounds flat directions.
    radius, centre, last = -special.ndtri(tail_area(level)), best.point.x, best.point
    root = spread(best.information + np.eye(len(centre)))

    def room(z: Array) -> Point:
        """How much further the log-likelihood may fall."""
        nonlocal last
        if not np.array_equal(x := centre + root @ z, last.x):
            last = likelihood(x, last)
        if not np.isfinite(last.value):
            return Point(z, -IMPOSSIBLE, -z)
        return Point(z, last.value - best.point.value + radius**2 / 2, last.gradient @ root)

    least = partial(_least, room, radius, len(centre))
    lower = least(lambda z: function(centre + root @ z), limits[0])
    return lower, -least(lambda z: -function(centre + root @ z), -limits[1])


def _least(
    room: Callable[[Array], Point], radius: float, n: int, g: Function, limit: float
) -> float:
    """Search from the end of the Wald interval and, if g is far from linear, from some axes."""
    nudge = NUDGE * np.cos(np.arange(n)) / np.sqrt(n)
    downhill = -_unit(_slope(g, nudge))
    value, z = _descend(room, radius, g, limit, nudge + radius * downhill)
    if value > limit and -downhill @ _unit(_slope(g, z)) < STRAIGHT:
        axes = nudge + radius * np.vstack([np.eye(n), -np.eye(n)])
        for start in sorted(axes, key=g)[:OTHER_STARTS]:
            with suppress(ConvergenceError):
                value = min(value, _descend(room, radius, g, limit, start)[0])
    return value


def _descend(
    room: Callable[[Array], Point], radius: float, g: Function, limit: float, z: Array
) -> tuple[float, Array]:
    """A local minimum of g where there is room. Each search keeps to a box, lest x overflow."""
    from scipy.optimize import Bounds, minimize

    def scaled(origin: float, scale: float, z: Array) -> tuple[float, Array]:
        return scale * (g(z) - origin), scale * _slope(g, z)

    inside: Any = {
        "type": "ineq",
        "fun": lambda z: room(z).value,
        "jac": lambda z: room(z).gradient,
    }
    for _ in range(MAX_SEARCHES):
        se = np.linalg.norm(
            [max(abs(g(z + e) - g(z)), abs(g(z - e) - g(z))) for e in np.eye(len(z))]
        )
        reach = 2 * radius + np.abs(z).max()
        found = minimize(
            partial(scaled, g(z), float(radius / se)),  # so that SLSQP's first curvature is right
            z,
            jac=True,
            method="SLSQP",
            bounds=Bounds(z - reach, z + reach),
            constraints=inside,
            options={"ftol": PRECISION, "maxiter": MAX_STEPS},
        )
        z, moved = found.x, np.abs(found.x - z).max()
        if g(z) - limit < AT_LIMIT * se and room(z).value > -AT_LIMIT:
            return limit, z
        if found.success and not np.isclose(moved, reach):
            return g(z), z
    raise ConvergenceError(
        "The end of a profile interval was not found, as the data say too little about the "
        "variances. Simplify the random effects, or use bayes_glmm."
    )


def _slope(g: Function, z: Array) -> Array:
    return np.array([g(z + h) - g(z - h) for h in DIFFERENCE * np.eye(len(z))]) / (2 * DIFFERENCE)


def _unit(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1)
