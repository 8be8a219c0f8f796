"""The priors of `bayes_glmm`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

import numpy as np

from .common import Array, listing
from .design import Design
from .design.basis import triangular_factor


@dataclass(frozen=True)
class Priors:
    """Priors for `bayes_glmm`. The defaults do not depend on any predictor's units or origin.

    For a Gaussian response, the first four are in units of its standard deviation.

    Parameters
    ----------
    intercept_sd
        SD of the normal prior on the average linear predictor, offset included. Its mean is zero,
        or a Gaussian response's mean.
    slope_sd
        SD of the normal priors on the slopes, once the predictors have been made uncorrelated and
        given variance one.
    re_sd_mean
        Mean of the exponential priors on the random effects' SDs, with their predictors
        standardized in the same way.
    sigma_mean, shape_mean
        Means of the exponential priors on the Gaussian residual SD and the negative binomial shape.
    lkj
        Parameter of the LKJ prior on the random effects' correlations; 1 is uniform.
    coef
        Normal priors for named coefficients, as `{name: (mean, sd)}` in the data's own units.

    Examples
    --------
    >>> import depdata as dd
    >>> sceptical = dd.Priors(re_sd_mean=0.5, coef={"smoke": (0, 0.2)})
    """

    intercept_sd: float = 2.5
    slope_sd: float = 2.5
    re_sd_mean: float = 1.0
    sigma_mean: float = 1.0
    shape_mean: float = 1.0
    lkj: float = 1.0
    coef: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for entry in fields(self)[:-1]:
            check_positive(f"The prior's {entry.name}", getattr(self, entry.name))
        for name, pair in self.coef.items():
            if np.shape(pair) != (2,) or not np.isfinite(pair[0]):
                raise ValueError(f"The prior for {name!r} must be a pair (mean, sd), not {pair!r}.")
            check_positive(f"The prior SD for {name!r}", pair[1])


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}.")


def as_priors(priors: Priors | Mapping[str, Any] | None) -> Priors:
    if isinstance(priors, Priors):
        return priors
    known = [entry.name for entry in fields(Priors)]
    if unknown := [name for name in priors or {} if name not in known]:
        raise ValueError(f"priors has no setting {listing(unknown)}. It has {listing(known, 9)}.")
    return Priors(**(priors or {}))


def coefficient_prior(design: Design, priors: Priors, unit: float) -> tuple[Array, Array]:
    """A and b such that A theta - b is standard normal; `unit` is the linear predictor's scale."""
    names, X, n = design.fixed.names, design.rows.X, design.trials
    if unknown := [name for name in priors.coef if name not in names]:
        raise ValueError(
            f"The priors name {listing(unknown)}, but the coefficients are {listing(names, 20)}."
        )
    # With the named slopes last, R's first rows standardize the other columns among themselves.
    is_named = np.array([name in priors.coef and name != "Intercept" for name in names])
    order = np.argsort(is_named, kind="stable")
    R = triangular_factor(X[:, order], n)
    centre = np.average(design.y, weights=n) * (design.family.name == "gaussian")
    centre -= np.average(design.rows.offset, weights=n)
    means = centre * np.linalg.solve(R.T, np.average(X, axis=0, weights=n)[order])
    rows = R[:, np.argsort(order)]
    sds = np.full(len(names), unit * priors.slope_sd)
    for row, j in enumerate(order):
        if names[j] in priors.coef:
            rows[row] = np.eye(len(names))[j]
            means[row], sds[row] = priors.coef[names[j]]
        elif names[j] == "Intercept":
            sds[row] = unit * priors.intercept_sd
        else:
            rows[row, is_named] = 0
    return unit * rows @ design.basis / sds[:, None], means / sds
