"""The rows of a mixed model, stacked by the clusters of one factor, for quadrature."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..design import Design
from ..glm import BLOCK_ROWS, Block, make_blocks
from .random_part import Factor

BLOCK_SCORES = 8_000_000  # a block holds a score for each row at each node, in 64 MB


@dataclass(frozen=True)
class Clusters:
    factor: Factor
    blocks: list[Block]
    Z: list[Array]  # (q, n, m) for each block
    levels: Array  # of the blocks' clusters, one block after another

    @classmethod
    def of(cls, design: Design, factor: Factor, nodes: int) -> "Clusters":
        most = min(BLOCK_ROWS, BLOCK_SCORES // nodes**factor.q)
        blocks = make_blocks(design, factor.grouping, most=most)
        Z = [factor.Z.take(block.rows, axis=1) * block.present for block in blocks]
        return cls(factor, blocks, Z, np.concatenate([block.clusters for block in blocks]))
