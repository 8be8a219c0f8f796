"""What the solvers need from a family: a variance function for GEE, a density for mixed models.

Throughout, `y` counts the successes in `n` trials for a binomial response, and `n` is 1 otherwise.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import special

from ..arrays import Array
from ..design import Design
from .links import Link

WIDEST_OFFSET = 60  # on a log scale, far more than any ratio of exposures


class Family(ABC):
    name: str
    link: Link
    stan_code: int | None = None  # its branch in glmm.stan
    dispersion: str | None = None  # what its own parameter is called, if it has one
    shape: float | None = None  # that parameter, if the variance function depends on it
    is_linear = False  # whether least squares is exact, and the linear predictor has y's units
    takes_trials = False
    largest_sd = np.inf  # of a random effect: past it, the estimate counts as infinite

    @abstractmethod
    def check(self, design: Design) -> None:
        """Refuse data that the family cannot produce."""

    @abstractmethod
    def edges(self, y: Array, n: Array) -> Array:
        """-1 where y is the least that it can be, 1 where it is the most, and 0 elsewhere."""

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

    @abstractmethod
    def normal_scores(self, y: Array, n: Array, mu: Array, dispersion: Any, u: Array) -> Array:
        """Quantile residuals. The uniform `u` places each within its jump of the distribution."""

    @abstractmethod
    def log_likelihood(self, y: Array, n: Array, eta: Array, dispersion: Array) -> Array:
        """Each row's log density, with its constants. `eta` and `dispersion` may hold draws."""

    @abstractmethod
    def residual_variance(self, mean: float, dispersion: Array | float) -> Array | float:
        """What a row's own noise adds on the scale of eta, given the responses' `mean`."""

    def quasi_likelihood(self, y: Array, n: Array, eta: Array) -> Array:
        return self.kernel(y, n, eta)[0]

    def standardize(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array]:
        """d mu / d eta and y - mu, each over the response's SD; the second is Pearson's r."""
        mu, slope = self.link.mean_and_slope(eta)
        precision = np.sqrt(n / self.variance(mu))
        return slope * precision, (y / n - mu) * precision

    @property
    def has_shape(self) -> bool:
        return self.shape is not None

    def refitted(self, y: Array, eta: Array, weights: Array) -> "Family":
        """The member whose shape maximizes the weighted likelihood at these means."""
        return self

    def with_log_shape(self, log_shape: Array) -> "Family":
        """The member with this shape, which is an array of length one, or empty if it has none."""
        return self

    def limit(self) -> "Family":
        """The family that it becomes as the shape grows."""
        raise NotImplementedError

    def largest_shape(self, y: Array) -> float:
        """Past this, the shape counts as infinite."""
        return np.inf


class Discrete(Family):
    """A family whose mixed model needs quadrature, and so more derivatives."""

    @abstractmethod
    def constant(self, y: Array, n: Array) -> Array:
        """The log density minus the kernel."""

    @abstractmethod
    def derivatives(self, y: Array, n: Array, eta: Array) -> tuple[Array, Array, Array]:
        """The score, the weight (minus the score's derivative) and the weight's derivative."""

    def check(self, design: Design) -> None:
        if (span := np.ptp(design.rows.offset)) > WIDEST_OFFSET:
            raise ValueError(
                f"The offset spans {span:.3g} on the {self.link.name} scale, and the limit is "
                f"{WIDEST_OFFSET}. An exposure goes in as offset(log(exposure))."
            )

    def distribution(self, n: Array, mu: Array, dispersion: Any) -> Any:
        """SciPy's distribution of the response."""
        raise NotImplementedError

    def normal_scores(self, y: Array, n: Array, mu: Array, dispersion: Any, u: Array) -> Array:
        if (y != np.round(y)).any():
            raise ValueError(
                "Quantile residuals need counts, not proportions. Fit the successes, with trials=."
            )
        law = self.distribution(n, mu, dispersion)
        jump = law.pmf(y)
        below, above = law.cdf(y - 1) + u * jump, law.sf(y) + (1 - u) * jump
        # The smaller tail keeps its digits, so that an outlier's residual stays finite.
        smaller = np.maximum(np.minimum(below, above), np.finfo(float).tiny)
        return np.copysign(special.ndtri(smaller), below - above)

    def log_density(self, y: Array, n: Array, eta: Array) -> Array:
        return self.kernel(y, n, eta)[0] + self.constant(y, n)

    def log_likelihood(self, y: Array, n: Array, eta: Array, dispersion: Array) -> Array:
        return self.log_density(y, n, eta)

    def with_log_shape(self, log_shape: Array) -> "Discrete":
        return self

    # Only a family with a shape needs the rest.

    def shape_score(self, y: Array, eta: Array) -> Array:
        """The derivative of the kernel with respect to log(shape)."""
        raise NotImplementedError

    def constant_shape_score(self, y: Array) -> Array:
        """The same for the constant."""
        raise NotImplementedError

    def shape_derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The same for the score and for the weight."""
        raise NotImplementedError
