"""A mixed model's parameters by name, and their places in the vector that the search moves.

The random effects are u = Lambda v with v standard normal, so their covariance is Lambda Lambda'.
Lambda's entries may take either sign, which makes a zero variance an ordinary point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..arrays import Array


@dataclass(frozen=True)
class Parameters:
    """Also holds anything with a value for each parameter. Such arrays may have further axes."""

    beta: Array
    Lambda: Array
    log_shape: Array  # empty unless the family has a shape


@dataclass(frozen=True)
class Layout:
    n_beta: int  # zero if the likelihood has beta profiled out
    free: Array  # which entries of Lambda are estimated

    def pack(self, parameters: Parameters) -> Array:
        return np.concatenate([parameters.beta, parameters.Lambda[self.free], parameters.log_shape])

    def unpack(self, x: Array) -> Parameters:
        end = self.n_beta + np.count_nonzero(self.free)
        Lambda = np.zeros(self.free.shape + x.shape[1:])
        Lambda[self.free] = x[self.n_beta : end]
        return Parameters(x[: self.n_beta], Lambda, x[end:])

    def unit_steps(self) -> Array:
        """A matrix like Lambda for each free entry, with a one there."""
        return np.eye(self.free.size)[self.free.ravel()].reshape(-1, *self.free.shape)


@dataclass(frozen=True)
class Point:
    """The log-likelihood and its gradient at x, and what else its calculation found."""

    x: Array
    value: float
    gradient: Array
    state: Any = None  # such as the modes of v, which are a good start at any x nearby
    rough_information: Callable[[], Array] | None = None

    @classmethod
    def impossible(cls, x: Array) -> "Point":
        return cls(x, -np.inf, np.full_like(x, np.nan))


def spread_of_scores(U: Array) -> Callable[[], Array]:
    """Near the maximum, the covariance of independent clusters' scores is the information."""
    return partial(_centred_products, U)


def _centred_products(U: Array) -> Array:
    return U @ U.T - np.outer(U.sum(axis=1), U.mean(axis=1))


class Likelihood(Protocol):
    """A pure function of x. A point `near` x can only make it quicker."""

    def __call__(self, x: Array, near: Point | None = None) -> Point: ...
