"""Which random effects share rows, and so where their precision matrix is not zero.

The first factor's clusters share no rows with each other. Once they are eliminated, the `rest`
of the effects fall into groups that no cluster links: one for each top-level cluster of a nested
design, and usually a single one in a crossed design. Each group gets a dense block.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import Array
from .random_part import RandomPart

MAX_BLOCK = 5_000  # effects in a dense block: 200 MB, and some seconds for each factorization
SMALLEST_BLOCK = 32  # smaller groups are packed together, as each block costs a few calls
PIECE_CELLS = 4_000_000  # in the dense product of a piece and its block: 32 MB
DENSE_ENOUGH = 0.05  # with this share of its cells filled, a dense matrix multiplies faster

Pair = tuple[int, int]  # of factors


@dataclass(frozen=True)
class Links:
    """The pairs of levels of two factors that occur together, and the pair in each row."""

    first: Array
    second: Array
    of_row: Array


def find_links(random: RandomPart, codes: list[Array]) -> dict[Pair, Links]:
    links = {}
    for f, g in combinations_with_replacement(range(len(codes)), 2):
        m = random.factors[g].m
        if f == g:
            links[f, g] = Links(np.arange(m), np.arange(m), codes[f])
        else:
            of_row, pairs = pd.factorize(codes[f].astype(np.int64) * m + codes[g])
            links[f, g] = Links(pairs // m, pairs % m, of_row)
    return links


@dataclass(frozen=True)
class Piece:
    """Some of the first factor's clusters, all linked to one block."""

    block: int
    n_clusters: int
    entries: Array  # theirs, among those of the whole matrix
    rows: Array
    columns: Array

    def matrix(self, values: Array, width: int) -> Array | sparse.csr_array:
        """Their rows of a matrix whose entries are (q, entries) `values`."""
        own, shape = values[:, self.entries], (len(values) * self.n_clusters, width)
        rows = self.rows + self.n_clusters * np.arange(len(values))[:, None]
        if width > 2 * SMALLEST_BLOCK and own.size < DENSE_ENOUGH * shape[0] * width:
            where = (rows.ravel(), np.tile(self.columns, len(values)))
            return sparse.csr_array((own.ravel(), where), shape)
        dense = np.zeros(shape)
        dense[rows, self.columns] = own
        return dense


class Sparsity:
    """An `entry` joins one of the first factor's clusters to one effect of the rest."""

    def __init__(self, random: RandomPart) -> None:
        self.random, first = random, random.factors[0]
        self.links = find_links(random, [factor.grouping.codes for factor in random.factors])
        self.clusters, self.effects = self.entries(self.links)
        self.members: list[Array] = []  # of each block
        self.pieces: list[Piece] = []
        if not (n_rest := random.bounds[-1] - random.bounds[1]):
            return
        from scipy.sparse.csgraph import connected_components

        edges = (np.ones(len(self.effects)), (self.clusters + n_rest, self.effects))
        graph = sparse.csr_array(edges, (n_rest + first.m,) * 2)
        group = connected_components(graph, directed=False)[1]
        sizes = np.bincount(group[:n_rest])
        if sizes.max() > MAX_BLOCK:
            raise ValueError(
                f"Besides those of {first.grouping.name!r}, {sizes.max():,} random effects are "
                f"linked to one another, and the limit is {MAX_BLOCK:,}. Drop a random term or a "
                "slope, or use bayes_glmm."
            )
        packed = np.unique((np.cumsum(sizes) - sizes) // SMALLEST_BLOCK, return_inverse=True)[1]
        self.block_of_effect, self.block_of_cluster = np.split(packed[group], [n_rest])
        self.members, self.place = _grouped(self.block_of_effect)
        self.widths = np.array([len(members) for members in self.members])
        self.starts = np.cumsum([0, *self.widths**2])

        most = np.maximum(PIECE_CELLS // (first.q * self.widths), 1)[self.block_of_cluster]
        part = _grouped(self.block_of_cluster)[1] // most
        self.piece_of = np.unique(self.block_of_cluster * first.m + part, return_inverse=True)[1]
        in_piece, self.row_of = _grouped(self.piece_of)
        for clusters, own in zip(in_piece, _grouped(self.piece_of[self.clusters])[0], strict=True):
            where = self.row_of[self.clusters[own]], self.place[self.effects[own]]
            self.pieces.append(
                Piece(self.block_of_cluster[clusters[0]], len(clusters), own, *where)
            )

    def rest(self, g: int, levels: Array) -> Array:
        """The positions among the rest of factor g's effects at some levels, (q, levels)."""
        factor, bounds = self.random.factors[g], self.random.bounds
        return bounds[g] - bounds[1] + factor.m * np.arange(factor.q)[:, None] + levels

    def entries(self, links: dict[Pair, Links]) -> tuple[Array, Array]:
        """The cluster and the effect of each entry."""
        clusters, effects = [np.zeros(0, int)], [np.zeros(0, int)]
        for g, factor in enumerate(self.random.factors[1:], 1):
            clusters.append(np.tile(links[0, g].first, factor.q))
            effects.append(self.rest(g, links[0, g].second).ravel())
        return np.concatenate(clusters), np.concatenate(effects)

    def cells(self, pair: Pair, links: Links) -> tuple[Array, Array]:
        """Where two of the other factors meet in the flattened blocks, and in the transposes.

        Effects in different blocks meet in one extra cell at the end.
        """
        a, b = self.rest(pair[0], links.first)[:, None], self.rest(pair[1], links.second)[None]
        block, i, j = self.block_of_effect[a], self.place[a], self.place[b]
        start, width, same = (
            self.starts[block],
            self.widths[block],
            block == self.block_of_effect[b],
        )
        return np.where(same, start + i * width + j, -1), np.where(same, start + j * width + i, -1)

    def blocks(self, flat: Array) -> list[Array]:
        """Square views of flattened blocks."""
        spans = zip(pairwise(self.starts), self.widths, strict=True)
        return [flat[start:end].reshape(width, width) for (start, end), width in spans]

    def sampled(self, values: Array, blocks: list[Array], clusters: Array, effects: Array) -> Array:
        """Chosen entries of the product of a matrix of `values` and the blocks."""
        found = np.zeros((len(values), len(clusters)))
        asked = _grouped(self.piece_of[clusters], len(self.pieces))[0]
        for piece, own in zip(self.pieces, asked, strict=True):
            own = own[self.block_of_effect[effects[own]] == piece.block]
            C = blocks[piece.block]
            product = (piece.matrix(values, len(C)) @ C).reshape(len(values), -1, len(C))
            found[:, own] = product[:, self.row_of[clusters[own]], self.place[effects[own]]]
        return found


def _grouped(labels: Array, n_labels: int = 0) -> tuple[list[Array], Array]:
    """The positions that have each label, and each position's rank among its own."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels, minlength=n_labels)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.split(order, np.cumsum(counts)[:-1]), rank
