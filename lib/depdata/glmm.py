"""Generalized linear mixed models by maximum likelihood: the public function."""

import numpy as np
import pandas as pd

from .common import check_count, listing
from .design import Design, build_design
from .families import find_family
from .glmm_fit import GLMMFit
from .maximum_likelihood import fit_discrete, fit_gaussian
from .mixed_fit import require_random_terms
from .random_part import free_entries
from .separation import check_separation

MAX_EFFECTS = 3


def glmm(
    formula: str,
    data: pd.DataFrame,
    *,
    family: str = "gaussian",
    link: str | None = None,
    trials: str | None = None,
    nodes: int | None = None,
    reml: bool = True,
    max_iter: int = 300,
) -> GLMMFit:
    """Fit a mixed model with one grouping factor by maximum likelihood.

    Parameters
    ----------
    formula
        As in lme4, with up to three random effects: `"y ~ x + (1 + x | id)"`. A double bar makes
        them uncorrelated.
    data
        One row for each observation, in any order. Rows with a missing value are dropped.
    family, link
        `"gaussian"`, `"binomial"` (link `"logit"` or `"probit"`), `"poisson"` or `"negbin"`.
    trials
        For a binomial response that counts successes, the column of totals.
    nodes
        Adaptive Gauss-Hermite nodes for each effect; 1 is the Laplace approximation. By default,
        nodes are added until the estimates stop moving. Gaussian models are exact and need none.
    reml
        For a Gaussian model, whether to use the restricted likelihood.
    max_iter
        The number of iterations after which the fit raises `ConvergenceError`.

    Examples
    --------
    >>> import depdata as dd
    >>> fit = dd.glmm("resp ~ age + smoke + (1 | id)", dd.load("ohio"), family="binomial")
    >>> print(f"{fit.coef['smoke']:.2f}, SD {fit.re_sd.iloc[0]:.2f}")
    0.40, SD 2.16
    """
    check_count("max_iter", max_iter)
    if nodes is not None:
        check_count("nodes", nodes)
    design = build_design(formula, data, find_family(family, link), trials=trials)
    _check_random_part(design)
    if family == "gaussian":
        return GLMMFit(design, fit_gaussian(design, bool(reml), max_iter), bool(reml))
    return GLMMFit(design, fit_discrete(design, nodes, max_iter), reml=False)


def _check_random_part(design: Design) -> None:
    require_random_terms(design)
    if len(design.groupings) > 1:
        raise ValueError(
            f"glmm takes one grouping factor, but the formula has "
            f"{listing(g.name for g in design.groupings)}. Use bayes_glmm for several."
        )
    names = [name for term in design.effects for name in term.names]
    if len(names) > MAX_EFFECTS:
        raise ValueError(
            f"The limit for glmm is {MAX_EFFECTS} random effects, but the formula has "
            f"{listing(names)}. Use bayes_glmm for more."
        )
    grouping = design.groupings[0]
    if len(grouping.levels) <= len(design.basis):
        indicators = np.eye(len(grouping.levels))[grouping.codes]
        Q = design.rows.X @ design.basis
        if np.abs(indicators - Q @ np.linalg.lstsq(Q, indicators)[0]).max() < 1e-8:
            raise ValueError(
                f"The fixed terms already give each {grouping.name!r} its own mean, so they are "
                "aliased with the random effects. Keep one or the other."
            )
    if len(names) > 1 and not _covariance_is_identified(design):
        raise ValueError(
            f"The variances and correlations of {listing(names)} cannot be told apart. A random "
            f"slope needs a predictor that varies within {grouping.name!r}."
        )
    if design.family.name == "binomial":
        successes = np.bincount(grouping.codes, design.y)
        if ((successes == 0) | (successes == np.bincount(grouping.codes, design.trials))).all():
            check_separation(design)
            raise ValueError(
                f"{design.response!r} never varies within a {grouping.name!r}, so the random "
                "effects' SD has no finite estimate (separation). Use gee or bayes_glmm."
            )


def _covariance_is_identified(design: Design) -> bool:
    """Whether every change to the effects' covariance changes Z Sigma Z' in some cluster."""
    Z = np.hstack([term.Z.values @ term.basis for term in design.effects]).T
    ZZ = np.array([[np.bincount(design.groupings[0].codes, x * z) for x in Z] for z in Z])
    ZZ /= np.trace(ZZ) + 1e-300
    a, b = np.nonzero(free_entries(design))
    overlap = ZZ[a[:, None], a] * ZZ[b[:, None], b] + ZZ[a[:, None], b] * ZZ[b[:, None], a]
    return bool(np.linalg.matrix_rank(overlap.sum(axis=2), rtol=1e-12) == len(a))
