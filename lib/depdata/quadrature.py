"""The marginal likelihood of a GLMM by adaptive Gauss-Hermite quadrature, with its exact gradient.

Cluster i contributes the integral over v of exp(g(v)), where g is the log density of its responses
at eta = X beta + Z Lambda v, plus the log of v's standard normal density. The nodes are placed at
mode + S x, where S S' is the inverse of the curvature at the mode. One node gives Laplace's method.

In subscripts, i is the cluster, j the observation, k the node, and a and b index the effects.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import special

from .blocks import Block, by_cluster
from .common import Array
from .families import Discrete, NegativeBinomial
from .random_part import ClusterEffects, RandomPart
from .stacks import inverse_root, log_determinant, times, transposed

CELLS_AT_ONCE = 40_000  # rows times nodes; more would spill out of the processor's cache


@cache
def grid(nodes: int, dimensions: int) -> tuple[Array, Array]:
    """Nodes x, (q, K^q), and the logs of their weights over the standard normal density."""
    x, w = special.roots_hermitenorm(nodes)
    index = np.indices([nodes] * dimensions).reshape(dimensions, -1)
    return x[index], (np.log(w / w.sum()) + x**2 / 2)[index].sum(axis=0)


@dataclass(frozen=True)
class Peak:
    """The top of each cluster's integrand, and the family's derivatives in each row there."""

    mode: Array
    S: Array
    eta: Array
    score: Array
    weight: Array
    weight_slope: Array


def find_peak(family: Discrete, block: Block, fixed: Array, ZL: Array, v: Array) -> Peak | None:
    """Newton's method for every cluster at once, halving any step that overshoots."""
    step, reach = None, None
    S_before = distance_before = np.zeros(0)
    for _ in range(200):
        eta = fixed + np.einsum("aji,ai->ji", ZL, v)
        score, weight, weight_slope = family.derivatives(block.y, block.trials, eta)
        gradient = np.einsum("aji,ji->ai", ZL, score) - v
        S = inverse_root(np.einsum("aji,bji->abi", ZL * weight, ZL))
        scaled = times(transposed(S), gradient)
        distance = (scaled**2).sum(axis=0)
        if distance.max() < 1e-14:
            return Peak(v, S, eta, score, weight, weight_slope)
        newton = times(S, scaled)
        if distance.max() > 1e-4:  # Far from the peak, move no linear predictor by more than 4.
            reach = np.abs(ZL).max(axis=1) if reach is None else reach
            newton /= np.maximum((reach * np.abs(newton)).sum(axis=0) / 4, 1)
            if step is not None:
                # A step overshot if, by the curvature where it began, the peak is now further off.
                further = (times(transposed(S_before), gradient) ** 2).sum(axis=0) > distance_before
                overshot = further & (distance > 1e-4)
                v, newton = v - overshot * step, np.where(overshot, step / 2, newton)
                S = np.where(overshot, S_before, S)
                distance = np.where(overshot, distance_before, distance)
        v, step, S_before, distance_before = v + newton, newton, S, distance
    return None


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
    (q, n, m), has_shape = ZL.shape, isinstance(family, NegativeBinomial)
    v = peak.mode[:, None] + x.T @ peak.S
    terms = log_weights[:, None] - np.einsum("aki,aki->ki", v, v) / 2
    scores, shape_scores = np.empty((len(terms), n, m)), np.zeros_like(terms)
    spread = np.einsum("aji,abi->bji", ZL, peak.S).reshape(q, -1)
    at_once = max(CELLS_AT_ONCE // (n * m), 1)
    for first in range(0, len(terms), at_once):
        k = slice(first, first + at_once)
        eta = peak.eta + np.dot(x.T[k], spread).reshape(-1, n, m)
        kernel, scores[k] = family.kernel(block.y, block.trials, eta)
        terms[k] += kernel.sum(axis=1)
        if isinstance(family, NegativeBinomial):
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
        shape_score=np.einsum("ki,ki->i", share, shape_scores) if has_shape else 0.0,
    )


