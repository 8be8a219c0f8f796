"""The random part Z Lambda v of a linear predictor, for any number of grouping factors.

A vector of effects holds one factor after another, each as a (q, m) array laid out flat.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Array
from ..design import Design, Grouping
from ..glm import orthonormal_basis


@dataclass(frozen=True, eq=False)
class Factor:
    """All the random terms that share a grouping."""

    grouping: Grouping
    Z: Array  # (q, n), in orthonormal coordinates
    columns: Array  # its rows and columns of Lambda

    @cached_property
    def q(self) -> int:
        return len(self.Z)

    @cached_property
    def m(self) -> int:
        return len(self.grouping.levels)

    @cached_property
    def block(self) -> tuple[Array, ...]:
        """The index of its part of Lambda."""
        return np.ix_(self.columns, self.columns)

    def sums(self, values: Array) -> Array:
        """The total of a value over each cluster's rows."""
        return np.bincount(self.grouping.codes, values, self.m)


@dataclass(frozen=True)
class RandomPart:
    factors: list[Factor]  # the one with the most effects first
    basis: Array  # the user's Lambda is this times ours
    free: Array  # which entries of Lambda are estimated: a lower triangle for each term

    @classmethod
    def of(cls, design: Design) -> "RandomPart":
        terms, factors = design.effects, []
        bases = [orthonormal_basis(term.Z) for term in terms]
        Z = np.concatenate([T.T @ term.Z.values.T for T, term in zip(bases, terms, strict=True)])
        for grouping in design.groupings:
            own = [term.grouping is grouping for term in terms for _ in term.names]
            factors.append(Factor(grouping, Z[own], np.flatnonzero(own)))
        factors.sort(key=lambda factor: -factor.q * factor.m)
        return cls(factors, block_diag(*bases), block_diag(*(np.tri(len(T)) for T in bases)) > 0)

    @cached_property
    def bounds(self) -> list[int]:
        """Where each factor's effects begin, and the last ones end."""
        return [0, *np.cumsum([factor.q * factor.m for factor in self.factors]).tolist()]

    def per_row(self, u: Array) -> Array:
        """Z u."""
        pairs = zip(self.factors, self.split(u), strict=True)
        parts = (
            z * own[f.grouping.codes] for f, part in pairs for z, own in zip(f.Z, part, strict=True)
        )
        return reduce(np.add, parts)

    def totals(self, values: Array) -> Array:
        """Z' values."""
        return np.concatenate([f.sums(z * values) for f in self.factors for z in f.Z])

    def split(self, v: Array) -> list[Array]:
        """Each factor's part as (q, m), followed by any further axes of v."""
        parts = zip(self.factors, self.bounds, self.bounds[1:], strict=False)
        return [v[start:end].reshape(f.q, f.m, *v.shape[1:]) for f, start, end in parts]

    def times(self, A: Array, v: Array) -> Array:
        """Multiply each cluster's effects by its factor's block of A."""
        pairs = zip(self.factors, self.split(v), strict=True)
        products = [np.dot(A[f.block], part.reshape(f.q, -1)).ravel() for f, part in pairs]
        return np.concatenate(products).reshape(v.shape)

    def outer(self, u: Array, v: Array) -> Array:
        """In each factor's block, the sum over its clusters of u v'."""
        parts = zip(self.factors, self.split(u), self.split(v), strict=True)
        return self.joined([np.dot(a.reshape(f.q, -1), b.reshape(f.q, -1).T) for f, a, b in parts])

    def joined(self, blocks: list[Array]) -> Array:
        """A matrix shaped like Lambda, from each factor's block."""
        whole = np.zeros(self.free.shape)
        for factor, block in zip(self.factors, blocks, strict=True):
            whole[factor.block] = block
        return whole
