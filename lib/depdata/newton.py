"""Maximize a log-likelihood from its analytic gradient, and confirm the maximum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .common import Array, ConvergenceError

Objective = Callable[[Array], tuple[float, Array]]

# On the squared distance to the maximum, in standard errors, before one last Newton step.
TOLERANCE = 1e-6
FLAT = 1e-6
STEPS_BETWEEN_CHECKS = 10


@dataclass(frozen=True)
class Maximum:
    x: Array
    value: float
    information: Array  # minus the Hessian


def _eigen(information: Array) -> tuple[Array, Array]:
    """Eigenvalues made positive, so that every Newton step goes uphill."""
    values, vectors = np.linalg.eigh(information)
    return np.maximum(np.abs(values), FLAT), vectors


def covariance(information: Array) -> Array:
    values, vectors = _eigen(information)
    return (vectors / values) @ vectors.T


def _information(f: Objective, x: Array, gradient: Array, rough: Array) -> Array:
    """Difference the gradient over a small fraction of a standard error in each direction."""
    values, vectors = _eigen(rough)
    lengths = np.minimum(3e-4 / np.sqrt(values), 1e-4 * (1 + np.abs(x).max()))
    changes = np.array([gradient - f(x + step)[1] for step in (vectors * lengths).T]) @ vectors
    # Of the two estimates of each cross term, favour the one taken over the longer step.
    weighted = changes * lengths[:, None]
    return vectors @ ((weighted + weighted.T) / np.add.outer(lengths**2, lengths**2)) @ vectors.T


def maximize(
    f: Objective,
    x: Array,
    information: Array,
    max_iter: int,
    *,
    start: tuple[float, Array] | None = None,
    confirm: bool = True,
) -> Maximum:
    """Take quasi-Newton steps from a rough `information`; `start` is f(x), if already known.

    With `confirm`, it stops only when the true curvature agrees that x is a maximum.
    """
    value, gradient = start or f(x)
    exact, age = False, 0
    for _ in range(max_iter):
        if not (np.isfinite(gradient).all() and np.isfinite(information).all()):
            break
        step = covariance(information) @ gradient
        distance = float(gradient @ step)
        settled = distance < TOLERANCE
        found = None
        if settled and exact:
            found = _leave_saddle(f, x, value, information)
        if settled and (exact or not confirm) and found is None:
            return Maximum(x + _shortened(step, 0.01), value + distance / 2, information)
        if not settled and age < STEPS_BETWEEN_CHECKS:
            found = _line_search(f, x, value, gradient, _shortened(step, 1 + np.abs(x).max() / 2))
        if found is None:
            if exact:
                break
            information, exact, age = _information(f, x, gradient, information), True, 0
            continue
        information = _updated(information, found[0] - x, gradient - found[2])
        (x, value, gradient), exact, age = found, False, age + 1
    raise ConvergenceError(
        "The likelihood's maximum was not reached, so the fit did not converge. Simplify the "
        "random effects, raise max_iter, or use bayes_glmm, whose priors steady weak data."
    )


def _shortened(step: Array, longest: float) -> Array:
    return step * (longest / max(np.abs(step).max(), longest))


def _line_search(
    f: Objective, x: Array, value: float, gradient: Array, step: Array
) -> tuple[Array, float, Array] | None:
    rounding = 1e-9 * abs(value) + 1e-7
    for _ in range(12):
        new_value, new_gradient = f(x + step)
        if new_value > value + 1e-3 * (gradient @ step) - rounding:
            return x + step, new_value, new_gradient
        step = step / 3
    return None


def _leave_saddle(
    f: Objective, x: Array, value: float, information: Array
) -> tuple[Array, float, Array] | None:
    """A zero SD is always a stationary point. If it is not a maximum, step off it."""
    values, vectors = np.linalg.eigh(information)
    if values[0] < -FLAT:
        for length in (0.5, -0.5, 0.1, -0.1, 0.02, -0.02):
            there = x + length * vectors[:, 0]
            new_value, new_gradient = f(there)
            if new_value > value + TOLERANCE:
                return there, new_value, new_gradient
    return None


def _updated(information: Array, step: Array, change: Array) -> Array:
    """The BFGS update, damped by Powell's rule so that it stays positive definite."""
    values, vectors = _eigen(information)
    information = (vectors * values) @ vectors.T
    expected = information @ step
    curvature, found = step @ expected, step @ change
    if found < 0.2 * curvature:
        share = 0.8 * curvature / (curvature - found)
        change = share * change + (1 - share) * expected
    gained = np.outer(change, change) / (step @ change)
    return information + gained - np.outer(expected, expected) / curvature
