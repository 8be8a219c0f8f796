"""Successes in trials, or a yes or no, under the logit and probit links."""

from typing import Any

import numpy as np
from scipy import special

from ..arrays import Array
from ..design import Design
from ..design.columns import check_counts
from ..errors import listing
from .base import Discrete
from .links import LARGEST_EXPONENT, Logit, Probit


class Binomial(Discrete):
    name = "binomial"
    takes_trials = True
    largest_sd = 25  # by then almost every cluster has probability 0 or 1

    def check(self, design: Design) -> None:
        super().check(design)
        name, y = design.response, design.y
        if design.has_trials:
            check_counts(name, y, "Give the number of successes, not their proportion.")
            if too_many := np.count_nonzero(y > design.trials):
                raise ValueError(
                    f"Column {name!r} has more successes than trials in {too_many} rows. "
                    "trials= must name the total of successes and failures."
                )
        elif (bad := (y < 0) | (y > 1) if design.has_weights else (y != 0) & (y != 1)).any():
            raise ValueError(
                f"A binary response must be 0 or 1, but column {name!r} has "
                f"{listing(np.unique(y[bad]))}. Recode it or, if it counts successes, name the "
                "column of totals in trials=. In gee, a proportion needs its totals in weights=."
            )

    def edges(self, y: Array, n: Array) -> Array:
        return (y == n).astype(float) - (y == 0)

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

    def distribution(self, n: Array, mu: Array, dispersion: Any) -> Any:
        from scipy.stats import binom

        return binom(n, mu)

    def draw(self, rng: np.random.Generator, mu: Array, n: Array, dispersion: Array) -> Array:
        return rng.binomial(n.astype(int), mu)


class BinomialLogit(Binomial):
    link = Logit()
    stan_code = 2

    def residual_variance(self, mean: float, dispersion: Array | float) -> float:
        return np.pi**2 / 3  # of the logistic variable whose sign is the outcome

    def kernel(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        eta = np.minimum(eta, LARGEST_EXPONENT)
        one_plus_odds = 1 + np.exp(eta)
        return y * eta - n * np.log(one_plus_odds), n / one_plus_odds - (n - y)

    def derivatives(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array, Array]:
        mu = self.link.inverse(eta)
        expected = n * mu
        weight = expected * (1 - mu)
        return y - expected, weight, weight * (1 - 2 * mu)


class BinomialProbit(Binomial):
    link = Probit()
    stan_code = 3

    def residual_variance(self, mean: float, dispersion: Array | float) -> float:
        return 1.0  # of the normal variable whose sign is the outcome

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
