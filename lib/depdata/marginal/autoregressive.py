"""The AR(1) working correlation, alpha ** lag, at any spacing and at a cost near linear in rows."""

import numpy as np

from ..arrays import Array
from ..glm import Alpha, Block, WorkingCorrelation, times
from .substitutes import HIGHEST_SUBSTITUTE, NEARLY_SINGULAR, bounded_correlation

ZERO = 1e-11  # the search stops this near to an end, and stays off 0, where it would divide by it
SMALL_STEP = 0.02  # of the way to an end; after such a Newton step the error is its square
LEAST_NEW_VARIANCE = 1e-14  # keeps two almost simultaneous visits from dividing by zero


class Autoregressive(WorkingCorrelation):
    """Alpha is the least-squares fit of alpha ** lag to z, over all pairs in a cluster."""

    name = "ar1"

    def __init__(self, blocks: list[Block], time: Array) -> None:
        super().__init__(blocks)
        gaps = [np.diff(time[block.rows], axis=0) for block in blocks]
        real = np.concatenate([gap[gap > 0] for gap in gaps])
        self.has_pairs, self.typical_gap, self.lowest = len(real) > 0, 1.0, 0.0
        if self.has_pairs:
            self.typical_gap, signed = times.typical_gap(real)
            self.lowest = -1.0 if signed else 0.0
        self.weights = [block.root_weights**2 for block in blocks]
        # With equal spacing, one number stands for all of a block's gaps.
        self.gaps = [np.where(gap > 0, gap / self.typical_gap, 1.0) for gap in gaps]
        self.gaps = [np.round(g) if self.lowest else g for g in self.gaps]
        self.gaps = [g[:, :1] if (g == g[:, :1]).all() else g for g in self.gaps]

    def estimate(self, residuals: list[Array], previous: Alpha | None) -> Alpha:
        if not self.has_pairs:
            return Alpha(0.0)
        alpha = self._least_squares(residuals, (previous or self.substitute(residuals)).value)
        return Alpha(alpha) if 1 - abs(alpha) > NEARLY_SINGULAR else self.substitute(residuals)

    def substitute(self, residuals: list[Array]) -> Alpha:
        """The correlation of neighbouring residuals, taken to be a typical gap apart."""
        products = squares = 0.0
        for w, r in zip(self.weights, residuals, strict=True):
            squared = r**2 / np.where(w > 0, w, 1)
            products += np.vdot(r[1:], r[:-1])
            squares += (np.vdot(squared[1:], w[:-1]) + np.vdot(squared[:-1], w[1:])) / 2
        return bounded_correlation(products, squares, HIGHEST_SUBSTITUTE * self.lowest)

    def _least_squares(self, residuals: list[Array], start: float) -> float:
        """Newton's method in a shrinking bracket, which from the last estimate takes one pass.

        The last small step needs no check, because the next estimate starts from it. SciPy's
        bracketing methods cannot use a start, and their extra passes slow the fit by over a tenth.
        """
        low, high, alpha = self.lowest, 1.0, start or 1 - HIGHEST_SUBSTITUTE
        for _ in range(60):
            alpha = alpha or ZERO
            slope, curvature = self._loss_derivatives(alpha, residuals)
            low, high = (low, alpha) if slope > 0 else (alpha, high)
            proposal = alpha - slope / curvature if curvature > 0 else np.inf
            inside, room = low <= proposal <= high, min(1 - alpha, alpha - self.lowest)
            if inside and abs(proposal - alpha) < SMALL_STEP * room:
                return float(proposal)
            alpha = proposal if inside else (low + high) / 2
            if high - low < ZERO:
                break
        return float(alpha)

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

    def whiten(self, alpha: Alpha, b: int, columns: Array) -> Array:
        # What is new in each observation, given the one before it.
        carried = alpha.value ** self.gaps[b]
        columns[:, 1:] -= carried * columns[:, :-1]
        new_variance = np.maximum(1 - carried**2, LEAST_NEW_VARIANCE)
        columns[:, 1:] *= self.blocks[b].present[1:] / np.sqrt(new_variance)
        return columns

    def reported(self, alpha: Alpha) -> float:
        if self.lowest == 0 and alpha.value < 10 * ZERO:
            return 0.0
        return float(np.sign(alpha.value) * abs(alpha.value) ** (1 / self.typical_gap))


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
