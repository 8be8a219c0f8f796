"""The result of `gee`."""

from functools import cached_property

import numpy as np
import pandas as pd

from . import sandwich
from .common import Array
from .design import Design
from .estimating import TOLERANCE, Solution, linear_predictor, solve_glm
from .families import NegativeBinomial
from .fit import WaldFit, quadratic_form
from .sandwich_df import Leverages

AT_LIMIT = 0.999  # the largest shape, but for the rounding of its logarithm
STANDARD_ERRORS = {
    "corrected": "corrected sandwich, t reference",
    "robust": "plain sandwich, normal reference",
    "naive": "model-based, normal reference",
}


class GEEFit(WaldFit):
    """A marginal model fitted by `gee`.

    Attributes
    ----------
    coef, se, cov
        The coefficients in the user's units, their standard errors and their covariance.
    n_obs, n_clusters, n_dropped
        The numbers of rows used, of clusters, and of rows dropped.
    alpha
        The working correlation used: a number (for AR(1), at a lag of one unit of `time`) or, if
        unstructured, a Series indexed by pair of occasions.
    alpha_note
        None if `alpha` is geepack's estimate, and otherwise why it is not and how it was made.
    scale
        The mean squared Pearson residual.
    shape
        The negative binomial shape (infinite without overdispersion), or None.
    """

    def __init__(
        self,
        design: Design,
        solution: Solution,
        se: str,
        cov: Array,
        leverages: Leverages | None,
    ) -> None:
        super().__init__(design, solution.family, solution.theta, cov)
        self._solution, self._se_kind, self._leverages = solution, se, leverages
        self.alpha, self.scale = solution.working.reported(solution.alpha), solution.phi
        self.alpha_note = solution.alpha.repair or None
        self.shape: float | None = None
        if isinstance(family := solution.family, NegativeBinomial):
            at_limit = family.shape > AT_LIMIT * family.largest_shape(design.y)
            self.shape = np.inf if at_limit else family.shape

    def predict(self, newdata: pd.DataFrame | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """The population mean for each row, with its confidence interval.

        Offsets come from `newdata`. A binomial mean is a probability.
        """
        rows = self._design.new_rows(newdata, slopes=False, clusters=False)
        X = rows.X @ self._design.basis
        eta = linear_predictor(self._design, rows, self._theta)
        return self._predictions(rows, eta, quadratic_form(X, self._cov_theta), level)

    @cached_property
    def cic(self) -> float:
        """The correlation information criterion, for comparing working correlations."""
        independent = solve_glm(self._design, self._solution.working.blocks, TOLERANCE)
        information = independent.H / independent.phi
        return float(np.trace(information @ sandwich.robust(self._solution)))

    @property
    def qic(self) -> float:
        """Minus twice the quasi-likelihood under independence, plus twice the CIC.

        As in geepack, the first term is not divided by the scale, so for a Gaussian response the
        balance of the two depends on its units. Compare working correlations by `cic`.
        """
        design = self._design
        terms = self._family.quasi_likelihood(design.y, design.trials, self._fitted_eta())
        return float(-2 * design.weights @ terms + 2 * self.cic)

    def _fitted_eta(self) -> Array:
        return linear_predictor(self._design, self._design.rows, self._theta)

    def _degrees_of_freedom(self, weights: Array) -> Array:
        if self._leverages is None:
            return np.full(len(weights), np.inf)
        return self._leverages.degrees_of_freedom(np.tensordot(weights, self._design.basis, 1))

    def _f_reference(self, df: float, q: int) -> tuple[float, float]:
        # Hotelling's T^2, since the covariance is itself estimated from the clusters.
        return df - q + 1, 1 - (q - 1) / df

    def _header(self) -> list[str]:
        working = f"Working correlation {self._solution.working.name}"
        if isinstance(self.alpha, pd.Series):
            working += f", alpha {self.alpha.min():.3f} to {self.alpha.max():.3f}"
        elif self._solution.working.name != "independence":
            working += f", alpha {self.alpha:.3f}"
        shape = "" if self.shape is None else f"; shape {self.shape:.3g}"
        return [
            *self._describe("GEE"),
            f"{working}; scale {self.scale:.4g}{shape}",
            *([self.alpha_note] if self.alpha_note else []),
            f"Standard errors: {STANDARD_ERRORS[self._se_kind]}",
        ]
