"""The rows of a mixed model, stacked by the clusters of one grouping factor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Array
from ..design import Design, Grouping
from ..glm import BLOCK_ROWS, Block, make_blocks, orthonormal_basis
from .parameters import free_entries


@dataclass(frozen=True)
class Clusters:
    """X and Z are in orthonormal coordinates. The user's effects are `Z_basis` times these."""

    grouping: Grouping
    blocks: list[Block]
    Z: list[Array]  # (q, n, m) for each block
    Z_basis: Array
    free: Array

    @classmethod
    def of(cls, design: Design, grouping: Grouping, block_rows: int = BLOCK_ROWS) -> "Clusters":
        terms = design.terms_of(grouping)
        blocks = make_blocks(design, grouping, most=block_rows)
        Z, basis = (
            np.hstack([t.Z.values for t in terms]),
            block_diag(*(orthonormal_basis(t.Z) for t in terms)),
        )
        free = free_entries(terms)
        return cls(grouping, blocks, [block.columns(Z, basis) for block in blocks], basis, free)

    @property
    def m(self) -> int:
        return len(self.grouping.levels)

    @property
    def q(self) -> int:
        return len(self.free)

    def in_order(self, values: Array) -> Array:
        """Move the last axis, the blocks' clusters, to the front, in the order of their levels."""
        position = np.argsort(np.concatenate([block.clusters for block in self.blocks]))
        return np.moveaxis(values, -1, 0)[position]
