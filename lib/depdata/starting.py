"""Starting values for a GLMM, from the GLM's coefficients and the correlation of its residuals."""

from collections.abc import Iterator

import numpy as np

from .common import Array
from .estimating import Solution
from .families import Discrete, NegativeBinomial
from .newton import Maximum
from .random_part import RandomPart

FEW_CLUSTERS = 30
LATENT_VARIANCE = {"probit": 1.0, "logit": 2.9}  # of the normal that best mimics each link


def _shared_variance(glm: Solution, random: RandomPart) -> float:
    """The covariance of two residuals in a cluster, on the scale of the linear predictor."""
    products = expected = 0.0
    for (slope, residual), Z in zip(glm.standardized, random.Z, strict=True):
        score, weight = Z[0] * slope * residual, (Z[0] * slope) ** 2
        total = weight.sum(axis=0)
        precision = 1 / (2 + total) ** 2  # so that no large cluster decides alone
        products += precision @ (score.sum(axis=0) ** 2 - (score**2).sum(axis=0))
        expected += precision @ (total**2 - (weight**2).sum(axis=0))
    return max(products / expected, 0.02) if expected > 1e-9 else 1.0


def starting_values(glm: Solution, random: RandomPart, sd: float | None = None) -> Array:
    """Turn the marginal fit into a conditional one, by reversing what averaging over u does.

    The first effect starts with the given `sd`, or with one estimated from the residuals.
    """
    shared, family, blocks = _shared_variance(glm, random), glm.family, glm.working.blocks
    if latent := LATENT_VARIANCE.get(family.link.name):
        correlation = min(np.tanh(shared / latent), 0.8)
        sd = sd or np.sqrt(latent * correlation / (1 - correlation))
        theta = glm.theta * np.sqrt(1 + sd**2 / latent)
    else:
        sd = sd or np.sqrt(np.log1p(shared))
        constant = sum(b.X.sum(axis=(1, 2)) for b in blocks) / sum(b.present.sum() for b in blocks)
        theta = glm.theta - sd**2 / 2 * constant
    root = np.diag([sd, *[min(0.4, 4 * sd)] * (random.size - 1)])
    shape = [np.log(min(2 * family.shape, 20))] if isinstance(family, NegativeBinomial) else []
    return np.concatenate([theta, root[random.free], shape])


def other_starts(glm: Solution, random: RandomPart, found: Maximum) -> Iterator[Array]:
    """Where a likelihood with little to go on may have a higher peak than the one found."""
    entries = slice(len(glm.theta), len(glm.theta) + random.n_free)
    root = random.root(found.x[entries])
    if found.value < _loglik(glm) + 0.1:  # It can peak both at a zero SD and away from it,
        yield starting_values(glm, random, 0.01 if np.abs(root).max() > 0.05 else 1.0)
    few = sum(len(block.clusters) for block in glm.working.blocks) <= FEW_CLUSTERS
    if few and random.n_free > random.size:  # and at a correlation of either sign.
        mirrored = starting_values(glm, random, max(abs(root[0, 0]), 0.3))
        mirrored[entries] = (2 * np.diag(np.diag(root)) - root)[random.free]
        yield mirrored


def _loglik(glm: Solution) -> float:
    family = glm.family
    assert isinstance(family, Discrete)
    return sum(
        (family.kernel(b.y, b.trials, b.eta(glm.theta))[0] + family.constant(b.y, b.trials)).sum()
        for b in glm.working.blocks
    )
