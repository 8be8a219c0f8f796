"""Degrees of freedom for the corrected sandwich, at a cost near linear in the size of the data.

In coordinates where H = I, take contrasts C with orthonormal rows. Under the working model, the
corrected scores C U_i of clusters i and j have a q-by-q covariance G_ij:

    G_ii = C H_i C',    G_ij = -B_i B_j',    with B_i = C H_i (I - H_i)^(-1/2).

The total variance of their sandwich is the sum over i and j of tr(G_ij)^2 + tr(G_ij G_ij). A
Wishart matrix on df degrees of freedom has q (q + 1) / df, and equating the two gives df. For q = 1
this is Bell and McCaffrey's rule.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..arrays import Array

# The terms with i != j are summed exactly for up to this many clusters, and estimated for more.
FEW_CLUSTERS = 200
PAIRED = 64  # clusters from which they are then estimated, for a single contrast
CHUNK = 1_000_000  # numbers in each working array: 8 MB
JOINT_BUDGET = 3e9  # multiplications for those terms in a joint test: about a second
LEAST_SAMPLE = 10  # clusters whose terms are summed, even past that budget


@dataclass(frozen=True)
class Leverages:
    """Each H_i as F_i' F_i, where F_i has orthogonal rows, and no more than the cluster has."""

    root: Array  # maps these coordinates to the user's
    F: Array  # the F_i of the clusters taken one by one, stacked
    values: Array  # the eigenvalue of H_i that goes with each row of F
    shapes: list[tuple[int, int]]  # for each block: those clusters, and the rows of each F_i
    n_others: float  # the effective number of other clusters, taken as alike

    @cached_property
    def _bounds(self) -> Array:
        """The first row of each F_i, and the end of the last."""
        return np.cumsum(np.concatenate([[0], *(np.full(h, k) for h, k in self.shapes)]))

    def degrees_of_freedom(self, L: Array) -> Array:
        """For each row of weights on the coefficients."""
        if not len(self.F) or not len(L):
            return np.full(len(L), self.n_others)
        step = 1 + CHUNK // max(len(self.F), min(len(self._bounds), FEW_CLUSTERS) * L.shape[1])
        chunks = (L[t : t + step] @ self.root for t in range(0, len(L), step))
        return 1 / np.concatenate([self._single_variances(C) for C in chunks])

    def joint_degrees_of_freedom(self, L: Array) -> float:
        if not len(self.F) or (q := len(L)) == 1:
            return float(self.degrees_of_freedom(L)[0])
        return q * (q + 1) / self._joint_variance(np.linalg.qr((L @ self.root).T).Q.T)

    def _single_variances(self, C: Array) -> Array:
        """The sum of G_ij^2 for each row of C. Here G_ij is a number, and B_i a vector."""
        C[~C.any(axis=1), 0] = 1  # A prediction with no variance may have any df.
        a = (C / np.linalg.norm(C, axis=1, keepdims=True)) @ self.F.T
        starts, squares = self._bounds[:-1], a**2
        own = np.add.reduceat(squares, starts, axis=1)  # G_ii
        squares *= self.values / (1 - self.values)
        lengths = np.add.reduceat(squares, starts, axis=1)  # B_i B_i'

        a /= np.sqrt(1 - self.values)  # Now B_i = a_i' F_i.
        if len(starts) <= FEW_CLUSTERS:
            parts = zip(self._by_block(a.T), self._by_block(self.F), strict=True)
            B = np.concatenate([a_i.mT @ F_i for a_i, F_i in parts]).swapaxes(0, 1)
            between = _cross_squares(B) - _sum_of_squares(lengths)
        else:
            between = self._between_from_longest(a, lengths)
        others = (1 - own.sum(axis=1)) ** 2 / max(self.n_others, 1)
        return _sum_of_squares(own) + between + others

    def _between_from_longest(self, a: Array, lengths: Array) -> Array:
        """Sum (B_i B_j')^2 over the longest B_i, and take the rest to meet at the same angles."""
        # Single precision, so that rounding does not choose among clusters that are alike.
        longest = np.argpartition(lengths.astype(np.float32), -PAIRED, axis=1)[:, -PAIRED:]
        chosen = np.take_along_axis(lengths, longest, axis=1)
        between = _cross_squares(self._directions(a, longest)) - _sum_of_squares(chosen)
        pairs = _sum_over_pairs(chosen)
        return between * _sum_over_pairs(lengths) / np.where(pairs > 0, pairs, 1)

    def _directions(self, a: Array, clusters: Array) -> Array:
        """B_i for each test's own list of clusters: a weighted sum of the rows of F_i."""
        starts, counts = self._bounds[clusters.ravel()], np.diff(self._bounds)[clusters]
        ends = np.cumsum(counts)
        rows = np.repeat(starts - ends + counts.ravel(), counts.ravel()) + np.arange(ends[-1])
        tests = np.repeat(np.arange(len(a)), counts.sum(axis=1))
        sums = sparse.csr_array((a[tests, rows], rows, np.r_[0, ends]), (len(ends), len(self.F)))
        return (sums @ self.F).reshape(*clusters.shape, -1)

    def _joint_variance(self, C: Array) -> float:
        """The total variance for one test, without forming any q-by-q G_ij."""
        A = self.F @ C.T
        own = sum(_traces(A_i, A_i.mT).sum() for A_i in self._by_block(A))
        rest = np.eye(len(C)) - A.T @ A
        others = (np.trace(rest) ** 2 + np.vdot(rest, rest)) / max(self.n_others, 1)

        A /= np.sqrt(1 - self.values)[:, None]  # Now B_i = A_i' F_i.
        lengths = np.add.reduceat(_sum_of_squares(A) * self.values, self._bounds[:-1])
        cost = len(A) ** 2 / len(lengths) * sum(C.shape)
        clusters, weights = _sample(lengths, max(int(JOINT_BUDGET / cost), LEAST_SAMPLE))
        return own + weights @ [self._between(A, i) for i in clusters] + others

    def _between(self, A: Array, i: int) -> float:
        """The terms of cluster i with all others. G_ij has the traces of F_i F_j' A_j A_i'."""
        rows = slice(*self._bounds[i : i + 2])
        P, Q = self.F @ self.F[rows].T, A @ A[rows].T
        P[rows] = 0
        pairs = zip(self._by_block(P), self._by_block(Q), strict=True)
        return sum(_traces(P_j.mT, Q_j).sum() for P_j, Q_j in pairs)

    def _by_block(self, stacked: Array) -> list[Array]:
        parts = np.split(stacked, np.cumsum([h * k for h, k in self.shapes])[:-1])
        return [part.reshape(h, k, -1) for part, (h, k) in zip(parts, self.shapes, strict=True)]


