"""H = I + Lambda' Z' W Z Lambda, the precision of v given the data, and what is needed of H^(-1).

With the first factor's effects first, H = [[D, B], [B', E]], where D has a small block for each
cluster. Eliminating those leaves E - B' D^(-1) B, whose inverse C is the corner of H^(-1):

    H^(-1) = [[D^(-1) + K C K', -K C], [-C K', C]],    K = D^(-1) B.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..arrays import Array
from .small_matrices import inverse_root, log_determinant, times, transposed
from .sparsity import Links, Pair, Sparsity

# Lambda's diagonal is kept this far from zero, so that it can be inverted. Squared, it is lost.
LEAST_SD = 1e-7

Linked = dict[Pair, Array]  # for each pair of factors, a small matrix for each of their links


def cross_products(sparsity: Sparsity, weights: Array | None) -> Linked:
    """Z' W Z."""
    products, factors = {}, sparsity.random.factors
    for (f, g), links in sparsity.links.items():
        left = factors[f].Z if weights is None else factors[f].Z * weights
        sums = [[np.bincount(links.of_row, a * b) for b in factors[g].Z] for a in left]
        products[f, g] = np.array(sums)
    return products


def invertible(Lambda: Array) -> Array:
    return Lambda + np.diag(np.where(np.abs(np.diag(Lambda)) < LEAST_SD, 2 * LEAST_SD, 0))


@dataclass(frozen=True)
class Precision:
    sparsity: Sparsity
    S: Array  # (q, q, m), with S S' = D^(-1)
    K: Array  # (q, entries)
    C: Array  # its blocks, flattened, and a zero
    log_det: float

    @classmethod
    def of(cls, sparsity: Sparsity, ZWZ: Linked, Lambda: Array) -> "Precision":
        own = [Lambda[factor.block] for factor in sparsity.random.factors]
        H = {(f, g): _sandwiched(own[f], ZWZ[f, g], own[g]) for f, g in ZWZ}
        S = inverse_root(H[0, 0])
        log_det = -2 * log_determinant(S).sum()
        if len(own) == 1:
            return cls(sparsity, S, np.zeros(0), np.zeros(0), log_det)

        B = np.concatenate([H[0, g].reshape(len(S), -1) for g in range(1, len(own))], axis=1)
        S_of_entry = S[:, :, sparsity.clusters]
        SB, flat = times(transposed(S_of_entry), B), np.zeros(sparsity.starts[-1] + 1)
        for pair in (pair for pair in H if pair[0]):
            for cells in sparsity.cells(pair, sparsity.links[pair]):
                flat[cells] = H[pair]
        blocks = sparsity.blocks(flat)
        for piece in sparsity.pieces:
            part = piece.matrix(SB, len(blocks[piece.block]))
            gram = part.T @ part
            blocks[piece.block] -= gram if isinstance(gram, np.ndarray) else gram.toarray()
        log_det += sum(map(_invert_plus_identity, blocks))
        return cls(sparsity, S, times(S_of_entry, SB), flat, log_det)

    @cached_property
    def _blocks(self) -> list[Array]:
        return self.sparsity.blocks(self.C)

    @cached_property
    def _K_and_transpose(self) -> tuple[Any, Any]:
        (q, _, m), sparsity = self.S.shape, self.sparsity
        rows = sparsity.clusters + m * np.arange(q)[:, None]
        where = (rows.ravel(), np.tile(sparsity.effects, q))
        K = sparse.coo_array((self.K.ravel(), where), (q * m, len(sparsity.place)))
        return K, K.T

    def solve(self, g: Array) -> Array:
        """H^(-1) g, for a vector of effects or several in columns."""
        (q, _, m), columns = self.S.shape, g.reshape(len(g), -1)
        first = columns[: q * m]
        v = np.einsum("abi,bic->aic", self._D_inverse, first.reshape(q, m, -1)).reshape(first.shape)
        if not self.sparsity.members:
            return v.reshape(g.shape)
        K, K_transpose = self._K_and_transpose
        rest = columns[q * m :] - K_transpose @ first
        for members, C in zip(self.sparsity.members, self._blocks, strict=True):
            rest[members] = C @ rest[members]
        return np.concatenate([v - K @ rest, rest]).reshape(g.shape)

    @cached_property
    def _D_inverse(self) -> Array:
        return times(self.S, transposed(self.S))

    @cached_property
    def _KC(self) -> Array:
        sparsity = self.sparsity
        return sparsity.sampled(self.K, self._blocks, sparsity.clusters, sparsity.effects)

    @cached_property
    def covariances(self) -> list[Array]:
        """For each factor, each cluster's own (q, q) block of H^(-1)."""
        sparsity, first = self.sparsity, self._D_inverse
        others = [(g, g) for g in range(1, len(sparsity.random.factors))]
        if others:
            first = first + [
                [np.bincount(sparsity.clusters, a * b) for b in self.K] for a in self._KC
            ]
        return [first, *(self.C[sparsity.cells(pair, sparsity.links[pair])[0]] for pair in others)]

    def row_variances(self, ZL: list[Array], links: dict[Pair, Links]) -> Array:
        """z' H^(-1) z for rows with these links, where each factor's part of z is (q, rows)."""
        sparsity, inverse = self.sparsity, {(f, f): own for f, own in enumerate(self.covariances)}
        if len(ZL) > 1:
            is_new = links is not sparsity.links
            KC = (
                sparsity.sampled(self.K, self._blocks, *sparsity.entries(links))
                if is_new
                else self._KC
            )
        for f, g in (pair for pair in links if pair not in inverse):
            if f == 0:
                own, KC = np.hsplit(KC, [len(ZL[g]) * len(links[f, g].first)])
                inverse[f, g] = -2 * own.reshape(len(own), len(ZL[g]), -1)
            else:
                inverse[f, g] = 2 * self.C[sparsity.cells((f, g), links[f, g])[0]]
        parts = ((ZL[f], inverse[f, g].take(links[f, g].of_row, 2), ZL[g]) for f, g in links)
        return np.sum([np.einsum("aj,abj,bj->j", *part) for part in parts], axis=0)  # z' A z

    def learnt(self) -> Array:
        """The sum over each factor's clusters of I less their covariance, shaped like Lambda."""
        parts = [np.eye(len(own))[:, :, None] - own for own in self.covariances]
        return self.sparsity.random.joined([part.sum(axis=2) for part in parts])


def _sandwiched(left: Array, A: Array, right: Array) -> Array:
    """left' A right, for each link."""
    if A.shape[:2] == (1, 1):
        return left * right * A
    return np.dot(left.T, (right.T @ A).reshape(len(A), -1)).reshape(A.shape)


def _invert_plus_identity(A: Array) -> float:
    """Overwrite A with (I + A)^(-1), and return log |I + A|, or NaN if rounding has spoilt it."""
    A.flat[:: len(A) + 1] += 1
    root, failed = lapack.dpotrf(A.T, overwrite_a=True)  # The transpose is in LAPACK's order.
    if failed:
        return np.nan
    log_det = 2 * np.log(root.diagonal()).sum()
    upper = lapack.dpotri(root, overwrite_c=True)[0]
    A[:] = upper + upper.T
    A.flat[:: len(A) + 1] /= 2
    return log_det
