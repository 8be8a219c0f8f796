"""The exact likelihood of a Gaussian mixed model, with beta and sigma profiled out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Array
from .linear import LinearFit, LinearModel
from .parameters import Layout, Parameters, Point

NONE = np.zeros(0)


@dataclass(frozen=True)
class GaussianLikelihood:
    """A function of Lambda, which here is relative to sigma; the restricted one if `reml`."""

    linear: LinearModel
    layout: Layout
    reml: bool
    units: Array  # (q, 1): x holds each row of Lambda in these, so that its entries are near one

    @property
    def residual_df(self) -> int:
        n, columns = self.linear.M.shape
        return n - self.reml * (columns - 1)

    def Lambda(self, x: Array) -> Array:
        return self.units * self.layout.unpack(x).Lambda

    def x(self, Lambda: Array) -> Array:
        return self.layout.pack(Parameters(NONE, Lambda / self.units, NONE))

    def variance(self, fit: LinearFit) -> float:
        """The best sigma^2 for this Lambda."""
        return fit.squares / self.residual_df

    def value(self, fit: LinearFit) -> float:
        of_sigma = self.residual_df * (1 + np.log(2 * np.pi * self.variance(fit)))
        return float(-(fit.log_det(self.reml) + of_sigma) / 2)

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        fit = self.linear.solve(self.Lambda(x))
        if not (fit.squares > 0 and np.isfinite(fit.H.log_det)):
            return Point.impossible(x)
        slope = -(fit.log_det_slope(self.reml) + fit.squares_slope() / self.variance(fit)) / 2
        gradient = (2 * self.units * slope @ self.Lambda(x))[self.layout.free]
        return Point(x, self.value(fit), gradient, fit, partial(self._information, fit, slope))

    def _information(self, fit: LinearFit, slope: Array) -> Array:
        """The average information, less what sigma takes and what Sigma's bend in Lambda does."""
        steps, variance = self.units * self.layout.unit_steps(), self.variance(fit)
        changes = changes_in_Sigma(fit.Lambda, steps)
        with_sigma = (changes * fit.squares_slope()).sum(axis=(1, 2)) / variance
        of_sigma = np.outer(with_sigma, with_sigma) / (2 * self.residual_df)
        bend = 2 * np.einsum("kab,lab->kl", slope @ steps, steps)  # tr(step' slope step)
        return fit.average_information(changes) / variance - of_sigma - bend


def changes_in_Sigma(Lambda: Array, steps: Array) -> Array:
    """What each of some small steps in Lambda does to Lambda Lambda'."""
    half = steps @ Lambda.T
    return half + half.mT