def cluster_gradients(
    family: Discrete, block: Block, Z: Array, ZL: Array, peak: Peak, mean: Averages
) -> tuple[Array, Array, Array]:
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
    if isinstance(family, NegativeBinomial):
        score_change, weight_change = family.shape_derivatives(block.y, peak.eta)
        moved = to_score * score_change + to_weight * weight_change
        moved += family.constant_shape_score(block.y)
        to_shape = (mean.shape_score + moved.sum(axis=0))[None]
    return np.einsum("cji,ji->ci", block.X, to_eta), np.einsum("aji,bji->abi", Z, to_ZL), to_shape


class Likelihood:
    """A function of x: the coefficients, the free entries of Lambda, then any log shape."""

    def __init__(self, family: Discrete, blocks: list[Block], random: RandomPart) -> None:
        self.family, self.blocks, self.random, self.nodes = family, blocks, random, 1
        self.modes = [np.zeros((random.size, len(block.clusters))) for block in blocks]
        self.scores: list[Array] = []  # of each cluster, at the last x
        self.constants: dict[Discrete, float] = {}

    def unpack(self, x: Array) -> tuple[Array, Array, Discrete]:
        p, family = len(self.blocks[0].X), self.family
        if isinstance(family, NegativeBinomial):
            family = NegativeBinomial(float(np.exp(x[-1])))
        return x[:p], self.random.root(x[p : p + self.random.n_free]), family

    def _peak(
        self, b: int, theta: Array, root: Array, family: Discrete
    ) -> tuple[Array, Peak | None]:
        block, Z = self.blocks[b], self.random.Z[b]
        ZL = np.dot(root.T, Z.reshape(len(Z), -1)).reshape(Z.shape)
        search = partial(find_peak, family, block, block.eta(theta), ZL)
        # The last modes are a good start, unless they came from a wild trial step.
        return ZL, search(self.modes[b]) or search(np.zeros_like(self.modes[b]))

    def __call__(self, x: Array) -> tuple[float, Array]:
        """The log-likelihood and its gradient."""
        theta, root, family = self.unpack(x)
        if family not in self.constants:
            self.constants[family] = sum(family.constant(b.y, b.trials).sum() for b in self.blocks)
        value, modes, scores = self.constants[family], [], []
        for b, (block, Z) in enumerate(zip(self.blocks, self.random.Z, strict=True)):
            ZL, peak = self._peak(b, theta, root, family)
            if peak is None:
                return -np.inf, np.full_like(x, np.nan)
            mean = integrate(family, block, peak, ZL, self.nodes)
            to_theta, to_root, to_shape = cluster_gradients(family, block, Z, ZL, peak, mean)
            value += mean.log_integral.sum()
            modes.append(peak.mode)
            scores.append(np.concatenate([to_theta, to_root[self.random.free], to_shape]))
        self.modes, self.scores = modes, scores
        return float(value), np.sum([block_scores.sum(axis=1) for block_scores in scores], axis=0)

    def rough_information(self) -> Array:
        """The covariance of the clusters' scores, which near the maximum is the information."""
        total = np.sum([scores.sum(axis=1) for scores in self.scores], axis=0)
        n_clusters = sum(scores.shape[1] for scores in self.scores)
        return sum(s @ s.T for s in self.scores) - np.outer(total, total) / n_clusters

    def cluster_effects(self, x: Array) -> ClusterEffects:
        theta, root, family = self.unpack(x)
        modes, covs, sensitivities = [], [], []
        for b, (block, Z) in enumerate(zip(self.blocks, self.random.Z, strict=True)):
            peak = self._peak(b, theta, root, family)[1]
            assert peak is not None
            spread = np.tensordot(root, peak.S, 1)
            modes.append(root @ peak.mode)
            covs.append(times(spread, transposed(spread)))
            sensitivities.append(
                times(covs[-1], np.einsum("aji,cji->aci", Z * peak.weight, block.X))
            )
        return ClusterEffects(*(by_cluster(self.blocks, v) for v in (modes, covs, sensitivities)))
