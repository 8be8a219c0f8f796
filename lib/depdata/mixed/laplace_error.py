"""Laplace's approximation, with its error on each factor's own clusters put right by quadrature.

With the other factors' effects held at their modes, one factor's clusters are independent, so
their integrals can be done both ways. The differences are added to the log-likelihood.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..families import Discrete
from .clusters import Clusters
from .laplace import LaplaceLikelihood, Mode
from .parameters import Layout, Parameters, Point
from .quadrature import QuadratureLikelihood


@dataclass(frozen=True)
class CorrectedLikelihood:
    family: Discrete
    laplace: LaplaceLikelihood
    by_factor: list[QuadratureLikelihood]
    layout: Layout
    nodes: int

    @classmethod
    def of(cls, laplace: LaplaceLikelihood, nodes: int) -> "CorrectedLikelihood":
        stacked = [Clusters.of(laplace.model, f, nodes) for f in laplace.sparsity.random.factors]
        by_factor = [QuadratureLikelihood(laplace.family, c, laplace.layout, 1) for c in stacked]
        return cls(laplace.family, laplace, by_factor, laplace.layout, nodes)

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        return self.corrected(replace(self.laplace, family=self.family)(x, near))

    def corrected(self, point: Point) -> Point:
        if not np.isfinite(point.value):
            return point
        mode: Mode = point.state
        at, random = self.layout.unpack(point.x), self.laplace.sparsity.random
        value, gradient = point.value, point.gradient.copy()
        u = random.times(mode.Lambda, mode.v)
        for own in self.by_factor:
            clusters, f = own.clusters, random.factors.index(own.clusters.factor)
            is_other = np.ones(len(u))
            random.split(is_other)[f][:] = 0
            shift = random.per_row(u * is_other)
            modes = [random.split(mode.v)[f][:, block.clusters] for block in clusters.blocks]
            fine, rough = (
                replace(own, family=self.family, nodes=k).integrals(at, modes, shift)
                for k in (self.nodes, 1)
            )
            if not (fine and rough):
                return Point.impossible(point.x)
            value += (fine.log_integral - rough.log_integral).sum()
            gradient += (fine.scores - rough.scores).sum(axis=1)

            # The other effects, which were held, follow the parameters too.
            to_eta = np.zeros(len(shift))
            for block, a, b in zip(clusters.blocks, fine.to_eta, rough.to_eta, strict=True):
                to_eta[block.rows[block.present]] = (a - b)[block.present]
            to_u = random.totals(to_eta) * is_other
            found = self.laplace.chained(mode, 0 * to_eta, random.times(mode.Lambda.T, to_u))
            to_Lambda = found.Lambda + random.outer(to_u, mode.v)
            gradient += self.layout.pack(Parameters(found.beta, to_Lambda, found.log_shape))
        return replace(point, value=value, gradient=gradient)
