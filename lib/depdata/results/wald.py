"""Intervals and tests from estimates and their covariance, for `gee` and `glmm`."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ..arrays import Array
from ..checks import tail_area
from ..design import Design, Rows
from ..families.links import Link
from .fit import Fit, back_transformed, on_scale
from .means import Grid
from .multiplicity import adjusted

DEPENDENT = 1e-11  # estimates whose errors are this close to collinear cannot be tested jointly


@dataclass(frozen=True)
class WaldTest:
    """A joint test that `df` coefficients are zero.

    `statistic` is the Wald chi-square. The P-value refers it, rescaled, to an F distribution with
    `df_denominator` degrees of freedom, which is the chi-square when those are infinite.
    `averaged_over` names the variables, if any, that interact with a term that was tested.
    """

    statistic: float
    df: int
    df_denominator: float
    p_value: float
    averaged_over: str = ""

    def __repr__(self) -> str:
        reference = "" if np.isinf(self.df_denominator) else f" and {self.df_denominator:.1f}"
        statistic = f"Wald statistic {self.statistic:.2f}"
        where = self.averaged_over and f", averaged over the data's values of {self.averaged_over}"
        return f"{statistic} on {self.df}{reference} df: P = {self.p_value:.3g}{where}"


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


def hypothesis(model: Design, asked: list[str]) -> tuple[Array, str]:
    """The weights on the coefficients that a test sets to zero, and what they average over."""
    names, terms = pd.Index(model.fixed.names), model.fixed.terms
    chosen = names.isin([name for text in asked for name in model.coefficients_of(text)])
    if not chosen.any():
        raise ValueError("Name at least one term or coefficient to test.")
    untested = {term for term, is_chosen in zip(terms, chosen, strict=True) if not is_chosen}
    L, others = np.eye(len(names)), set[str]()
    for term in {term for text in asked for term in model.terms_named(text) if term}:
        if around := [wider for wider in untested if set(term) < set(wider)]:
            L[[own == term for own in terms]] = model.averaged_effect(term)
            others |= {v.name for wider in around for v in wider if v not in term}
    return L[chosen], ", ".join(sorted(others))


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

    def _linearized(self, rows: Rows, kind: str) -> tuple[Array, Array, Array]:
        """The link of each row's mean, its gradient in beta, and its errors."""
        return rows.eta(self._beta), rows.X, rows.X @ self._errors

    def _average(self, rows: Rows, shares: Array, kind: str) -> tuple[Array, ...]:
        """The rows' average mean, then the parts of its error, which add as the means do."""
        eta, gradients, errors = self._linearized(rows, kind)
        mu, slope = self._family.link.mean_and_slope(eta)
        return shares @ mu, shares * slope @ gradients, shares * slope @ errors

    def _se_and_df(self, parts: list[Array], kind: str) -> tuple[Array, Array]:
        gradients, errors = parts
        return np.linalg.norm(errors, axis=1), self._degrees_of_freedom(gradients)

    def _of_means(
        self,
        grid: Grid,
        weights: pd.DataFrame,
        links: tuple[Link, Link],
        level: float,
        adjust: str | None = "none",
    ) -> pd.DataFrame:
        averages = [self._average(rows, shares, grid.kind) for rows, shares in grid.cells()]
        means, *parts = map(np.array, zip(*averages, strict=True))
        scaled = on_scale(links[0], means)
        chain = weights.to_numpy() / links[0].mean_and_slope(scaled)[1]  # the delta method
        se, df = self._se_and_df([chain @ part for part in parts], grid.kind)
        table = wald_table(weights.to_numpy() @ scaled, se, df, level, weights.index)
        table = adjusted(table, df, level, adjust, len(means) // grid.n_settings, grid.n_settings)
        return back_transformed(table, links[1])

    def wald_test(self, terms: str | Sequence[str]) -> WaldTest:
        """Test that whole terms, typed as in the formula, or named coefficients are all zero.

        A term inside an interaction that is not tested with it, such as `"Sex"` in `age * Sex`, is
        averaged over the data's values of the other variables, on the scale of the link. A name
        such as `"Sex[T.Male]"`, or `contrast`, tests the coefficient as it stands.
        """
        is_one = isinstance(terms, str) or not isinstance(terms, Iterable)
        L, averaged_over = hypothesis(self._model, [str(terms)] if is_one else list(terms))
        q, se = len(L), np.linalg.norm(L @ self._errors, axis=1)
        df, factor = self._f_reference(L)
        # The statistic is the least sum of squares of errors that would explain the estimates.
        errors, estimates = L @ self._errors / se[:, None], L @ self._beta / se
        z, _, rank, _ = np.linalg.lstsq(errors, estimates, rcond=DEPENDENT)
        if df <= 0 or rank < q:
            raise ValueError(
                f"{self.n_clusters} clusters are too few to test {q} coefficients jointly."
            )
        statistic = float(z @ z)
        if np.isinf(df):
            p_value = special.chdtrc(q, statistic)
        else:
            p_value = special.fdtrc(q, df, factor * statistic / q)
        return WaldTest(statistic, q, df, float(p_value), averaged_over)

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
