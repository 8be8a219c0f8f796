"""The result of `gee`."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..arrays import Array
from ..families import Model
from ..glm import Solution, solve_glm
from ..glm.scoring import TOLERANCE
from ..results import WaldFit
from . import sandwich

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

    def __init__(self, model: Model, solution: Solution, se: str) -> None:
        beta, errors, self._leverages = sandwich.in_user_units(solution, model, se)
        super().__init__(model, solution.family, beta, errors)
        self._solution, self._se_kind, self._working = solution, se, solution.V.working
        self.alpha, self.scale = self._working.reported(solution.V.alpha), solution.phi
        self.alpha_note = solution.V.alpha.repair or None
        self.shape = self._family.shape
        if self.shape and self.shape > AT_LIMIT * self._family.largest_shape(model.y):
            self.shape = np.inf

    def predict(self, newdata: pd.DataFrame | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """The population mean for each row, with its confidence interval.

        Offsets come from `newdata`. A binomial mean is a probability.
        """
        rows = self._model.new_rows(newdata, slopes=False, clusters=False)
        return self._linear_predictions(rows, level)

    @cached_property
    def cic(self) -> float:
        """The correlation information criterion, for comparing working correlations."""
        independent = solve_glm(self._model, self._working.blocks, TOLERANCE)
        information = independent.H / independent.phi
        return float(np.trace(information @ sandwich.robust(self._solution)))

    @property
    def qic(self) -> float:
        """Minus twice the quasi-likelihood under independence, plus twice the CIC.

        As in geepack, the first term is not divided by the scale, so for a Gaussian response the
        balance of the two depends on its units. Compare working correlations by `cic`.
        """
        model = self._model
        terms = self._family.quasi_likelihood(model.y, model.trials, self._fitted_eta())
        return float(-2 * model.weights @ terms + 2 * self.cic)

    def _fitted_eta(self) -> Array:
        return self._model.rows.eta(self._beta)

    def _degrees_of_freedom(self, L: Array) -> Array:
        return self._leverages.degrees_of_freedom(L) if self._leverages else np.full(len(L), np.inf)

    def _f_reference(self, L: Array) -> tuple[float, float]:
        # Hotelling's T^2, since the covariance is itself estimated from the clusters.
        df, q = self._leverages.joint_degrees_of_freedom(L) if self._leverages else np.inf, len(L)
        return df - q + 1, 1 - (q - 1) / df

    def _header(self) -> list[str]:
        working = f"Working correlation {self._working.name}"
        if isinstance(self.alpha, pd.Series):
            working += f", alpha {self.alpha.min():.3f} to {self.alpha.max():.3f}"
        elif self._working.name != "independence":
            working += f", alpha {self.alpha:.3f}"
        shape = "" if self.shape is None else f"; shape {self.shape:.3g}"
        return [
            *self._describe("GEE"),
            f"{working}; scale {self.scale:.4g}{shape}",
            *([self.alpha_note] if self.alpha_note else []),
            f"Standard errors: {STANDARD_ERRORS[self._se_kind]}",
        ]
