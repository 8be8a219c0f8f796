"""Solve the estimating equation: U, the sum over clusters of D' V^(-1) (y - mu), is zero.

V = phi A^(1/2) R A^(1/2) is never formed. Dividing by A^(1/2) ("standardizing") and multiplying by
R^(-1/2) ("whitening") turns H and U into plain cross products. Phi cancels from the step H^(-1) U,
so both are kept without it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .blocks import Block
from .common import Array, ConvergenceError
from .correlation import Alpha, Independence, WorkingCorrelation
from .design import Design, Rows
from .families import Family, Gaussian, NegativeBinomial
from .separation import check_separation

TOLERANCE = 1e-8  # for a step in the linear predictor; a Gaussian one is in residual SDs
ROUGH = 1e-2  # the same, for a fit that only supplies a start
ROUNDING = 1e-14  # relative to the largest coefficient, what arithmetic alone can change
ALPHA_SLACK = 100  # alpha has no first-order effect on theta, so it need not settle as closely
LONGEST_STEP = 3.0  # in a linear predictor under a nonlinear link; longer ones overshoot
MOVING_ROW = 0.1  # under separation, some row's linear predictor moves this far at every step
STEP_FACTORS = (0.05, 1.5)  # the range in which Aitken's rule is trusted
FAST = 0.1  # squared steps that shrink by this factor need no help
NO_INFORMATION = 1e-7  # H's least eigenvalue over its greatest, once some means are almost certain
SUSPICIOUSLY_SLOW = 20  # iterations of a GLM after which separation is looked for
GLM_ITERATIONS = 500  # the limit, once separation has been ruled out
ENOUGH_ITERATIONS = 200  # an alpha that has not settled by now is cycling or diverging
MOST_REPAIRS = 5  # iterations in which geepack's estimate may be unsafe before it is given up

Standardized = list[tuple[Array, Array]]  # for each block: d mu / d eta and y - mu, over A^(1/2)


@dataclass(frozen=True)
class Solution:
    theta: Array  # the coefficients, in orthonormal coordinates
    family: Family  # with its shape, if it has one
    working: WorkingCorrelation
    alpha: Alpha
    phi: float
    H: Array  # the sum of D' V^(-1) D, times phi
    standardized: Standardized

    def whitened(self) -> Iterator[Array]:
        return _whitened(self.working, self.alpha, self.standardized)


def solve(
    design: Design,
    working: WorkingCorrelation,
    theta: Array,
    family: Family,
    max_iter: int,
    tol: float,
    held: Alpha | None = None,
) -> Solution | None:
    """Alternate between phi and alpha (unless `held`) and a scoring step; None if that fails."""
    control, alpha = _StepControl(family, tol), held
    for _ in range(max_iter):
        family = _with_best_shape(design, family, theta)
        standardized = [_standardize(block, family, block.eta(theta)) for block in working.blocks]
        phi = _mean_square(design, standardized, theta)
        if not np.isfinite(phi):
            break
        alpha = held or working.estimate(_scaled_residuals(working, standardized, phi), alpha)
        H, U = _cross_products(_whitened(working, alpha, standardized))  # D'V^-1 D, D'V^-1 (y-mu)
        step = _scoring_step(H, U)
        solution = Solution(theta + step, family, working, alpha, phi, H, standardized)
        if control.is_finished(solution, step, alpha_is_free=not held):
            return solution
        theta = theta + control.adjusted(step)
    return None


def solve_gee(design: Design, working: WorkingCorrelation, max_iter: int) -> Solution:
    """geepack's fit if it settles on a safe R, and otherwise the fit with a substitute for R.

    The substitute comes from the GLM's residuals and is then held, so the two cannot alternate.
    """
    glm = solve_glm(design, working.blocks, ROUGH)
    solution = solve(design, working, glm.theta, glm.family, max_iter, TOLERANCE)
    if solution and not solution.alpha.repair:
        return solution
    if solution or max_iter >= ENOUGH_ITERATIONS:
        fault = "was not safely positive definite" if solution else "did not settle"
        glm = solve_glm(design, working.blocks, TOLERANCE)
        substitute = working.substitute(_scaled_residuals(working, glm.standardized, glm.phi))
        for alpha in _ever_weaker(substitute):
            held = replace(alpha, repair=f"The usual estimate of alpha {fault}, so {alpha.repair}")
            if solution := solve(design, working, glm.theta, glm.family, max_iter, TOLERANCE, held):
                return solution
            if max_iter < ENOUGH_ITERATIONS:
                break
    raise ConvergenceError(f"The GEE did not converge in {max_iter} iterations. Raise max_iter.")


def _ever_weaker(alpha: Alpha) -> Iterator[Alpha]:
    """The equation may have no root at a strong correlation. At zero it has the GLM's."""
    yield alpha
    yield Alpha(alpha.value / 2, f"{alpha.repair}; it was then halved, for convergence")
    yield Alpha(alpha.value * 0, "it was set to 0, for convergence")


