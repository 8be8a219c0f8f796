"""A quick normal approximation to a mixed model's posterior, which sets Stan's coordinates.

Stan samples the exact posterior whatever this returns. A good approximation only makes that
posterior look like independent standard normals, which the sampler crosses in few steps.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..families import Model
from .merged_rows import Cells
from .priors import CoefficientPrior, Priors

MAX_ITERATIONS, CLOSE_ENOUGH = 30, 0.05  # a rough answer serves as well as an exact one
LONGEST_MOVE = 2  # of a linear predictor in one step, under a link that could overshoot
SMALLEST_SQUARES = 1e-24  # of standardized residuals; anything less is rounding error


@dataclass(frozen=True)
class Approximation:
    centre: Array  # the coefficients are centre + root @ beta
    root: Array
    sd: Array
    dispersion: float  # sigma, or the shape
    information: Array
    pull: Array
    pull_by_beta: Array
    earlier: sparse.csr_array


def approximate(
    model: Model, cells: Cells, priors: Priors, on_coef: CoefficientPrior, use_data: bool
) -> Approximation:
    """Alternate between the mode of coefficients and effects, and moment updates of the rest."""
    from scipy.sparse.linalg import splu

    family, p, sizes = model.family, cells.X.shape[1], np.diff(cells.bounds)
    D = sparse.hstack([sparse.csr_array(cells.X), cells.Z], format="csr")
    start = family.link(family.starting_mean(cells.total / cells.n, np.ones_like(cells.n)))
    mode, eta = np.zeros(D.shape[1]), start
    variances, noise, dispersion = np.ones(len(sizes)), 1.0, 1.0
    for iteration in range(MAX_ITERATIONS):
        slope, residual = family.standardize(cells.total, cells.n, eta)
        weight = use_data * slope**2 / noise
        information = D.T @ (D * weight[:, None]).tocsr()
        precision = np.repeat(1 / variances, sizes)
        prior = sparse.block_diag([on_coef.rows.T @ on_coef.rows, sparse.diags_array(precision)])
        factor = splu((information + prior).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        target = D.T @ (weight * (eta - cells.offset + residual / slope))
        target[:p] += on_coef.rows.T @ on_coef.centre
        mode = factor.solve(target)
        change = D @ mode + cells.offset - eta
        eta = eta + (change if family.is_linear else change.clip(-LONGEST_MOVE, LONGEST_MOVE))

        own = information.diagonal()[p:]
        learnt = np.add.reduceat(own / (own + precision), cells.bounds[:-1])
        # Half an effect joins each column, to keep its variance off zero. Its own variance is 1/2,
        # or less where the data could resolve less.
        extra = 1 / (2 + np.add.reduceat(own, cells.bounds[:-1]) / (10 * sizes))
        updated = (np.add.reduceat(mode[p:] ** 2, cells.bounds[:-1]) + extra / 2) / (learnt + 0.5)
        moved, variances = np.abs(np.log(updated / variances)).max(), updated
        if family.is_linear:
            squares = cells.within + (cells.total / cells.n - eta) ** 2 @ cells.n
            updated_noise = max(squares, SMALLEST_SQUARES) / max(len(model.y) - learnt.sum() - p, 1)
            moved, noise = max(moved, abs(np.log(updated_noise / noise))), updated_noise
            dispersion = np.sqrt(noise)
        elif family.shape and model.y.any():
            shape = family.refitted(model.y, eta[cells.of_row], model.weights).shape
            # An exponential prior allows little more than ten times its mean.
            dispersion = min(shape or 1.0, 10 * (priors.shape_mean or np.inf))
            moved = max(moved, abs(np.log(dispersion / family.shape)))
            family = family.with_log_shape(np.log([dispersion]))
        if iteration and max(moved, np.abs(change).max()) < CLOSE_ENOUGH:
            break

    cov = factor.solve(np.eye(len(mode), p))
    root = np.linalg.cholesky((cov[:p] + cov[:p].T) / 2)
    own, earlier = _one_column_at_a_time(information[p:, p:].tocsr(), precision, cells.bounds)
    total = earlier + sparse.diags_array(own + precision)
    follows_beta = np.linalg.solve(root, cov[p:].T).T
    pulls = total @ mode[p:], -(total @ follows_beta)
    return Approximation(mode[:p], root, np.sqrt(variances), dispersion, own, *pulls, earlier)


def _one_column_at_a_time(
    information: sparse.csr_array, precision: Array, bounds: Array
) -> tuple[Array, sparse.csr_array]:
    """What the data say about each column of effects, given the earlier ones but not the later."""
    own, earlier = np.zeros(len(precision)), []
    for start, end in zip(bounds[-2::-1], bounds[:0:-1], strict=True):
        own[start:end] = np.maximum(information.diagonal()[start:end], 0)
        cross = information[start:end, :start]
        absorbed = cross.T @ (cross / (own + precision)[start:end, None])
        information = (information[:start, :start] - absorbed).tocsr()
        earlier.append(cross @ sparse.eye_array(start, len(precision)))
    return own, sparse.vstack(earlier[::-1], format="csr")
