"""Generalized least squares: the public function and its result."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import check_count
from ..design import columns
from ..environment import one_thread
from ..families import Model, build_model
from ..glm import times
from ..results import WaldFit
from ..results.candidate import Candidate
from ..results.variances import COLUMNS
from .gls_likelihood import GLSEstimates
from .gls_structures import Autoregressive, Exchangeable, Independence, Structure, Unstructured
from .profile import profile_interval

LARGEST_MATRIX = 5_000  # rows of `residual_cov`, which then takes 200 MB


@one_thread
def gls(
    formula: str,
    data: pd.DataFrame,
    *,
    cluster: str,
    time: str | None = None,
    correlation: str,
    reml: bool = True,
) -> "GLSFit":
    """Fit a linear model whose normal errors are correlated within clusters.

    Parameters
    ----------
    formula
        The mean model, as in R: `"y ~ arm * visit + offset(baseline)"`.
    data
        One row for each observation, in any order. Rows with a missing value are dropped.
    cluster
        The column that says which rows belong together, or `"center:id"` for a combination.
    time
        The column of observation times, needed by `"ar1"` and `"unstructured"`. With the other
        two it only labels `residual_cov`.
    correlation
        `"independence"`, `"exchangeable"`, `"ar1"` or `"unstructured"`. The last also gives each
        occasion its own variance, which makes it the mixed model for repeated measures (MMRM).
    reml
        Whether to use the restricted likelihood.

    Examples
    --------
    >>> import depdata as dd
    >>> fit = dd.gls("Reaction ~ Days", dd.load("sleepstudy"), cluster="Subject", time="Days",
    ...              correlation="ar1")
    >>> print(f"{fit.coef['Days']:.2f} ({fit.se['Days']:.2f}), alpha {fit.alpha:.2f}")
    10.47 (1.70), alpha 0.80
    """
    times.check_request(correlation, cluster, time)
    model = build_model(formula, data, "gaussian", cluster=cluster, time=time)
    if model.formula.random:
        raise ValueError("gls has no random terms. Remove (... | ...), or use glmm.")
    estimates = GLSEstimates(model, _structure(model, correlation, str(time)), bool(reml))
    return GLSFit(model, estimates, correlation, time)


def _structure(model: Model, correlation: str, time: str) -> Callable[[Array], Structure]:
    if correlation == "independence":
        return Independence
    cluster = model.cluster.codes
    if len(model.cluster.levels) == len(cluster):
        raise ValueError(
            f"Every cluster in {model.cluster.name!r} has a single row, so there is no correlation "
            "to estimate. Check cluster=, or use correlation='independence'."
        )
    if correlation == "exchangeable":
        return partial(Exchangeable, cluster=cluster)
    if correlation == "ar1":
        return partial(Autoregressive, cluster=cluster, time=times.read_times(model, time))
    return partial(Unstructured, cluster=cluster, occasions=times.read_occasions(model, time))


class GLSFit(WaldFit):
    """A linear model fitted by `gls`. Its tests and intervals use Satterthwaite's method.

    Attributes
    ----------
    coef, se, cov
        The coefficients in the user's units, their standard errors and their covariance.
    n_obs, n_clusters, n_dropped
        The numbers of rows used, of clusters, and of rows dropped.
    sigma
        The residual SD: a number or, if unstructured, a Series indexed by occasion.
    alpha
        The residual correlation: a number (for AR(1), at a lag of one unit of `time`) or, if
        unstructured, a Series indexed by pair of occasions.
    loglik
        The log-likelihood with all its constants; under REML, the restricted one.
    """

    def __init__(
        self, model: Model, estimates: GLSEstimates, correlation: str, time: str | None
    ) -> None:
        super().__init__(model, model.family, estimates.beta, estimates.errors)
        self._estimates, self._correlation, self._time = estimates, correlation, time
        sd, self.alpha = estimates.structure.reported(estimates.theta)
        self.sigma, self.loglik = estimates.sigma * sd, estimates.loglik

    @cached_property
    def aic(self) -> float:
        """Akaike's criterion. Under REML it is that of the maximum likelihood fit, since the
        restricted likelihood changes with the predictors' units."""
        own = self._candidate()
        return 2 * (own.n_parameters - (own.refit(own.model, False) if own.reml else own).loglik)

    def variance_components(self, level: float = 0.95) -> pd.DataFrame:
        """`estimate`, `lower` and `upper` for each SD and correlation.

        The intervals profile the likelihood that was maximized, restricted or not.
        """
        at = self._estimates
        names = ["sigma", "alpha"][: len(at.maximum.point.x)]
        if isinstance(self.sigma, pd.Series):
            names = [f"sigma[{j}]" for j in self.sigma.index]
            names += [f"alpha[{j}, {k}]" for j, k in combinations(self.sigma.index, 2)]
        estimates = [at.component(k, at.maximum.point.x) for k in range(len(names))]
        ends = [
            profile_interval(at.likelihood, at.maximum, partial(at.component, k), level)
            for k in range(len(estimates))
        ]
        return pd.DataFrame(np.column_stack([estimates, ends]), names, COLUMNS)

    def _candidate(self) -> Candidate:
        at, correlation, kept = self._estimates, self._correlation, self._model.rows.kept

        def refit(model: Model, reml: bool) -> Candidate:
            estimates = GLSEstimates(model, at.lay_out, reml)
            return GLSFit(model, estimates, correlation, self._time)._candidate()

        def draw(rng: np.random.Generator) -> Array:
            return self.simulate(seed=rng).to_numpy()[kept, 0]

        return Candidate(
            at.model, at.loglik, at.n_parameters, at.reml, refit, draw, None, correlation
        )

    @property
    def residual_cov(self) -> pd.DataFrame:
        """The covariance of a cluster seen at every `time`, or else of the largest cluster."""
        at, size = self._estimates, np.bincount(self._model.cluster.codes).max()
        index = pd.RangeIndex(size) if self._time is None else self._occasions().categories
        if len(index) > LARGEST_MATRIX:
            raise ValueError(
                f"residual_cov would have {len(index):,} rows, and the limit is "
                f"{LARGEST_MATRIX:,}. Use sigma and alpha, which determine it."
            )
        return pd.DataFrame(at.sigma**2 * at.structure.matrix(at.theta, index), index, index)

    def predict(self, newdata: pd.DataFrame | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """The population mean for each row, with its confidence interval.

        Offsets come from `newdata`.
        """
        rows = self._model.new_rows(newdata, slopes=False, clusters=False)
        return self._linear_predictions(rows, level)

    def simulate(
        self, n: int = 1, *, seed: int | np.random.Generator | None = None
    ) -> pd.DataFrame:
        """`n` new responses for each of the data's rows, one column for each simulation."""
        check_count("n", n)
        rng, at, rows = np.random.default_rng(seed), self._estimates, self._model.rows
        errors = np.column_stack([at.structure.draw(at.theta, rng) for _ in range(n)])
        simulated = self._fitted_eta()[:, None] + at.sigma * errors
        return pd.DataFrame(rows.aligned(simulated), index=rows.index)

    def residuals(self, kind: str = "pearson", *, seed: int | None = None) -> pd.Series:
        """As for other fits, but `"pearson"` residuals are divided by each row's own SD."""
        residuals = super().residuals(kind, seed=seed)
        return (
            residuals / self._model.rows.aligned(self._response_dispersion())
            if kind == "pearson"
            else residuals
        )

    def _response_dispersion(self) -> Array:
        if isinstance(self.sigma, pd.Series):
            return self.sigma.to_numpy()[self._occasions().codes]
        return np.full(self.n_obs, self.sigma)

    def _occasions(self) -> pd.Categorical:
        return columns.as_labels(times.time_column(self._model, str(self._time)))

    def _fitted_eta(self) -> Array:
        return self._model.rows.eta(self._beta)

    def _degrees_of_freedom(self, L: Array) -> Array:
        return self._estimates.degrees_of_freedom(L)

    def _f_reference(self, L: Array) -> tuple[float, float]:
        return self._estimates.joint_degrees_of_freedom(L), 1.0

    def _header(self) -> list[str]:
        def shown(value: float | pd.Series, spec: str) -> str:
            ends = (format(end(value), spec) for end in (np.min, np.max))
            return " to ".join(dict.fromkeys(ends))

        method = "REML" if self._estimates.reml else "maximum likelihood"
        alpha = f", alpha {shown(self.alpha, '.3f')}" if len(self._estimates.theta) else ""
        return [
            *self._describe("GLS"),
            f"Log-likelihood {self.loglik:.2f} ({method})",
            f"Residual correlation {self._correlation}{alpha}; SD {shown(self.sigma, '.4g')}",
        ]
