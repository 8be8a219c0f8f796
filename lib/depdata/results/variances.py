"""The variance parameters of a mixed model by name, and each grouping's share of the variance."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..arrays import Array
from ..families import Model

COLUMNS = ["estimate", "lower", "upper"]


def correlated_pairs(model: Model) -> Iterator[tuple[str, int, int]]:
    """Each correlation's name, and the positions of its two effects among all the effects."""
    first = 0
    for term in model.effects:
        for (a, one), (b, other) in combinations(enumerate(term.Z.names, first), 2):
            yield f"{one}, {other} | {term.grouping.name}", a, b
        first += len(term.names)


def variance_shares(model: Model, covs: list[Array], residual: Array | float) -> Array:
    """The share of each grouping, along a last axis, from each term's covariance or its draws."""
    # R'R is the mean of z z', so this is the mean of z' Sigma z.
    by_term = [
        (cov * (term.Z.R.T @ term.Z.R)).sum(axis=(-2, -1))
        for term, cov in zip(model.effects, covs, strict=True)
    ]
    belongs = [[term.grouping is g for g in model.groupings] for term in model.effects]
    total = np.asarray(sum(by_term) + residual)
    return np.stack(by_term, axis=-1) @ np.array(belongs) / total[..., None]
