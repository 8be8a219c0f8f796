"""Generalized least squares for y = X beta + Z Lambda v + e, where v and e have variance one.

A Gaussian model is this times sigma. Any other is close to it, once its rows are weighted.

Write V = I + Z Lambda Lambda' Z' for a cluster's covariance, and Z = U R with U orthonormal. What
is orthogonal to U keeps variance one. The rest is q summaries A = U' [X, y], whose covariance is
I + R Lambda Lambda' R'. So after one pass over the rows, each cluster costs only q by q algebra.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from .small_matrices import inverse_root, log_determinant, outer_sum, times, transposed

# A share of a sum of squares, or the square of a share of a length, that rounding could explain.
ROUNDING = 1e-12


@dataclass(frozen=True)
class LinearModel:
    within: Array  # [X, y]' [X, y] for the part orthogonal to U
    A: Array  # (q, p + 1, m)
    R: Array  # (q, q, m)

    @classmethod
    def of(cls, blocks: Iterable[tuple[Array, Array]]) -> "LinearModel":
        """From each block's [X, y] and Z."""
        within, summaries, roots = [], [], []
        for columns, Z in blocks:
            U = _orthonormalized(Z)
            A = np.einsum("aji,cji->aci", U, columns)
            leftover = (columns - np.einsum("aji,aci->cji", U, A)).reshape(len(columns), -1)
            within.append(leftover @ leftover.T)
            summaries.append(A)
            roots.append(np.einsum("aji,bji->abi", U, Z))
        return cls(np.sum(within, axis=0), np.concatenate(summaries, 2), np.concatenate(roots, 2))

    def leaves_residuals(self) -> bool:
        """Whether any variation is left once every cluster has its own regression on Z."""
        XX, Xy, yy = self.within[:-1, :-1], self.within[:-1, -1], self.within[-1, -1]
        left = yy - Xy @ np.linalg.pinv(XX, rtol=ROUNDING, hermitian=True) @ Xy
        return bool(left > ROUNDING * (yy + (self.A[:, -1] ** 2).sum()))

    def solve(self, Lambda: Array) -> "LinearFit":
        RL = Lambda.T @ self.R
        S = inverse_root(times(RL, transposed(RL)))  # S' whitens the summaries
        SR, SA = times(transposed(S), self.R), times(transposed(S), self.A)
        products = self.within + (SA @ SA.mT).sum(axis=0)  # [X, y]' V^(-1) [X, y]
        cov = np.linalg.inv(products[:-1, :-1])
        beta = cov @ products[:-1, -1]
        squares = products[-1, -1] - beta @ products[:-1, -1]
        return LinearFit(Lambda, beta, cov, squares, -2 * log_determinant(S).sum(), RL, SR, SA)


@dataclass(frozen=True)
class LinearFit:
    """The fit at one Lambda. A `slope` is a derivative in Sigma = Lambda Lambda'."""

    Lambda: Array
    beta: Array
    cov: Array  # (X' V^(-1) X)^(-1)
    squares: float  # r' V^(-1) r, for the residuals r = y - X beta
    log_det_V: float
    RL: Array
    SR: Array
    SA: Array

    @cached_property
    def _ZX(self) -> Array:
        """Z' V^(-1) X in each cluster."""
        return times(transposed(self.SR), self.SA[:, :-1])

    @cached_property
    def _Zr(self) -> Array:
        """Z' V^(-1) r in each cluster."""
        return times(transposed(self.SR), self.SA[:, -1] - self.beta @ self.SA[:, :-1])

    def squares_slope(self) -> Array:
        return -self._Zr @ self._Zr.T

    def log_det(self, reml: bool) -> float:
        """log |V|, plus log |X' V^(-1) X| for the restricted likelihood."""
        return self.log_det_V - (np.linalg.slogdet(self.cov)[1] if reml else 0)

    def log_det_slope(self, reml: bool) -> Array:
        of_V = outer_sum(transposed(self.SR), transposed(self.SR))
        return of_V - outer_sum(self.cov @ self._ZX, self._ZX) if reml else of_V

    def predicted_effects(self) -> Array:
        """The best linear predictions of u, (q, m)."""
        return self.Lambda @ self.Lambda.T @ self._Zr

    @cached_property
    def effects_root(self) -> Array:
        """A square root of the covariance of each cluster's u, given beta and the data."""
        return np.tensordot(self.Lambda, inverse_root(times(transposed(self.RL), self.RL)), 1)

    @cached_property
    def effects_by_beta(self) -> Array:
        """How far each cluster's predicted u falls when beta rises, (q, p, m)."""
        return np.tensordot(self.Lambda @ self.Lambda.T, self._ZX, 1)


def _orthonormalized(Z: Array) -> Array:
    """U in each cluster, by Gram and Schmidt. Where a column adds nothing new, U's is zero."""
    U = np.zeros_like(Z)
    for a, new in enumerate(Z):
        for _ in range(2 if a else 0):  # the second pass removes what rounding left of the first
            new = new - np.einsum("bji,bi->ji", U[:a], np.einsum("bji,ji->bi", U[:a], new))
        length = np.sqrt((new**2).sum(axis=0))
        U[a] = new / np.where(length > 1e3 * ROUNDING * np.sqrt(len(new)), length, np.inf)
    return U
