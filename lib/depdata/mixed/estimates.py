"""What a search hands to the fit: its maximum, tidied and put in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..families import Family, Model
from ..glm import orthonormal_basis
from . import search
from .parameters import Layout, Likelihood, Parameters
from .random_part import RandomPart
from .surface import Surface
from .uncertainty import Uncertainty

HIGHER_PEAK = 1e-3  # a smaller gain in log-likelihood may be the same peak, found again
SMALL_SD = 0.05  # in standardized units; below it, a variance is tried at zero
NEAR_ZERO = 0.1  # in standard errors; further from zero than this, it need not be tried


@dataclass(frozen=True)
class Estimates:
    """A fitted mixed model, in the user's units."""

    parameters: Parameters
    errors: Parameters  # along a last axis, independent errors of one standard deviation each
    loglik: float
    family: Family  # with its shape, if it has one
    singular: bool
    uncertainty: Callable[[], Uncertainty]  # put off, since a fit is useful without it
    surface: Surface
    method: str
    nodes: int | None = None
    sigma: float | None = None


def snapped_to_zero(f: Likelihood, layout: Layout, best: search.Maximum) -> tuple[Array, bool]:
    """Set to exactly zero any variance whose removal costs no likelihood; say if it is singular."""
    at, singular, value = layout.unpack(best.point.x), False, best.point.value
    as_good = value - 10 * search.SETTLED - 1e-10 * abs(value)  # less rounding
    se = np.linalg.norm(layout.unpack(search.spread(best.information)).Lambda, axis=2)
    is_small = np.abs(np.diag(at.Lambda)) < np.minimum(SMALL_SD, NEAR_ZERO * np.diag(se))
    for a in np.flatnonzero(is_small)[::-1]:
        # The whole effect may vanish, or only the part of it that the earlier ones leave.
        for first in dict.fromkeys((layout.free[a].argmax(), a)):
            smaller = replace(at, Lambda=at.Lambda.copy())
            smaller.Lambda[a, first:] = 0
            if f(layout.pack(smaller), best.point).value > as_good:
                at, singular = smaller, True
                break
    # Lambda can also lose its rank with no entry near zero; these are lme4's tolerances.
    sizes = np.linalg.svd(at.Lambda, compute_uv=False)
    return layout.pack(at), singular or bool(sizes[-1] < min(1e-3 * sizes[0], 1e-4))


def in_user_units(model: Model, random: RandomPart, at: Parameters) -> Parameters:
    Lambda = np.tensordot(random.basis, at.Lambda, 1)
    return replace(at, beta=orthonormal_basis(model.fixed) @ at.beta, Lambda=Lambda)
