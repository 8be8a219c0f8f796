"""Profile intervals for a mixed model's SDs, correlations, sigma, shape and shares of variance."""

from functools import partial

import numpy as np
import pandas as pd

from ..arrays import Array
from ..families import Model
from ..results.mixed import sds_and_correlations
from ..results.variances import COLUMNS, correlated_pairs, variance_shares
from .profile import profile_interval
from .surface import FullSurface


def component_table(
    model: Model, Lambda: Array, dispersion: float, surface: FullSurface, level: float
) -> pd.DataFrame:
    interval = partial(profile_interval, surface.likelihood, surface.best, level=level)
    power = -1 if model.family.has_shape else 2  # of the shape or sigma, that acts as a variance

    def variance(a: int, x: Array) -> float:
        return (surface.variances(x)[0][a] ** 2).sum()

    def correlation(a: int, b: int, x: Array) -> float:
        return sds_and_correlations(surface.variances(x)[0])[1][a, b]

    sd, corr = sds_and_correlations(Lambda)
    sd_ends = np.sqrt([interval(partial(variance, a), limits=(0, np.inf)) for a in range(len(sd))])
    names = [name for term in model.effects for name in term.names]
    rows = {f"sd({name})": (sd[a], *sd_ends[a]) for a, name in enumerate(names)}
    for name, a, b in correlated_pairs(model):
        ends = (-1.0, 1.0)  # If either SD may be zero, every correlation fits as well.
        if sd_ends[[a, b], 0].all():
            ends = interval(partial(correlation, a, b), limits=ends)
        rows[f"corr({name})"] = (corr[a, b], *ends)
    if model.family.dispersion:
        ends = interval(lambda x: surface.variances(x)[1] ** power, limits=(0, np.inf))
        with np.errstate(divide="ignore"):
            rows[model.family.dispersion] = (dispersion, *np.sort(np.power(ends, 1 / power)))
    return pd.DataFrame(list(rows.values()), list(rows), COLUMNS)


def icc_table(
    model: Model, Lambda: Array, dispersion: float, surface: FullSurface, level: float
) -> pd.DataFrame:
    interval = partial(profile_interval, surface.likelihood, surface.best, level=level)
    starts = np.cumsum([len(term.names) for term in model.effects])[:-1]
    mean = model.y.mean()

    def share(k: int, Lambda: Array, dispersion: float) -> float:
        covs = [rows @ rows.T for rows in np.split(Lambda, starts)]
        return variance_shares(model, covs, model.family.residual_variance(mean, dispersion))[k]

    def row(k: int) -> tuple[float, ...]:
        ends = interval(lambda x: share(k, *surface.variances(x)), limits=(0, 1))
        return share(k, Lambda, dispersion), *ends

    names = [grouping.name for grouping in model.groupings]
    return pd.DataFrame(map(row, range(len(names))), names, COLUMNS)
