"""Fit a Gaussian mixed model: choose a start, climb the likelihood, and report."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Array
from ..errors import ConvergenceError
from ..families import Model
from ..glm import orthonormal_basis
from ..glm.scoring import check_variation
from . import search, starting
from .estimates import HIGHER_PEAK, Estimates, in_user_units, snapped_to_zero
from .gaussian import NONE, GaussianLikelihood
from .identifiability import no_residuals
from .linear import LinearModel
from .parameters import Layout, Parameters, Point
from .random_part import RandomPart
from .sparsity import Sparsity
from .surface import Surface
from .uncertainty import GaussianUncertainty

FEW_EFFECTS = 300  # with more, a second peak is very unlikely, and looking for one is costly
CLEAR = 3.0  # standard errors: with every SD this far from zero, no simulation had a second peak
LARGEST_RATIO = 1e6  # of an SD to sigma; past it, the residuals are lost to rounding


def fit_gaussian(model: Model, random: RandomPart, reml: bool, max_iter: int) -> Estimates:
    ols, M = _least_squares(model)
    linear = LinearModel.of(Sparsity(random), M)
    units = np.ones((len(random.free), 1))
    likelihood = GaussianLikelihood(linear, Layout(0, random.free), reml, units)
    start, is_small = starting.gaussian_moments(random, M[:, -1]), random.bounds[-1] <= FEW_EFFECTS
    best = _quick_search(_Watched(model, likelihood), start, max_iter)
    if best is None or (_is_doubtful(likelihood, best) and (is_small or starting.has_few(random))):
        likelihood, best = _thorough_search(model, likelihood, np.diag(start), max_iter)
    x, singular = snapped_to_zero(likelihood, likelihood.layout, best)

    if not (is_small or singular):  # The search's last, tiny step is not worth a factorization.
        x = likelihood.x(best.point.state.Lambda)
    best = replace(best, point=likelihood(x) if is_small or singular else replace(best.point, x=x))
    Lambda, fit = likelihood.Lambda(x), best.point.state
    variance = likelihood.variance(fit)
    sigma = float(np.sqrt(variance))
    errors = Parameters(
        sigma * np.linalg.cholesky(fit.cov), np.zeros((*Lambda.shape, len(ols))), NONE
    )
    return Estimates(
        in_user_units(model, random, Parameters(ols + fit.beta, sigma * Lambda, NONE)),
        in_user_units(model, random, errors),
        # The restricted likelihood depends on X's units; report it in the user's, as lme4 does.
        likelihood.value(fit) - reml * np.log(np.diag(model.fixed.R)).sum(),
        model.family,
        singular,
        partial(GaussianUncertainty, model, fit, fit.v, variance, likelihood, best),
        Surface(likelihood, best, partial(in_user_units, model, random)),
        "REML" if reml else "maximum likelihood",
        sigma=sigma,
    )


def _quick_search(f: "_Watched", start: Array, max_iter: int) -> search.Maximum | None:
    """A few scoring steps from the moment estimates, which is all that most data need."""
    with suppress(ConvergenceError):
        return search.score(f, f(f.likelihood.x(start)), min(max_iter, search.SCORING_STEPS))
    return None


def _is_doubtful(likelihood: GaussianLikelihood, best: search.Maximum) -> bool:
    errors = likelihood.layout.unpack(search.spread(best.information)).Lambda
    sds, se = np.diag(likelihood.Lambda(best.point.x)), np.diag(np.linalg.norm(errors, axis=2))
    return bool((np.abs(sds) < CLEAR * se).any())


def _thorough_search(
    model: Model, likelihood: GaussianLikelihood, sds: Array, max_iter: int
) -> tuple[GaussianLikelihood, search.Maximum]:
    """Scan each SD, measure it in units of its best size, and climb from several starts."""
    sds, random = starting.scanned_sds(likelihood, sds), likelihood.linear.sparsity.random
    likelihood = replace(likelihood, units=np.maximum(sds, 1)[:, None])
    f = _Watched(model, likelihood)
    best = search.score(f, f(likelihood.x(np.diag(sds))), max_iter)
    for Lambda in starting.other_gaussian_starts(random, likelihood.Lambda(best.point.x)):
        with suppress(ConvergenceError):
            other = search.score(f, f(likelihood.x(Lambda)), max_iter)
            best = other if other.point.value > best.point.value + HIGHER_PEAK else best
    return likelihood, best


def _least_squares(model: Model) -> tuple[Array, Array]:
    """Its coefficients, and X beside its residuals, which keep a large mean from costing digits."""
    X, r = orthonormal_basis(model.fixed).T @ model.rows.X.T, model.y - model.rows.offset
    beta = np.zeros(len(X))
    for _ in range(2):  # The second pass mends what rounding left of X's orthogonality.
        step = X @ r / len(r)
        beta, r = beta + step, r - step @ X
    check_variation(model, r @ r / len(r), beta)
    return beta, np.vstack([X, r]).T


@dataclass(frozen=True)
class _Watched:
    """The likelihood, made to end a search that heads for a residual variance of zero."""

    model: Model
    likelihood: GaussianLikelihood

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        if np.abs(self.likelihood.Lambda(x)).max() >= LARGEST_RATIO:
            raise no_residuals(self.model, self.likelihood.linear.sparsity.random.factors[0])
        return self.likelihood(x, near)