def _traces(left: Array, right: Array) -> Array:
    """tr(G)^2 + tr(G G) for each G = left right, multiplying in the order that is smaller."""
    G = left @ right if left.shape[1] < left.shape[2] else right @ left
    return np.trace(G, axis1=1, axis2=2) ** 2 + (G * G.mT).sum(axis=(1, 2))


def _sample(sizes: Array, n: int) -> tuple[Array, Array]:
    """About n evenly spaced items, drawn in proportion to size, and weights that estimate a sum."""
    if n >= len(sizes) or not sizes.any():
        return np.arange(len(sizes)), np.ones(len(sizes))
    chances = np.minimum(n * sizes / sizes.sum(), 1)
    # An irrational start, so that rounding never decides between items of equal size.
    drawn = np.flatnonzero(np.diff(np.floor(np.r_[0, np.cumsum(chances)] + np.sqrt(0.5))))
    return drawn, 1 / chances[drawn]


def _cross_squares(B: Array) -> Array:
    """The sum of (B_i B_j')^2 over all i and j, from the smaller of B B' and B' B."""
    return _sum_of_squares(B @ B.mT if B.shape[1] < B.shape[2] else B.mT @ B)


def _sum_of_squares(values: Array) -> Array:
    """Over every axis but the first."""
    flat = values.reshape(len(values), -1)
    return np.vecdot(flat, flat)


def _sum_over_pairs(values: Array) -> Array:
    return values.sum(axis=1) ** 2 - _sum_of_squares(values)
