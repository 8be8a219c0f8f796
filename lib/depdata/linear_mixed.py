"""The exact likelihood of a Gaussian mixed model, with beta and sigma profiled out.

Each cluster splits into what its own regression on Z leaves over, which no random effect can touch,
and q summaries A of the rest, with covariance sigma^2 (I + R Lambda Lambda' R') where R'R = Z'Z.
"""

from dataclasses import dataclass

import numpy as np

from .blocks import Block, by_cluster
from .common import Array
from .design import Design
from .random_part import ClusterEffects, RandomPart
from .stacks import inverse_root, log_determinant, times, transposed


@dataclass(frozen=True)
class Profile:
    """The generalized least-squares fit at one Lambda, which here is relative to sigma."""

    loglik: float
    gradient: Array
    theta: Array
    cov: Array
    sigma: float
    RPA: Array  # Z' V^(-1) [X, residual] for each cluster, times sigma^2


class GaussianLikelihood:
    """A function of the free entries of Lambda; the restricted likelihood if `reml`."""

    def __init__(
        self, design: Design, blocks: list[Block], random: RandomPart, start: Array, reml: bool
    ) -> None:
        self.blocks, self.random, self.start, self.reml = blocks, random, start, reml
        p = len(start)
        self.df = len(design.y) - reml * p
        # The restricted likelihood depends on X's units; report it in the user's, as lme4 does.
        self.constant = reml * np.log(np.diag(design.basis)).sum()
        self.within, summaries, roots = np.zeros((p + 1, p + 1)), [], []
        for block, Z in zip(blocks, random.Z, strict=True):
            # Working with least-squares residuals keeps a large mean from costing digits.
            M = np.concatenate([block.X, [(block.y - block.eta(start)) * block.present]])
            U, R = _orthonormalize(Z)
            A = np.einsum("aji,cji->aci", U, M)
            leftover = (M - np.einsum("aji,aci->cji", U, A)).reshape(p + 1, -1)
            self.within += leftover @ leftover.T
            summaries.append(A)
            roots.append(R)
        self.A, self.R = np.concatenate(summaries, axis=2), np.concatenate(roots, axis=2)

    def leaves_residuals(self) -> bool:
        """Whether any variation is left once every cluster has its own regression on Z.

        Less than a millionth of the variation between clusters would be lost to rounding.
        """
        XX, Xy, yy = self.within[:-1, :-1], self.within[:-1, -1], self.within[-1, -1]
        left = yy - Xy @ np.linalg.pinv(XX, rtol=1e-12, hermitian=True) @ Xy
        return bool(left > 1e-12 * yy + 1e-12 * (self.A[:, -1] ** 2).sum())

    def profile(self, x: Array) -> Profile:
        root = self.random.root(x)
        RL = np.einsum("abi,bc->aci", self.R, root)
        S = inverse_root(times(RL, transposed(RL)))
        SR, SA = times(transposed(S), self.R), times(transposed(S), self.A)
        products = self.within + (SA @ SA.mT).sum(axis=0)
        inverse = np.linalg.inv(products[:-1, :-1])
        shift = inverse @ products[:-1, -1]
        variance = (products[-1, -1] - shift @ products[:-1, -1]) / self.df
        loglik = log_determinant(S).sum() - self.df * (1 + np.log(2 * np.pi * variance)) / 2
        loglik += self.reml * np.linalg.slogdet(inverse)[1] / 2 + self.constant

        RPR, RPA = times(transposed(SR), SR), times(transposed(SR), SA)
        RPA[:, -1] -= shift @ RPA[:, :-1]
        pull = RPA[:, -1] @ RPA[:, -1].T / variance
        if self.reml:
            pull += np.einsum("aci,bci->ab", inverse @ RPA[:, :-1], RPA[:, :-1])
        gradient = ((pull - RPR.sum(axis=2)) @ root)[self.random.free]
        theta, sigma = self.start + shift, float(np.sqrt(variance))
        return Profile(float(loglik), gradient, theta, variance * inverse, sigma, RPA)

    def __call__(self, x: Array) -> tuple[float, Array]:
        profile = self.profile(x)
        return profile.loglik, profile.gradient

    def cluster_effects(self, x: Array) -> ClusterEffects:
        profile, root = self.profile(x), self.random.root(x)
        RL = np.einsum("abi,bc->aci", self.R, root)
        spread = profile.sigma * np.tensordot(root, inverse_root(times(transposed(RL), RL)), 1)
        pulled = np.tensordot(root @ root.T, profile.RPA, 1)
        parts = (pulled[:, -1], times(spread, transposed(spread)), pulled[:, :-1])
        return ClusterEffects(*(by_cluster(self.blocks, [part]) for part in parts))


def _orthonormalize(Z: Array) -> tuple[Array, Array]:
    """Z = U R in each cluster. Where a column adds nothing new, U's column is zero."""
    U = np.zeros_like(Z)
    for a, column in enumerate(Z):
        new = column
        for _ in range(2):  # the second pass removes what rounding left of the first
            new = new - np.einsum("bji,bi->ji", U[:a], np.einsum("bji,ji->bi", U[:a], new))
        length = np.sqrt((new**2).sum(axis=0))
        U[a] = new / np.where(length > 1e-9 * np.sqrt(len(new)), length, np.inf)
    return U, np.einsum("aji,bji->abi", U, Z)