def solve_glm(design: Design, blocks: list[Block], tol: float) -> Solution:
    """The fit that ignores the clusters, from which every other fit starts."""
    family, working = design.family, Independence(blocks)
    standardized = []
    for block in blocks:
        eta = family.link(family.starting_mean(block.y, block.trials))
        slope, residual = _standardize(block, family, eta)
        standardized.append((slope, slope * (eta - block.offset) + residual))
    theta = np.linalg.lstsq(*_cross_products(_whitened(working, Alpha(0.0), standardized)))[0]

    solution = solve(design, working, theta, family, SUSPICIOUSLY_SLOW, tol)
    if solution is None or _has_certain_rows(solution):
        check_separation(design)
    solution = solution or solve(design, working, theta, family, GLM_ITERATIONS, tol)
    if solution is None:
        raise ConvergenceError(
            f"The model for {design.response!r} did not converge even without its clusters. "
            "Look for extreme values in the response, the predictors or the offset."
        )
    return solution


def _has_certain_rows(solution: Solution) -> bool:
    spread = np.linalg.eigvalsh(solution.H)
    return bool(spread[0] < NO_INFORMATION * spread[-1])


def linear_predictor(design: Design, rows: Rows, theta: Array) -> Array:
    return rows.X @ (design.basis @ theta) + rows.offset


def _with_best_shape(design: Design, family: Family, theta: Array) -> Family:
    if not isinstance(family, NegativeBinomial):
        return family
    return family.refitted(design.y, linear_predictor(design, design.rows, theta), design.weights)


def _standardize(block: Block, family: Family, eta: Array) -> tuple[Array, Array]:
    slope, residual = family.standardize(block.y, block.trials, eta)
    return slope * block.root_weights, residual * block.root_weights


def _mean_square(design: Design, standardized: Standardized, theta: Array) -> float:
    phi = float(sum(np.vdot(r, r) for _, r in standardized) / design.weights.sum())
    if isinstance(design.family, Gaussian) and np.sqrt(phi) <= ROUNDING * np.abs(theta).max():
        raise ValueError(
            f"The predictors fit {design.response!r} exactly, or it is constant, so there is "
            "no variation to model. Check that the response is not among the predictors."
        )
    return phi


def _scaled_residuals(
    working: WorkingCorrelation, standardized: Standardized, phi: float
) -> list[Array]:
    pairs = zip(working.blocks, standardized, strict=True)
    return [r * (block.root_weights / np.sqrt(phi or 1)) for block, (_, r) in pairs]


def _whitened(
    working: WorkingCorrelation, alpha: Alpha, standardized: Standardized
) -> Iterator[Array]:
    """For each block, R^(-1/2) A^(-1/2) applied to the columns of D and, last, to y - mu."""
    for b, (block, (slope, residual)) in enumerate(zip(working.blocks, standardized, strict=True)):
        columns = np.empty((len(block.X) + 1, *slope.shape))
        np.multiply(block.X, slope, out=columns[:-1])
        columns[-1] = residual
        yield working.whiten(alpha, b, columns)


def _cross_products(whitened: Iterator[Array]) -> tuple[Array, Array]:
    """H and U, which after whitening are the X'X and X'y of least squares."""
    flat = (columns.reshape(len(columns), -1) for columns in whitened)
    products = sum(columns[:-1] @ columns.T for columns in flat)
    return products[:, :-1], products[:, -1]  # type: ignore[index]


def _scoring_step(H: Array, U: Array) -> Array:
    """H^(-1) U. A singular H gives NaN, which ends the iteration at the next phi."""
    try:
        return np.linalg.solve(H, U)
    except np.linalg.LinAlgError:
        return np.full_like(U, np.nan)


class _StepControl:
    """How far one run of `solve` steps, and when it stops."""

    def __init__(self, family: Family, tol: float) -> None:
        self.is_linear, self.tol = isinstance(family, Gaussian), tol
        self.last_step: Array | None = None
        self.last_alpha, self.factor, self.repairs = 0.0, 1.0, 0

    def is_finished(self, now: Solution, step: Array, alpha_is_free: bool) -> bool:
        """Whether theta and alpha have settled, or geepack's alpha is not worth pursuing."""
        change, self.last_alpha = np.abs(now.alpha.value - self.last_alpha).max(), now.alpha.value
        self.repairs += alpha_is_free and bool(now.alpha.repair)
        if self.repairs > MOST_REPAIRS:
            return True
        if alpha_is_free and change >= ALPHA_SLACK * self.tol:
            return False
        size = np.linalg.norm(step)
        if self.is_linear:
            return bool(size < self.tol * np.sqrt(now.phi) + ROUNDING * np.abs(now.theta).max())
        moves = (np.abs(block.eta(step) - block.offset).max() for block in now.working.blocks)
        return bool(size < self.tol and max(moves) < MOVING_ROW)

    def adjusted(self, step: Array) -> Array:
        """Aitken's rule: shorten steps that swing back and forth, and lengthen steps that creep."""
        last, self.last_step = self.last_step, step
        if last is None or step @ step < FAST * (last @ last) or (step == last).all():
            self.factor = 1.0
        else:
            change = step - last
            aitken = -self.factor * (last @ change) / (change @ change)
            self.factor = np.clip(aitken, *STEP_FACTORS) if aitken > 0 else min(self.factor, 1.0)
        if self.is_linear:
            return self.factor * step
        return min(self.factor, LONGEST_STEP / max(np.sqrt(step @ step), 1)) * step
