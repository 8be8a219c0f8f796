"""Sandwich covariances, and Kauermann and Carroll's correction.

The correction works in coordinates where H is the identity. Cluster i's share of it, H_i, is then
its leverage, and the correction replaces its score U_i with (I - H_i)^(-1/2) U_i.
"""

import numpy as np

from ..arrays import Array
from ..design import Design
from ..errors import listing
from ..glm import Solution, orthonormal_basis
from .degrees_of_freedom import FEW_CLUSTERS, Leverages

LOW_LEVERAGE = 0.01  # among many clusters, those below it are handled by a short series
SERIES_ERROR = 1e-9  # below the solver's own tolerance
FULL_LEVERAGE = 1 - 1e-9  # 1, but for rounding: the cluster's residuals say nothing of its error
NO_VARIANCE = 1e-14  # a sandwich this small beside the model-based variance is only rounding
INVOLVED = 1e-4  # a term with less of a direction than this is not named in an error


def in_user_units(
    solution: Solution, design: Design, kind: str
) -> tuple[Array, Array, Leverages | None]:
    """The coefficients, a square root of their covariance, and what sets its degrees of freedom."""
    leverages = None
    if kind == "corrected":
        cov, leverages = corrected(solution, design)
    elif kind == "robust":
        cov = robust(solution)
        _check_not_empty(cov, naive(solution), design)
    else:
        cov = naive(solution)
    values, vectors = np.linalg.eigh(cov)
    values[values < NO_VARIANCE * values[-1]] = 0  # as with fewer clusters than coefficients
    T = orthonormal_basis(design.fixed)
    return T @ solution.beta, T @ (vectors * np.sqrt(values)), leverages


def naive(solution: Solution) -> Array:
    """The model-based covariance, H^(-1)."""
    return solution.phi * np.linalg.inv(solution.H)


def _scores(D: Array, residuals: Array) -> Array:
    """U[a, i] = sum over cluster i's rows j of D[a, j, i] residuals[j, i]."""
    return np.einsum("aji,ji->ai", D, residuals)


def robust(solution: Solution) -> Array:
    """The plain sandwich, H^(-1) M H^(-1)."""
    scores = (
        _scores(columns[:-1], columns[-1])
        for columns in solution.V.whitened(solution.D, solution.r)
    )
    inverse = np.linalg.inv(solution.H)
    return inverse @ sum(U @ U.T for U in scores) @ inverse


def _check_not_empty(cov: Array, model_based: Array, design: Design) -> None:
    """Refuse a standard error that is zero because the fit leaves no cluster a score to vary."""
    T = orthonormal_basis(design.fixed)
    if (empty := np.diag(T @ cov @ T.T) < NO_VARIANCE * np.diag(T @ model_based @ T.T)).any():
        names, grouping = np.array(design.fixed.names)[empty], design.cluster
        raise ValueError(
            f"The sandwich standard error of {listing(names)} is zero, as when each level rests "
            f"on a single cluster of {grouping.name!r}. Drop the term, or use se='naive'."
        )


def corrected(solution: Solution, design: Design) -> tuple[Array, Leverages]:
    """The sandwich with each cluster's score stretched to undo its own pull on the fit."""
    root = np.linalg.inv(np.linalg.cholesky(solution.H)).T
    few = len(design.cluster.levels) <= FEW_CLUSTERS
    M, factors, eigenvalues, low = np.zeros_like(root), [], [], []
    for block, columns in zip(
        solution.V.working.blocks, solution.V.whitened(solution.D, solution.r), strict=True
    ):
        D = np.tensordot(root.T, columns[:-1], 1)
        U = _scores(D, columns[-1])
        leverage = np.einsum("aji,aji->i", D, D)  # tr(H_i), the sum of squares of D_i
        high = (leverage > LOW_LEVERAGE) | few

        F, values = _factor(np.ascontiguousarray(D[:, :, high].T))
        if (values > FULL_LEVERAGE).any():
            i = values[:, -1].argmax()
            raise _single_cluster_error(design, block.clusters[high][i], root @ F[i, -1])
        U_high = _stretch(F, values, U[:, high].T).T
        if not high.all():
            U = _stretch_by_series(D, U * ~high, leverage[~high].max())
        U[:, high] = U_high
        M += U @ U.T
        factors.append(F.reshape(-1, len(root)))
        eigenvalues.append(values)
        low.append(leverage[~high])

    rest = np.concatenate(low)
    return root @ M @ root.T, Leverages(
        root=orthonormal_basis(design.fixed) @ root,
        F=np.concatenate(factors),
        values=np.concatenate(eigenvalues, axis=None),
        shapes=[values.shape for values in eigenvalues if values.size],
        n_others=rest.sum() ** 2 / (rest @ rest) if rest.any() else 0.0,
    )


def _factor(D: Array) -> tuple[Array, Array]:
    """For each n-by-p D_i, an F_i with orthogonal rows and F_i' F_i = H_i, and H_i's eigenvalues.

    F_i has min(n, p) rows, so that small clusters never need a p-by-p matrix each.
    """
    if D.shape[1] < D.shape[2]:
        values, vectors = np.linalg.eigh(D @ D.mT)
        return vectors.mT @ D, np.maximum(values, 0)
    values, vectors = np.linalg.eigh(D.mT @ D)
    values = np.maximum(values, 0)
    return np.sqrt(values)[:, :, None] * vectors.mT, values


def _stretch(F: Array, values: Array, U: Array) -> Array:
    """(I - H_i)^(-1/2) U_i = U_i + F_i' {F_i U_i / (s + s^2)}, where s^2 = 1 - eigenvalue."""
    s = np.sqrt(1 - values)[:, :, None]
    return U + (F.mT @ (F @ U[:, :, None] / (s + s**2)))[:, :, 0]


def _stretch_by_series(D: Array, U: Array, leverage: float) -> Array:
    """(I - H_i)^(-1/2) U_i = U_i + H_i U_i / 2 + 3 H_i^2 U_i / 8 + ..."""
    term, k = U, 1
    while leverage**k > SERIES_ERROR:
        term = _scores(D, np.einsum("aji,ai->ji", D, term)) * (1 - 0.5 / k)  # D_i' (D_i term)
        U, k = U + term, k + 1
    return U


def _single_cluster_error(design: Design, cluster: int, direction: Array) -> ValueError:
    influence = np.abs(orthonormal_basis(design.fixed) @ direction * design.rows.X).max(axis=0)
    terms = np.array(design.fixed.names)[influence > INVOLVED * influence.max()]
    grouping = design.cluster
    return ValueError(
        f"The estimate for {listing(terms)} rests on a single cluster "
        f"({grouping.name} = {grouping.levels[cluster]}), and a sandwich cannot measure its "
        "uncertainty. Drop the term or merge levels, or rely on a model: glmm, or se='naive'."
    )
