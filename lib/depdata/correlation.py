"""Working correlations R(alpha): how each estimates alpha, and how it applies R^(-1/2).

`update` takes, for each block, the Pearson residuals over the square root of the scale, so that
products of two of them are the z of the book. Each comes times its weight, because a pair counts by
the product of its weights, as in geepack. `whiten` multiplies each cluster's rows by a matrix
W with W'W = R^(-1), which turns generalized least squares into ordinary least squares.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .blocks import Block
from .common import Array

MAX_OCCASIONS = 50
MAX_PAIRS = 50_000_000


class Independence:
    """R = I. The other structures extend it."""

    name = "independence"
    valid = True  # False while the estimate of alpha does not give a positive definite R

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.alpha: Any = 0.0

    def update(self, residuals: Iterable[Array]) -> None:
        """Estimate alpha from the residuals."""

    def whiten(self, b: int, columns: Array) -> Array:
        """Apply R^(-1/2) to the columns of block number `b`."""
        return columns

    def reported(self) -> Any:
        """Alpha as the user sees it."""
        return float(self.alpha)

    def why_invalid(self) -> str:
        return f"alpha is {self.reported():.3g}. Use correlation='independence'"


def _sum_over_pairs(values: Array) -> float:
    """The sum of v_j v_k over all pairs in each cluster, without listing the pairs."""
    totals = values.sum(axis=0)
    return float(totals @ totals - np.vdot(values, values)) / 2


class Exchangeable(Independence):
    """Every pair in a cluster has correlation alpha, estimated by the mean of z."""

    name = "exchangeable"

    def __init__(self, blocks: list[Block]) -> None:
        super().__init__(blocks)
        self.sizes = [block.present.sum(axis=0) for block in blocks]
        self.largest = max(sizes.max() for sizes in self.sizes)
        self.pairs = sum(_sum_over_pairs(block.root_weights**2) for block in blocks)
        self.usable = 0.0

    def update(self, residuals: Iterable[Array]) -> None:
        if self.largest == 1:
            return
        self.alpha = sum(map(_sum_over_pairs, residuals)) / self.pairs
        lowest = -1 / (self.largest - 1)
        self.valid = lowest * (1 - 1e-8) < self.alpha < 1 - 1e-8
        self.usable = self.alpha if self.valid else np.clip(self.alpha, 0.95 * lowest, 0.95)

    def whiten(self, b: int, columns: Array) -> Array:
        # R has eigenvalue 1 + (n - 1) alpha along the cluster's mean, and 1 - alpha elsewhere.
        n, alpha = self.sizes[b], self.usable
        share = (1 - np.sqrt((1 - alpha) / (1 + (n - 1) * alpha))) / n
        columns -= share * (np.ones((1, columns.shape[1])) @ columns)
        columns *= self.blocks[b].present / np.sqrt(1 - alpha)
        return columns


class Unstructured(Independence):
    """Each pair of occasions has its own correlation, estimated by its own mean of z."""

    name = "unstructured"

    def __init__(self, blocks: list[Block], occasions: pd.Categorical, time_name: str) -> None:
        super().__init__(blocks)
        self.occasions, size = occasions.categories, len(occasions.categories)
        pairs = sum(block.y.size * len(block.y) for block in blocks)
        if size > MAX_OCCASIONS or pairs > MAX_PAIRS:
            raise ValueError(
                f"Column {time_name!r} has {size} distinct occasions. The limit for an "
                f"unstructured correlation is {MAX_OCCASIONS} occasions and {MAX_PAIRS:,} pairs "
                "of rows. Group the times into visits, or use correlation='ar1' or 'exchangeable'."
            )
        # Padding goes to an extra occasion, uncorrelated with the rest.
        self.visits = [np.where(b.present, occasions.codes[b.rows], size) for b in blocks]
        self.patterns = [_distinct_columns(visits) for visits in self.visits]
        self.pairs = self._cross_products(block.root_weights**2 for block in blocks)
        self.roots: list[Array] = []

    def _cross_products(self, values: Iterable[Array]) -> Array:
        size = len(self.occasions)
        total = np.zeros((size, size))
        for visits, block_values in zip(self.visits, values, strict=True):
            wide = np.zeros((size + 1, visits.shape[1]))
            np.put_along_axis(wide, visits, block_values, axis=0)
            total += wide[:size] @ wide[:size].T
        return total

    def update(self, residuals: Iterable[Array]) -> None:
        self.alpha = self._cross_products(residuals) / np.where(self.pairs > 0, self.pairs, 1)
        np.fill_diagonal(self.alpha, 0)
        padded = np.pad(self.alpha, (0, 1))
        off_diagonal = [padded[seen[:, :, None], seen[:, None, :]] for seen, _ in self.patterns]
        lowest = min(np.linalg.eigvalsh(part).min() for part in off_diagonal)
        self.valid = lowest > -1 + 1e-8
        shrink = 1 if self.valid else -0.95 / lowest
        self.roots = [
            np.linalg.inv(np.linalg.cholesky(np.eye(part.shape[1]) + shrink * part))
            for part in off_diagonal
        ]

    def whiten(self, b: int, columns: Array) -> Array:
        roots, pattern = self.roots[b], self.patterns[b][1]
        if len(roots) == 1:
            return roots[0] @ columns
        return np.einsum("jki,cki->cji", roots.transpose(1, 2, 0).take(pattern, axis=2), columns)

    def reported(self) -> pd.Series:
        j, k = np.triu_indices(len(self.occasions), 1)
        pairs = [self.occasions[j], self.occasions[k]]
        values = np.where(self.pairs > 0, self.alpha, np.nan)[j, k]
        index = pd.MultiIndex.from_arrays(pairs, names=["first", "second"])
        return pd.Series(values, index=index, name="alpha")

    def why_invalid(self) -> str:
        return (
            f"the unstructured correlations run from {self.reported().min():.2f} to "
            f"{self.reported().max():.2f}. Use a simpler structure: correlation='ar1', "
            "'exchangeable' or 'independence'"
        )


def _distinct_columns(visits: Array) -> tuple[Array, Array]:
    """The distinct patterns of visits, and which one each cluster follows."""
    as_bits = np.bitwise_or.reduce(1 << visits.astype(np.int64), axis=0)
    _, first, pattern = np.unique(as_bits, return_index=True, return_inverse=True)
    return visits.T[first], pattern
