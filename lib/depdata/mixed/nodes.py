"""How many quadrature nodes to use: more and more, until the estimates stop moving."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..errors import ConvergenceError
from ..families import Model
from .laplace import LaplaceLikelihood
from .laplace_error import CorrectedLikelihood
from .nested import NestedLikelihood
from .parameters import Point
from .quadrature import QuadratureLikelihood
from .random_part import Factor, RandomPart
from .search import Maximum, covariance, maximize

# Nodes for each effect, tried in turn, by the number of effects.
LADDERS = {
    1: (7, 11, 17, 27, 41, 65, 101, 161, 241, 301),
    2: (5, 7, 11, 17, 27, 41, 65, 101, 151),
    3: (3, 5, 7, 11, 15, 21, 29),
}
MAX_NODES = 301  # with more, the outer weights underflow
MAX_GRID, MAX_CELLS = 25_000, 30_000_000  # these bound the time and the memory for one cluster
TRUSTED_NODES = 60  # a search that fails with more than these is not failing for want of them
# How far, in standard errors, the estimates may move on the last rung used, and on the top one.
SETTLED, SETTLED_AT_TOP = {1: 1e-3, 2: 1e-2, 3: 2e-2}, 0.1
NEGLIGIBLE_STEP = 1e-5  # however small the standard errors of a huge data set
CLUSTERS_PER_ERROR = 300  # each rule's error in the log-likelihood adds up over the clusters
SMALLEST_LOG_SHAPE = -15


Integrated = QuadratureLikelihood | NestedLikelihood | LaplaceLikelihood | CorrectedLikelihood


class NotOverdispersed(Exception):
    """The shape is running off to infinity, where the family is a simpler one."""


def node_ladder(factor: Factor, nodes: int | None) -> list[int]:
    q, largest = factor.q, int(np.bincount(factor.grouping.codes).max())
    most = max(min(MAX_NODES, int(min(MAX_GRID, MAX_CELLS / largest) ** (1 / q) + 1e-9)), 1)
    if nodes is None:
        return [rung for rung in LADDERS[q] if rung <= most] or [most]
    if nodes > most:
        raise ValueError(
            f"nodes={nodes} is past the limit, which is {most} for this model: at most {MAX_NODES} "
            f"for each effect, {MAX_GRID:,} grid points, and {MAX_CELLS:,} grid points times rows "
            "in the largest cluster. Leave nodes out to have enough chosen for you."
        )
    return [nodes]


def climb(
    model: Model,
    random: RandomPart,
    likelihood: Integrated,
    ladder: list[int],
    max_iter: int,
    start: Array,
) -> tuple[Integrated, Maximum]:
    """The likelihood with enough nodes, and its maximum."""
    best, moved, factor = None, 0.0, random.factors[0]
    for nodes in ladder:
        likelihood, is_last = replace(likelihood, nodes=nodes), nodes == ladder[-1]
        f = _Watched(model, factor, likelihood)
        try:
            if best is None:
                here = f(start)
                rough = here.rough_information() if here.rough_information else 0
                information = np.eye(len(start)) + rough
            else:
                here, information = f(best.point.x, best.point), best.information
                moved = _movement(best, here, factor.m)
                is_last |= moved < SETTLED[factor.q]
            best = maximize(f, here, information, max_iter, confirm=is_last)
        except ConvergenceError:
            # Too few nodes can distort the likelihood badly, so start again with more.
            if is_last or nodes > TRUSTED_NODES:
                raise
            best, moved = None, np.inf
        if best and is_last:
            break
    if best is None or moved > SETTLED_AT_TOP:
        raise f.unsettled(f"the estimates are still moving at {nodes} nodes")
    return likelihood, best


def _movement(before: Maximum, now: Point, m: int) -> float:
    """How far more nodes would move the estimates, in standard errors."""
    step = covariance(before.information) @ now.gradient
    if np.abs(step).max() < NEGLIGIBLE_STEP:
        return 0.0
    # Two poor rules can agree on the maximum by chance, but seldom on its height as well.
    height = 2 * abs(now.value - before.point.value) / (1 + m / CLUSTERS_PER_ERROR)
    return max(np.sqrt(step @ now.gradient), height)


@dataclass(frozen=True)
class _Watched:
    """The likelihood, made to end a search that heads for an infinite shape or SD."""

    model: Model
    factor: Factor
    likelihood: Integrated

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        family, layout = self.model.family, self.likelihood.layout
        at, highest = layout.unpack(x), np.log(family.largest_shape(self.model.y))
        if not ((at.log_shape > SMALLEST_LOG_SHAPE) & (at.log_shape < highest + 2)).all():
            return Point.impossible(x)
        point = self.likelihood(x, near)
        uphill = layout.unpack(point.gradient)
        if ((at.log_shape > highest) & (uphill.log_shape > 0)).any():
            raise NotOverdispersed
        if np.abs(at.Lambda).max() > family.largest_sd and np.vdot(at.Lambda, uphill.Lambda) > 0:
            raise self.unsettled(f"the random effects' SD grows past {family.largest_sd}")
        return point

    def unsettled(self, symptom: str) -> ConvergenceError:
        return ConvergenceError(
            f"The fit did not converge: {symptom}. Within each "
            f"{self.factor.grouping.name!r}, {self.model.response!r} is close to "
            "perfectly predicted (separation). Simplify the random effects, or use gee or "
            "bayes_glmm."
        )
