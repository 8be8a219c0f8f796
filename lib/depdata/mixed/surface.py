"""A mixed model's likelihood with every variance among its parameters, ready to be profiled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Array
from ..environment import one_thread
from ..families import Model
from .gaussian import GaussianLikelihood
from .parameters import Likelihood, Parameters, Point
from .search import Maximum, maximize

MAX_ITER = 100  # these searches start at the maximum, and only measure its curvature
PAST_LARGEST = 100  # this many times the largest shape stands for infinity, and keeps its digits


@dataclass(frozen=True)
class Surface:
    """What a search climbed. Only the Lambda of `in_user_units` is read."""

    likelihood: Any
    best: Maximum
    in_user_units: Callable[[Parameters], Parameters]


@dataclass(frozen=True)
class FullSurface:
    likelihood: Likelihood
    best: Maximum
    variances: Callable[[Array], tuple[Array, float]]  # the user's Lambda, and sigma or the shape


@one_thread
def full_surface(model: Model, surface: Surface) -> FullSurface:
    """Make sigma, or 1 / sqrt(shape), the last entry of x."""
    f, x, information = surface.likelihood, surface.best.point.x, surface.best.information
    zeros = np.zeros(len(model.fixed.names))

    def users(Lambda: Array) -> Array:
        return surface.in_user_units(Parameters(zeros, Lambda, zeros[:0])).Lambda

    def climbed(full: Likelihood, start: Array, rough: Array) -> Maximum:
        return maximize(full, full(start), rough, MAX_ITER)

    if model.family.is_linear:
        unit = np.sqrt(f.variance(f.linear.solve(f.Lambda(x))))
        full: Likelihood = _WithSigma(f, unit)
        best = climbed(full, np.append(x, 0), block_diag(information, 2 * f.residual_df))
        return FullSurface(
            full, best, lambda x: (users((sigma := unit * np.exp(x[-1])) * f.Lambda(x[:-1])), sigma)
        )
    if not model.family.has_shape:
        return FullSurface(f, surface.best, lambda x: (users(f.layout.unpack(x).Lambda), 1.0))
    # A fit with an infinite shape was made in the limiting family, and x has no shape.
    log_shape = f.layout.unpack(x).log_shape
    n, least = len(x) - len(log_shape), 1 / (PAST_LARGEST * model.family.largest_shape(model.y))
    full = _WithInverseShape(replace(f, family=model.family), least)
    start = np.append(x[:n], np.exp(-log_shape / 2).sum())
    best = climbed(full, start, block_diag(information[:n, :n], [len(model.y)]))
    return FullSurface(
        full, best, lambda x: (users(f.layout.unpack(x).Lambda), 1 / (x[-1] ** 2 + 1e-300))
    )


@dataclass(frozen=True)
class _WithSigma:
    """The Gaussian likelihood at any sigma, not only the best: x ends in log(sigma / unit)."""

    profiled: GaussianLikelihood
    unit: float

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        f, variance = self.profiled, (self.unit * np.exp(x[-1])) ** 2
        fit = f.linear.solve(f.Lambda(x[:-1]))
        ratio = f.variance(fit) / variance
        value = f.value(fit) + f.residual_df * (1 + np.log(ratio) - ratio) / 2
        to_Lambda = -(fit.log_det_slope(f.reml) + fit.squares_slope() / variance) @ f.Lambda(x[:-1])
        gradient = [np.vdot(to_Lambda, f.Lambda(entry)) for entry in np.eye(len(x) - 1)]
        return Point(x, value, np.append(gradient, f.residual_df * (ratio - 1)))


@dataclass(frozen=True)
class _WithInverseShape:
    """x ends in 1 / sqrt(shape), so that an infinite shape is an ordinary point, like a zero SD."""

    of_log_shape: Likelihood
    least: float

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        inverse = x[-1] ** 2 + self.least
        point = self.of_log_shape(np.append(x[:-1], -np.log(inverse)), near)
        gradient = np.append(point.gradient[:-1], -2 * x[-1] / inverse * point.gradient[-1])
        return replace(point, x=x, gradient=gradient)
