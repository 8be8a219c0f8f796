"""The marginal likelihood of a GLMM by adaptive Gauss-Hermite quadrature, with its exact gradient.

Cluster i contributes the integral over v of exp(g(v)), where g is the log density of its responses
at eta = X beta + Z Lambda v, plus the log of v's standard normal density. The nodes are placed at
mode + S x, where S S' is the inverse of the curvature at the mode. One node gives Laplace's method.

In subscripts, i is the cluster, j the observation, k the node, and a and b index the effects.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from ..arrays import Array
from ..families import Discrete
from ..glm import Block
from .clusters import Clusters
from .parameters import Layout, Parameters, Point
from .peaks import Peak, find_peak
from .small_matrices import log_determinant, times, transposed

CELLS_AT_ONCE = 40_000  # rows times nodes; more would spill out of the processor's cache


@dataclass(frozen=True)
class QuadratureLikelihood:
    family: Discrete
    clusters: Clusters
    layout: Layout
    nodes: int

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        at = self.layout.unpack(x)
        family, found = self.family.with_log_shape(at.log_shape), self.peaks(at, near)
        if found is None:
            return Point.impossible(x)
        value, scores = self._constant(family) if family.has_shape else self._fixed_constant, []
        for block, Z, (ZL, peak) in zip(self.clusters.blocks, self.clusters.Z, found, strict=True):
            mean = integrate(family, block, peak, ZL, self.nodes)
            value += mean.log_integral.sum()
            scores.append(self.layout.pack(cluster_gradients(family, block, Z, ZL, peak, mean)))
        U = np.concatenate(scores, axis=1)
        gradient = U.sum(axis=1)
        # Near the maximum, the covariance of the clusters' scores is the information.
        rough = U @ U.T - np.outer(gradient, gradient) / self.clusters.m
        return Point(x, float(value), gradient, [peak.mode for _, peak in found], rough)

    def peaks(self, at: Parameters, near: Point | None) -> list[tuple[Array, Peak]] | None:
        """Each block's Z Lambda and peak, or None if a peak cannot be found."""
        family, found = self.family.with_log_shape(at.log_shape), []
        for b, (block, Z) in enumerate(zip(self.clusters.blocks, self.clusters.Z, strict=True)):
            ZL, fixed = np.tensordot(at.Lambda.T, Z, 1), block.eta(at.beta)
            peak = (
                find_peak(family, block, fixed, ZL, near.modes[b]) if near and near.modes else None
            )
            peak = peak or find_peak(family, block, fixed, ZL, np.zeros_like(ZL[:, 0]))
            if peak is None:
                return None
            found.append((ZL, peak))
        return found

    def _constant(self, family: Discrete) -> float:
        return sum(family.constant(block.y, block.trials).sum() for block in self.clusters.blocks)

    @cached_property
    def _fixed_constant(self) -> float:
        return self._constant(self.family)


@cache
def grid(nodes: int, dimensions: int) -> tuple[Array, Array]:
    """Nodes x, (q, K^q), and the logs of their weights over the standard normal density."""
    x, w = special.roots_hermitenorm(nodes)
    index = np.indices([nodes] * dimensions).reshape(dimensions, -1)
    return x[index], (np.log(w / w.sum()) + x**2 / 2)[index].sum(axis=0)


@dataclass(frozen=True)
class Averages:
    """The integral, and averages over the nodes, each weighted by its share of the integral."""

    log_integral: Array  # (m,)
    score: Array  # (n, m)
    score_by_x: Array  # (q, n, m): of the score times the node x
    x: Array  # (q, m)
    xx: Array  # (q, q, m)
    shape_score: Array | float  # (m,)


def integrate(family: Discrete, block: Block, peak: Peak, ZL: Array, nodes: int) -> Averages:
    x, log_weights = grid(nodes, len(ZL))
    q, n, m = ZL.shape
    v = peak.mode[:, None] + x.T @ peak.S
    terms = log_weights[:, None] - np.einsum("aki,aki->ki", v, v) / 2  # less v'v / 2
    scores, shape_scores = np.empty((len(terms), n, m)), np.zeros_like(terms)
    spread = np.einsum("aji,abi->bji", ZL, peak.S).reshape(q, -1)  # Z Lambda S
    at_once = max(CELLS_AT_ONCE // (n * m), 1)
    for first in range(0, len(terms), at_once):
        k = slice(first, first + at_once)
        eta = peak.eta + np.dot(x.T[k], spread).reshape(-1, n, m)
        kernel, scores[k] = family.kernel(block.y, block.trials, eta)
        terms[k] += kernel.sum(axis=1)
        if family.has_shape:
            shape_scores[k] = family.shape_score(block.y, eta).sum(axis=1)
    top = terms.max(axis=0)
    share = np.exp(terms - top)
    total = share.sum(axis=0)
    share /= total
    return Averages(
        log_integral=top + np.log(total) + log_determinant(peak.S),
        score=np.einsum("ki,kji->ji", share, scores),
        score_by_x=np.einsum("aki,kji->aji", x[:, :, None] * share, scores),
        x=x @ share,
        xx=(x[:, None] * x) @ share,
        shape_score=np.einsum("ki,ki->i", share, shape_scores) if family.has_shape else 0.0,
    )


def cluster_gradients(
    family: Discrete, block: Block, Z: Array, ZL: Array, peak: Peak, mean: Averages
) -> Parameters:
    """Each cluster's derivatives in the coefficients, in Lambda and in the log shape.

    With the nodes held still, these are averages of the score. But the nodes follow the mode and
    the curvature, and with few nodes that matters; the chain rule runs backwards through both.
    """
    mode, S, q = peak.mode, peak.S, len(Z)
    # How the log integral responds to moving the nodes' centre, and to stretching them by S.
    to_centre = np.einsum("aji,ji->ai", ZL, mean.score) - mode - times(S, mean.x)
    to_spread = np.einsum("aji,bji->abi", ZL, mean.score_by_x)
    to_spread -= mode[:, None] * mean.x + times(S, mean.xx)
    # S comes from the curvature C: the response to a change in C is -trace(Q dC).
    upper = times(transposed(S), to_spread) + np.eye(q)[:, :, None]
    upper *= (np.tri(q).T - np.eye(q) / 2)[:, :, None] / 2
    Q = times(times(S, upper + transposed(upper)), transposed(S))
    QZ = times(Q, ZL)
    to_weight = -np.einsum("aji,aji->ji", ZL, QZ)
    # The mode solves g'(v) = 0, so it moves by C^(-1) times any change in g'.
    via_weight = to_weight * peak.weight_slope
    to_mode = to_centre + np.einsum("aji,ji->ai", ZL, via_weight)
    to_slope = times(S, times(transposed(S), to_mode))
    to_score = np.einsum("aji,ai->ji", ZL, to_slope)

    to_eta = mean.score + via_weight - peak.weight * to_score
    to_ZL = to_eta * mode[:, None] + times(S, mean.score_by_x)
    to_ZL += peak.score * to_slope[:, None] - 2 * peak.weight * QZ
    to_shape = np.zeros((0, mode.shape[1]))
    if family.has_shape:
        score_change, weight_change = family.shape_derivatives(block.y, peak.eta)
        moved = to_score * score_change + to_weight * weight_change
        moved += family.constant_shape_score(block.y)
        to_shape = (mean.shape_score + moved.sum(axis=0))[None]
    to_beta = np.einsum("cji,ji->ci", block.X, to_eta)  # X' to_eta
    return Parameters(to_beta, np.einsum("aji,bji->abi", Z, to_ZL), to_shape)  # Z' to_ZL
