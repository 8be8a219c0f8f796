"""The normal distribution, with variance sigma^2 whatever the mean."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..design import Design
from .base import Family
from .links import Identity


class Gaussian(Family):
    name = "gaussian"
    link = Identity()
    stan_code = 1
    dispersion = "sigma"
    is_linear = True

    def check(self, design: Design) -> None:
        """Any number will do."""

    def edges(self, y: Array, n: Array) -> Array:
        return np.zeros_like(y)

    def variance(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def starting_mean(self, y: Array, n: Array) -> Array:
        return y

    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        return -((y - eta) ** 2) / 2, y - eta

    def log_likelihood(self, y: Array, n: Array, eta: Array, dispersion: Array) -> Array:
        return -(((y - eta) / dispersion) ** 2 + np.log(2 * np.pi * dispersion**2)) / 2

    def residual_variance(self, mean: float, dispersion: Array | float) -> Array | float:
        return dispersion**2

    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        return rng.normal(mu, dispersion)

    def normal_scores(self, y: Array, n: Array, mu: Array, dispersion: Any, u: Array) -> Array:
        return (y - mu) / dispersion
