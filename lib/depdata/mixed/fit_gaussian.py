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
LARGEST_RATIO = 1e6  # of an SD to sigma; past it, the residuals are lost to rounding


def fit_gaussian(model: Model, random: RandomPart, reml: bool, max_iter: int) -> Estimates:
    ols, M = _least_squares(model)
    linear = LinearModel.of(Sparsity(random), M)
    sds = starting.gaussian_sds(random, M[:, -1])
    likelihood = GaussianLikelihood(linear, Layout(0, random.free), reml, np.ones((len(sds), 1)))
    if is_small := random.bounds[-1] <= FEW_EFFECTS:
        sds = starting.scanned_sds(likelihood, sds)
    likelihood = replace(likelihood, units=np.maximum(sds, 1)[:, None])

    f = _Watched(model, likelihood)
    best = search.score(f, f(likelihood.x(np.diag(sds))), max_iter)
    for Lambda in starting.other_gaussian_starts(random, likelihood.Lambda(best.point.x)):
        with suppress(ConvergenceError):
            other = search.score(f, f(likelihood.x(Lambda)), max_iter)
            best = other if other.point.value > best.point.value + HIGHER_PEAK else best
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


def _least_squares(model: Model) -> tuple[Array, Array]:
    """Its coefficients, and X beside its residuals, which keep a large mean from costing digits."""
    X, r = model.rows.X @ orthonormal_basis(model.fixed), model.y - model.rows.offset
    beta = np.zeros(X.shape[1])
    for _ in range(2):  # The second pass mends what rounding left of X's orthogonality.
        step = r @ X / len(X)
        beta, r = beta + step, r - X @ step
    check_variation(model, r @ r / len(r), beta)
    return beta, np.column_stack([X, r])


@dataclass(frozen=True)
class _Watched:
    """The likelihood, made to end a search that heads for a residual variance of zero."""

    model: Model
    likelihood: GaussianLikelihood

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        if np.abs(self.likelihood.Lambda(x)).max() >= LARGEST_RATIO:
            raise no_residuals(self.model, self.likelihood.linear.sparsity.random.factors[0])
        return self.likelihood(x, near)
