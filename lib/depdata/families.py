"""Response distributions: variance functions for GEE, log densities for mixed models.

Throughout, `y` counts the successes in `n` trials for a binomial response, and `n` is 1 otherwise.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from .common import Array, check_choice
from .links import Identity, Link, Log, Logit, Probit


class Family(ABC):
    name: str
    link: Link

    @abstractmethod
    def variance(self, mu: Array) -> Array:
        """The variance function v(mu)."""

    @abstractmethod
    def starting_mean(self, y: Array, n: Array) -> Array:
        """The data, moved inside the range of the mean."""

    @abstractmethod
    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        """The part of the log density that involves eta, and its derivative, the score."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        """Random responses; `dispersion` is the Gaussian SD or the negative binomial shape."""

    def quasi_likelihood(self, y: Array, n: Array, eta: Array) -> Array:
        return self.kernel(y, n, eta)[0]

    def standardize(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        """d mu / d eta and y - mu, each over the response's SD; the second is Pearson's r."""
        mu, slope = self.link.mean_and_slope(eta)
        precision = np.sqrt(n / self.variance(mu))
        return slope * precision, (y / n - mu) * precision


class Gaussian(Family):
    name = "gaussian"
    link = Identity()

    def variance(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def starting_mean(self, y: Array, n: Array) -> Array:
        return y

    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        return -((y - eta) ** 2) / 2, y - eta

    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        return rng.normal(mu, dispersion)


class Discrete(Family):
    """A family whose mixed model needs quadrature, and so more derivatives."""

    @abstractmethod
    def constant(self, y: Array, n: Array) -> Array:
        """The log density minus the kernel."""

    @abstractmethod
    def derivatives(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array, Array]:
        """The score, the weight (minus the score's derivative) and the weight's derivative."""


class Binomial(Discrete):
    name = "binomial"

    def variance(self, mu: Array) -> Array:
        return mu * (1 - mu)

    def starting_mean(self, y: Array, n: Array) -> Array:
        return (y + 0.25) / (n + 0.5)

    def constant(self, y: Array, n: Array) -> Array:
        constant = np.zeros_like(y)
        mixed = (y > 0) & (y < n)
        y, n = y[mixed], n[mixed]
        constant[mixed] = -np.log1p(n) - special.betaln(y + 1, n - y + 1)
        return constant

    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        return rng.binomial(n.astype(int), mu)


class BinomialLogit(Binomial):
    link = Logit()

    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        eta = np.minimum(eta, 700)
        one_plus_odds = 1 + np.exp(eta)
        return y * eta - n * np.log(one_plus_odds), n / one_plus_odds - (n - y)

    def derivatives(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu = self.link.inverse(eta)
        expected = n * mu
        weight = expected * (1 - mu)
        return y - expected, weight, weight * (1 - 2 * mu)


class BinomialProbit(Binomial):
    link = Probit()

    @staticmethod
    def _tails(eta: Array) -> tuple[Array, Array, Array, Array]:
        """The logs of Phi(-|eta|) and Phi(|eta|), then the normal density over each of those."""
        scaled, log_density = special.erfcx(np.abs(eta) / np.sqrt(2)) / 2, -(eta**2) / 2
        density = np.exp(log_density)
        large = 1 - scaled * density
        ratios = 1 / (np.sqrt(2 * np.pi) * scaled), density / (np.sqrt(2 * np.pi) * large)
        return np.log(scaled) + log_density, np.log(large), *ratios

    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        log_small, log_large, small, large = self._tails(eta)
        sign = np.copysign(1, eta)
        likely = n / 2 + sign * (y - n / 2)  # outcomes of the more probable kind
        unlikely = n - likely
        return unlikely * log_small + likely * log_large, sign * (likely * large - unlikely * small)

    def derivatives(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array, Array]:
        def of_log_phi(x: Array, ratio: Array) -> Array:
            weight = ratio * (x + ratio)
            return np.stack([ratio, weight, ratio - weight * (x + 2 * ratio)])

        (small, large), sign, size = self._tails(eta)[2:], np.copysign(1, eta), np.abs(eta)
        likely = n / 2 + sign * (y - n / 2)
        up, down = likely * of_log_phi(size, large), (n - likely) * of_log_phi(-size, small)
        return sign * (up[0] - down[0]), up[1] + down[1], sign * (up[2] - down[2])


def _for_each_count(y: Array, function: Callable[[Array], Array]) -> Array:
    """Apply a slow special function once to each distinct value, since counts repeat."""
    codes, counts = pd.factorize(y.ravel())
    return function(counts)[codes].reshape(y.shape)


class Counts(Discrete):
    link = Log()

    def starting_mean(self, y: Array, n: Array) -> Array:
        return y + 0.25


class Poisson(Counts):
    name = "poisson"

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

    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        return rng.poisson(np.minimum(mu, 1e18))


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """Variance mu + mu^2 / shape. Below, p = mu / (mu + shape) and q = 1 - p."""

    shape: float = 1.0
    name = "negbin"

    @staticmethod
    def largest_shape(y: Array) -> float:
        """Past this shape the extra variance is under 0.1%, and the model is Poisson."""
        return 1e3 * max(y.mean(), 10)

    def variance(self, mu: Array) -> Array:
        return mu + mu**2 / self.shape

    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        odds = self.link.inverse(np.maximum(eta, -200)) / self.shape
        value = -y * np.log1p(1 / odds) - self.shape * np.log1p(odds)
        return value, (y - self.shape * odds) / (1 + odds)

    def constant(self, y: Array, n: Array) -> Array:
        return _for_each_count(
            y, lambda k: -special.betaln(k + 1, self.shape) - np.log(k + self.shape)
        )

    def _shares(self, eta: Array) -> tuple[Array, Array]:
        mu = self.link.inverse(eta)
        return mu / (mu + self.shape), self.shape / (mu + self.shape)

    def derivatives(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array, Array]:
        p, q = self._shares(eta)
        weight = (y + self.shape) * p * q
        return y * q - self.shape * p, weight, weight * (q - p)

    def shape_score(self, y: Array, eta: Array) -> Array:
        """The derivative of the kernel with respect to log(shape)."""
        mu, shape = self.link.inverse(eta), self.shape
        return shape * ((mu - y) / (mu + shape) - np.log1p(mu / shape))

    def constant_shape_score(self, y: Array) -> Array:
        """The same for the constant."""
        at_zero = special.digamma(self.shape)
        return _for_each_count(
            y, lambda k: self.shape * (special.digamma(k + self.shape) - at_zero)
        )

    def shape_derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The derivatives of the score and of the weight with respect to log(shape)."""
        p, q = self._shares(eta)
        return p * (y * q - self.shape * p), p * q * (self.shape - (y + self.shape) * (q - p))

    def refitted(self, y: Array, eta: Array, weights: Array) -> "NegativeBinomial":
        """The member whose shape maximizes the weighted likelihood at these means."""
        from scipy.optimize import brentq

        @cache
        def score(log_shape: float) -> float:
            member = NegativeBinomial(np.exp(log_shape))
            return float(weights @ (member.shape_score(y, eta) + member.constant_shape_score(y)))

        largest, here = np.log(self.largest_shape(y)), np.log(self.shape)
        direction = 1 if score(here) > 0 else -1
        for reach in (0.02, 1, 4, 30):
            there = np.clip(here + direction * reach, -12, largest)
            if direction * score(there) <= 0:
                there = brentq(score, here, there, xtol=1e-10)
                break
        return NegativeBinomial(float(np.exp(there)))

    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        shape = np.minimum(dispersion, 1e15)
        return Poisson().draw(rng, rng.gamma(shape, mu / shape), n, dispersion)


FAMILIES: dict[str, dict[str, Family]] = {
    "gaussian": {"identity": Gaussian()},
    "binomial": {"logit": BinomialLogit(), "probit": BinomialProbit()},
    "poisson": {"log": Poisson()},
    "negbin": {"log": NegativeBinomial()},
}


def find_family(family: str, link: str | None) -> Family:
    """The family with this name and link; the first link listed is the default."""
    check_choice("family", family, FAMILIES)
    links = FAMILIES[family]
    if link is None:
        return next(iter(links.values()))
    check_choice(f"With family={family!r}, link", link, links)
    return links[link]
