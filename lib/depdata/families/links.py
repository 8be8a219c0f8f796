"""Link functions g, with their inverses h and their averages over a normal random effect."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from ..arrays import Array

LARGEST_EXPONENT = 700  # exp overflows at 710
LARGEST_LOG_MEAN = 200  # so that a mean can be cubed
# Linear predictors past which a probability is within 1e-13 of 0 or 1.
CERTAIN_LOGIT, CERTAIN_PROBIT = 30, 7.5


class Link(ABC):
    name: str
    latent_variance: float | None = None  # of the normal distribution that best mimics its inverse
    gives_ratios = False  # whether exp(coefficient) is a ratio of odds or of means

    @abstractmethod
    def __call__(self, mu: Array) -> Array:
        """The linear predictor g(mu)."""

    @abstractmethod
    def inverse(self, eta: Array) -> Array:
        """The mean h(eta)."""

    @abstractmethod
    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        """h(eta) and h'(eta), kept just inside their range so that variances stay positive."""

    @abstractmethod
    def marginal(self, eta: Array, variance: Array) -> Array:
        """g(E h(eta + u)) for u ~ Normal(0, variance)."""


class Identity(Link):
    name = "identity"

    def __call__(self, mu: Array) -> Array:
        return mu

    def inverse(self, eta: Array) -> Array:
        return eta

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        return eta, np.ones_like(eta)

    def marginal(self, eta: Array, variance: Array) -> Array:
        return eta


class Log(Link):
    name = "log"
    gives_ratios = True

    def __call__(self, mu: Array) -> Array:
        return np.log(mu)

    def inverse(self, eta: Array) -> Array:
        return np.exp(np.minimum(eta, LARGEST_LOG_MEAN))

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        mu = self.inverse(np.maximum(eta, -LARGEST_LOG_MEAN))
        return mu, mu

    def marginal(self, eta: Array, variance: Array) -> Array:
        return eta + variance / 2


class Logit(Link):
    name = "logit"
    gives_ratios = True
    latent_variance = 2.9

    def __call__(self, mu: Array) -> Array:
        return special.logit(mu)

    def inverse(self, eta: Array) -> Array:
        return 1 / (1 + np.exp(np.minimum(-eta, LARGEST_EXPONENT)))

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        mu = 1 / (1 + np.exp(-eta.clip(-CERTAIN_LOGIT, CERTAIN_LOGIT)))
        return mu, mu * (1 - mu)

    def marginal(self, eta: Array, variance: Array) -> Array:
        # No closed form. The trapezoid rule is good to 1e-9 with steps under one logit.
        sd = np.sqrt(variance)
        step = 0.9 / max(sd.max(initial=0), 1.5)
        nodes = step * np.arange(-(CERTAIN_PROBIT // step), CERTAIN_PROBIT // step + 1)
        weights = np.exp(-(nodes**2) / 2)
        # By symmetry, average the smaller of the two probabilities, which keeps its digits.
        low = -np.minimum(np.abs(eta), LARGEST_LOG_MEAN)
        smaller = sum(w * self.inverse(low + sd * x) for x, w in zip(nodes, weights, strict=True))
        return np.copysign(self(smaller / weights.sum()), eta)


class Probit(Link):
    name = "probit"
    latent_variance = 1.0

    def __call__(self, mu: Array) -> Array:
        return special.ndtri(mu)

    def inverse(self, eta: Array) -> Array:
        return special.ndtr(eta)

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        eta = eta.clip(-CERTAIN_PROBIT, CERTAIN_PROBIT)
        return special.ndtr(eta), np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)

    def marginal(self, eta: Array, variance: Array) -> Array:
        return eta / np.sqrt(1 + variance)
