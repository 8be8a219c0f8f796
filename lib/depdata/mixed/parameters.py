"""A mixed model's parameters by name, and their places in the vector that the search moves.

The random effects are u = Lambda v with v standard normal, so their covariance is Lambda Lambda'.
Lambda's entries may take either sign, which makes a zero variance an ordinary point.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Array
from ..design import Effects


@dataclass(frozen=True)
class Parameters:
    """Also holds anything with a value for each parameter. Such arrays may have further axes."""

    beta: Array
    Lambda: Array
    log_shape: Array  # empty unless the family has a shape


def free_entries(terms: list[Effects]) -> Array:
    """Which entries of Lambda are estimated: a lower triangle for each random term."""
    return block_diag(*(np.tri(len(term.names)) for term in terms)) > 0


@dataclass(frozen=True)
class Layout:
    n_beta: int  # zero if the likelihood has beta profiled out
    free: Array

    def pack(self, parameters: Parameters) -> Array:
        return np.concatenate([parameters.beta, parameters.Lambda[self.free], parameters.log_shape])

    def unpack(self, x: Array) -> Parameters:
        end = self.n_beta + np.count_nonzero(self.free)
        Lambda = np.zeros(self.free.shape + x.shape[1:])
        Lambda[self.free] = x[self.n_beta : end]
        return Parameters(x[: self.n_beta], Lambda, x[end:])


@dataclass(frozen=True)
class Point:
    """The log-likelihood and its gradient at x, and what else its calculation found."""

    x: Array
    value: float
    gradient: Array
    modes: list[Array] | None = None  # of each block's v: a good start at any x nearby
    rough_information: Array | float = 0.0

    @classmethod
    def impossible(cls, x: Array) -> "Point":
        return cls(x, -np.inf, np.full_like(x, np.nan))


class Likelihood(Protocol):
    """A pure function of x. A point `near` x can only make it quicker."""

    def __call__(self, x: Array, near: Point | None = None) -> Point: ...
