"""The result of `glmm`."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from .common import Array
from .design import Design, Rows
from .families import NegativeBinomial
from .fit import WaldFit, quadratic_form, wald_table
from .maximum_likelihood import Estimates
from .mixed_fit import MixedFit, sds_and_correlations
from .random_part import ClusterEffects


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
    loglik, aic
        The log-likelihood with all its constants (restricted, under REML), and Akaike's criterion.
    nodes
        The quadrature nodes used for each effect; None for a Gaussian model.
    singular
        Whether a variance is zero or a correlation is 1 or -1.
    """

    def __init__(self, design: Design, estimates: Estimates, reml: bool) -> None:
        p, family = len(estimates.theta), estimates.family
        super().__init__(design, family, estimates.theta, estimates.cov[:p, :p])
        self._estimates, self._reml = estimates, reml
        self._effects_basis = block_diag(*(term.basis for term in design.effects))
        ends = np.cumsum([len(term.basis) for term in design.effects])
        self._terms = [
            slice(end - len(t.basis), end) for end, t in zip(ends, design.effects, strict=True)
        ]
        self._root = self._effects_basis @ estimates.root
        sd, correlation = sds_and_correlations(self._root)
        self._describe_effects(sd, [correlation])
        self.sigma = estimates.sigma
        self.shape = family.shape if isinstance(family, NegativeBinomial) else None
        self.loglik, self.nodes, self.singular = (
            estimates.loglik,
            estimates.nodes,
            estimates.singular,
        )
        self.aic = 2 * (len(estimates.cov) + (family.name in ("gaussian", "negbin")) - self.loglik)

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each cluster's effects: conditional modes and SDs, with the parameters taken as known.

        The columns are `group`, `level`, `term`, `estimate`, `se`, `lower` and `upper`.
        """
        basis, effects = self._effects_basis, self._cluster_effects
        modes = effects.mode @ basis.T
        sds = np.sqrt(np.abs(np.einsum("ab,ibc,ac->ia", basis, effects.cov, basis)))
        estimate, se = (
            np.concatenate([v[:, t].ravel() for t in self._terms]) for v in (modes, sds)
        )
        index = self._effects_index()
        table = wald_table(estimate, se, np.array([np.inf]), level, index.index)
        return index.join(table.drop(columns="p_value"))

    def marginal_coef(self, level: float = 0.95) -> pd.DataFrame:
        """Population-averaged coefficients, in a table like `summary`.

        They are the least-squares fit, over the data's rows, to the link of the marginal means
        (Hedeker et al., 2018), with standard errors by the delta method.
        """
        rows, projection = self._design.rows, self._design.basis @ self._marginal_projection()
        eta, gradient = self._marginal(rows)
        se = np.sqrt(quadratic_form(projection @ gradient, self._estimates.cov))
        estimate = projection @ (eta - rows.offset)
        return wald_table(estimate, se, self.df.to_numpy(), level, self.coef.index)

    @cached_property
    def _cluster_effects(self) -> ClusterEffects:
        return self._estimates.likelihood.cluster_effects(self._estimates.x)

    def _typical(self, rows: Rows) -> tuple[Array, Array]:
        X = rows.X @ self._design.basis
        return X @ self._theta + rows.offset, X

    def _marginal(self, rows: Rows) -> tuple[Array, Array]:
        """The link of each row's marginal mean, and its gradient in the parameters."""
        eta, X = self._typical(rows)
        Z = np.hstack(rows.Z) @ self._effects_basis
        ZL, marginal, h = Z @ self._estimates.root, self._family.link.marginal, 1e-5
        variance = (ZL**2).sum(axis=1)
        # One call, so that all three use the same quadrature rule.
        value, *moved = marginal(eta + [[0], [h], [0]], variance + [[0], [0], [h]])
        to_eta, to_variance = (np.array(moved) - value) / h
        a, b = np.nonzero(self._estimates.likelihood.random.free)
        to_root = 2 * to_variance[:, None] * Z[:, a] * ZL[:, b]
        return value, np.hstack([to_eta[:, None] * X, to_root])

    def _conditional(self, rows: Rows) -> tuple[Array, Array]:
        """Each row's linear predictor, and its variance allowing for the estimated coefficients."""
        eta, X = self._typical(rows)
        Z, codes, effects = (
            np.hstack(rows.Z) @ self._effects_basis,
            rows.codes[0],
            self._cluster_effects,
        )
        net = X - np.einsum("ja,jac->jc", Z, effects.sensitivity[codes])
        own = np.einsum("ja,jab,jb->j", Z, effects.cov[codes], Z)
        eta = eta + np.einsum("ja,ja->j", Z, effects.mode[codes])
        return eta, np.abs(own) + quadratic_form(net, self._cov_theta)

    def _predict(self, rows: Rows, kind: str, level: float) -> pd.DataFrame:
        if kind == "conditional":
            return self._predictions(rows, *self._conditional(rows), level)
        eta, gradient = self._marginal(rows) if kind == "marginal" else self._typical(rows)
        cov = self._estimates.cov if kind == "marginal" else self._cov_theta
        return self._predictions(rows, eta, quadratic_form(gradient, cov), level)

    def _fitted_eta(self) -> Array:
        return self._conditional(self._design.rows)[0]

    def _parameters(
        self, rng: np.random.Generator
    ) -> tuple[Array, list[Array], list[Array], float]:
        modes = self._cluster_effects.mode @ self._effects_basis.T
        roots, effects = [self._root[t, t] for t in self._terms], [modes[:, t] for t in self._terms]
        return self.coef.to_numpy(), roots, effects, self.sigma or self.shape or 1.0

    @cached_property
    def _between_within(self) -> Array:
        """Degrees of freedom for each coefficient, by where its information comes from.

        A column that is, in each cluster, a multiple of a random effect's column is estimated by
        comparing clusters, and gets their number less the number of such columns.
        """
        rows, m = self._design.rows, self.n_clusters
        codes, df, n_between = rows.codes[0], np.full(rows.X.shape[1], np.inf), 0
        for z in np.hstack(rows.Z).T:
            lengths = np.maximum(np.bincount(codes, z * z), 1e-300)
            between = np.zeros(len(df), dtype=bool)
            for j, x in enumerate(rows.X.T):
                leftover = x - z * (np.bincount(codes, x * z) / lengths)[codes]
                between[j] = np.abs(leftover).max() <= 1e-11 * np.abs(x).max()
            df[between] = np.minimum(df[between], m - between.sum())
            n_between += between.sum()
        if self._family.name == "gaussian":
            df[np.isinf(df)] = self.n_obs - m * len(self._root) - max(len(df) - n_between, 0)
        return np.maximum(df, 1)

    def _degrees_of_freedom(self, weights: Array) -> Array:
        return np.where(weights.any(axis=1), self._between_within, np.inf).min(axis=1)

    def _header(self) -> list[str]:
        if self.nodes is None:
            method = "REML" if self._reml else "maximum likelihood"
        else:
            method = (
                "Laplace approximation" if self.nodes == 1 else f"{self.nodes} quadrature nodes"
            )
        lines = [*self._describe("GLMM"), f"Log-likelihood {self.loglik:.2f} ({method})"]
        lines += self._variance_lines()
        if self.singular:
            lines.append("The fit is singular: a variance is zero, or a correlation is 1 or -1.")
        return lines
