"""The exact likelihood of a Gaussian mixed model, with beta and sigma profiled out."""

from dataclasses import dataclass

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
    n_obs: int
    reml: bool
    units: Array  # (q, 1): x holds each row of Lambda in these, so that its entries are near one

    @property
    def residual_df(self) -> int:
        return self.n_obs - self.reml * (len(self.linear.within) - 1)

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
        slope = -(fit.log_det_slope(self.reml) + fit.squares_slope() / self.variance(fit)) / 2
        gradient = self.units * (2 * slope @ fit.Lambda)
        return Point(x, self.value(fit), gradient[self.layout.free])
