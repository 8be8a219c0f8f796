"""The AR(1) working correlation, alpha ** lag, at any spacing and at a cost near linear in rows."""

from collections.abc import Iterable

import numpy as np

from .blocks import Block
from .common import Array
from .correlation import Independence

HIGHEST = 1 - 1e-9


class Autoregressive(Independence):
    """Alpha is the least-squares fit of alpha ** lag to z, over all pairs in a cluster."""

    name = "ar1"

    def __init__(self, blocks: list[Block], time: Array) -> None:
        super().__init__(blocks)
        gaps = [np.diff(time[block.rows], axis=0) for block in blocks]
        real = np.concatenate([gap[gap > 0] for gap in gaps])
        self.unit, self.lowest = 1.0, 0.0
        if len(real):
            # Work in a typical gap, whatever the units of time. A negative alpha has a meaning
            # only if every lag is a whole number, and shows itself only if some are odd.
            steps = real / real.min()
            on_grid = real.min() % 2 == 1 and (steps == np.round(steps)).all() and steps.mean() < 20
            self.unit, self.lowest = (real.min(), -HIGHEST) if on_grid else (np.median(real), 0.0)
        self.weights = [block.root_weights**2 for block in blocks]
        self.has_pairs, self.started = len(real) > 0, False
        # With equal spacing, one number stands for all of a block's gaps.
        self.gaps = [np.where(gap > 0, gap / self.unit, 1.0) for gap in gaps]
        self.gaps = [g[:, :1] if (g == g[:, :1]).all() else g for g in self.gaps]

    def update(self, residuals: Iterable[Array]) -> None:
        if not self.has_pairs:
            return
        residuals = list(residuals)
        if not self.started:
            neighbours = sum(np.vdot(r[1:], r[:-1]) for r in residuals)
            count = sum(np.vdot(w[1:], w[:-1]) for w in self.weights)
            self.alpha = np.clip(neighbours / count, 0.95 * self.lowest or 0.05, 0.95)
            self.started = True
        # Newton's method inside a shrinking bracket. Its last small step needs no check, because
        # the next update starts from it.
        low, high = self.lowest, HIGHEST
        for _ in range(60):
            alpha = self.alpha or 1e-12
            slope, curvature = self._loss_derivatives(alpha, residuals)
            low, high = (low, alpha) if slope > 0 else (alpha, high)
            proposal = alpha - slope / curvature if curvature > 0 else np.inf
            inside = low <= proposal <= high
            self.alpha = proposal if inside else (low + high) / 2
            room = min(1 - alpha, alpha - self.lowest)
            if high - low < 1e-11 or (inside and abs(proposal - alpha) < 0.02 * room):
                break
        self.valid = abs(self.alpha) < HIGHEST - 1e-10

    def _loss_derivatives(self, alpha: float, residuals: list[Array]) -> Array:
        """Two derivatives of the sum of (z - alpha ** lag) ** 2 / 2 over pairs."""
        total = np.zeros(2)
        for weights, gaps, r in zip(self.weights, self.gaps, residuals, strict=True):
            copies = 1
            if gaps.shape[1] == 1 and (weights == weights[:, :1]).all():
                weights, copies = weights[:, :1], weights.shape[1]
            total += copies * _lag_moments(weights, alpha ** (2 * gaps), 2 * gaps) / 2
            total -= _lag_moments(r, alpha**gaps, gaps)
        return np.array([total[0] / alpha, (total[1] - total[0]) / alpha**2])

    def whiten(self, b: int, columns: Array) -> Array:
        # What is new in each observation, given the one before it.
        carried = (self.alpha if self.valid else 0.95 * self.alpha) ** self.gaps[b]
        columns[:, 1:] -= carried * columns[:, :-1]
        columns[:, 1:] *= self.blocks[b].present[1:] / np.sqrt(np.maximum(1 - carried**2, 1e-14))
        return columns

    def reported(self) -> float:
        if self.lowest == 0 and self.alpha < 1e-10:
            return 0.0
        return float(np.sign(self.alpha) * abs(self.alpha) ** (1 / self.unit))

    def why_invalid(self) -> str:
        return (
            f"alpha reaches {self.reported():.3g}. Use correlation='exchangeable' or 'independence'"
        )


def _accumulate(values: Array, carried: Array) -> Array:
    """Solve s[j] = values[j] + carried[j - 1] * s[j - 1], doubling the reach at each pass."""
    total, reach = values.copy(), 1
    while reach < len(total):
        total[reach:] += carried * total[:-reach]
        carried = carried[reach:] * carried[:-reach]
        reach *= 2
    return total


def _lag_moments(values: Array, carried: Array, gaps: Array) -> Array:
    """The sums over pairs of v_j v_k c lag and v_j v_k c lag^2; c is `carried` multiplied up.

    A pair's lag is the sum of the gaps that it spans, so each gap collects everything before it
    times everything after it, and the pairs are never listed.
    """
    before = _accumulate(values, carried)[:-1] * carried * gaps
    after = _accumulate(values[::-1], carried[::-1])[::-1][1:]
    earlier_gaps = _accumulate(before, carried[1:])[:-1] * carried[1:]
    spanning = after * gaps
    second = np.vdot(before, spanning) + 2 * np.vdot(earlier_gaps, spanning[1:])
    return np.array([np.vdot(before, after), second])
