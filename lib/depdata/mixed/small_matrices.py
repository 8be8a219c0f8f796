"""Algebra on stacks of tiny matrices, one for each cluster, with the cluster as the last axis.

NumPy's own stacked routines call LAPACK once for each matrix, which at this size is all overhead.
"""

import numpy as np

from ..arrays import Array


def times(A: Array, B: Array) -> Array:
    """A B, where B is a stack of matrices or of vectors."""
    return np.einsum("abi,b...i->a...i", A, B)


def transposed(A: Array) -> Array:
    return A.swapaxes(0, 1)


def inverse_root(A: Array) -> Array:
    """Upper-triangular S with S S' = (I + A)^(-1), for positive semi-definite A."""
    C, S = A + np.eye(len(A))[:, :, None], np.zeros_like(A)
    for a in range(len(A)):
        # Gram-Schmidt in the inner product that C defines.
        overlap = times(transposed(S[:a, :a]), C[:a, a])
        S[a, a] = 1 / np.sqrt(np.maximum(C[a, a] - (overlap**2).sum(axis=0), 1))
        S[:a, a] = -times(S[:a, :a], overlap) * S[a, a]
    return S


def log_determinant(S: Array) -> Array:
    """Of each triangular matrix."""
    return np.log(np.einsum("aai->ai", S)).sum(axis=0)
