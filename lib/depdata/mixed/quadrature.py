"""The marginal likelihood for one grouping factor: a product of one integral for each cluster."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..families import Discrete
from .clusters import Clusters
from .integration import derivatives, integrate
from .parameters import Layout, Parameters, Point, spread_of_scores
from .peaks import Peak, find_peak
from .small_matrices import times, transposed


@dataclass(frozen=True)
class Integrals:
    """Each cluster's log integral and its derivatives, with the clusters in their blocks' order."""

    log_integral: Array
    scores: Array  # (parameters, m)
    to_eta: list[Array]  # for each block, the derivative in each row's linear predictor
    peaks: list[tuple[Array, Peak]]  # for each block, Z Lambda and the peak

    @property
    def modes(self) -> list[Array]:
        return [peak.mode for _, peak in self.peaks]

    @property
    def to_shift(self) -> Array:
        """The derivative in a shift of all the cluster's linear predictors."""
        return np.concatenate([to_eta.sum(axis=0) for to_eta in self.to_eta])

    @property
    def shift_information(self) -> Array:
        """Minus the second derivative, roughly: the rows' weight, less what v can absorb."""
        parts = []
        for ZL, peak in self.peaks:
            absorbed = times(transposed(peak.S), (ZL * peak.weight).sum(axis=1))
            parts.append(peak.weight.sum(axis=0) - (absorbed**2).sum(axis=0))
        return np.maximum(np.concatenate(parts), 0)


@dataclass(frozen=True)
class QuadratureLikelihood:
    family: Discrete
    clusters: Clusters
    layout: Layout
    nodes: int

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        at = self.layout.unpack(x)
        if not (found := self.integrals(at, near.state if near else None)):
            return Point.impossible(x)
        value, U = self.constant(at) + found.log_integral.sum(), found.scores
        return Point(x, float(value), U.sum(axis=1), found.modes, spread_of_scores(U))

    def integrals(
        self, at: Parameters, modes: list[Array] | None, shift: Array | None = None
    ) -> Integrals | None:
        """With a `shift` added to each row's linear predictor. None if a peak cannot be found."""
        family, factor = self.family.with_log_shape(at.log_shape), self.clusters.factor
        logs, scores, to_etas, peaks = [], [], [], []
        for b, (block, Z) in enumerate(zip(self.clusters.blocks, self.clusters.Z, strict=True)):
            ZL = np.dot(at.Lambda[factor.block].T, Z.reshape(len(Z), -1)).reshape(Z.shape)
            fixed = block.eta(at.beta) + (0 if shift is None else shift[block.rows] * block.present)
            peak = find_peak(family, block, fixed, ZL, modes[b]) if modes else None
            if not (peak := peak or find_peak(family, block, fixed, ZL, np.zeros_like(ZL[:, 0]))):
                return None
            mean = integrate(family, block, peak, ZL, self.nodes)
            to_eta, to_ZL, to_shape = derivatives(family, block, ZL, peak, mean)
            to_beta = np.einsum("cji,ji->ci", block.X, to_eta)  # X' to_eta
            to_Lambda = np.zeros((*at.Lambda.shape, len(block.clusters)))
            to_Lambda[factor.block] = np.einsum("aji,bji->abi", Z, to_ZL)  # Z' to_ZL
            logs.append(mean.log_integral)
            scores.append(self.layout.pack(Parameters(to_beta, to_Lambda, to_shape)))
            to_etas.append(to_eta)
            peaks.append((ZL, peak))
        return Integrals(np.concatenate(logs), np.concatenate(scores, axis=1), to_etas, peaks)

    def constant(self, at: Parameters) -> float:
        """The part of the log-likelihood that stays outside the integrals."""
        family = self.family.with_log_shape(at.log_shape)
        return self._constant(family) if family.has_shape else self._fixed_constant

    def _constant(self, family: Discrete) -> float:
        return sum(family.constant(block.y, block.trials).sum() for block in self.clusters.blocks)

    @cached_property
    def _fixed_constant(self) -> float:
        return self._constant(self.family)
