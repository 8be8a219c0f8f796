"""Where the search starts, and where else a likelihood with little to go on may have a peak."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..families import Discrete
from ..glm import Solution
from .clusters import Clusters
from .gaussian import GaussianLikelihood
from .parameters import Parameters

FEW_CLUSTERS = 30  # with more, no simulated likelihood had a peak at both signs of a correlation
SCANNED_SDS = 10 ** np.arange(-1.5, 6.1, 0.5)  # relative to sigma, in steps that skip no peak
USUAL_SDS = 20  # past this, the scan ends as soon as the likelihood falls
OTHER_SDS = (0.1, 10)  # for all the effects at once
SMALLEST_START = 0.02  # a variance of zero is a stationary point, so start clear of it
HIGHEST_START = 0.8  # for the latent correlation, whose estimate can pass one
SLOPE_START = 0.4  # the SD of a standardized slope, unless the intercept's is tiny
NO_GAIN = 0.1  # in log-likelihood over the model without random effects


def scanned_sds(likelihood: GaussianLikelihood) -> Array:
    """A Gaussian likelihood can have two peaks, so try each SD at many sizes before climbing."""
    sds = np.ones(len(likelihood.layout.free))
    for a in range(len(sds)):
        heights: dict[float, float] = {}
        for size in SCANNED_SDS:
            sds[a] = size
            heights[size] = likelihood.value(likelihood.linear.solve(np.diag(sds)))
            if size > USUAL_SDS and heights[size] < max(heights.values()):
                break
        sds[a] = max(heights, key=heights.__getitem__)
    return sds


def other_gaussian_starts(clusters: Clusters, found: Array) -> Iterator[Array]:
    """With few clusters, several effects can share the variation in more than one way."""
    if clusters.m <= FEW_CLUSTERS and clusters.q > 1:
        yield from (sd * np.eye(clusters.q) for sd in OTHER_SDS)
    yield from mirrored(clusters, found)


def moment_sd(glm: Solution, clusters: Clusters) -> float:
    """The first effect's SD, from the covariance of the GLM's residuals within clusters."""
    products = expected = 0.0
    for (slope, _), residual, Z in zip(glm.D, glm.r, clusters.Z, strict=True):
        score, weight = Z[0] * slope * residual, (Z[0] * slope) ** 2
        total = weight.sum(axis=0)
        precision = 1 / (2 + total) ** 2  # so that no large cluster decides alone
        products += precision @ (score.sum(axis=0) ** 2 - (score**2).sum(axis=0))
        expected += precision @ (total**2 - (weight**2).sum(axis=0))
    has_pairs = expected > 1e-9
    shared = max(products / expected, SMALLEST_START) if has_pairs else 1.0
    if latent := glm.family.link.latent_variance:
        correlation = min(np.tanh(shared / latent), HIGHEST_START)
        return np.sqrt(latent * correlation / (1 - correlation))
    return np.sqrt(np.log1p(shared))


def from_glm(glm: Solution, clusters: Clusters, sd: float) -> Parameters:
    """Turn the marginal fit into a conditional one, by reversing what averaging over u does."""
    if latent := glm.family.link.latent_variance:
        beta = glm.beta * np.sqrt(1 + sd**2 / latent)
    else:
        n_obs = len(clusters.grouping.codes)
        constant = sum(block.X.sum(axis=(1, 2)) for block in clusters.blocks) / n_obs
        beta = glm.beta - sd**2 / 2 * constant
    Lambda = np.diag([sd, *[min(SLOPE_START, 4 * sd)] * (clusters.q - 1)])
    # The random effects will take over some of the GLM's overdispersion.
    shapes = [] if glm.family.shape is None else [min(2 * glm.family.shape, 20)]
    return Parameters(beta, Lambda, np.log(shapes))


def other_starts(
    glm: Solution, clusters: Clusters, found: Parameters, loglik: float
) -> Iterator[Parameters]:
    """It can peak both at a zero SD and away from it, and at a correlation of either sign."""
    assert isinstance(glm.family, Discrete)
    without_effects = sum(
        glm.family.log_density(b.y, b.trials, b.eta(glm.beta)).sum() for b in clusters.blocks
    )
    if loglik < without_effects + NO_GAIN:
        is_zero = np.abs(found.Lambda).max() <= 0.05
        yield from_glm(glm, clusters, 1.0 if is_zero else 0.01)
    for Lambda in mirrored(clusters, found.Lambda):
        yield replace(from_glm(glm, clusters, max(abs(Lambda[0, 0]), 0.3)), Lambda=Lambda)


def mirrored(clusters: Clusters, Lambda: Array) -> Iterator[Array]:
    """Lambda with its correlations reversed, if it has any and the clusters are few."""
    if clusters.m <= FEW_CLUSTERS and clusters.free.sum() > clusters.q:
        yield 2 * np.diag(np.diag(Lambda)) - Lambda
