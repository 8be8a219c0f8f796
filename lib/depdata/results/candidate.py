"""What `compare` needs from a fit by maximum likelihood, and the fit with no random effects."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..families import Model
from ..glm import make_blocks, solve_glm
from ..glm.scoring import TOLERANCE


@dataclass(frozen=True)
class Candidate:
    model: Model
    loglik: float  # with all its constants; the restricted one, in the user's units, if `reml`
    n_parameters: int
    reml: bool
    refit: Callable[[Model, bool], "Candidate"]  # by the same method, given the model and `reml`
    draw: Callable[[np.random.Generator], Array]  # a new `model.y`, in new clusters
    nodes: int | None = None  # of a quadrature rule that is not known to be accurate
    correlation: str = "independence"  # of the residuals


def without_random_effects(model: Model, reml: bool) -> Candidate:
    """The generalized linear model with the same fixed part."""
    blocks, eta = make_blocks(model, model.groupings[0]), np.empty(len(model.y))
    glm, (n, p) = solve_glm(model, blocks, TOLERANCE), model.rows.X.shape
    for block in blocks:
        eta[block.rows[block.present]] = block.eta(glm.beta)[block.present]
    family = glm.family
    dispersion = np.asarray(family.shape or np.sqrt(glm.phi * n / (n - reml * p)))
    loglik = family.log_likelihood(model.y, model.trials, eta, dispersion).sum()
    if reml:  # Integrate over beta, whose precision is n R'R / sigma^2.
        loglik += np.log(np.sqrt(2 * np.pi / n) * dispersion / np.diag(model.fixed.R)).sum()
    return Candidate(
        replace(model, effects=[]),
        float(loglik),
        p + bool(family.dispersion),
        reml,
        without_random_effects,
        lambda rng: family.draw(rng, family.link.inverse(eta), model.trials, dispersion),
    )
