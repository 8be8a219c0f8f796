"""Find a mixed model's maximum likelihood estimates: where to start, how many nodes, when to stop."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from .blocks import make_blocks
from .common import Array, ConvergenceError
from .design import Design
from .estimating import Solution, solve_glm
from .families import Discrete, Family, NegativeBinomial, Poisson
from .linear_mixed import GaussianLikelihood
from .newton import TOLERANCE, Maximum, Objective, covariance, maximize
from .quadrature import Likelihood
from .random_part import RandomPart

# Nodes for each effect, tried in turn, by the number of effects.
LADDERS = {
    1: (7, 11, 17, 27, 41, 65, 101, 151, 201),
    2: (5, 7, 11, 17, 27, 41, 65),
    3: (3, 5, 7, 11, 15, 21),
}
MAX_NODES, MAX_GRID, MAX_CELLS = 201, 10_000, 30_000_000
# How far, in standard errors, the estimates may move on the last rung used, and on the top one.
SETTLED, SETTLED_AT_TOP = {1: 1e-3, 2: 1e-2, 3: 2e-2}, 0.1
LARGEST_BINARY_SD = 25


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
            f"Within each {design.groupings[0].name!r}, the model fits {design.response!r} exactly, "
            "so the random effects cannot be told from the residual error. It needs more rows in a "
            "cluster than random effects, and a response that varies within clusters."
        )
    # The likelihood can have two peaks, so scan each SD over many sizes before climbing.
    sds, sizes = np.ones(random.size), 10 ** np.arange(-1.5, 4.1, 0.5)
    for a in range(random.size):
        tries = [np.where(np.arange(random.size) == a, size, sds) for size in sizes]
        sds = max(tries, key=lambda sd: likelihood(np.diag(sd)[random.free])[0])
    rows = np.nonzero(random.free)[0]
    rough = np.diag(len(design.groupings[0].levels) / (0.1 + sds[rows] ** 2))
    best = maximize(likelihood, np.diag(sds)[random.free], rough, max_iter)
    x, singular = _snap_to_singular(likelihood, best, random, 0)
    fit = likelihood.profile(x)
    root, cov = fit.sigma * random.root(x), block_diag(fit.cov, np.zeros((len(x), len(x))))
    return Estimates(
        likelihood, x, fit.loglik, fit.theta, root, cov, design.family, singular, None, fit.sigma
    )


def fit_discrete(design: Design, nodes: int | None, max_iter: int) -> Estimates:
    ladder = _ladder(design, nodes)
    size = sum(len(term.basis) for term in design.effects)
    blocks = make_blocks(
        design, most=min(12_000, 2_000_000 // ladder[min(3, len(ladder) - 1)] ** size)
    )
    glm, random = solve_glm(design, blocks, tol=5e-2), RandomPart(design, blocks)
    assert isinstance(design.family, Discrete)
    likelihood = Likelihood(design.family, blocks, random)
    best = _climb(design, likelihood, _start(glm, random), ladder, max_iter)
    if best is None:
        poisson = fit_discrete(replace(design, family=Poisson()), nodes, max_iter)
        return replace(poisson, family=NegativeBinomial(np.inf))
    p = len(glm.theta)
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


def _start(glm: Solution, random: RandomPart) -> Array:
    """An SD of one, and the GLM's coefficients with the attenuation that it implies undone."""
    stretch = {"logit": 1.16, "probit": 1.41}.get(glm.family.link.name, 1)
    root = np.diag([1.0, 0.5, 0.5][: random.size])
    family = glm.family
    shape = [np.log(min(2 * family.shape, 20))] if isinstance(family, NegativeBinomial) else []
    return np.concatenate([stretch * glm.theta, root[random.free], shape])


class _NotOverdispersed(Exception):
    """Raised inside the search when the negative binomial turns into the Poisson."""


def _climb(
    design: Design, likelihood: Likelihood, x: Array, ladder: list[int], max_iter: int
) -> Maximum | None:
    """Add nodes until the estimates stop moving. None if the shape runs off to infinity."""
    has_shape = isinstance(design.family, NegativeBinomial)
    log_largest = np.log(NegativeBinomial.largest_shape(design.y))

    def bounded(x: Array) -> tuple[float, Array]:
        if has_shape and not -15 < x[-1] < log_largest + 2:
            return -np.inf, np.zeros_like(x)
        value, gradient = likelihood(x)
        if has_shape and x[-1] > log_largest and gradient[-1] > 0:
            raise _NotOverdispersed
        return value, gradient

    information, moved = None, 0.0
    try:
        for rung in ladder:
            likelihood.nodes = rung
            start, first = bounded(x), information is None
            if information is None:
                information = likelihood.rough_information() + np.eye(len(x))
            step = covariance(information) @ start[1]
            moved = 0.0 if first else np.sqrt(step @ start[1])
            still = moved < SETTLED[likelihood.random.size] or np.abs(step).max() < 1e-5
            last = rung == ladder[-1] or (still and not first)
            best = maximize(bounded, x, information, max_iter, start=start, confirm=last)
            x, information = best.x, best.information
            if last:
                break
    except _NotOverdispersed:
        return None
    largest_sd = np.abs(likelihood.unpack(x)[1]).max()
    runaway = design.family.name == "binomial" and largest_sd > LARGEST_BINARY_SD
    if runaway or moved > SETTLED_AT_TOP or not np.isfinite(best.value):
        raise ConvergenceError(
            f"The estimates did not converge: with {likelihood.nodes} nodes the random effects' SD is "
            f"{largest_sd:.3g} and still moving. Within each {design.groupings[0].name!r}, "
            f"{design.response!r} is close to perfectly predicted (separation). Simplify the random "
            "effects, or use gee or bayes_glmm."
        )
    return best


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
