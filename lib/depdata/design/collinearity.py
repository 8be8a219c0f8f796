"""Refuse a model matrix whose columns cannot be told apart."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..arrays import Array
from ..errors import listing
from .matrices import Matrix

# With columns of length one, a combination shorter than this is rounding error.
COLLINEAR = 1e-12


@dataclass(frozen=True)
class IndependentColumns(Matrix):
    R: Array  # their `triangular_factor`


def triangular_factor(X: Array, weights: Array | None) -> Array:
    """Upper-triangular R with a positive diagonal, such that R'R is the mean of x x'."""
    if weights is not None:
        X = X * np.sqrt(weights / weights.mean())[:, None]
    R = np.triu(lapack.dgeqrf(X)[0][: X.shape[1]]) / np.sqrt(len(X))  # of X = Q R
    return R * np.where(np.diag(R) < 0, -1, 1)[:, None]


def independent(matrix: Matrix, weights: Array | None) -> IndependentColumns:
    names, R = np.array(matrix.names), triangular_factor(matrix.values, weights)
    lengths = np.hypot.reduce(R, axis=0, initial=0)
    if not np.isfinite(lengths).all():
        raise ValueError(f"{listing(names[~np.isfinite(lengths)][:1])} is too large. Rescale it.")
    if (lengths == 0).any():
        raise ValueError(
            f"{listing(names[lengths == 0])} cannot be estimated: it is zero in every row used, "
            "as when a combination of levels never occurs. Drop the term or merge levels."
        )
    _, spread, directions = np.linalg.svd(R / lengths)
    if spread[-1] < COLLINEAR:
        aliased = np.abs(directions[spread < COLLINEAR]).max(axis=0) > 1000 * COLLINEAR
        raise ValueError(
            f"These terms are collinear (aliased), so their effects cannot be told apart: "
            f"{listing(names[aliased], 10)}. Drop one of them or merge levels."
        )
    return IndependentColumns(**vars(matrix), R=R)
