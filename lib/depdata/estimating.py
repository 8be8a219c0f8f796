"""Solve the estimating equation: the sum over clusters of D' V^(-1) (y - mu) is zero."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .blocks import Block
from .common import Array, ConvergenceError
from .correlation import Independence
from .design import Design
from .families import Family, NegativeBinomial
from .separation import check_separation

SUSPICIOUSLY_SLOW = 20  # iterations of a GLM after which separation is looked for


@dataclass(frozen=True)
class Solution:
    theta: Array  # the coefficients, in orthonormal coordinates
    family: Family  # with its shape, if it has one
    working: Independence
    scale: float
    bread: Array  # the sum of D' V^(-1) D, times the scale
    standardized: list[tuple[Array, Array]]

    def whitened(self) -> Iterator[Array]:
        return _whitened(self.working, self.standardized)


def _standardize(block: Block, family: Family, eta: Array) -> tuple[Array, Array]:
    slope, residual = family.standardize(block.y, block.trials, eta)
    return slope * block.root_weights, residual * block.root_weights


def _whitened(working: Independence, standardized: list[tuple[Array, Array]]) -> Iterator[Array]:
    """For each block, R^(-1/2) A^(-1/2) applied to the columns of D and, last, to y - mu."""
    for b, (block, (slope, residual)) in enumerate(zip(working.blocks, standardized, strict=True)):
        columns = np.empty((len(block.X) + 1, *slope.shape))
        np.multiply(block.X, slope, out=columns[:-1])
        columns[-1] = residual
        yield working.whiten(b, columns)


def _normal_equations(whitened: Iterator[Array]) -> tuple[Array, Array]:
    """The bread and the estimating function: X'X and X'y of a least-squares problem."""
    flat = (columns.reshape(len(columns), -1) for columns in whitened)
    products = sum(columns[:-1] @ columns.T for columns in flat)
    return products[:, :-1], products[:, -1]  # type: ignore[index]


def solve(
    design: Design, working: Independence, theta: Array, family: Family, max_iter: int, tol: float
) -> Solution | None:
    """Alternate between the scale and alpha, and a scoring step; None if that does not settle."""
    blocks, total_weight = working.blocks, design.weights.sum()
    previous, stride = np.zeros_like(theta), 1.0
    for _ in range(max_iter):
        if isinstance(family, NegativeBinomial):
            eta = design.rows.X @ (design.basis @ theta) + design.rows.offset
            family = family.refitted(design.y, eta, design.weights)
        standardized = [_standardize(block, family, block.eta(theta)) for block in blocks]
        scale = sum(np.vdot(r, r) for _, r in standardized) / total_weight
        is_gaussian = family.name == "gaussian"
        if not np.isfinite(scale):
            return None
        if is_gaussian and np.sqrt(scale) <= 1e-14 * np.abs(theta).max():
            raise ValueError(
                f"The predictors fit {design.response!r} exactly, or it is constant, so there is "
                "no variation to model. Check that the response is not among the predictors."
            )
        alpha_before = working.alpha
        working.update(
            r * (block.root_weights / np.sqrt(scale or 1))
            for block, (_, r) in zip(blocks, standardized, strict=True)
        )
        bread, score = _normal_equations(_whitened(working, standardized))
        try:
            step = np.linalg.solve(bread, score)
        except np.linalg.LinAlgError:
            return None

        size = float(np.sqrt(step @ step))
        unit = np.sqrt(scale) + 1e-14 / tol * np.abs(theta).max() if is_gaussian else 1
        alpha_settled = np.abs(working.alpha - alpha_before).max() < 100 * tol
        if size < tol * unit and alpha_settled and (is_gaussian or _no_row_moves(blocks, step)):
            return Solution(theta + step, family, working, float(scale), bread, standardized)
        stride = _next_stride(stride, previous, step)
        theta = theta + step * (stride if is_gaussian else min(stride, 3 / max(size, 1)))
        previous = step
    return None


def _no_row_moves(blocks: list[Block], step: Array) -> bool:
    """Under separation a few rows keep moving, even when the step is small on average."""
    return all(np.abs(block.eta(step) - block.offset).max() < 0.1 for block in blocks)


def _next_stride(stride: float, previous: Array, step: Array) -> float:
    """Aitken's rule: shorten steps that swing back and forth, and lengthen steps that creep."""
    change = step - previous
    if step @ step < 0.1 * (previous @ previous) or not previous.any() or not change.any():
        return 1.0
    aitken = -stride * (previous @ change) / (change @ change)
    return float(np.clip(aitken, 0.05, 1.5)) if aitken > 0 else min(stride, 1.0)


def solve_glm(design: Design, blocks: list[Block], tol: float) -> Solution:
    """The fit that ignores the clusters, from which every other fit starts."""
    family, working = design.family, Independence(blocks)
    standardized = []
    for block in blocks:
        eta = family.link(family.starting_mean(block.y, block.trials))
        slope, residual = _standardize(block, family, eta)
        standardized.append((slope, slope * (eta - block.offset) + residual))
    theta = np.linalg.lstsq(*_normal_equations(_whitened(working, standardized)))[0]

    solution = solve(design, working, theta, family, SUSPICIOUSLY_SLOW, tol)
    if solution is None or _has_certain_rows(solution):
        check_separation(design)
    solution = solution or solve(design, working, theta, family, 500, tol)
    if solution is None:
        raise ConvergenceError(
            f"The model for {design.response!r} did not converge even without its clusters. "
            "Look for extreme values in the response, the predictors or the offset."
        )
    return solution


def _has_certain_rows(solution: Solution) -> bool:
    """Whether the fit has almost no information left in some direction."""
    spread = np.linalg.eigvalsh(solution.bread)
    return bool(spread[0] < 1e-7 * spread[-1])
