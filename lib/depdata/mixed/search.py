"""Maximize a log-likelihood from its analytic gradient, and confirm the maximum.

SciPy's BFGS would take a third longer, as it cannot keep what it learnt of the curvature from one
quadrature rule to the next, and the standard errors need that curvature anyway.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..errors import ConvergenceError
from .parameters import Likelihood, Point

SETTLED = 1e-6  # the squared distance to the maximum, in standard errors, before one last step
FLAT = 1e-6  # less curvature than this is rounding error
STEPS_BETWEEN_CHECKS = 10  # after these, the updated curvature is replaced by the true one
SCORING_STEPS = 12
PROBE = 3e-4  # the step, in standard errors, over which the gradient is differenced
LEAST_RISE = 1e-3  # a step must gain this share of what the gradient promised
LEAST_CURVATURE = 0.2  # an update may not shrink the curvature along a step below this share


@dataclass(frozen=True)
class Maximum:
    point: Point
    information: Array  # minus the Hessian


def score(f: Likelihood, here: Point, max_iter: int) -> Maximum:
    """Maximize a likelihood whose rough information is good enough for Newton's method itself.

    With plenty of data this ends in a few steps. If it does not, `maximize` takes over.
    """
    information, n_steps = np.eye(len(here.x)), min(SCORING_STEPS, max_iter)
    for _ in range(n_steps):
        if here.rough_information is None:
            break
        information = here.rough_information()
        step = covariance(information) @ here.gradient
        if here.gradient @ step < SETTLED:
            if np.linalg.eigvalsh(information)[0] > FLAT:
                return Maximum(_last_step(here, step), information)
            break
        if not (higher := _line_search(f, here, step)):
            break
        here = higher
    return maximize(f, here, information, max_iter - n_steps)


def maximize(
    f: Likelihood, here: Point, information: Array, max_iter: int, confirm: bool = True
) -> Maximum:
    """Take quasi-Newton steps, from a rough `information`.

    With `confirm`, the search ends only when the true curvature agrees that it is at a maximum.
    """
    is_exact, age = False, 0
    for _ in range(max_iter):
        if not (np.isfinite(here.gradient).all() and np.isfinite(information).all()):
            break
        step = covariance(information) @ here.gradient
        if here.gradient @ step >= SETTLED:
            higher = _line_search(f, here, step) if age < STEPS_BETWEEN_CHECKS else None
        else:
            higher = _leave_saddle(f, here, information) if is_exact else None
            if higher is None and (is_exact or not confirm):
                return Maximum(_last_step(here, step), information)
        if higher is not None:
            information = _updated(information, higher.x - here.x, here.gradient - higher.gradient)
            here, is_exact, age = higher, False, age + 1
        elif is_exact:
            break
        else:
            information, is_exact, age = probed(f, here, information), True, 0
    raise ConvergenceError(
        "The likelihood's maximum was not reached, so the fit did not converge. Simplify the "
        "random effects, raise max_iter, or use bayes_glmm, whose priors steady weak data."
    )


def _eigen(information: Array) -> tuple[Array, Array]:
    """Eigenvalues made positive, so that every Newton step goes uphill."""
    values, vectors = np.linalg.eigh(information)
    return np.maximum(np.abs(values), FLAT), vectors


def spread(information: Array) -> Array:
    """A matrix whose columns are independent errors of one standard deviation each."""
    values, vectors = _eigen(information)
    return vectors / np.sqrt(values)


def covariance(information: Array) -> Array:
    values, vectors = _eigen(information)
    return (vectors / values) @ vectors.T


def probed(f: Likelihood, here: Point, rough: Array) -> Array:
    """The true information, from the gradient at some points close by."""
    values, vectors = _eigen(rough)
    longest = 1e-4 * (1 + np.abs(here.x).max())  # where the likelihood is nearly flat
    lengths = np.minimum(PROBE / np.sqrt(values), longest)
    changes = [here.gradient - f(here.x + step, here).gradient for step in (vectors * lengths).T]
    # Of the two estimates of each cross term, favour the one taken over the longer step.
    weighted = changes @ vectors * lengths[:, None]
    rotated = (weighted + weighted.T) / np.add.outer(lengths**2, lengths**2)
    return vectors @ rotated @ vectors.T


def _shortened(step: Array, longest: float) -> Array:
    return step * (longest / max(np.abs(step).max(), longest))


def _last_step(here: Point, step: Array) -> Point:
    """So short a step needs no new evaluation, unless the likelihood is flat and it is long."""
    x, value = here.x + _shortened(step, 0.01), here.value + here.gradient @ step / 2
    return replace(here, x=x, value=value)


def _line_search(f: Likelihood, here: Point, step: Array) -> Point | None:
    step, rounding = _shortened(step, 1 + np.abs(here.x).max() / 2), 1e-9 * abs(here.value) + 1e-7
    for _ in range(12):
        there = f(here.x + step, here)
        if there.value > here.value + LEAST_RISE * (here.gradient @ step) - rounding:
            return there
        step = step / 3
    return None


def _leave_saddle(f: Likelihood, here: Point, information: Array) -> Point | None:
    """A zero SD is always a stationary point. If it is not a maximum, step off it."""
    values, vectors = np.linalg.eigh(information)
    for length in (0.5, -0.5, 0.1, -0.1, 0.02, -0.02) if values[0] < -FLAT else ():
        there = f(here.x + length * vectors[:, 0], here)
        if there.value > here.value + SETTLED:
            return there
    return None


def _updated(information: Array, step: Array, change: Array) -> Array:
    """The BFGS update, damped by Powell's rule so that it stays positive definite."""
    values, vectors = _eigen(information)
    information = (vectors * values) @ vectors.T
    expected = information @ step
    curvature, found = step @ expected, step @ change
    if found < LEAST_CURVATURE * curvature:
        share = (1 - LEAST_CURVATURE) * curvature / (curvature - found)
        change = share * change + (1 - share) * expected
    gained = np.outer(change, change) / (step @ change)
    return information + gained - np.outer(expected, expected) / curvature
