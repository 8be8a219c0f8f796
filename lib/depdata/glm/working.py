"""What a working correlation R(alpha) offers: how it estimates alpha, and how it applies R^(-1/2).

Estimates are made from `residuals`: for each block, the Pearson residuals over the square root of
phi, so that products of two of them are the z of the book. Each comes times its weight, because a
pair counts by the product of its weights, as in geepack.

geepack's moment estimates need not give a positive definite R. Any valid R gives consistent
coefficients, so each structure also has a substitute that is valid whatever the residuals.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from .cluster_blocks import Block


@dataclass(frozen=True)
class Alpha:
    """The parameters of a valid R."""

    value: Any  # a number, or the matrix R - I over all occasions
    repair: str = ""  # for a substitute, how it was made

    def __post_init__(self) -> None:
        if isinstance(self.value, np.ndarray):
            self.value.setflags(write=False)


class WorkingCorrelation(ABC):
    """A structure for R, laid over the clusters. It holds no estimate."""

    name: str

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks

    @abstractmethod
    def estimate(self, residuals: list[Array], previous: Alpha | None) -> Alpha:
        """geepack's estimate if its R is safely positive definite, and otherwise the substitute."""

    @abstractmethod
    def substitute(self, residuals: list[Array]) -> Alpha:
        """An estimate whose R is always safely positive definite."""

    @abstractmethod
    def whiten(self, alpha: Alpha, b: int, columns: Array) -> Array:
        """Multiply each cluster of block `b` by a W with W'W = R^(-1), overwriting `columns`."""

    def reported(self, alpha: Alpha) -> Any:
        """Alpha as the user sees it."""
        return float(alpha.value)


class Independence(WorkingCorrelation):
    """R = I."""

    name = "independence"

    def estimate(self, residuals: list[Array], previous: Alpha | None) -> Alpha:
        return Alpha(0.0)

    def substitute(self, residuals: list[Array]) -> Alpha:
        return Alpha(0.0)

    def whiten(self, alpha: Alpha, b: int, columns: Array) -> Array:
        return columns
