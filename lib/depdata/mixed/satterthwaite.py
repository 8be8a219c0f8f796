"""Satterthwaite's degrees of freedom, from how much an estimated variance could be in error.

An estimate v of a variance behaves like a chi-square on 2 v^2 / Var(v) degrees of freedom. Here
`changes` holds, along its first axis, what v gains under each independent error of one standard
deviation in the variance parameters, so Var(v) is the sum of their squares.
"""

import numpy as np

from ..arrays import Array

FEWEST = 0.25  # with fewer, an interval is all but infinite


def degrees_of_freedom(v: Array, changes: Array) -> Array:
    relative = changes / np.where(v > 0, v, np.inf)
    with np.errstate(divide="ignore"):
        return np.maximum(2 / (relative**2).sum(axis=0), FEWEST)


def joint_degrees_of_freedom(V: Array, changes: Array) -> float:
    """For several contrasts with covariance V: Fai and Cornelius's match to the mean of F.

    They split the test into uncorrelated contrasts. We choose the split that also separates the
    well estimated variances from the poorly estimated, since it is the same in any coding.
    """
    root = np.linalg.inv(np.linalg.cholesky(V))
    relative = root @ changes @ root.T
    split = np.linalg.eigh((relative @ relative).sum(axis=0)).eigenvectors
    each = degrees_of_freedom(np.ones(len(V)), (split * (relative @ split)).sum(axis=1))
    if each.min() <= 2:  # Then F has no mean.
        return min(each.max(), 2.0)
    with np.errstate(divide="ignore"):
        return float(2 + 1 / np.mean(1 / (each - 2)))
