"""The unstructured working correlation: a free alpha for each pair of occasions."""

import numpy as np
import pandas as pd

from ..arrays import Array
from ..glm import Alpha, Block, WorkingCorrelation, times
from .substitutes import NEARLY_SINGULAR

MAX_PAIRS = 50_000_000

# An unstructured R's smallest eigenvalue must be this many times occasions / clusters. A smaller
# one is mostly noise, which the sandwich does not allow for.
EIGENVALUE_MARGIN = 0.25
# The substitute is shrunk as if this many uncorrelated clusters were added for each occasion. With
# fewer, it follows the sample's own residuals closely enough to make the sandwich too small.
ADDED_CLUSTERS = 4


class Unstructured(WorkingCorrelation):
    """Each pair of occasions has its own correlation, estimated by its own mean of z."""

    name = "unstructured"

    def __init__(self, blocks: list[Block], occasions: pd.Categorical, time_name: str) -> None:
        super().__init__(blocks)
        self.occasions, size = occasions.categories, len(occasions.categories)
        pairs = sum(block.y.size * len(block.y) for block in blocks)
        if pairs > MAX_PAIRS:
            raise ValueError(
                f"Column {time_name!r} has {size} distinct occasions, and the limit for an "
                f"unstructured correlation is {MAX_PAIRS:,} pairs of rows. Group the times into "
                "fewer visits, or use correlation='ar1' or 'exchangeable'."
            )
        # Padding goes to an extra occasion, uncorrelated with the rest.
        self.visits = [np.where(b.present, occasions.codes[b.rows], size) for b in blocks]
        self.patterns = [_distinct_columns(visits) for visits in self.visits]
        self.weights = [block.root_weights**2 for block in blocks]
        self.pairs = self._cross_products(self.weights, self.weights)
        self.occasions_per_cluster = size / sum(len(block.clusters) for block in blocks)

    def _cross_products(self, left: list[Array], right: list[Array]) -> Array:
        """For each pair of occasions j and k, the sum over clusters of left_j right_k."""

        def by_occasion(visits: Array, values: Array) -> Array:
            wide = np.zeros((len(self.occasions) + 1, visits.shape[1]))
            np.put_along_axis(wide, visits, values, axis=0)
            return wide[:-1]

        lefts = list(map(by_occasion, self.visits, left))
        rights = lefts if right is left else map(by_occasion, self.visits, right)
        return np.sum([a @ b.T for a, b in zip(lefts, rights, strict=True)], axis=0)

    def _matrices(self, alpha: Array, b: int) -> Array:
        """R for each pattern of visits in block `b`."""
        seen = self.patterns[b][0]
        padded = np.zeros((len(alpha) + 1, len(alpha) + 1))
        padded[:-1, :-1] = alpha
        return np.eye(seen.shape[1]) + padded[seen[:, :, None], seen[:, None, :]]

    def _smallest_eigenvalue(self, alpha: Array) -> float:
        matrices = (self._matrices(alpha, b) for b in range(len(self.blocks)))
        return float(min(np.linalg.eigvalsh(R).min() for R in matrices))

    def estimate(self, residuals: list[Array], previous: Alpha | None) -> Alpha:
        alpha = _off_diagonal_ratio(self._cross_products(residuals, residuals), self.pairs)
        margin = max(EIGENVALUE_MARGIN * self.occasions_per_cluster, NEARLY_SINGULAR)
        if self._smallest_eigenvalue(alpha) > margin:
            return Alpha(alpha)
        return self.substitute(residuals)

    def substitute(self, residuals: list[Array]) -> Alpha:
        squared = [
            r**2 / np.where(w > 0, w, 1) for r, w in zip(residuals, self.weights, strict=True)
        ]
        squares = self._cross_products(squared, self.weights)
        products = self._cross_products(residuals, residuals)
        alpha = _off_diagonal_ratio(products, np.sqrt(squares * squares.T))
        kept = 1 / (1 + ADDED_CLUSTERS * self.occasions_per_cluster)
        kept /= 1 - min(self._smallest_eigenvalue(alpha), 0)  # Missed visits can make it negative.
        repair = f"each occasion was given its own scale, and alpha multiplied by {kept:.2f}"
        return Alpha(kept * alpha, repair)

    def whiten(self, alpha: Alpha, b: int, columns: Array) -> Array:
        W = np.linalg.inv(np.linalg.cholesky(self._matrices(alpha.value, b)))
        if len(W) == 1:
            return W[0] @ columns
        # result[c, j, i] = sum over k of W_i[j, k] columns[c, k, i], for cluster i's own W_i
        W = W.transpose(1, 2, 0).take(self.patterns[b][1], axis=2)
        return np.einsum("jki,cki->cji", W, columns)

    def reported(self, alpha: Alpha) -> pd.Series:
        return times.by_pair(np.where(self.pairs > 0, alpha.value, np.nan), self.occasions)


def _off_diagonal_ratio(top: Array, bottom: Array) -> Array:
    """Zero on the diagonal, and for occasions that no cluster has in common."""
    ratio = top / np.where(bottom > 0, bottom, 1)
    np.fill_diagonal(ratio, 0)
    return ratio


def _distinct_columns(visits: Array) -> tuple[Array, Array]:
    """The distinct patterns of visits, and which one each cluster follows."""
    as_bits = np.bitwise_or.reduce(1 << visits.astype(np.int64), axis=0)
    _, first, pattern = np.unique(as_bits, return_index=True, return_inverse=True)
    return visits.T[first], pattern
