"""A cluster's integral by adaptive Gauss-Hermite quadrature, with its exact gradient.

Cluster i contributes the integral over v of exp(g(v)), where g is the log density of its responses
at eta = X beta + Z Lambda v, plus the log of v's standard normal density. The nodes are placed at
mode + S x, where S S' is the inverse of the curvature at the mode. One node gives Laplace's method.

In subscripts, i is the cluster, j the observation, k the node, and a and b index the effects.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from ..arrays import Array
from ..families import Discrete
from ..glm import Block
from .peaks import Peak
from .small_matrices import log_determinant, times, transposed

CELLS_AT_ONCE = 40_000  # rows times nodes; more would spill out of the processor's cache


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
    q, n, m = ZL.shape
    if nodes == 1:  # The only node is the mode, where x = 0.
        top = family.kernel(block.y, block.trials, peak.eta)[0].sum(0) - (peak.mode**2).sum(0) / 2
        shape_score = family.shape_score(block.y, peak.eta).sum(0) if family.has_shape else 0.0
        zeros = np.zeros((q, 1, m)), np.zeros((q, m)), np.zeros((q, q, m))
        return Averages(top + log_determinant(peak.S), peak.score, *zeros, shape_score)
    x, log_weights = grid(nodes, q)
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


def derivatives(
    family: Discrete, block: Block, ZL: Array, peak: Peak, mean: Averages
) -> tuple[Array, Array, Array]:
    """Of each log integral, in its rows' eta, in their Z Lambda, and in the log shape.

    With the nodes held still, these are averages of the score. But the nodes follow the mode and
    the curvature, and with few nodes that matters; the chain rule runs backwards through both.
    """
    mode, S, q = peak.mode, peak.S, len(ZL)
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
    return to_eta, to_ZL, to_shape
