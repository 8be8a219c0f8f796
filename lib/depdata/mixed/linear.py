"""Generalized least squares for y = X beta + Z Lambda v + e, with v and root(W) e of variance one.

A Gaussian model is this times sigma. Any other is close to it, with the right weights W. The
covariance V = W^(-1) + Z Sigma Z' is never formed: everything comes from H, the precision of v.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from .precision import Linked, Precision, cross_products, invertible
from .random_part import RandomPart
from .sparsity import Links, Pair, Sparsity

CANCELLED = 1e-3  # a difference smaller than this share of its terms is found from the rows


@dataclass(frozen=True)
class LinearModel:
    sparsity: Sparsity
    M: Array  # [X, y], with each column contiguous
    weights: Array | None
    MWM: Array
    ZWM: Array
    ZWZ: Linked

    @classmethod
    def of(cls, sparsity: Sparsity, M: Array, weights: Array | None = None) -> "LinearModel":
        WM = M if weights is None else M * weights[:, None]
        ZWM = np.stack([sparsity.random.totals(column) for column in WM.T], axis=1)
        return cls(sparsity, M, weights, M.T @ WM, ZWM, cross_products(sparsity, weights))

    def solve(self, Lambda: Array, H: Precision | None = None) -> "LinearFit":
        random, Lambda = self.sparsity.random, invertible(Lambda)
        H = H or Precision.of(self.sparsity, self.ZWZ, Lambda)
        pull = random.times(Lambda.T, self.ZWM)
        explained = H.solve(pull)  # the v that best fits each column of M
        products = self.MWM - pull.T @ explained  # M' V^(-1) M
        if (np.diag(products) < CANCELLED * np.diag(self.MWM)).any():
            u = random.times(Lambda, explained)
            left = self.M - np.transpose([random.per_row(column) for column in u.T])
            weighted = left if self.weights is None else left * self.weights[:, None]
            products = left.T @ weighted + explained.T @ explained
        cov = np.linalg.inv(products[:-1, :-1])
        beta = cov @ products[:-1, -1]
        squares = products[-1, -1] - beta @ products[:-1, -1]
        v_by_beta = np.ascontiguousarray(explained[:, :-1])
        v = explained[:, -1] - v_by_beta @ beta
        return LinearFit(random, Lambda, H, beta, cov, squares, v, v_by_beta)


@dataclass(frozen=True)
class LinearFit:
    """The fit at one Lambda. A `slope` is a derivative in Sigma = Lambda Lambda'."""

    random: RandomPart
    Lambda: Array
    H: Precision
    beta: Array
    cov: Array  # (X' V^(-1) X)^(-1)
    squares: float  # r' V^(-1) r, for the residuals r = y - X beta
    v: Array  # its best linear prediction, which is Lambda' Z' V^(-1) r
    v_by_beta: Array  # how far that falls when beta rises

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.Lambda)

    def _per_Sigma(self, per_v: Array) -> Array:
        return self._inverse.T @ per_v @ self._inverse

    def squares_slope(self) -> Array:
        return -self._per_Sigma(self.random.outer(self.v, self.v))

    def log_det(self, reml: bool) -> float:
        """log |V|, plus log |X' V^(-1) X| for the restricted likelihood."""
        return self.H.log_det - (np.linalg.slogdet(self.cov)[1] if reml else 0)

    def log_det_slope(self, reml: bool) -> Array:
        lost = self.random.outer(self.v_by_beta @ self.cov, self.v_by_beta) if reml else 0
        return self._per_Sigma(self.H.learnt() - lost)

    def average_information(self, changes: Array) -> Array:
        """For changes to Sigma, and so to V, the matrix of r' V^(-1) dV P dV V^(-1) r / 2.

        P is V^(-1) with X projected out. This is the mean of the observed and expected
        information, in which the costly traces cancel (Gilmour, Thompson and Cullis, 1995).
        """
        relative = self._inverse @ changes @ self._inverse.T
        w = np.stack([self.random.times(change, self.v) for change in relative], axis=1)
        of_beta = self.v_by_beta.T @ w
        return (w.T @ (w - self.H.solve(w)) - of_beta.T @ self.cov @ of_beta) / 2

    def prediction_error(
        self, X: Array, Z: list[Array], links: dict[Pair, Links]
    ) -> tuple[Array, Array]:
        """For x' beta + z' u: its variance with beta known, and its weights on beta's error."""
        factors, by_beta = self.random.factors, self.random.split(self.v_by_beta)
        ZL = [self.Lambda[factor.block].T @ own for factor, own in zip(factors, Z, strict=True)]
        for f, own in enumerate(ZL):
            X = X - np.einsum("aj,ajc->jc", own, by_beta[f].take(links[f, f].of_row, axis=1))
        return self.H.row_variances(ZL, links), X

    def total_error(self, X: Array, Z: Array) -> tuple[Array, Array]:
        """The same, where a row of Z weights the effects of any number of clusters."""
        w = self.random.times(self.Lambda.T, Z.T)
        return (w * self.H.solve(w)).sum(axis=0), X - w.T @ self.v_by_beta
