"""Sandwich covariances, Kauermann and Carroll's correction, and its degrees of freedom.

Everything here is in coordinates where the bread H is the identity. Cluster i's share of it, H_i,
is then its leverage, and the correction replaces its score U_i with (I - H_i)^(-1/2) U_i.
"""

from dataclasses import dataclass

import numpy as np

from .common import Array, listing
from .design import Design
from .estimating import Solution

# With many clusters, those of low leverage are handled by a series, without forming each H_i.
FEW_CLUSTERS = 200
LOW_LEVERAGE = 0.01


@dataclass(frozen=True)
class Leverages:
    """What the degrees of freedom depend on."""

    root: Array  # maps these coordinates to the solver's
    shares: Array  # H_i for the clusters taken one by one
    stretched: Array  # H_i (I - H_i)^(-1/2) for the same clusters
    n_others: float  # the effective number of other clusters, taken as alike

    def degrees_of_freedom(self, contrasts: Array) -> Array:
        """Match the variance of the corrected sandwich to a Wishart's, under the working model.

        `contrasts` is (tests, q, p). For q = 1 this is Bell and McCaffrey's Satterthwaite rule.
        """
        C = np.linalg.qr((contrasts @ self.root).mT).Q.mT
        chunks = 1 + C.size * len(self.shares) // 200_000
        q = C.shape[1]
        return q * (q + 1) / np.concatenate([self._variance(c) for c in np.array_split(C, chunks)])

    def _variance(self, C: Array) -> Array:
        def wishart(A: Array) -> Array:
            return (np.einsum("tirs,tirs->t", A, A)) + (np.einsum("tirr->ti", A) ** 2).sum(axis=1)

        (tests, q, p), h = C.shape, len(self.shares)
        own = np.einsum("trib,tsb->tirs", np.tensordot(C, self.shares, (2, 1)), C)
        B = np.tensordot(C, self.stretched, (2, 1)).transpose(0, 2, 1, 3)
        flat = B.reshape(tests, h, q * p)
        T = (flat.mT @ flat).reshape(tests, q, p, q, p)
        all_pairs = np.einsum("trasb,trasb->t", T, T + T.transpose(0, 3, 2, 1, 4))
        between = all_pairs - wishart(np.einsum("tira,tisa->tirs", B, B))
        others = wishart(np.eye(q) - own.sum(axis=1, keepdims=True)) / max(self.n_others, 1)
        return wishart(own) + between + others


def _bread_root(solution: Solution) -> Array:
    return np.linalg.inv(np.linalg.cholesky(solution.bread)).T


def naive(solution: Solution) -> Array:
    """The model-based covariance, H^(-1)."""
    return solution.scale * np.linalg.inv(solution.bread)


def _scores(D: Array, residuals: Array) -> Array:
    return np.einsum("aji,ji->ai", D, residuals)


def robust(solution: Solution) -> Array:
    """The plain sandwich, H^(-1) M H^(-1)."""
    scores = (_scores(columns[:-1], columns[-1]) for columns in solution.whitened())
    inverse = np.linalg.inv(solution.bread)
    return inverse @ sum(U @ U.T for U in scores) @ inverse


def check_not_empty(cov: Array, model_based: Array, design: Design) -> None:
    """Refuse a standard error that is zero because the fit leaves no cluster a score to vary."""
    ours, model = (np.diag(design.basis @ c @ design.basis.T) for c in (cov, model_based))
    if (empty := ours < 1e-14 * model).any():
        names, grouping = np.array(design.fixed.names)[empty], design.groupings[0]
        raise ValueError(
            f"The sandwich standard error of {listing(names)} is zero, as when each level rests "
            f"on a single cluster of {grouping.name!r}. Drop the term, or use se='naive'."
        )


def corrected(solution: Solution, design: Design) -> tuple[Array, Leverages]:
    """The sandwich with each cluster's score stretched to undo its own pull on the fit."""
    root = _bread_root(solution)
    few = len(design.groupings[0].levels) <= FEW_CLUSTERS
    meat, shares, stretched, low = np.zeros_like(root), [], [], []
    for block, columns in zip(solution.working.blocks, solution.whitened(), strict=True):
        D = np.tensordot(root.T, columns[:-1], 1)
        U, leverage = _scores(D, columns[-1]), np.einsum("aji,aji->i", D, D)
        high = (leverage > LOW_LEVERAGE) | few

        D_high = np.ascontiguousarray(D[:, :, high].transpose(2, 0, 1))
        H = D_high @ D_high.mT
        values, vectors = np.linalg.eigh(H)
        if (values > 1 - 1e-9).any():
            i = values[:, -1].argmax()
            raise _single_cluster_error(design, block.clusters[high][i], root @ vectors[i, :, -1])
        stretch = (vectors / np.sqrt(1 - values)[:, None, :]) @ vectors.mT
        U_high = np.einsum("iab,bi->ai", stretch, U[:, high])

        if not high.all():
            U = _stretch_by_series(D, U * ~high, leverage[~high].max())
        U[:, high] = U_high
        meat += U @ U.T
        shares.append(H)
        stretched.append(H @ stretch)
        low.append(leverage[~high])
    rest = np.concatenate(low)
    n_others = rest.sum() ** 2 / (rest @ rest) if rest.any() else 0.0
    leverages = Leverages(root, np.concatenate(shares), np.concatenate(stretched), n_others)
    return root @ meat @ root.T, leverages


def _stretch_by_series(D: Array, U: Array, leverage: float) -> Array:
    """(I - H)^(-1/2) U = U + H U / 2 + 3 H^2 U / 8 + ..., to nine digits."""
    term, k = U, 1
    while leverage**k > 1e-9:
        term = _scores(D, np.einsum("aji,ai->ji", D, term)) * (1 - 0.5 / k)
        U, k = U + term, k + 1
    return U


def _single_cluster_error(design: Design, cluster: int, direction: Array) -> ValueError:
    influence = np.abs(design.basis @ direction) * np.abs(design.rows.X).max(axis=0)
    terms = np.array(design.fixed.names)[influence > 1e-4 * influence.max()]
    grouping = design.groupings[0]
    return ValueError(
        f"The estimate for {listing(terms)} rests on a single cluster "
        f"({grouping.name} = {grouping.levels[cluster]}), and a sandwich cannot measure its "
        "uncertainty. Drop the term or merge levels, or rely on a model: glmm, or se='naive'."
    )
