"""The priors of `bayes_glmm`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ..arrays import Array
from ..checks import check_positive
from ..design.collinearity import triangular_factor
from ..errors import listing
from ..families import Model
from ..glm import orthonormal_basis

# A t with three degrees of freedom has a mean and an SD, yet gives way to data far from its centre.
DEFAULT_DF, DEFAULT_SCALE = 3, 2.5
NORMAL_DF = 1e12  # a t with this many is normal to all the digits that Stan reports


@dataclass(frozen=True)
class Priors:
    """Priors for `bayes_glmm`. A setting left as None keeps its default.

    By default, the average linear predictor and the slopes have t priors with 3 degrees of freedom
    and scale 2.5, once the predictors have been made uncorrelated and given variance one. The first
    is centred at the average of the responses on the link scale, and the slopes at zero. Each SD,
    and 1 / sqrt(shape), has a half-t prior with 3 degrees of freedom and scale 1.

    For a Gaussian response, these scales and the first four settings are in units of its SD.

    Parameters
    ----------
    intercept_sd
        SD of a normal prior on the average linear predictor, offset included. Its mean is zero,
        or a Gaussian response's mean.
    slope_sd
        SD of normal priors on the standardized slopes.
    re_sd_mean
        Mean of exponential priors on the random effects' SDs, with their predictors standardized
        in the same way.
    sigma_mean, shape_mean
        Means of exponential priors on the Gaussian residual SD and the negative binomial shape.
    lkj
        Parameter of the LKJ prior on the random effects' correlations; 1 is uniform.
    coef
        Normal priors for named coefficients, as `{name: (mean, sd)}` in the data's own units.

    Examples
    --------
    >>> import depdata as dd
    >>> sceptical = dd.Priors(re_sd_mean=0.5, coef={"smoke": (0, 0.2)})
    """

    intercept_sd: float | None = None
    slope_sd: float | None = None
    re_sd_mean: float | None = None
    sigma_mean: float | None = None
    shape_mean: float | None = None
    lkj: float = 1.0
    coef: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for entry in fields(self)[:-1]:
            if (value := getattr(self, entry.name)) is not entry.default:
                check_positive(f"The prior's {entry.name}", value)
        for name, pair in self.coef.items():
            if np.shape(pair) != (2,) or not np.isfinite(pair[0]):
                raise ValueError(f"The prior for {name!r} must be a pair (mean, sd), not {pair!r}.")
            check_positive(f"The prior SD for {name!r}", pair[1])


def as_priors(priors: Priors | Mapping[str, Any] | None) -> Priors:
    if isinstance(priors, Priors):
        return priors
    known = [entry.name for entry in fields(Priors)]
    if unknown := [name for name in priors or {} if name not in known]:
        raise ValueError(f"priors has no setting {listing(unknown)}. It has {listing(known, 9)}.")
    return Priors(**(priors or {}))


@dataclass(frozen=True)
class CoefficientPrior:
    """The entries of `rows @ beta - centre` are independent t variables on `df` degrees."""

    rows: Array
    centre: Array
    df: Array


def coefficient_prior(model: Model, priors: Priors, unit: float) -> CoefficientPrior:
    """The prior in orthonormal coordinates; `unit` is the linear predictor's scale."""
    names, X, n = model.fixed.names, model.rows.X, model.trials
    if unknown := [name for name in priors.coef if name not in names]:
        raise ValueError(
            f"The priors name {listing(unknown)}, but the coefficients are {listing(names, 20)}."
        )
    # With the named slopes last, R's first rows standardize the other columns among themselves.
    is_named = np.array([name in priors.coef and name != "Intercept" for name in names])
    order = np.argsort(is_named, kind="stable")
    R = triangular_factor(X[:, order], n)
    centre = _average_predictor(model, priors) - np.average(model.rows.offset, weights=n)
    means = centre * np.linalg.solve(R.T, np.average(X, axis=0, weights=n)[order])
    rows = R[:, np.argsort(order)]
    scales, df = np.empty(len(names)), np.full(len(names), NORMAL_DF)
    for row, j in enumerate(order):
        if names[j] in priors.coef:
            rows[row] = np.eye(len(names))[j]
            means[row], scales[row] = priors.coef[names[j]]
            continue
        if names[j] == "Intercept":
            sd = priors.intercept_sd
        else:
            sd, rows[row, is_named] = priors.slope_sd, 0
        scales[row], df[row] = (unit * sd, NORMAL_DF) if sd else (unit * DEFAULT_SCALE, DEFAULT_DF)
    return CoefficientPrior(
        unit * rows @ orthonormal_basis(model.fixed) / scales[:, None], means / scales, df
    )


def _average_predictor(model: Model, priors: Priors) -> float:
    """Where the prior puts the average linear predictor, offset included."""
    family, n = model.family, model.trials
    if priors.intercept_sd and not family.is_linear:
        return 0.0
    return float(np.average(family.link(family.starting_mean(model.y, n)), weights=n))
