"""Generalized linear mixed models by maximum likelihood: the public function."""

from functools import partial

import pandas as pd

from ..checks import check_count
from ..environment import one_thread
from ..families import Model, build_model
from ..results.mixed import require_random_terms
from .estimates import Estimates
from .fit import GLMMFit
from .fit_discrete import fit_discrete
from .fit_gaussian import fit_gaussian
from .identifiability import check_random_part
from .random_part import RandomPart


@one_thread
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
    """Fit a mixed model by maximum likelihood.

    Parameters
    ----------
    formula
        As in lme4, with nested or crossed factors: `"y ~ x + (1 + x | school/pupil) + (1 | item)"`.
        Each factor may have three effects. A double bar makes them uncorrelated.
    data
        One row for each observation, in any order. Rows with a missing value are dropped.
    family, link
        `"gaussian"`, `"binomial"` (link `"logit"` or `"probit"`), `"poisson"` or `"negbin"`.
    trials
        For a binomial response that counts successes, the column of totals.
    nodes
        Adaptive Gauss-Hermite nodes for each effect; 1 is the Laplace approximation. By default,
        nodes are added until the estimates stop moving. That is possible for one factor, or two
        nested ones with only an intercept for the outer. Other designs get Laplace's approximation,
        corrected if it is over half a standard error out. Gaussian models are exact and need none.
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
    model = build_model(formula, data, family, link, trials=trials)
    require_random_terms(model)
    estimate = partial(_estimate, nodes=nodes, max_iter=max_iter)
    return GLMMFit(model, estimate, bool(reml) and model.family.is_linear, nodes is not None)


@one_thread
def _estimate(model: Model, reml: bool, nodes: int | None, max_iter: int) -> Estimates:
    random = RandomPart.of(model)
    check_random_part(model, random)
    if model.family.is_linear:
        return fit_gaussian(model, random, reml, max_iter)
    return fit_discrete(model, random, nodes, max_iter)
