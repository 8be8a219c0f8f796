"""Fit a mixed model: choose a start, climb the likelihood, and report in the user's units."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Array
from ..design import Grouping
from ..errors import ConvergenceError
from ..families import Discrete, Family, Model
from ..glm import BLOCK_ROWS, orthonormal_basis, solve_glm
from ..glm.scoring import ROUGH
from . import search, starting
from .clusters import Clusters
from .gaussian import NONE, GaussianLikelihood
from .linear import LinearModel
from .nodes import NotOverdispersed, climb, node_ladder
from .parameters import Layout, Likelihood, Parameters, Point
from .quadrature import QuadratureLikelihood
from .surface import Surface
from .uncertainty import Uncertainty

HIGHER_PEAK = 1e-3  # a smaller gain in log-likelihood may be the same peak, found again
SMALL_SD = 0.05  # in standardized units; below it, a variance is tried at zero
BLOCK_SCORES = 8_000_000  # a block holds a score for each row at each node, in 64 MB


@dataclass(frozen=True)
class Estimates:
    """A fitted mixed model, in the user's units."""

    parameters: Parameters
    errors: Parameters  # along a last axis, independent errors of one standard deviation each
    loglik: float
    family: Family  # with its shape, if it has one
    singular: bool
    uncertainty: Callable[[], Uncertainty]  # put off, since a fit is useful without it
    surface: Surface
    nodes: int | None = None
    sigma: float | None = None


def fit_gaussian(model: Model, grouping: Grouping, reml: bool, max_iter: int) -> Estimates:
    clusters = Clusters.of(model, grouping)
    ols = solve_glm(model, clusters.blocks, ROUGH).beta
    likelihood = _gaussian_likelihood(model, clusters, ols, reml)

    sds = starting.scanned_sds(likelihood)
    likelihood = replace(likelihood, units=np.maximum(sds, 1)[:, None])
    best = _climb_gaussian(likelihood, np.diag(sds), clusters.m, max_iter)
    for Lambda in starting.other_gaussian_starts(clusters, likelihood.Lambda(best.point.x)):
        with suppress(ConvergenceError):
            other = _climb_gaussian(likelihood, Lambda, clusters.m, max_iter)
            best = other if other.point.value > best.point.value + HIGHER_PEAK else best
    x, singular = _snapped_to_zero(likelihood, likelihood.layout, best.point)

    fit = likelihood.linear.solve(likelihood.Lambda(x))
    sigma = float(np.sqrt(likelihood.variance(fit)))
    of_beta = sigma * np.linalg.cholesky(fit.cov)
    errors = Parameters(of_beta, np.zeros((*fit.Lambda.shape, len(ols))), NONE)
    # The restricted likelihood depends on X's units; report it in the user's, as lme4 does.
    loglik = likelihood.value(fit) - reml * np.log(np.diag(model.fixed.R)).sum()
    return Estimates(
        _in_user_units(model, clusters, Parameters(ols + fit.beta, sigma * fit.Lambda, NONE)),
        _in_user_units(model, clusters, errors),
        loglik,
        model.family,
        singular,
        partial(Uncertainty.gaussian, model, clusters, likelihood, fit, best.information),
        Surface(likelihood, best, partial(_in_user_units, model, clusters)),
        sigma=sigma,
    )


def fit_discrete(model: Model, grouping: Grouping, nodes: int | None, max_iter: int) -> Estimates:
    family, q = model.family, sum(len(term.names) for term in model.effects)
    assert isinstance(family, Discrete)
    ladder = node_ladder(grouping, q, nodes)
    clusters = Clusters.of(model, grouping, min(BLOCK_ROWS, BLOCK_SCORES // ladder[-3:][0] ** q))
    glm = solve_glm(model, clusters.blocks, 5 * ROUGH)
    layout = Layout(len(glm.beta), clusters.free)
    climb_from = partial(climb, model, QuadratureLikelihood(family, clusters, layout, nodes=1))

    start = starting.from_glm(glm, clusters, starting.moment_sd(glm, clusters))
    try:
        likelihood, best = climb_from(layout.pack(start), ladder, max_iter)
    except NotOverdispersed:
        simpler = fit_discrete(replace(model, family=family.limit()), grouping, nodes, max_iter)
        return replace(simpler, family=family.with_log_shape(np.array([np.inf])))
    for start in starting.other_starts(
        glm, clusters, layout.unpack(best.point.x), best.point.value
    ):
        with suppress(ConvergenceError, NotOverdispersed):
            its_likelihood, other = climb_from(layout.pack(start), ladder, max_iter)
            if other.point.value > best.point.value + HIGHER_PEAK:
                likelihood, best = its_likelihood, other
    x, singular = _snapped_to_zero(likelihood, layout, best.point)

    at, errors = layout.unpack(x), layout.unpack(search.spread(best.information))
    return Estimates(
        _in_user_units(model, clusters, at),
        _in_user_units(model, clusters, errors),
        best.point.value,
        family.with_log_shape(at.log_shape),
        singular,
        partial(Uncertainty.discrete, model, likelihood, replace(best.point, x=x)),
        Surface(likelihood, best, partial(_in_user_units, model, clusters)),
        nodes=likelihood.nodes,
    )


def _gaussian_likelihood(
    model: Model, clusters: Clusters, ols: Array, reml: bool
) -> GaussianLikelihood:
    # Working with least-squares residuals keeps a large mean from costing digits.
    columns = (np.concatenate([b.X, [(b.y - b.eta(ols)) * b.present]]) for b in clusters.blocks)
    linear = LinearModel.of(zip(columns, clusters.Z, strict=True))
    if not linear.leaves_residuals():
        raise ValueError(
            f"In each {clusters.grouping.name!r}, the model fits {model.response!r} exactly, "
            "so the random effects cannot be told from the residual error. It needs more rows in a "
            "cluster than random effects, and a response that varies within clusters."
        )
    units = np.ones((clusters.q, 1))
    return GaussianLikelihood(linear, Layout(0, clusters.free), len(model.y), reml, units)


def _climb_gaussian(
    likelihood: GaussianLikelihood, Lambda: Array, m: int, max_iter: int
) -> search.Maximum:
    x = likelihood.x(Lambda)
    return search.maximize(likelihood, likelihood(x), m * np.eye(len(x)), max_iter)


def _snapped_to_zero(f: Likelihood, layout: Layout, best: Point) -> tuple[Array, bool]:
    """Set to exactly zero any variance whose removal costs no likelihood; say if it is singular."""
    at, singular = layout.unpack(best.x), False
    as_good = best.value - 10 * search.SETTLED - 1e-10 * abs(best.value)  # less rounding
    for a in np.flatnonzero(np.abs(np.diag(at.Lambda)) < SMALL_SD)[::-1]:
        # The whole effect may vanish, or only the part of it that the earlier ones leave.
        for first in dict.fromkeys((0, a)):
            smaller = replace(at, Lambda=at.Lambda.copy())
            smaller.Lambda[a, first:] = 0
            if f(layout.pack(smaller), best).value > as_good:
                at, singular = smaller, True
                break
    # Lambda can also lose its rank with no entry near zero; these are lme4's tolerances.
    sizes = np.linalg.svd(at.Lambda, compute_uv=False)
    return layout.pack(at), singular or bool(sizes[-1] < min(1e-3 * sizes[0], 1e-4))


def _in_user_units(model: Model, clusters: Clusters, at: Parameters) -> Parameters:
    Lambda = np.tensordot(clusters.Z_basis, at.Lambda, 1)
    return replace(at, beta=orthonormal_basis(model.fixed) @ at.beta, Lambda=Lambda)
