"""Maximize a mixed model's likelihood: where to start, how many nodes, when to stop."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from .blocks import BLOCK_ROWS, make_blocks
from .common import Array, ConvergenceError
from .design import Design
from .estimating import solve_glm
from .families import Discrete, Family, NegativeBinomial, Poisson
from .linear_mixed import GaussianLikelihood
from .newton import TOLERANCE, Maximum, Objective, covariance, maximize
from .quadrature import Likelihood
from .random_part import RandomPart
from .starting import other_starts, starting_values

# Nodes for each effect, tried in turn, by the number of effects.
LADDERS = {
    1: (7, 11, 17, 27, 41, 65, 101, 161, 241, 301),
    2: (5, 7, 11, 17, 27, 41, 65, 101, 151),
    3: (3, 5, 7, 11, 15, 21, 29),
}
MAX_NODES, MAX_GRID, MAX_CELLS = 301, 25_000, 30_000_000
TRUSTED_NODES = 60
# How far, in standard errors, the estimates may move on the last rung used, and on the top one.
SETTLED, SETTLED_AT_TOP = {1: 1e-3, 2: 1e-2, 3: 2e-2}, 0.1
LARGEST_BINARY_SD = 25
HIGHER_PEAK = 1e-3  # a smaller gain in log-likelihood may be the same peak, with other nodes


@dataclass(frozen=True)
class Estimates:
    likelihood: Likelihood | GaussianLikelihood
    x: Array  # the likelihood's argument at its maximum
    loglik: float
    theta: Array
    root: Array  # Lambda
    cov: Array  # of theta, then the free entries of Lambda
    family: Family
    singular: bool
    nodes: int | None
    sigma: float | None


def fit_gaussian(design: Design, reml: bool, max_iter: int) -> Estimates:
    blocks = make_blocks(design)
    random = RandomPart(design, blocks)
    start = solve_glm(design, blocks, tol=1e-2).theta
    likelihood = GaussianLikelihood(design, blocks, random, start, reml)
    if not likelihood.leaves_residuals():
        raise ValueError(
            f"In each {design.groupings[0].name!r}, the model fits {design.response!r} exactly, "
            "so the random effects cannot be told from the residual error. It needs more rows in a "
            "cluster than random effects, and a response that varies within clusters."
        )
    sds = _scan(likelihood, random)
    units = np.maximum(sds, 1)[np.nonzero(random.free)[0]]

    def in_units(x: Array) -> tuple[float, Array]:
        value, gradient = likelihood(units * x)
        return value, units * gradient

    rough = len(design.groupings[0].levels) * np.eye(len(units))
    best = maximize(in_units, np.diag(sds)[random.free] / units, rough, max_iter)
    x, singular = _snap_to_singular(likelihood, replace(best, x=units * best.x), random, 0)
    fit = likelihood.profile(x)
    root, cov = fit.sigma * random.root(x), block_diag(fit.cov, np.zeros((len(x), len(x))))
    return Estimates(
        likelihood, x, fit.loglik, fit.theta, root, cov, design.family, singular, None, fit.sigma
    )


def _scan(likelihood: GaussianLikelihood, random: RandomPart) -> Array:
    """The likelihood can have two peaks, so try each SD at many sizes before climbing."""
    sds = np.ones(random.size)
    for a in range(random.size):
        heights: dict[float, float] = {}
        for size in 10 ** np.arange(-1.5, 6.1, 0.5):
            sds[a] = size
            heights[size] = likelihood(np.diag(sds)[random.free])[0]
            if size > 20 and heights[size] < max(heights.values()):
                break
        sds[a] = max(heights, key=heights.__getitem__)
    return sds


def fit_discrete(design: Design, nodes: int | None, max_iter: int) -> Estimates:
    ladder = _ladder(design, nodes)
    size = sum(len(term.basis) for term in design.effects)
    # A block holds a score for each of its rows at each node, so fine grids need smaller blocks.
    blocks = make_blocks(design, most=min(BLOCK_ROWS, 8_000_000 // ladder[-3:][0] ** size))
    glm, random = solve_glm(design, blocks, tol=5e-2), RandomPart(design, blocks)
    assert isinstance(design.family, Discrete)
    likelihood = Likelihood(design.family, blocks, random)
    try:
        best = _climb(design, likelihood, starting_values(glm, random), ladder, max_iter)
    except _NotOverdispersed:
        poisson = fit_discrete(replace(design, family=Poisson()), nodes, max_iter)
        return replace(poisson, family=NegativeBinomial(np.inf))
    p, nodes = len(glm.theta), likelihood.nodes
    for start in other_starts(glm, random, best):
        with suppress(ConvergenceError, _NotOverdispersed):
            other = _climb(design, likelihood, start, ladder, max_iter)
            if other.value > best.value + HIGHER_PEAK:
                best, nodes = other, likelihood.nodes
    likelihood.nodes = nodes
    x, singular = _snap_to_singular(likelihood, best, random, p)
    theta, root, family = likelihood.unpack(x)
    cov = covariance(best.information)[: p + random.n_free, : p + random.n_free]
    return Estimates(
        likelihood, x, best.value, theta, root, cov, family, singular, likelihood.nodes, None
    )


def _ladder(design: Design, nodes: int | None) -> list[int]:
    size = sum(len(term.basis) for term in design.effects)
    largest = int(np.bincount(design.groupings[0].codes).max())
    most = min(MAX_NODES, int(min(MAX_GRID, MAX_CELLS / largest) ** (1 / size) + 1e-9))
    if nodes is None:
        return [rung for rung in LADDERS[size] if rung <= most] or [max(most, 1)]
    if nodes > max(most, 1):
        raise ValueError(
            f"nodes={nodes} is past the limit, which is {most} for this model: at most {MAX_NODES} "
            f"for each effect, {MAX_GRID:,} grid points, and {MAX_CELLS:,} grid points times rows "
            "in the largest cluster. Leave nodes out to have enough chosen for you."
        )
    return [nodes]


class _NotOverdispersed(Exception):
    """The negative binomial's shape is running off to infinity, where the model is Poisson."""


