"""Counts under the log link: Poisson, and negative binomial."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..arrays import Array
from ..design import Design
from ..design.columns import check_counts
from .base import Discrete
from .links import LARGEST_LOG_MEAN, Log

SMALLEST_LOG_SHAPE = -12  # by then almost every count is zero
LARGEST_DRAW = 1e15  # NumPy's generators fail not far above this


def _for_each_count(y: Array, function: Callable[[Array], Array]) -> Array:
    """Apply a slow special function once to each distinct value, since counts repeat."""
    codes, counts = pd.factorize(y.ravel())
    return function(counts)[codes].reshape(y.shape)


class Counts(Discrete):
    link = Log()

    def check(self, design: Design) -> None:
        super().check(design)
        remedy = "For a rate, model the count and add offset(log(exposure))."
        check_counts(design.response, design.y, remedy)

    def edges(self, y: Array, n: Array) -> Array:
        return -(y == 0).astype(float)

    def starting_mean(self, y: Array, n: Array) -> Array:
        return y + 0.25

    def residual_variance(self, mean: float, dispersion: Array | float) -> Array | float:
        """The variance of the log of a log-normal variable with a count's mean and variance."""
        return np.log1p(self.variance(np.asarray(mean)) / mean**2)


class Poisson(Counts):
    name = "poisson"
    stan_code = 4

    def variance(self, mu: Array) -> Array:
        return mu

    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        # Measured from mu = y, so that large counts do not cancel each other's digits.
        score = y - self.link.inverse(eta)
        return y * (eta - np.log(np.maximum(y, 1))) + score, score

    def constant(self, y: Array, n: Array) -> Array:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)

    def quasi_likelihood(self, y: Array, n: Array, eta: Array) -> Array:
        return y * eta - self.link.inverse(eta)

    def derivatives(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu = self.link.inverse(eta)
        return y - mu, mu, mu

    def distribution(self, n: Array, mu: Array, dispersion: Any) -> Any:
        from scipy.stats import poisson

        return poisson(mu)

    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        return rng.poisson(np.minimum(mu, LARGEST_DRAW))


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """Variance mu + mu^2 / shape. Below, p = mu / (mu + shape) and q = 1 - p."""

    shape: float = 1.0
    name = "negbin"
    stan_code = 5
    dispersion = "shape"

    def with_log_shape(self, log_shape: Array) -> "NegativeBinomial":
        return NegativeBinomial(float(np.exp(log_shape.item())))

    def limit(self) -> Poisson:
        return Poisson()

    def largest_shape(self, y: Array) -> float:
        """Past this shape the extra variance is under 0.1%, and the model is Poisson."""
        return 1e3 * max(y.mean(), 10)

    def variance(self, mu: Array) -> Array:
        return mu + mu**2 / self.shape

    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        odds = self.link.inverse(np.maximum(eta, -LARGEST_LOG_MEAN)) / self.shape
        value = -y * np.log1p(1 / odds) - self.shape * np.log1p(odds)
        return value, (y - self.shape * odds) / (1 + odds)

    def constant(self, y: Array, n: Array) -> Array:
        return _for_each_count(
            y, lambda k: -special.betaln(k + 1, self.shape) - np.log(k + self.shape)
        )

    def log_likelihood(self, y: Array, n: Array, eta: Array, dispersion: Array) -> Array:
        constant = -special.betaln(y + 1, dispersion) - np.log(y + dispersion)
        log_odds = eta - np.log(dispersion)
        return constant + y * log_odds - (y + dispersion) * np.logaddexp(0, log_odds)

    def residual_variance(self, mean: float, dispersion: Array | float) -> Array | float:
        return np.log1p(1 / mean + 1 / dispersion)

    def _shares(self, eta: Array) -> tuple[Array, Array]:
        mu = self.link.inverse(eta)
        return mu / (mu + self.shape), self.shape / (mu + self.shape)

    def derivatives(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array, Array]:
        p, q = self._shares(eta)
        weight = (y + self.shape) * p * q
        return y * q - self.shape * p, weight, weight * (q - p)

    def shape_score(self, y: Array, eta: Array) -> Array:
        mu, shape = self.link.inverse(eta), self.shape
        return shape * ((mu - y) / (mu + shape) - np.log1p(mu / shape))

    def constant_shape_score(self, y: Array) -> Array:
        at_zero = special.digamma(self.shape)
        return _for_each_count(
            y, lambda k: self.shape * (special.digamma(k + self.shape) - at_zero)
        )

    def shape_derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        p, q = self._shares(eta)
        return p * (y * q - self.shape * p), p * q * (self.shape - (y + self.shape) * (q - p))

    def refitted(self, y: Array, eta: Array, weights: Array) -> "NegativeBinomial":
        from scipy.optimize import brentq

        @cache
        def score(log_shape: float) -> float:
            member = NegativeBinomial(np.exp(log_shape))
            return float(weights @ (member.shape_score(y, eta) + member.constant_shape_score(y)))

        largest, here = np.log(self.largest_shape(y)), np.log(self.shape)
        direction = 1 if score(here) > 0 else -1
        for reach in (0.02, 1, 4, 30):  # The last shape is usually close.
            there = np.clip(here + direction * reach, SMALLEST_LOG_SHAPE, largest)
            if direction * score(there) <= 0:
                there = brentq(score, here, there, xtol=1e-10)
                break
        return NegativeBinomial(float(np.exp(there)))

    def distribution(self, n: Array, mu: Array, dispersion: Any) -> Any:
        from scipy.stats import nbinom

        if np.isinf(dispersion):
            return self.limit().distribution(n, mu, dispersion)
        return nbinom(dispersion, dispersion / (dispersion + mu))

    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        shape = np.minimum(dispersion, LARGEST_DRAW)
        return Poisson().draw(rng, rng.gamma(shape, mu / shape), n, dispersion)
