"""Detect data for which no finite coefficients exist, and name the terms responsible."""

import numpy as np

from .common import listing
from .design import Design


def check_separation(design: Design) -> None:
    """Raise if some direction of the coefficients improves the fit without limit.

    Along such a direction the linear predictor only falls where y is at its floor, only rises
    where y is at its ceiling, and stands still elsewhere. A linear program looks for one.
    """
    from scipy.optimize import linprog

    if design.family.name == "gaussian":
        return
    at_ceiling = (design.y == design.trials) & (design.family.name == "binomial")
    side = at_ceiling.astype(float) - (design.y == 0)
    distinct = np.unique(np.column_stack([side, design.rows.X]), axis=0)
    side, X = distinct[:, 0], distinct[:, 1:] @ design.basis
    outward, fixed = (side[:, None] * X)[side != 0], X[side == 0]
    if not len(outward):
        return
    best = linprog(
        -outward.sum(axis=0),
        A_ub=-outward,
        b_ub=np.zeros(len(outward)),
        A_eq=fixed,
        b_eq=np.zeros(len(fixed)),
        bounds=(-1, 1),
    )
    if best.x is None or (outward @ best.x).max() < 1e-4:
        return
    if np.ptp(side) == 0:
        raise ValueError(
            f"The response {design.response!r} has the same outcome in every row, so no finite "
            "estimate of the Intercept or any other term exists (separation)."
        )
    influence = np.abs(design.basis @ best.x) * design.rows.X.std(axis=0)
    order = [j for j in np.argsort(-influence) if influence[j] > 1e-6 * influence.max()]
    terms = [design.fixed.names[j] for j in order]
    raise ValueError(
        f"No finite estimate exists for {listing(terms)}: in part of the data, {design.response!r} "
        "is predicted perfectly (separation), as when a level has no events. Drop the term, merge "
        "levels, or use bayes_glmm, whose priors keep the estimates finite."
    )
