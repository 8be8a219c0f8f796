"""The top of each cluster's integrand g(v): its log density at eta, less v'v / 2."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..families import Discrete
from ..glm import Block
from .small_matrices import inverse_root, times, transposed

# Squared distances from the peak, in units of its width.
AT_PEAK = 1e-14  # so close that the likelihood's gradient can be differenced
NEAR_PEAK = 1e-4  # so close that Newton's method needs no watching
LONGEST_MOVE = 4  # of a linear predictor in one step: exp(4) is already a factor of 55
MAX_STEPS = 200


@dataclass(frozen=True)
class Peak:
    """The top of each cluster's integrand, and the family's derivatives in each row there."""

    mode: Array
    S: Array  # S S' is the inverse of the curvature
    eta: Array
    score: Array
    weight: Array
    weight_slope: Array


def find_peak(family: Discrete, block: Block, fixed: Array, ZL: Array, v: Array) -> Peak | None:
    """Newton's method for every cluster at once, halving any step that overshoots."""
    step, reach = None, None
    S_before = distance_before = np.zeros(0)
    for _ in range(MAX_STEPS):
        eta = fixed + np.einsum("aji,ai->ji", ZL, v)
        score, weight, weight_slope = family.derivatives(block.y, block.trials, eta)
        gradient = np.einsum("aji,ji->ai", ZL, score) - v  # (Z Lambda)' score - v
        S = inverse_root(np.einsum("aji,bji->abi", ZL * weight, ZL))  # of (Z Lambda)' W Z Lambda
        scaled = times(transposed(S), gradient)
        distance = (scaled**2).sum(axis=0)
        if distance.max() < AT_PEAK:
            return Peak(v, S, eta, score, weight, weight_slope)
        newton = times(S, scaled)
        if distance.max() > NEAR_PEAK:
            reach = np.abs(ZL).max(axis=1) if reach is None else reach
            newton /= np.maximum((reach * np.abs(newton)).sum(axis=0) / LONGEST_MOVE, 1)
            if step is not None:
                # A step overshot if, by the curvature where it began, the peak is now further off.
                further = (times(transposed(S_before), gradient) ** 2).sum(axis=0) > distance_before
                overshot = further & (distance > NEAR_PEAK)
                v, newton = v - overshot * step, np.where(overshot, step / 2, newton)
                S = np.where(overshot, S_before, S)
                distance = np.where(overshot, distance_before, distance)
        v, step, S_before, distance_before = v + newton, newton, S, distance
    return None
