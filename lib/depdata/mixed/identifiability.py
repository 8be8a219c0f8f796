"""Refuse random terms whose variances the data cannot determine."""

from itertools import combinations

import numpy as np

from ..arrays import Array
from ..design import Grouping
from ..errors import listing
from ..families import Model
from ..glm import check_separation
from .random_part import Factor, RandomPart

MAX_EFFECTS = 3
ROUNDING = 1e-12


def check_random_part(model: Model, random: RandomPart) -> None:
    for first, second in combinations(random.factors, 2):
        if _are_twins(first, second):
            raise ValueError(
                f"{first.grouping.name!r} and {second.grouping.name!r} make the same clusters, so "
                "their variances cannot be told apart. Keep one of them."
            )
    for factor in random.factors:
        grouping = factor.grouping
        names = [name for term in model.terms_of(grouping) for name in term.names]
        if len(names) > MAX_EFFECTS:
            raise ValueError(
                f"The limit for glmm is {MAX_EFFECTS} random effects, but the formula has "
                f"{listing(names)}. Use bayes_glmm for more."
            )
        if _has_fixed_means(model, grouping):
            raise ValueError(
                f"The fixed terms already give each {grouping.name!r} its own mean, so they are "
                "aliased with the random effects. Keep one or the other."
            )
        ZZ = np.array([[factor.sums(x * z) for x in factor.Z] for z in factor.Z])
        if len(names) > 1 and not _covariance_is_identified(ZZ, random.free[factor.block]):
            raise ValueError(
                f"The variances and correlations of {listing(names)} cannot be told apart. A "
                f"random slope needs a predictor that varies within {grouping.name!r}."
            )
        sizes = np.bincount(grouping.codes)
        if model.family.is_linear and _fits_every_row(ZZ, sizes):
            raise no_residuals(model, factor)
        if (np.abs(factor.sums(model.family.edges(model.y, model.trials))) == sizes).all():
            check_separation(model)
            raise ValueError(
                f"{model.response!r} never varies within a {grouping.name!r}, so the random "
                "effects' SD has no finite estimate (separation). Use gee or bayes_glmm."
            )


def no_residuals(model: Model, factor: Factor) -> ValueError:
    return ValueError(
        f"In each {factor.grouping.name!r}, the model fits {model.response!r} exactly, so the "
        "random effects cannot be told from the residual error. It needs more rows in a cluster "
        "than random effects, and a response that varies within clusters."
    )


def _fits_every_row(ZZ: Array, sizes: Array) -> bool:
    if sizes.max() > len(ZZ):
        return False
    return bool((np.linalg.matrix_rank(ZZ.T, rtol=ROUNDING, hermitian=True) == sizes).all())


def _are_twins(first: Factor, second: Factor) -> bool:
    """Whether two factors make the same clusters, and have an effect in common."""
    if (
        first.m != second.m
        or len(np.unique(first.grouping.codes * first.m + second.grouping.codes)) > first.m
    ):
        return False
    Z = np.vstack([first.Z, second.Z])
    return bool(np.linalg.matrix_rank(Z @ Z.T, rtol=ROUNDING) < len(Z))


def _has_fixed_means(model: Model, grouping: Grouping) -> bool:
    if len(grouping.levels) > len(model.fixed.names):
        return False
    indicators, Q = np.eye(len(grouping.levels))[grouping.codes], np.linalg.qr(model.rows.X).Q
    return bool(((indicators - Q @ (Q.T @ indicators)) ** 2).max() < ROUNDING)


def _covariance_is_identified(ZZ: Array, free: Array) -> bool:
    """Whether every change to the effects' covariance changes Z Sigma Z' in some cluster."""
    flat = (ZZ / (np.trace(ZZ) + np.finfo(float).tiny)).reshape(free.size, -1)
    sums, (a, b) = (flat @ flat.T).reshape(free.shape * 2), np.nonzero(free)
    c, d = a[:, None], b[:, None]
    overlap = sums[c, a, d, b] + sums[c, b, d, a]  # of the changes at (a, b) and at (c, d)
    return bool(np.linalg.matrix_rank(overlap, rtol=ROUNDING) == len(a))
