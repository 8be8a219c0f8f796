"""The exchangeable working correlation, at a cost linear in the rows."""

import numpy as np

from ..arrays import Array
from ..glm import Alpha, Block, WorkingCorrelation
from .substitutes import NEARLY_SINGULAR, bounded_correlation

# A negative alpha gives most weight to the rows of the largest cluster. Past this multiple of the
# weight in an average cluster, that one cluster decides the fit and intervals cover too rarely.
MOST_WEIGHT = 4


def _sum_over_pairs(values: Array) -> float:
    """The sum of v_j v_k over all pairs in each cluster, without listing the pairs."""
    totals = values.sum(axis=0)
    return float(totals @ totals - np.vdot(values, values)) / 2


class Exchangeable(WorkingCorrelation):
    """Every pair in a cluster has correlation alpha, estimated by the mean of z.

    R has eigenvalue 1 + (n - 1) alpha along the cluster's mean, and 1 - alpha elsewhere.
    """

    name = "exchangeable"

    def __init__(self, blocks: list[Block]) -> None:
        super().__init__(blocks)
        self.sizes = [block.present.sum(axis=0) for block in blocks]
        sizes = np.concatenate(self.sizes)
        self.largest_and_mean = np.array([sizes.max(), sizes.mean()])
        self.pairs = sum(_sum_over_pairs(block.root_weights**2) for block in blocks)

    def estimate(self, residuals: list[Array], previous: Alpha | None) -> Alpha:
        if self.largest_and_mean[0] == 1:
            return Alpha(0.0)
        alpha = sum(map(_sum_over_pairs, residuals)) / self.pairs
        largest, average = 1 + (self.largest_and_mean - 1) * alpha
        if min(largest, 1 - alpha) > NEARLY_SINGULAR and MOST_WEIGHT * largest > average:
            return Alpha(alpha)
        return self.substitute(residuals)

    def substitute(self, residuals: list[Array]) -> Alpha:
        squares = 0.0
        for block, r in zip(self.blocks, residuals, strict=True):
            weights = np.where(block.present, block.root_weights**2, 1)
            partners = (block.root_weights**2).sum(axis=0) - weights
            squares += np.vdot(r**2 / weights, partners) / 2
        return bounded_correlation(sum(map(_sum_over_pairs, residuals)), squares, lowest=0.0)

    def whiten(self, alpha: Alpha, b: int, columns: Array) -> Array:
        n, a = self.sizes[b], alpha.value
        share = (1 - np.sqrt((1 - a) / (1 + (n - 1) * a))) / n
        columns -= share * (np.ones((1, columns.shape[1])) @ columns)
        columns *= self.blocks[b].present / np.sqrt(1 - a)
        return columns
