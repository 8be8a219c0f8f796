"""What every regression fit offers."""

from abc import abstractmethod
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import check_choice
from ..design import Rows
from ..errors import listing
from ..families import Family, Model
from .display import Displayed


class Fit(Displayed):
    """A fitted regression model.

    Attributes
    ----------
    coef, se, cov
        The coefficients in the user's units, their standard errors and their covariance.
    n_obs, n_clusters, n_dropped
        The numbers of rows used, of clusters (in the first grouping), and of rows dropped.
    """

    def __init__(self, model: Model, family: Family, beta: Array, errors: Array) -> None:
        """`errors @ errors.T` is beta's covariance. Working from it keeps twice the digits."""
        self._model, self._family, self._beta, self._errors = model, family, beta, errors
        names = pd.Index(model.fixed.names)
        self.coef = pd.Series(beta, index=names, name="estimate", copy=True)
        self.se = pd.Series(np.linalg.norm(errors, axis=1), index=names, name="se")
        self.cov = pd.DataFrame(errors @ errors.T, index=names, columns=names)
        self.n_obs = len(model.y)
        self.n_clusters = len(model.groupings[0].levels)
        self.n_dropped = len(model.rows.kept) - self.n_obs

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
        L = np.zeros((len(named), len(self.coef)))
        for row, contrast in enumerate(named.values()):
            for text, weight in contrast.items():
                names = self._model.coefficients_of(text)
                if len(names) > 1:
                    raise ValueError(f"{text!r} has several coefficients. Weight {listing(names)}.")
                if not isinstance(weight, Real) or not np.isfinite(float(weight)):
                    raise ValueError(f"The weight of {text!r} must be a number, not {weight!r}.")
                L[row, self.coef.index == names[0]] += float(weight)
        if not len(L) or not L.any(axis=1).all():
            raise ValueError("Each contrast needs a coefficient with a weight other than zero.")
        return self._combinations(pd.DataFrame(L, list(named)), level)

    def fitted(self) -> pd.Series:
        """Fitted means on the data's index; in a mixed model, given each cluster's effects."""
        return self._per_row(self._family.link.inverse(self._fitted_eta()), "fitted")

    def residuals(self, kind: str = "pearson") -> pd.Series:
        """`"response"` residuals y - mu, or `"pearson"` ones, divided by the root of v(mu).

        Both are on the data's index, with NaN in dropped rows. With trials, y is a proportion.
        """
        check_choice("kind", kind, ("pearson", "response"))
        y, n, eta = self._model.y, self._model.trials, self._fitted_eta()
        if kind == "response":
            return self._per_row(y / n - self._family.link.inverse(eta), "residual")
        return self._per_row(self._family.standardize(y, n, eta)[1], "residual")

    def _per_row(self, values: Array, name: str) -> pd.Series:
        rows = self._model.rows
        return pd.Series(rows.aligned(values), index=rows.index, name=name)

    @staticmethod
    def _prediction_table(rows: Rows, values: Array) -> pd.DataFrame:
        return pd.DataFrame(rows.aligned(values), rows.index, ["estimate", "lower", "upper"])

    def _describe(self, method: str) -> list[str]:
        model, family = self._model, self._family
        response = f"Family {family.name}, {family.link.name} link"
        if model.success is not None:
            response += f"; success is {model.response} = {model.success}"
        clusters = ", ".join(f"{len(g.levels):,} clusters ({g.name})" for g in model.groupings)
        dropped = f"; {self.n_dropped:,} rows dropped as incomplete" if self.n_dropped else ""
        rows = f"{self.n_obs:,} observations in {clusters}{dropped}"
        return [f"{method}: {model.formula.text}", response, rows]

    def _table(self) -> pd.DataFrame:
        return self.summary()
