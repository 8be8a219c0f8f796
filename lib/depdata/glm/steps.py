"""How far the scoring iteration steps, and when it stops."""

import numpy as np

from ..arrays import Array
from ..families import Family
from .cluster_blocks import Block
from .working import Alpha

ROUNDING = 1e-14  # relative to the largest coefficient, what arithmetic alone can change
ALPHA_SLACK = 100  # alpha has no first-order effect on beta, so it need not settle as closely
LONGEST_STEP = 3.0  # in a linear predictor under a nonlinear link; longer ones overshoot
MOVING_ROW = 0.1  # under separation, some row's linear predictor moves this far at every step
STEP_FACTORS = (0.05, 1.5)  # the range in which Aitken's rule is trusted
FAST = 0.1  # squared steps that shrink by this factor need no help
MOST_REPAIRS = 5  # iterations in which geepack's estimate may be unsafe before it is given up


class StepControl:
    """The memory of one run of `solve`."""

    def __init__(self, family: Family, blocks: list[Block], tol: float) -> None:
        self.is_linear, self.blocks, self.tol = family.is_linear, blocks, tol
        self.last_step: Array | None = None
        self.last_alpha, self.factor, self.repairs = 0.0, 1.0, 0

    def is_finished(
        self, beta: Array, step: Array, phi: float, alpha: Alpha, alpha_is_free: bool
    ) -> bool:
        """Whether beta and alpha have settled, or geepack's alpha is not worth pursuing."""
        change, self.last_alpha = np.abs(alpha.value - self.last_alpha).max(), alpha.value
        self.repairs += alpha_is_free and bool(alpha.repair)
        if self.repairs > MOST_REPAIRS:
            return True
        if alpha_is_free and change >= ALPHA_SLACK * self.tol:
            return False
        size = np.linalg.norm(step)
        if self.is_linear:
            return bool(size < self.tol * np.sqrt(phi) + ROUNDING * np.abs(beta).max())
        moves = (np.abs(block.eta(step) - block.offset).max() for block in self.blocks)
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
