"""Clusters of similar size, stacked so that one array operation serves them all.

In a block, arrays end in two axes: position j within the cluster, then cluster i. A sum over a
cluster is then a sum along an axis, and no solver loops over clusters.
"""

from dataclasses import dataclass

import numpy as np

from .common import Array
from .design import Design

BLOCK_ROWS = 12_000  # small enough for a block's arrays to stay in the processor's cache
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

    def eta(self, theta: Array) -> Array:
        return self.offset + (theta @ self.X.reshape(len(theta), -1)).reshape(self.y.shape)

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


def make_blocks(design: Design, time: Array | None = None, most: int = BLOCK_ROWS) -> list[Block]:
    """Deal the clusters into blocks of about `most` rows, largest clusters first."""
    codes = design.groupings[0].codes
    order, sizes = rows_by_cluster(codes, time), np.bincount(codes)
    starts = np.cumsum(sizes) - sizes
    waiting = np.argsort(-sizes, kind="stable")
    blocks = []
    while len(waiting):
        n = sizes[waiting[0]]
        candidates = waiting[: max(most // n, 1)]
        similar = np.count_nonzero(sizes[candidates] >= 0.75 * n)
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
                offset=np.where(present, design.rows.offset[rows], -100.0),
                X=_columns(design.rows.X, design.basis, rows, present),
            )
        )
    return blocks


def by_cluster(blocks: list[Block], values: list[Array]) -> Array:
    """Join arrays whose last axis is a block's clusters, and put the clusters first, in order."""
    joined = np.concatenate(values, axis=-1)
    ordered = np.empty_like(joined)
    ordered[..., np.concatenate([block.clusters for block in blocks])] = joined
    return np.moveaxis(ordered, -1, 0)
