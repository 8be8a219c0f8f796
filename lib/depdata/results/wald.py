"""Intervals and tests from estimates and their covariance, for `gee` and `glmm`."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ..arrays import Array
from ..checks import tail_area
from ..design import Rows
from .fit import Fit

DEPENDENT = 1e-11  # estimates whose errors are this close to collinear cannot be tested jointly


@dataclass(frozen=True)
class WaldTest:
    """A joint test that `df` coefficients are zero.

    `statistic` is the Wald chi-square. The P-value refers it, rescaled, to an F distribution with
    `df_denominator` degrees of freedom, which is the chi-square when those are infinite.
    """

    statistic: float
    df: int
    df_denominator: float
    p_value: float

    def __repr__(self) -> str:
        reference = "" if np.isinf(self.df_denominator) else f" and {self.df_denominator:.1f}"
        statistic = f"Wald statistic {self.statistic:.2f}"
        return f"{statistic} on {self.df}{reference} df: P = {self.p_value:.3g}"


def wald_table(
    estimate: Array, se: Array, df: Array, level: float, index: pd.Index
) -> pd.DataFrame:
    """Intervals and P-values from a t reference; infinite degrees of freedom give the normal."""
    reach = t_multiplier(df, level) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2 * special.stdtr(df, -np.abs(np.where(estimate == 0, 0, estimate / se)))
    values = np.column_stack([estimate, se, estimate - reach, estimate + reach, p_value])
    return pd.DataFrame(values, index, ["estimate", "se", "lower", "upper", "p_value"])


def t_multiplier(df: Array, level: float) -> Array:
    # The quantile is slow, and many rows share their degrees of freedom.
    codes, distinct = pd.factorize(np.round(df, 9))
    return -special.stdtrit(distinct, tail_area(level))[codes]


class WaldFit(Fit):
    """A fit whose intervals and tests come from its estimates and their covariance."""

    @abstractmethod
    def _degrees_of_freedom(self, L: Array) -> Array:
        """One value for each row of weights on the coefficients."""

    @abstractmethod
    def _f_reference(self, L: Array) -> tuple[float, float]:
        """The denominator degrees of freedom of a joint test, and a factor for its statistic."""

    @property
    def df(self) -> pd.Series:
        """The degrees of freedom of each coefficient's t reference."""
        values = self._degrees_of_freedom(np.eye(len(self.coef)))
        return pd.Series(values, index=self.coef.index, name="df")

    def _combinations(self, weights: pd.DataFrame, level: float) -> pd.DataFrame:
        L = weights.to_numpy()
        se = np.linalg.norm(L @ self._errors, axis=1)
        return wald_table(L @ self._beta, se, self._degrees_of_freedom(L), level, weights.index)

    def wald_test(self, terms: str | Sequence[str]) -> WaldTest:
        """Test that whole terms, typed as in the formula, or named coefficients are all zero."""
        asked = [terms] if isinstance(terms, str) or not isinstance(terms, Iterable) else terms
        names = [name for text in asked for name in self._model.coefficients_of(text)]
        if not names:
            raise ValueError("Name at least one term or coefficient to test.")
        chosen = self.coef.index.isin(names)
        q, se = int(chosen.sum()), self.se.to_numpy()[chosen]
        df, factor = self._f_reference(np.eye(len(chosen))[chosen])
        # The statistic is the least sum of squares of errors that would explain the estimates.
        errors, estimates = self._errors[chosen] / se[:, None], self._beta[chosen] / se
        z, _, rank, _ = np.linalg.lstsq(errors, estimates, rcond=DEPENDENT)
        if df <= 0 or rank < q:
            raise ValueError(
                f"{self.n_clusters} clusters are too few to test {q} coefficients jointly."
            )
        statistic = float(z @ z)
        if np.isinf(df):
            return WaldTest(statistic, q, df, float(special.chdtrc(q, statistic)))
        return WaldTest(statistic, q, df, float(special.fdtrc(q, df, factor * statistic / q)))

    def _linear_predictions(self, rows: Rows, level: float) -> pd.DataFrame:
        variance, df = ((rows.X @ self._errors) ** 2).sum(axis=1), self._degrees_of_freedom(rows.X)
        return self._predictions(rows, rows.eta(self._beta), variance, df, level)

    def _predictions(
        self, rows: Rows, eta: Array, variance: Array, df: Array, level: float
    ) -> pd.DataFrame:
        """Make the interval on the link scale, so that it stays inside the range of the mean."""
        reach = t_multiplier(df, level) * np.sqrt(variance)
        ends = np.column_stack([eta, eta - reach, eta + reach])
        return self._prediction_table(rows, self._family.link.inverse(ends))
