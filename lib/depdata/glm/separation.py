"""Detect data for which no finite coefficients exist, and name the terms responsible."""

import numpy as np

from ..errors import listing
from ..families import Model
from .coordinates import orthonormal_basis

NO_GAIN = 1e-4  # well above the linear program's own tolerance
INVOLVED = 1e-6  # a term with less of the direction than this is not named


def check_separation(model: Model) -> None:
    """Raise if some direction of the coefficients improves the fit without limit.

    Along such a direction the linear predictor only falls where y is at its floor, only rises
    where y is at its ceiling, and stands still elsewhere. A linear program looks for one.
    """
    from scipy.optimize import linprog

    side, basis = model.family.edges(model.y, model.trials), orthonormal_basis(model.fixed)
    if not side.any():
        return
    distinct = np.unique(np.column_stack([side, model.rows.X]), axis=0)
    side, X = distinct[:, 0], distinct[:, 1:] @ basis
    outward, fixed = (side[:, None] * X)[side != 0], X[side == 0]
    best = linprog(
        -outward.sum(axis=0),
        A_ub=-outward,
        b_ub=np.zeros(len(outward)),
        A_eq=fixed,
        b_eq=np.zeros(len(fixed)),
        bounds=(-1, 1),
    )
    if best.x is None or (outward @ best.x).max() < NO_GAIN:
        return
    if np.ptp(side) == 0:
        raise ValueError(
            f"The response {model.response!r} has the same outcome in every row, so no finite "
            "estimate of the Intercept or any other term exists (separation)."
        )
    influence = np.abs(basis @ best.x) * model.rows.X.std(axis=0)
    order = [j for j in np.argsort(-influence) if influence[j] > INVOLVED * influence.max()]
    terms = [model.fixed.names[j] for j in order]
    raise ValueError(
        f"No finite estimate exists for {listing(terms)}: in part of the data, {model.response!r} "
        "is predicted perfectly (separation), as when a level has no events. Drop the term, merge "
        "levels, or use bayes_glmm, whose priors keep the estimates finite."
    )