def _bounded(design: Design, likelihood: Likelihood) -> Objective:
    """The likelihood, made to end a search that heads for an infinite shape or SD."""
    log_largest = np.log(NegativeBinomial.largest_shape(design.y))
    has_shape, is_binary = design.family.name == "negbin", design.family.name == "binomial"

    def objective(x: Array) -> tuple[float, Array]:
        if has_shape and not -15 < x[-1] < log_largest + 2:
            return -np.inf, np.full_like(x, np.nan)
        value, gradient = likelihood(x)
        if has_shape and x[-1] > log_largest and gradient[-1] > 0:
            raise _NotOverdispersed
        root, root_gradient = likelihood.unpack(x)[1], likelihood.unpack(gradient * is_binary)[1]
        if np.abs(root).max() > LARGEST_BINARY_SD and np.vdot(root, root_gradient) > 0:
            raise _unsettled(design, f"the random effects' SD grows past {LARGEST_BINARY_SD}")
        return value, gradient

    return objective


def _unsettled(design: Design, symptom: str) -> ConvergenceError:
    return ConvergenceError(
        f"The fit did not converge: {symptom}. Within each {design.groupings[0].name!r}, "
        f"{design.response!r} is close to perfectly predicted (separation). Simplify the random "
        "effects, or use gee or bayes_glmm."
    )


def _climb(
    design: Design, likelihood: Likelihood, first_x: Array, ladder: list[int], max_iter: int
) -> Maximum:
    """Add nodes until the estimates stop moving."""
    f, best, moved = _bounded(design, likelihood), None, 0.0
    for likelihood.nodes in ladder:
        last = likelihood.nodes == ladder[-1]
        try:
            if best is None:
                x, start = first_x, f(first_x)
                information = likelihood.rough_information() + np.eye(len(x))
            else:
                x, start, information = best.x, f(best.x), best.information
                moved = _movement(best, *start, len(design.groupings[0].levels))
                last |= moved < SETTLED[likelihood.random.size]
            best = maximize(f, x, information, max_iter, start=start, confirm=last)
        except ConvergenceError:
            # Too few nodes can distort the likelihood badly, so start again with more.
            if last or likelihood.nodes > TRUSTED_NODES:
                raise
            best, moved = None, np.inf
        if best and last:
            break
    if best is None or moved > SETTLED_AT_TOP:
        raise _unsettled(design, f"the estimates are still moving at {likelihood.nodes} nodes")
    return best


def _movement(before: Maximum, value: float, gradient: Array, n_clusters: int) -> float:
    """How far more nodes would move the estimates, in standard errors."""
    step = covariance(before.information) @ gradient
    if np.abs(step).max() < 1e-5:  # negligible, however small the errors of a huge data set
        return 0.0
    # Two poor rules can agree on the maximum by chance, but seldom on its height as well.
    return max(np.sqrt(step @ gradient), 2 * abs(value - before.value) / (1 + n_clusters / 300))


def _snap_to_singular(
    f: Objective, best: Maximum, random: RandomPart, p: int
) -> tuple[Array, bool]:
    """Set to exactly zero any variance whose removal costs no likelihood."""
    x, singular = best.x, False
    for a in reversed(range(random.size)):
        root = random.root(x[p : p + random.n_free])
        if abs(root[a, a]) < 0.05:
            # The whole effect may vanish, or only the part of it that the earlier ones leave.
            for first in dict.fromkeys((0, a)):
                smaller, trial = root.copy(), x.copy()
                smaller[a, first:] = 0
                trial[p : p + random.n_free] = smaller[random.free]
                if f(trial)[0] > best.value - 10 * TOLERANCE - 1e-10 * abs(best.value):
                    x, singular = trial, True
                    break
    spreads = np.linalg.svd(random.root(x[p : p + random.n_free]), compute_uv=False)
    return x, singular or bool(spreads[-1] < min(1e-3 * spreads[0], 1e-4))
