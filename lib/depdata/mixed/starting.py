"""Where the search starts, and where else a likelihood with little to go on may have a peak."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..families import Discrete, Model
from ..glm import Solution
from .gaussian import GaussianLikelihood
from .parameters import Parameters
from .random_part import Factor, RandomPart

FEW_CLUSTERS = 30  # with more, no simulated likelihood had a peak at both signs of a correlation
SCANNED_SDS = 10 ** np.arange(-1.5, 6.1, 0.5)  # relative to sigma, in steps that skip no peak
USUAL_SDS = 20  # past this, the scan ends as soon as the likelihood falls
OTHER_SDS = (0.1, 10)  # for all the effects at once
SMALLEST_START = 0.02  # a variance of zero is a stationary point, so start clear of it
HIGHEST_START = 0.8  # for the latent correlation, whose estimate can pass one
SLOPE_START = 0.4  # the SD of a standardized slope, unless the intercept's is tiny
NO_GAIN = 0.1  # in log-likelihood over the model without random effects


def shared_variance(factor: Factor, score: Array, weight: Array) -> float:
    """The covariance of two rows' residuals in a cluster, from their scores and weights."""
    total = factor.sums(weight)
    precision = 1 / (2 + total) ** 2  # so that no large cluster decides alone
    products = precision @ (factor.sums(score) ** 2 - factor.sums(score**2))
    expected = precision @ (total**2 - factor.sums(weight**2))
    has_pairs = expected > 1e-9
    return max(products / expected, SMALLEST_START) if has_pairs else 1.0


def gaussian_moments(random: RandomPart, residuals: Array) -> Array:
    """A moment estimate of Lambda, relative to sigma."""
    r, blocks = residuals / residuals.std(), []
    for factor, sums in zip(random.factors, random.split(random.totals(r)), strict=True):
        sds = np.sqrt([shared_variance(factor, z * r, z * z) for z in factor.Z])
        # The clusters' totals understate the correlations, which is the safe way to err.
        totals = np.eye(factor.q) * np.finfo(float).tiny + sums @ sums.T
        correlation = totals / np.sqrt(np.diag(totals))[:, None] / np.sqrt(np.diag(totals))
        shrunk = HIGHEST_START * correlation + (1 - HIGHEST_START) * np.eye(factor.q)
        blocks.append(sds[:, None] * np.linalg.cholesky(shrunk))
    Lambda = random.joined(blocks) * random.free
    return Lambda / np.sqrt(max(1 - (Lambda**2).sum(), 1 - HIGHEST_START))


def scanned_sds(likelihood: GaussianLikelihood, sds: Array) -> Array:
    """A Gaussian likelihood can have two peaks, so try each SD at many sizes before climbing."""
    sds = sds.copy()
    for a in range(len(sds)):
        heights: dict[float, float] = {}
        for size in SCANNED_SDS:
            sds[a] = size
            heights[size] = likelihood.value(likelihood.linear.solve(np.diag(sds)))
            if size > USUAL_SDS and not heights[size] >= max(heights.values()):
                break
        sds[a] = max(heights, key=heights.__getitem__)
    return sds


def has_few(random: RandomPart) -> bool:
    """Whether some factor has several effects, and few clusters to tell them apart."""
    return any(factor.m <= FEW_CLUSTERS and factor.q > 1 for factor in random.factors)


def other_gaussian_starts(random: RandomPart, found: Array) -> Iterator[Array]:
    """With few clusters, several effects can share the variation in more than one way."""
    if has_few(random):
        yield from (sd * np.eye(len(found)) for sd in OTHER_SDS)
    yield from mirrored(random, found)


def discrete_sds(model: Model, X: Array, random: RandomPart, glm: Solution) -> Array:
    """The SD of each factor's first effect, from the GLM's residuals."""
    eta = X @ glm.beta + model.rows.offset
    slope, r = glm.family.standardize(model.y, model.trials, eta)
    shared = [shared_variance(f, f.Z[0] * slope * r, (f.Z[0] * slope) ** 2) for f in random.factors]
    if latent := glm.family.link.latent_variance:
        correlation = np.minimum(np.tanh(np.divide(shared, latent)), HIGHEST_START)
        return np.sqrt(latent * correlation / (1 - correlation))
    return np.sqrt(np.log1p(shared))


def from_glm(X: Array, random: RandomPart, glm: Solution, sds: Array) -> Parameters:
    """Turn the marginal fit into a conditional one, by reversing what averaging over u does."""
    if latent := glm.family.link.latent_variance:
        beta = glm.beta * np.sqrt(1 + sds @ sds / latent)
    else:
        beta = glm.beta - sds @ sds / 2 * X.mean(axis=0)
    pairs = zip(random.factors, sds, strict=True)
    Lambda = random.joined(
        [np.diag([sd, *[min(SLOPE_START, 4 * sd)] * (f.q - 1)]) for f, sd in pairs]
    )
    # The random effects will take over some of the GLM's overdispersion.
    shapes = [] if glm.family.shape is None else [min(2 * glm.family.shape, 20)]
    return Parameters(beta, Lambda, np.log(shapes))


def other_starts(
    model: Model, X: Array, random: RandomPart, glm: Solution, found: Parameters, loglik: float
) -> Iterator[Parameters]:
    """It can peak both at a zero SD and away from it, and at a correlation of either sign."""
    assert isinstance(glm.family, Discrete)
    eta, ones = X @ glm.beta + model.rows.offset, np.ones(len(random.factors))
    if loglik < glm.family.log_density(model.y, model.trials, eta).sum() + NO_GAIN:
        is_zero = np.abs(found.Lambda).max() <= 0.05
        yield from_glm(X, random, glm, ones * (1.0 if is_zero else 0.01))
    for Lambda in mirrored(random, found.Lambda):
        sds = np.array([max(abs(Lambda[f.block][0, 0]), 0.3) for f in random.factors])
        yield replace(from_glm(X, random, glm, sds), Lambda=Lambda)


def mirrored(random: RandomPart, Lambda: Array) -> Iterator[Array]:
    """Lambda with the correlations of one factor reversed, for each factor with few clusters."""
    for factor in random.factors:
        if factor.m <= FEW_CLUSTERS and random.free[factor.block].sum() > factor.q:
            own, changed = Lambda[factor.block], Lambda.copy()
            changed[factor.block] = 2 * np.diag(np.diag(own)) - own
            yield changed
