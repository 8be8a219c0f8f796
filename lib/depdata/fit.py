"""What every regression fit offers, and the Wald inference that GEE and GLMM share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .common import Array, check_choice, listing, tail_area
from .design import Design, Rows
from .families import Family


class Displayed(ABC):
    """A few lines and a table, in the terminal and in Jupyter."""

    @abstractmethod
    def _header(self) -> list[str]: ...

    @abstractmethod
    def _table(self) -> pd.DataFrame: ...

    def _formatted(self) -> pd.DataFrame:
        def digits(column: pd.Series) -> pd.Series:
            if column.name == "p_value":
                return column.map(lambda p: "<0.0001" if p < 1e-4 else f"{p:.4f}")
            spec = {"ess": ".0f", "rhat": ".3f"}.get(str(column.name), "#.4g")
            return column.map(lambda value: format(value, spec).rstrip("."))

        return self._table().apply(digits)

    def __repr__(self) -> str:
        return "\n".join([*self._header(), "", self._formatted().to_string()])

    def _repr_html_(self) -> str:
        title, *rest = (escape(line) for line in self._header())
        lines = "<br>".join([f"<strong>{title}</strong>", *rest])
        table = self._formatted().to_html(border=0)
        # The classes keep MathJax away from any dollar signs in the user's names.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{table}</div>'


class Fit(Displayed):
    """A fitted regression model.

    Attributes
    ----------
    coef, se, cov
        The coefficients in the user's units, their standard errors and their covariance.
    n_obs, n_clusters, n_dropped
        The numbers of rows used, of clusters (in the first grouping), and of rows dropped.
    """

    def __init__(self, design: Design, family: Family, theta: Array, cov_theta: Array) -> None:
        self._design, self._family = design, family
        self._theta, self._cov_theta = theta, cov_theta
        names, cov = pd.Index(design.fixed.names), design.basis @ cov_theta @ design.basis.T
        self.coef = pd.Series(design.basis @ theta, index=names, name="estimate")
        self.se = pd.Series(np.sqrt(np.abs(np.diag(cov))), index=names, name="se")
        self.cov = pd.DataFrame(cov, index=names, columns=names)
        self.n_obs = len(design.y)
        self.n_clusters = len(design.groupings[0].levels)
        self.n_dropped = len(design.rows.kept) - self.n_obs

    @abstractmethod
    def _combinations(self, weights: pd.DataFrame, level: float) -> pd.DataFrame:
        """A summary row for each row of weights on the coefficients."""

    @abstractmethod
    def _fitted_eta(self) -> Array: ...

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A table of `estimate`, `se`, `lower`, `upper`, then `p_value` or MCMC diagnostics."""
        names = self.coef.index
        return self._combinations(pd.DataFrame(np.eye(len(names)), names, names), level)

    def contrast(self, weights: Mapping[str, Any], level: float = 0.95) -> pd.DataFrame:
        """Summarize sums of coefficients: `{"x": 1, "x:z": 1}`, or a dict of such dicts by name."""
        if not isinstance(weights, Mapping | pd.Series):
            raise ValueError(
                "Give a contrast as weights by name, such as "
                f"{{{self.coef.index[-1]!r}: 1}}, not as a {type(weights).__name__}."
            )
        several = all(isinstance(value, Mapping | pd.Series) for value in dict(weights).values())
        named = dict(weights) if several else {"contrast": weights}
        table = pd.DataFrame(0.0, list(named), self.coef.index)
        for row, contrast in enumerate(named.values()):
            for text, weight in contrast.items():
                names = self._design.coefficients_of(text)
                if len(names) > 1:
                    raise ValueError(f"{text!r} has several coefficients. Weight {listing(names)}.")
                if not isinstance(weight, Real) or not np.isfinite(float(weight)):
                    raise ValueError(f"The weight of {text!r} must be a number, not {weight!r}.")
                table.iloc[row, table.columns.get_loc(names[0])] += float(weight)  # type: ignore
        if table.empty or not table.any(axis=1).all():
            raise ValueError("Each contrast needs a coefficient with a weight other than zero.")
        return self._combinations(table, level)

    def fitted(self) -> pd.Series:
        """Fitted means on the data's index; in a mixed model, given each cluster's effects."""
        return self._per_row(self._family.link.inverse(self._fitted_eta()), "fitted")

    def residuals(self, kind: str = "pearson") -> pd.Series:
        """`"response"` residuals y - mu, or `"pearson"` ones, divided by the root of v(mu).

        Both are on the data's index, with NaN in dropped rows. With trials, y is a proportion.
        """
        check_choice("kind", kind, ("pearson", "response"))
        y, n, eta = self._design.y, self._design.trials, self._fitted_eta()
        if kind == "response":
            return self._per_row(y / n - self._family.link.inverse(eta), "residual")
        return self._per_row(self._family.standardize(y, n, eta)[1], "residual")

    def _per_row(self, values: Array, name: str) -> pd.Series:
        rows = self._design.rows
        return pd.Series(rows.aligned(values), index=rows.index, name=name)

    @staticmethod
    def _prediction_table(rows: Rows, values: Array) -> pd.DataFrame:
        return pd.DataFrame(rows.aligned(values), rows.index, ["estimate", "lower", "upper"])

    def _describe(self, method: str) -> list[str]:
        design, family = self._design, self._family
        response = f"Family {family.name}, {family.link.name} link"
        if design.success is not None:
            response += f"; success is {design.response} = {design.success}"
        clusters = ", ".join(f"{len(g.levels):,} clusters ({g.name})" for g in design.groupings)
        dropped = f"; {self.n_dropped:,} rows dropped as incomplete" if self.n_dropped else ""
        rows = f"{self.n_obs:,} observations in {clusters}{dropped}"
        return [f"{method}: {design.formula.text}", response, rows]

    def _table(self) -> pd.DataFrame:
        return self.summary()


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


