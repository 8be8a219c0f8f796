"""Refuse random terms whose variances the data cannot determine."""

import numpy as np

from ..design import Effects, Grouping
from ..errors import listing
from ..families import Model
from ..glm import check_separation, orthonormal_basis
from ..results.mixed import require_random_terms
from .parameters import free_entries

MAX_EFFECTS = 3
ROUNDING = 1e-12


def check_random_part(model: Model) -> None:
    require_random_terms(model)
    if len(model.groupings) > 1:
        raise ValueError(
            f"glmm takes one grouping factor, but the formula has "
            f"{listing(g.name for g in model.groupings)}. Use bayes_glmm for several."
        )
    for grouping in model.groupings:
        terms = model.terms_of(grouping)
        names = [name for term in terms for name in term.names]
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
        if len(names) > 1 and not _covariance_is_identified(terms, grouping):
            raise ValueError(
                f"The variances and correlations of {listing(names)} cannot be told apart. A "
                f"random slope needs a predictor that varies within {grouping.name!r}."
            )
        edges = np.bincount(grouping.codes, model.family.edges(model.y, model.trials))
        if (np.abs(edges) == np.bincount(grouping.codes)).all():
            check_separation(model)
            raise ValueError(
                f"{model.response!r} never varies within a {grouping.name!r}, so the random "
                "effects' SD has no finite estimate (separation). Use gee or bayes_glmm."
            )


def _has_fixed_means(model: Model, grouping: Grouping) -> bool:
    if len(grouping.levels) > len(model.fixed.names):
        return False
    indicators, Q = np.eye(len(grouping.levels))[grouping.codes], np.linalg.qr(model.rows.X).Q
    return bool(((indicators - Q @ (Q.T @ indicators)) ** 2).max() < ROUNDING)


def _covariance_is_identified(terms: list[Effects], grouping: Grouping) -> bool:
    """Whether every change to the effects' covariance changes Z Sigma Z' in some cluster."""
    Z = np.hstack([term.Z.values @ orthonormal_basis(term.Z) for term in terms]).T
    ZZ = np.array([[np.bincount(grouping.codes, x * z) for x in Z] for z in Z])
    ZZ /= np.trace(ZZ) + np.finfo(float).tiny
    a, b = np.nonzero(free_entries(terms))
    overlap = ZZ[a[:, None], a] * ZZ[b[:, None], b] + ZZ[a[:, None], b] * ZZ[b[:, None], a]
    return bool(np.linalg.matrix_rank(overlap.sum(axis=2), rtol=ROUNDING) == len(a))
