"""Clusters of similar size, stacked so that one array operation serves them all.

In a block, arrays end in two axes: position j within the cluster, then cluster i. A sum over a
cluster is then a sum along an axis, and no solver loops over clusters.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..design import Design, Grouping
from .coordinates import orthonormal_basis

SIMILAR_SIZE = 0.75  # so that padding adds a third to the work at most
BLOCK_ROWS = 12_000  # small enough for a block's arrays to stay in the processor's cache
PADDING_OFFSET = -100.0  # so low that the mean, and so the density of y = 0, rounds away
PADDING_ALLOWED = 2_000  # below this many cells, padding costs less than another block


@dataclass(frozen=True)
class Block:
    """Padding has y = 0, X = 0, no weight and a very low offset, so it adds nothing to any sum."""

    clusters: Array  # (m,)
    rows: Array  # (n, m): the design's row in each cell; padding repeats the cluster's last
    present: Array  # (n, m): False for padding
    y: Array
    trials: Array
    root_weights: Array
    offset: Array
    X: Array  # (p, n, m), in orthonormal coordinates

    def eta(self, beta: Array) -> Array:
        return self.offset + (beta @ self.X.reshape(len(beta), -1)).reshape(self.y.shape)

    def columns(self, matrix: Array, basis: Array) -> Array:
        return _columns(matrix, basis, self.rows, self.present)


def _columns(matrix: Array, basis: Array, rows: Array, present: Array) -> Array:
    stacked = (basis.T @ matrix.T.take(rows.ravel(), axis=1)).reshape(-1, *rows.shape)
    return stacked if present.all() else stacked * present


def rows_by_cluster(codes: Array, time: Array | None = None) -> Array:
    """The order that sorts rows by cluster, and by time within a cluster."""
    order = np.argsort(codes, kind="stable")
    if time is not None and ((np.diff(time[order]) < 0) & (np.diff(codes[order]) == 0)).any():
        return np.lexsort((time, codes))
    return order


def make_blocks(
    design: Design, grouping: Grouping, time: Array | None = None, most: int = BLOCK_ROWS
) -> list[Block]:
    """Deal the clusters into blocks of about `most` rows, largest clusters first."""
    codes, basis = grouping.codes, orthonormal_basis(design.fixed)
    order, sizes = rows_by_cluster(codes, time), np.bincount(codes)
    starts = np.cumsum(sizes) - sizes
    waiting = np.argsort(-sizes, kind="stable")
    blocks = []
    while len(waiting):
        n = sizes[waiting[0]]
        candidates = waiting[: max(most // n, 1)]
        similar = np.count_nonzero(sizes[candidates] >= SIMILAR_SIZE * n)
        clusters = candidates[: max(similar, PADDING_ALLOWED // n)]
        waiting = waiting[len(clusters) :]
        position = np.arange(n)[:, None]
        present = position < sizes[clusters]
        rows = order[starts[clusters] + np.minimum(position, sizes[clusters] - 1)]
        blocks.append(
            Block(
                clusters=clusters,
                rows=rows,
                present=present,
                y=design.y[rows] * present,
                trials=design.trials[rows],
                root_weights=np.sqrt(design.weights[rows]) * present,
                offset=np.where(present, design.rows.offset[rows], PADDING_OFFSET),
                X=_columns(design.rows.X, basis, rows, present),
            )
        )
    return blocks
