"""The random effects of one grouping factor, as u = Lambda v with v standard normal."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from .blocks import Block
from .common import Array
from .design import Design


def free_entries(design: Design) -> Array:
    """Which entries of Lambda are estimated: a lower triangle for each random term."""
    return block_diag(*(np.tri(len(term.basis)) for term in design.effects)) > 0


class RandomPart:
    """Z for each block, in orthonormal coordinates, and the entries of Lambda that are estimated.

    Those entries may take either sign, so a zero variance is an ordinary point, not a boundary.
    """

    def __init__(self, design: Design, blocks: list[Block]) -> None:
        basis = block_diag(*(term.basis for term in design.effects))
        self.Z = [block.columns(np.hstack(design.rows.Z), basis) for block in blocks]
        self.free = free_entries(design)
        self.size, self.n_free = len(self.free), int(self.free.sum())

    def root(self, entries: Array) -> Array:
        """Lambda, from its free entries."""
        root = np.zeros(self.free.shape)
        root[self.free] = entries
        return root


@dataclass(frozen=True)
class ClusterEffects:
    """What each cluster's data say about its effects, with the parameters at their estimates."""

    mode: Array  # (m, q)
    cov: Array  # (m, q, q)
    sensitivity: Array  # (m, q, p): minus the derivative of the mode in the coefficients
