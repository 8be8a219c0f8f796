"""The result of `glmm`."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from ..arrays import Array
from ..design import Rows
from ..families import Model
from ..results import MixedFit, WaldFit, wald_table
from ..results.candidate import Candidate
from ..results.mixed import sds_and_correlations
from .components import component_table, icc_table
from .estimates import Estimates
from .surface import FullSurface, full_surface
from .uncertainty import Uncertainty

DIFFERENCE = 1e-5  # the step for the derivatives of a marginal mean


class GLMMFit(MixedFit, WaldFit):
    """A mixed model fitted by `glmm`.

    Attributes
    ----------
    coef, se, cov
        The conditional coefficients in the user's units, their standard errors and covariance.
    n_obs, n_clusters, n_dropped
        The numbers of rows used, of clusters, and of rows dropped.
    re_sd, re_corr
        The random effects' standard deviations and correlations, named like `"Days | Subject"`.
    sigma, shape
        The Gaussian residual SD and the negative binomial shape, or None.
    loglik
        The log-likelihood with all its constants; under REML, the restricted one.
    nodes
        The quadrature nodes used for each effect; None for a Gaussian model.
    singular
        Whether a variance is zero or a correlation is 1 or -1.
    """

    def __init__(
        self, model: Model, estimate: Callable[[Model, bool], Estimates], reml: bool, own_rule: bool
    ) -> None:
        """`estimate(model, reml)` fits it; `own_rule` says that the user chose the nodes."""
        estimates = estimate(model, reml)
        at = estimates.parameters
        super().__init__(model, estimates.family, at.beta, estimates.errors.beta)
        self._estimates, self._estimate = estimates, estimate
        self._reml, self._own_rule = reml, own_rule
        ends = np.cumsum([len(term.names) for term in model.effects])
        self._terms = list(map(slice, [0, *ends], ends))
        sd, correlation = sds_and_correlations(at.Lambda)
        self._describe_effects(sd, [correlation])
        self.sigma, self.shape = estimates.sigma, estimates.family.shape
        self.loglik, self.singular = estimates.loglik, estimates.singular
        self.nodes = estimates.nodes

    @cached_property
    def aic(self) -> float:
        """Akaike's criterion. Under REML it is that of the maximum likelihood fit, since the
        restricted likelihood changes with the predictors' units."""
        return 2 * (self._candidate().n_parameters - self._by_ml.loglik)

    def variance_components(self, level: float = 0.95) -> pd.DataFrame:
        """`estimate`, `lower` and `upper` for each SD and correlation, and sigma or the shape.

        The intervals profile the likelihood: as in lme4, the full one even for a REML fit.
        """
        return component_table(*self._to_profile(), level)

    def icc(self, level: float = 0.95) -> pd.DataFrame:
        """Each grouping factor's share of the variance on the link scale, with a profile interval.

        With random slopes, a factor's variance is the mean of z' Sigma z over the rows.
        """
        return icc_table(*self._to_profile(), level)

    @cached_property
    def _by_ml(self) -> Estimates:
        return self._estimate(self._model, False) if self._reml else self._estimates

    def _to_profile(self) -> tuple[Model, Array, float, FullSurface]:
        Lambda, dispersion = self._estimates.parameters.Lambda, self.sigma or self.shape or 1.0
        return self._model, Lambda, dispersion, full_surface(self._model, self._by_ml.surface)

    def _candidate(self) -> Candidate:
        sizes = [len(term.names) for term in self._model.effects]
        n_variances = sum(q * (q + 1) // 2 for q in sizes) + bool(self._family.dispersion)
        return Candidate(
            self._model,
            self.loglik,
            len(self.coef) + n_variances,
            self._reml,
            lambda model, reml: GLMMFit(model, self._estimate, reml, self._own_rule)._candidate(),
            lambda rng: self.simulate(seed=rng).to_numpy()[self._model.rows.kept, 0],
            self.nodes if self._own_rule else None,
        )

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each cluster's effects: conditional modes and SDs, with the parameters taken as known.

        The columns are `group`, `level`, `term`, `estimate`, `se`, `lower` and `upper`.
        """
        estimate, se = (
            np.concatenate(by_term, axis=None)
            for by_term in (self._effects, self._uncertainty.effect_sds())
        )
        index = self._effects_index()
        table = wald_table(estimate, se, np.array([np.inf]), level, index.index)
        return index.join(table.drop(columns="p_value"))

    def marginal_coef(self, level: float = 0.95, *, exponentiate: bool = False) -> pd.DataFrame:
        """Population-averaged coefficients, in a table like `summary`.

        They are the least-squares fit, over the data's rows, to the link of the marginal means
        (Hedeker et al., 2018), with standard errors by the delta method.
        """
        rows, projection = self._model.rows, self._marginal_projection()
        eta, weights, errors = self._marginal(rows)
        se = np.linalg.norm(projection @ errors, axis=1)
        df = self._degrees_of_freedom(projection @ weights)
        table = wald_table(projection @ (eta - rows.offset), se, df, level, self.coef.index)
        return self._exponentiated(table, exponentiate)

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return self._estimates.uncertainty()

    @cached_property
    def _effects(self) -> list[Array]:
        return self._uncertainty.effects()

    def _marginal(self, rows: Rows) -> tuple[Array, Array, Array]:
        """The link of each row's marginal mean, its gradient in beta, and its errors."""
        Z, h = np.hstack(rows.Z), DIFFERENCE
        ZL = Z @ self._estimates.parameters.Lambda
        eta, variance = rows.eta(self._beta), (ZL**2).sum(axis=1)
        # One call, so that all three use the same quadrature rule.
        value, *moved = self._family.link.marginal(
            eta + [[0], [h], [0]], variance + [[0], [0], [h]]
        )
        to_eta, to_variance = (np.array(moved)[:, :, None] - value[:, None]) / h
        # An error E in Lambda changes z' Lambda Lambda' z by 2 z' E Lambda' z.
        in_variance = sum(
            2 * z[:, None] * (ZL @ E)
            for z, E in zip(Z.T, self._estimates.errors.Lambda, strict=True)
        )
        weights = to_eta * rows.X
        return value, weights, weights @ self._errors + to_variance * in_variance

    def _predict(self, rows: Rows, kind: str, level: float) -> pd.DataFrame:
        if kind == "typical":
            return self._linear_predictions(rows, level)
        if kind == "marginal":
            eta, weights, errors = self._marginal(rows)
            variance, df = (errors**2).sum(axis=1), self._degrees_of_freedom(weights)
        else:
            own, net, df = self._uncertainty.of_predictions(rows)
            eta = rows.eta(self._beta, self._effects)
            variance = own + ((net @ self._errors) ** 2).sum(axis=1)
        return self._predictions(rows, eta, variance, df, level)

    def _linearized(self, rows: Rows, kind: str) -> tuple[Array, Array, Array]:
        if kind == "marginal" and not self._family.is_linear:
            return self._marginal(rows)
        return super()._linearized(rows, kind)

    def _average(self, rows: Rows, shares: Array, kind: str) -> tuple[Array, ...]:
        if kind != "conditional":
            return super()._average(rows, shares, kind)
        mu, slope = self._family.link.mean_and_slope(rows.eta(self._beta, self._effects))
        return shares @ mu, self._uncertainty.total_row(rows, shares * slope)

    def _se_and_df(self, parts: list[Array], kind: str) -> tuple[Array, Array]:
        if kind != "conditional":
            return super()._se_and_df(parts, kind)
        own, net, df = self._uncertainty.of_totals(*parts)
        return np.sqrt(own + ((net @ self._errors) ** 2).sum(axis=1)), df

    def _fitted_eta(self) -> Array:
        return self._model.rows.eta(self._beta, self._effects)

    def _parameters(
        self, rng: np.random.Generator
    ) -> tuple[Array, list[Array], list[Array], float]:
        roots = [self._estimates.parameters.Lambda[term, term] for term in self._terms]
        return self._beta, roots, self._effects, self.sigma or self.shape or 1.0

    def _degrees_of_freedom(self, L: Array) -> Array:
        return self._uncertainty.degrees_of_freedom(L)

    def _f_reference(self, L: Array) -> tuple[float, float]:
        return self._uncertainty.joint_degrees_of_freedom(L), 1.0

    def _header(self) -> list[str]:
        lines = [
            *self._describe("GLMM"),
            f"Log-likelihood {self.loglik:.2f} ({self._estimates.method})",
        ]
        lines += self._variance_lines()
        if self.singular:
            lines.append("The fit is singular: a variance is zero, or a correlation is 1 or -1.")
        return lines
