"""What every regression fit offers."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import check_choice
from ..design import Rows
from ..errors import listing
from ..families import Family, Model
from ..families.links import Identity, Link, Log, Logit
from .display import Displayed
from .means import Grid

# For each way to compare two means: the scale on which they are subtracted, and the way back.
SCALES = {
    "difference": (Identity(), Identity()),
    "ratio": (Log(), Log()),
    "odds_ratio": (Logit(), Log()),
}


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

    @abstractmethod
    def _of_means(
        self,
        grid: Grid,
        weights: pd.DataFrame,
        links: tuple[Link, Link],
        level: float,
        adjust: str | None = "none",
    ) -> pd.DataFrame:
        """A summary row for each weighted sum of means: summed on the scale of the first link,
        and reported through the inverse of the second."""

    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> pd.DataFrame:
        """A table of `estimate`, `se`, `lower`, `upper`, then `p_value` or MCMC diagnostics.

        `exponentiate` gives odds ratios under the logit link and rate ratios under the log link.
        Then `se` is the ratio's own, by the delta method, and the interval is not symmetric.
        """
        names = self.coef.index
        table = self._combinations(pd.DataFrame(np.eye(len(names)), names, names), level)
        return self._exponentiated(table, exponentiate)

    def contrast(
        self, weights: Mapping[str, Any], level: float = 0.95, *, exponentiate: bool = False
    ) -> pd.DataFrame:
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
        table = self._combinations(pd.DataFrame(L, list(named)), level)
        return self._exponentiated(table, exponentiate)

    def _exponentiated(self, table: pd.DataFrame, exponentiate: bool) -> pd.DataFrame:
        if exponentiate not in (True, False):
            raise ValueError(f"exponentiate must be True or False, not {exponentiate!r}.")
        if exponentiate and not self._family.link.gives_ratios:
            raise ValueError(
                f"Under the {self._family.link.name} link, exp(coefficient) is not a ratio of odds "
                "or rates. For a ratio of means, use differences(by, scale='ratio')."
            )
        return back_transformed(table, Log()) if exponentiate else table

    def means(
        self,
        by: str | Sequence[str],
        at: Mapping[str, Any] | None = None,
        *,
        kind: str = "marginal",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Adjusted means: the average prediction if every fitted row had each level of `by`.

        They are on the scale of the response. Rows count by their trials and weights.

        Parameters
        ----------
        by
            A column of the data, or several.
        at
            Values to give other columns, as in `{"age": 10}`; a list gives a row for each. It can
            also choose the values of `by`. Set an exposure to 1 to get rates.
        kind
            As in a mixed model's `predict`. The default, the population mean, is what `gee`
            estimates too. `"conditional"` means are those of the fitted clusters, and `by` may
            then be a grouping factor.
        """
        grid, link = Grid.of(self._model, by, at, kind), self._family.link
        weights = pd.DataFrame(np.eye(len(grid.index)), grid.index)
        table = self._of_means(grid, weights, (link, link), level)
        return table.drop(columns="p_value", errors="ignore")

    def differences(
        self,
        by: str | Sequence[str],
        at: Mapping[str, Any] | None = None,
        *,
        reference: Any = None,
        scale: str = "difference",
        adjust: str | None = None,
        kind: str = "marginal",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Compare the `means` of the levels of `by`, separately for each setting of `at`.

        Parameters
        ----------
        reference
            The level to compare the others with. By default, each is compared with all before it.
        scale
            `"difference"`, `"ratio"` or `"odds_ratio"`.
        adjust
            How intervals and P-values allow for the number of comparisons at each setting:
            `"tukey"` (the default for all pairs), `"sidak"` (the default with a reference),
            `"bonferroni"`, `"holm"` (with Bonferroni's intervals) or `"none"`. Posterior intervals
            are not adjusted.
        """
        check_choice("scale", scale, SCALES)
        if scale == "odds_ratio" and not self._family.takes_trials:
            raise ValueError("An odds ratio needs family='binomial'. Use scale='ratio'.")
        grid = Grid.of(self._model, by, at, kind)
        weights = grid.pairs(reference, "-" if scale == "difference" else "/")
        return self._of_means(grid, weights, SCALES[scale], level, adjust)

    def fitted(self) -> pd.Series:
        """Fitted means on the data's index; in a mixed model, given each cluster's effects."""
        return self._per_row(self._family.link.inverse(self._fitted_eta()), "fitted")

    def residuals(self, kind: str = "pearson", *, seed: int | None = None) -> pd.Series:
        """Residuals from `fitted`, on the data's index, with NaN in dropped rows.

        `"response"` residuals are y - mu, where y is a proportion if there are trials. `"pearson"`
        ones are divided by the root of v(mu). `"quantile"` ones are the normal scores of y in its
        fitted distribution. For a discrete response they are randomized, in the same way each time
        unless `seed` is changed.
        """
        check_choice("kind", kind, ("pearson", "response", "quantile"))
        y, n, eta = self._model.y, self._model.trials, self._fitted_eta()
        if kind == "quantile":
            # A stream of its own, since the same seed may have simulated the response.
            u = np.random.default_rng(seed or 0).spawn(1)[0].random(len(y))
            mu, dispersion = self._family.link.inverse(eta), self._response_dispersion()
            return self._per_row(self._family.normal_scores(y, n, mu, dispersion, u), "residual")
        if seed is not None:
            raise ValueError("seed= applies only to quantile residuals.")
        if kind == "response":
            return self._per_row(y / n - self._family.link.inverse(eta), "residual")
        return self._per_row(self._family.standardize(y, n, eta)[1], "residual")

    def _response_dispersion(self) -> float | Array:
        """The family's shape, or the SD of a Gaussian response about its fitted mean."""
        squares = self.residuals().to_numpy()[self._model.rows.kept] ** 2
        return self._family.shape or np.sqrt(np.average(squares, weights=self._model.weights))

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


def back_transformed(table: pd.DataFrame, link: Link) -> pd.DataFrame:
    """A table on the link's scale, taken to the mean's. `se` follows by the delta method."""
    moved = {name: link.inverse(table[name].to_numpy()) for name in ("estimate", "lower", "upper")}
    return table.assign(
        **moved, se=table["se"] * link.mean_and_slope(table["estimate"].to_numpy())[1]
    )


def on_scale(link: Link, means: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        values = link(means)
    if not np.isfinite(values).all():
        raise ValueError(
            f"A mean of {means[~np.isfinite(values)][0]:.4g} has no {link.name}, which this "
            "table needs. Check the values in at=, or ask for differences in place of ratios."
        )
    return values