def quadratic_form(rows: Array, cov: Array) -> Array:
    """x' cov x for each row x."""
    return np.abs(np.einsum("ij,ij->i", rows @ cov, rows))


class WaldFit(Fit):
    """A fit whose intervals and tests come from its estimates and their covariance."""

    @abstractmethod
    def _degrees_of_freedom(self, weights: Array) -> Array:
        """For (tests, q, p) weights on the user's coefficients, one value for each test."""

    def _f_reference(self, df: float, q: int) -> tuple[float, float]:
        """The denominator degrees of freedom of a joint test, and a factor for its statistic."""
        return df, 1.0

    @property
    def df(self) -> pd.Series:
        """The degrees of freedom of each coefficient's t reference."""
        values = self._degrees_of_freedom(np.eye(len(self.coef))[:, None, :])
        return pd.Series(values, index=self.coef.index, name="df")

    def _combinations(self, weights: pd.DataFrame, level: float) -> pd.DataFrame:
        L = weights.to_numpy()
        rows = L @ self._design.basis
        se = np.sqrt(quadratic_form(rows, self._cov_theta))
        df = self._degrees_of_freedom(L[:, None, :])
        return wald_table(rows @ self._theta, se, df, level, weights.index)

    def wald_test(self, terms: str | Sequence[str]) -> WaldTest:
        """Test that whole terms (`"YEAR:HEIGHT"`) or named coefficients are all zero."""
        asked = [terms] if isinstance(terms, str) or not isinstance(terms, Iterable) else terms
        names = [name for text in asked for name in self._design.coefficients_of(text)]
        if not names:
            raise ValueError("Name at least one term or coefficient to test.")
        L = np.eye(len(self.coef))[self.coef.index.isin(names)]
        q, rows = len(L), np.linalg.qr((L @ self._design.basis).T).Q.T
        df, factor = self._f_reference(float(self._degrees_of_freedom(L[None])[0]), q)
        estimate, cov = rows @ self._theta, rows @ self._cov_theta @ rows.T
        if df <= 0 or np.linalg.matrix_rank(cov, rtol=1e-12) < q:
            raise ValueError(
                f"{self.n_clusters} clusters are too few to test {q} coefficients jointly."
            )
        statistic = float(estimate @ np.linalg.solve(cov, estimate))
        if np.isinf(df):
            return WaldTest(statistic, q, df, float(special.chdtrc(q, statistic)))
        return WaldTest(statistic, q, df, float(special.fdtrc(q, df, factor * statistic / q)))

    def _predictions(self, rows: Rows, eta: Array, variance: Array, level: float) -> pd.DataFrame:
        """Make the interval on the link scale, so that it stays inside the range of the mean."""
        df = self._degrees_of_freedom(rows.X[:, None, :])
        reach = t_multiplier(df, level) * np.sqrt(variance)
        ends = np.column_stack([eta, eta - reach, eta + reach])
        return self._prediction_table(rows, self._family.link.inverse(ends))
