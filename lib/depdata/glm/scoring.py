"""Solve the estimating equation: U, the sum over clusters of D' V^(-1) (y - mu), is zero.

V = phi A^(1/2) R A^(1/2) is never formed. Dividing by A^(1/2) ("standardizing") and multiplying by
R^(-1/2) ("whitening") turns H and U into plain cross products. Phi cancels from the step H^(-1) U,
so both are kept without it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import ConvergenceError
from ..families import Family, Model
from .cluster_blocks import Block
from .coordinates import orthonormal_basis
from .separation import check_separation
from .steps import ROUNDING, StepControl
from .working import Alpha, Independence, WorkingCorrelation

TOLERANCE = 1e-8  # for a step in the linear predictor; a Gaussian one is in residual SDs
ROUGH = 1e-2  # the same, for a fit that only supplies a start
NO_INFORMATION = 1e-7  # H's least eigenvalue over its greatest, once some means are almost certain
SUSPICIOUSLY_SLOW = 20  # iterations of a GLM after which separation is looked for
GLM_ITERATIONS = 500  # the limit, once separation has been ruled out


class Derivatives(NamedTuple):
    """One block's A^(-1/2) D, kept as two factors, since D = (d mu / d eta) X."""

    slope: Array
    X: Array


@dataclass(frozen=True)
class Covariance:
    """The working covariance of standardized rows, which is phi R(alpha)."""

    working: WorkingCorrelation
    alpha: Alpha

    def whitened(self, D: list[Derivatives], r: list[Array]) -> Iterator[Array]:
        """For each block, R^(-1/2) applied to the columns of D and, last, to r."""
        for b, ((slope, X), residual) in enumerate(zip(D, r, strict=True)):
            columns = np.empty((len(X) + 1, *slope.shape))
            np.multiply(X, slope, out=columns[:-1])
            columns[-1] = residual
            yield self.working.whiten(self.alpha, b, columns)

    def cross_products(self, D: list[Derivatives], r: list[Array]) -> tuple[Array, Array]:
        """The sums over clusters of D' R^(-1) D and D' R^(-1) r."""
        flat = (columns.reshape(len(columns), -1) for columns in self.whitened(D, r))
        products = np.sum([columns[:-1] @ columns.T for columns in flat], axis=0)
        return products[:, :-1], products[:, -1]


@dataclass(frozen=True)
class Solution:
    beta: Array  # in orthonormal coordinates
    family: Family  # with its shape, if it has one
    D: list[Derivatives]
    r: list[Array]  # for each block, the Pearson residuals A^(-1/2) (y - mu)
    phi: float
    V: Covariance
    H: Array  # the sum of D' V^(-1) D, times phi


def solve(
    model: Model,
    working: WorkingCorrelation,
    beta: Array,
    family: Family,
    max_iter: int,
    tol: float,
    held: Alpha | None = None,
) -> Solution | None:
    """Alternate between phi and alpha (unless `held`) and a scoring step; None if that fails."""
    alpha, blocks = held, working.blocks
    control = StepControl(family, blocks, tol)
    for _ in range(max_iter):
        family = _with_best_shape(model, family, beta)
        D, r = _standardized(family, blocks, (block.eta(beta) for block in blocks))
        phi = _mean_square(model, r, beta)
        if not np.isfinite(phi):
            break
        alpha = held or working.estimate(scaled_residuals(blocks, r, phi), alpha)
        V = Covariance(working, alpha)
        H, U = V.cross_products(D, r)
        step = _scoring_step(H, U)
        if control.is_finished(beta, step, phi, alpha, alpha_is_free=not held):
            return Solution(beta + step, family, D, r, phi, V, H)
        beta = beta + control.adjusted(step)
    return None


def solve_glm(model: Model, blocks: list[Block], tol: float) -> Solution:
    """The fit that ignores the clusters, from which every other fit starts."""
    family, working = model.family, Independence(blocks)
    beta = _from_the_responses(family, working)
    solution = solve(model, working, beta, family, SUSPICIOUSLY_SLOW, tol)
    if solution is None or _has_certain_rows(solution):
        check_separation(model)
    solution = solution or solve(model, working, beta, family, GLM_ITERATIONS, tol)
    if solution is None:
        raise ConvergenceError(
            f"The model for {model.response!r} did not converge even without its clusters. "
            "Look for extreme values in the response, the predictors or the offset."
        )
    return solution


def _has_certain_rows(solution: Solution) -> bool:
    spread = np.linalg.eigvalsh(solution.H)
    return bool(spread[0] < NO_INFORMATION * spread[-1])


def _from_the_responses(family: Family, working: Independence) -> Array:
    """The first step of scoring, taken from means that all but equal the responses."""
    etas = [family.link(family.starting_mean(b.y, b.trials)) for b in working.blocks]
    D, r = _standardized(family, working.blocks, etas)
    pieces = zip(D, r, etas, working.blocks, strict=True)
    z = [slope * (eta - block.offset) + residual for (slope, _), residual, eta, block in pieces]
    return np.linalg.lstsq(*Covariance(working, Alpha(0.0)).cross_products(D, z))[0]


def _with_best_shape(model: Model, family: Family, beta: Array) -> Family:
    if not family.has_shape:
        return family
    eta = model.rows.eta(orthonormal_basis(model.fixed) @ beta)
    return family.refitted(model.y, eta, model.weights)


def _standardized(
    family: Family, blocks: list[Block], etas: Iterable[Array]
) -> tuple[list[Derivatives], list[Array]]:
    D, r = [], []
    for block, eta in zip(blocks, etas, strict=True):
        slope, residual = family.standardize(block.y, block.trials, eta)
        D.append(Derivatives(slope * block.root_weights, block.X))
        r.append(residual * block.root_weights)
    return D, r


def _mean_square(model: Model, r: list[Array], beta: Array) -> float:
    phi = float(sum(np.vdot(e, e) for e in r) / model.weights.sum())
    if model.family.is_linear:
        check_variation(model, phi, beta)
    return phi


def check_variation(model: Model, phi: float, beta: Array) -> None:
    """Refuse least squares whose mean squared residual is only rounding."""
    if np.sqrt(phi) <= ROUNDING * np.abs(beta).max():
        raise ValueError(
            f"The predictors fit {model.response!r} exactly, or it is constant, so there is "
            "no variation to model. Check that the response is not among the predictors."
        )


def scaled_residuals(blocks: list[Block], r: list[Array], phi: float) -> list[Array]:
    """What a working correlation estimates alpha from."""
    return [e * (b.root_weights / np.sqrt(phi or 1)) for b, e in zip(blocks, r, strict=True)]


def _scoring_step(H: Array, U: Array) -> Array:
    """H^(-1) U. A singular H gives NaN, which ends the iteration at the next phi."""
    try:
        return np.linalg.solve(H, U)
    except np.linalg.LinAlgError:
        return np.full_like(U, np.nan)
