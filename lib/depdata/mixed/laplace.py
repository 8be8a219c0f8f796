"""Laplace's approximation for any number of grouping factors, with its exact gradient.

The log-likelihood is taken as log f(y | eta) - v'v / 2 - log |H| / 2 at the joint mode of v.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Array
from ..families import Discrete, Model
from .gaussian import changes_in_Sigma
from .linear import LinearModel
from .parameters import Layout, Parameters, Point
from .peaks import AT_PEAK, LONGEST_MOVE, MAX_STEPS, NEAR_PEAK
from .precision import Precision, cross_products, invertible
from .sparsity import Sparsity

STILL_USEFUL = 0.1  # an old H is kept while each step cuts the squared distance by this factor
MOST_HALVINGS = 30


@dataclass(frozen=True)
class Mode:
    """The joint mode of v, and the family's derivatives in each row there."""

    family: Discrete
    Lambda: Array
    v: Array
    H: Precision
    eta: Array
    score: Array
    weight: Array
    weight_slope: Array


@dataclass(frozen=True)
class LaplaceLikelihood:
    model: Model
    family: Discrete
    X: Array  # in orthonormal coordinates
    sparsity: Sparsity
    layout: Layout
    nodes: int = 1

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        at = self.layout.unpack(x)
        mode = self.mode(at, near.state if near else None)
        if mode is None:
            return Point.impossible(x)
        y, random, family = self.model.y, self.sparsity.random, mode.family
        density = family.log_density(y, self.model.trials, mode.eta).sum()
        value = density - (mode.v @ mode.v + mode.H.log_det) / 2

        # log |H| responds to each row's weight, which follows eta, and so the mode as well.
        ZL = [mode.Lambda[factor.block].T @ factor.Z for factor in random.factors]
        to_weight = -mode.H.row_variances(ZL, self.sparsity.links) / 2
        via_weight = to_weight * mode.weight_slope
        to_v = random.times(mode.Lambda.T, random.totals(via_weight))
        found = self.chained(mode, mode.score + via_weight, to_v)
        to_Lambda = found.Lambda - np.linalg.solve(mode.Lambda.T, mode.H.learnt())
        to_Lambda = to_Lambda @ np.linalg.solve(mode.Lambda, at.Lambda)  # undoes `invertible`
        to_shape = found.log_shape
        if family.has_shape:
            own = family.shape_score(y, mode.eta) + family.constant_shape_score(y)
            to_shape += own.sum() + to_weight @ family.shape_derivatives(y, mode.eta)[1]
        gradient = self.layout.pack(Parameters(found.beta, to_Lambda, to_shape))
        return Point(x, float(value), gradient, mode, partial(self._information, mode))

    def chained(self, mode: Mode, to_eta: Array, to_v: Array) -> Parameters:
        """The gradient of something that responds so to eta with v held, and so to the mode v."""
        random, to_shape = self.sparsity.random, np.zeros(0)
        # The mode makes the slope in v zero, so it moves by H^(-1) times any change in that slope.
        to_slope = mode.H.solve(to_v)
        to_score = random.per_row(random.times(mode.Lambda, to_slope))
        to_eta = to_eta - mode.weight * to_score
        to_Lambda = random.outer(random.totals(to_eta), mode.v)
        to_Lambda += random.outer(random.totals(mode.score), to_slope)
        if mode.family.has_shape:
            to_shape = to_score[None] @ mode.family.shape_derivatives(self.model.y, mode.eta)[0]
        return Parameters(to_eta @ self.X, to_Lambda, to_shape)

    def mode(self, at: Parameters, near: Mode | None = None) -> Mode | None:
        """Newton's method. Factorizing H is the costly part, so an old one serves while it can."""
        family, Lambda = self.family.with_log_shape(at.log_shape), invertible(at.Lambda)
        y, n, random = self.model.y, self.model.trials, self.sparsity.random
        v, H = (near.v, near.H) if near else (np.zeros(random.bounds[-1]), None)
        eta = self.X @ at.beta + self.model.rows.offset + random.per_row(random.times(Lambda, v))
        distance = np.inf
        for _ in range(MAX_STEPS):
            score, weight, weight_slope = family.derivatives(y, n, eta)
            slope = random.times(Lambda.T, random.totals(score)) - v
            step = H.solve(slope) if H else slope
            if H is None or not AT_PEAK < slope @ step < STILL_USEFUL * distance:
                H = Precision.of(self.sparsity, cross_products(self.sparsity, weight), Lambda)
                step = H.solve(slope)
                if not np.isfinite(H.log_det):
                    break
                if slope @ step < 10 * AT_PEAK:
                    return Mode(family, Lambda, v, H, eta, score, weight, weight_slope)
            distance, move = float(slope @ step), random.per_row(random.times(Lambda, step))
            share = 1.0 if distance < NEAR_PEAK else self._safe_share(family, eta, move, v, step)
            v, eta = v + share * step, eta + share * move
        return self.mode(at) if near else None

    def _safe_share(
        self, family: Discrete, eta: Array, move: Array, v: Array, step: Array
    ) -> float:
        """How much of a step can be taken without going downhill."""

        def height(share: float) -> float:
            kernel = family.kernel(self.model.y, self.model.trials, eta + share * move)[0]
            return kernel.sum() - ((v + share * step) ** 2).sum() / 2

        share, before = LONGEST_MOVE / max(np.abs(move).max(), LONGEST_MOVE), height(0)
        for _ in range(MOST_HALVINGS):
            if height(share) >= before:
                break
            share /= 2
        return share

    def linearized(self, mode: Mode) -> LinearModel:
        """The weighted linear model that has the same mode and curvature."""
        random, weight = self.sparsity.random, np.maximum(mode.weight, np.finfo(float).eps)
        response = random.per_row(random.times(mode.Lambda, mode.v)) + mode.score / weight
        return LinearModel.of(self.sparsity, np.vstack([self.X.T, response]).T, weight)

    def _information(self, mode: Mode) -> Array:
        fit = self.linearized(mode).solve(mode.Lambda, mode.H)
        of_Lambda = fit.average_information(changes_in_Sigma(mode.Lambda, self.layout.unit_steps()))
        parts = [np.linalg.inv(fit.cov), of_Lambda]
        if mode.family.has_shape:
            y, family = self.model.y, mode.family
            scores = family.shape_score(y, mode.eta) + family.constant_shape_score(y)
            parts.append(np.array([[scores @ scores]]))
        return block_diag(*parts)
