"""Satterthwaite's degrees of freedom, from how much an estimated variance could be in error.

An estimate v of a variance behaves like a chi-square on 2 v^2 / Var(v) degrees of freedom. Here
`changes` holds, along its first axis, what v gains under each independent error of one standard
deviation in the variance parameters, so Var(v) is the sum of their squares.

Maximum likelihood also leaves v too small, which with few clusters matters as much. So the square
of that bias is added to Var(v). `pulls` says how far, in each of those errors, the restricted
likelihood would move the estimates.
"""

import numpy as np

from ..arrays import Array

FEWEST = 0.25  # with fewer, an interval is all but infinite


def degrees_of_freedom(v: Array, changes: Array, pulls: Array) -> Array:
    relative = changes / np.where(v > 0, v, np.inf)
    shortfall = np.abs(pulls @ relative)
    with np.errstate(divide="ignore"):
        df = 2 / ((relative**2).sum(axis=0) + (shortfall / (1 + shortfall)) ** 2)
    return np.maximum(df, FEWEST)


def joint_degrees_of_freedom(V: Array, changes: Array, pulls: Array) -> float:
    """For several contrasts with covariance V: Fai and Cornelius's match to the mean of F.

    They split the test into uncorrelated contrasts. We choose the split that also separates the
    well estimated variances from the poorly estimated, since it is the same in any coding.
    """
    root = np.linalg.inv(np.linalg.cholesky(V))
    relative = root @ changes @ root.T
    split = np.linalg.eigh((relative @ relative).sum(axis=0)).eigenvectors
    each = degrees_of_freedom(np.ones(len(V)), (split * (relative @ split)).sum(axis=1), pulls)
    if each.min() <= 2:  # Then F has no mean; this is lmerTest's convention.
        return float(each[0]) if np.allclose(each, each[0]) else 2.0
    with np.errstate(divide="ignore"):
        return float(2 + 1 / np.mean(1 / (each - 2)))
