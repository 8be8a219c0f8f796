"""Adaptive quadrature over two nested levels, the outer of which has only a random intercept.

Given an outer cluster's effect sd * b, its inner clusters are independent, and each is an
integral that `quadrature` can do. Their product is then integrated over b in the same way. With
the outer nodes held still, the gradient is the average over them of the inner gradients.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse, special

from ..arrays import Array
from ..families import Discrete
from .integration import grid
from .parameters import Layout, Parameters, Point, spread_of_scores
from .peaks import MAX_STEPS
from .quadrature import Integrals, QuadratureLikelihood
from .random_part import Factor

FEWEST_OUTER_NODES = 7  # with fewer, holding them still would spoil the gradient
CENTRED = 1e-3  # in widths of the integrand; the rule hardly notices so small a shift
LONGEST_SHIFT = 2  # of the linear predictor, in one step towards the centre


def parents(inner: Factor, outer: Factor) -> Array | None:
    """The outer cluster of each inner one, or None if this method does not apply."""
    parent = np.empty(inner.m, dtype=np.intp)
    parent[inner.grouping.codes] = outer.grouping.codes
    is_nested = (parent[inner.grouping.codes] == outer.grouping.codes).all()
    return parent if is_nested and outer.q == 1 and np.allclose(outer.Z, 1) else None


@dataclass(frozen=True)
class NestedLikelihood:
    family: Discrete
    inner: QuadratureLikelihood
    outer: Factor
    children: sparse.csr_array  # sums the inner clusters, in their blocks' order, by outer cluster
    layout: Layout
    nodes: int

    @classmethod
    def of(cls, inner: QuadratureLikelihood, outer: Factor, parent: Array) -> "NestedLikelihood":
        m = len(parent)
        children = sparse.csr_array((np.ones(m), (parent[inner.clusters.levels], np.arange(m))))
        return cls(inner.family, inner, outer, children, inner.layout, inner.nodes)

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        at = self.layout.unpack(x)
        centre, modes = near.state if near else (np.zeros(self.outer.m), None)
        if not (found := self._centred(at, centre, modes)):
            return Point.impossible(x)
        centre, width, modes = found
        (nodes,), log_weights = grid(max(self.nodes // 2, FEWEST_OUTER_NODES), 1)
        logs, scores = [], []
        for b, log_weight in zip(centre + nodes[:, None] * width, log_weights, strict=True):
            if not (inner := self._given(at, b, modes)):
                return Point.impossible(x)
            logs.append(log_weight - b**2 / 2 + np.log(width) + self.children @ inner.log_integral)
            own = self.layout.unpack((self.children @ inner.scores.T).T)
            own.Lambda[self.outer.block] = b * (self.children @ inner.to_shift)
            scores.append(self.layout.pack(own))
        log_integrals = special.logsumexp(logs, axis=0)
        U = np.einsum("ki,kci->ci", np.exp(logs - log_integrals), scores)  # the mean over nodes k
        value = self._inner.constant(at) + log_integrals.sum()
        return Point(x, float(value), U.sum(axis=1), (centre, modes), spread_of_scores(U))

    @cached_property
    def _inner(self) -> QuadratureLikelihood:
        return replace(self.inner, family=self.family, nodes=self.nodes)

    def _given(self, at: Parameters, b: Array, modes: list[Array] | None) -> Integrals | None:
        shift = (at.Lambda[self.outer.block].item() * b)[self.outer.grouping.codes]
        return self._inner.integrals(at, modes, shift)

    def _centred(
        self, at: Parameters, b: Array, modes: list[Array] | None
    ) -> tuple[Array, Array, list[Array]] | None:
        """The mode and width of each outer integrand, by Newton's method within a bracket."""
        sd = at.Lambda[self.outer.block].item()
        low, high = np.full((2, len(b)), [[-np.inf], [np.inf]])
        for _ in range(MAX_STEPS):
            if not (inner := self._given(at, b, modes)):
                break
            modes, slope = inner.modes, sd * (self.children @ inner.to_shift) - b
            curvature = 1 + sd**2 * (self.children @ inner.shift_information)
            if not (moving := np.abs(slope) > CENTRED * np.sqrt(curvature)).any():
                return b, curvature**-0.5, modes
            low, high = np.where(slope > 0, b, low), np.where(slope > 0, high, b)
            newton = b + slope / np.maximum(curvature, np.abs(sd * slope) / LONGEST_SHIFT)
            # The curvature is only approximate, so a step may not cross over half the bracket.
            middle = (low + high) / 2
            is_overshot = np.abs(newton - b) > np.abs(middle - b)
            b = np.where(moving, np.where(is_overshot, middle, newton), b)
        return None
