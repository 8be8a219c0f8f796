"""Fit a mixed model for counts or binary data: choose how to integrate, climb, and report."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ..errors import ConvergenceError
from ..families import Discrete, Model
from ..glm import Block, make_blocks, orthonormal_basis, solve_glm
from ..glm.scoring import ROUGH
from . import search, starting
from .clusters import Clusters
from .estimates import HIGHER_PEAK, Estimates, in_user_units, snapped_to_zero
from .laplace import LaplaceLikelihood
from .laplace_error import CorrectedLikelihood
from .nested import NestedLikelihood, parents
from .nodes import LADDERS, Integrated, NotOverdispersed, climb, node_ladder
from .parameters import Layout
from .quadrature import QuadratureLikelihood
from .random_part import RandomPart
from .sparsity import Sparsity
from .surface import Surface
from .uncertainty import DiscreteUncertainty

TOLERABLE = 0.5  # Laplace's error in standard errors, over all combinations of the parameters
# The correction is of first order. In nested models, where the truth is known, it leaves at most
# about its size in standard errors times its relative change in Lambda. This bounds that product.
CORRECTABLE = 1.0
CORRECTING_RUNGS = 4  # more nodes would be finer than the correction itself


def fit_discrete(model: Model, random: RandomPart, nodes: int | None, max_iter: int) -> Estimates:
    family, X = model.family, (orthonormal_basis(model.fixed).T @ model.rows.X.T).T
    assert isinstance(family, Discrete)
    layout = Layout(X.shape[1], random.free)
    laplace = LaplaceLikelihood(model, family, X, Sparsity(random), layout)
    first, ladder, blocks = _method(laplace, nodes)
    glm = solve_glm(model, blocks, 5 * ROUGH)
    climb_from = partial(climb, model, random, first, ladder, max_iter)

    start = starting.from_glm(X, random, glm, starting.discrete_sds(model, X, random, glm))
    gain = 0.0
    try:
        likelihood, best = climb_from(layout.pack(start))
        found = layout.unpack(best.point.x)
        for start in starting.other_starts(model, X, random, glm, found, best.point.value):
            with suppress(ConvergenceError, NotOverdispersed):
                its_likelihood, other = climb_from(layout.pack(start))
                if other.point.value > best.point.value + HIGHER_PEAK:
                    likelihood, best = its_likelihood, other
        if first is laplace and nodes is None:
            likelihood, best, gain = _checked(laplace, best, max_iter)
    except NotOverdispersed:
        simpler = fit_discrete(replace(model, family=family.limit()), random, nodes, max_iter)
        return replace(simpler, family=family.with_log_shape(np.array([np.inf])))
    x, singular = snapped_to_zero(likelihood, layout, best)

    at, errors = layout.unpack(x), layout.unpack(search.spread(best.information))
    method = (
        f"{likelihood.nodes} quadrature nodes" if likelihood.nodes > 1 else "Laplace approximation"
    )
    if isinstance(likelihood, CorrectedLikelihood):
        method = f"Laplace approximation, corrected with {method}"
    elif gain:
        method += ", with its height corrected by quadrature"
    return Estimates(
        in_user_units(model, random, at),
        in_user_units(model, random, errors),
        best.point.value + gain,
        family.with_log_shape(at.log_shape),
        singular,
        partial(DiscreteUncertainty.at, laplace, at),
        Surface(likelihood, best, partial(in_user_units, model, random)),
        method,
        nodes=likelihood.nodes,
    )


def _method(
    laplace: LaplaceLikelihood, nodes: int | None
) -> tuple[Integrated, list[int], list[Block]]:
    """Quadrature for one factor or two nested ones, and otherwise Laplace's approximation."""
    inner, *others = laplace.sparsity.random.factors
    parent = parents(inner, others[0]) if len(others) == 1 and nodes != 1 else None
    if others and parent is None:
        if nodes not in (None, 1):
            raise ValueError(
                f"nodes={nodes} needs one grouping factor, or two that are nested with only an "
                "intercept for the outer one. Leave nodes out, or use bayes_glmm."
            )
        return laplace, [1], make_blocks(laplace.model, inner.grouping)
    ladder = node_ladder(inner, nodes)
    clusters = Clusters.of(laplace.model, inner, ladder[-3:][0])
    single = QuadratureLikelihood(laplace.family, clusters, laplace.layout, ladder[0])
    likelihood = single if parent is None else NestedLikelihood.of(single, others[0], parent)
    return likelihood, ladder, clusters.blocks


def _checked(
    laplace: LaplaceLikelihood, best: search.Maximum, max_iter: int
) -> tuple[Integrated, search.Maximum, float]:
    """Laplace's fit if quadrature would hardly move it, and otherwise the corrected one.

    Last comes what to add to its log-likelihood, so that it can be compared with quadrature's.
    """
    model, random = laplace.model, laplace.sparsity.random
    ladder = list(LADDERS[max(factor.q for factor in random.factors)][:CORRECTING_RUNGS])
    corrected = replace(CorrectedLikelihood.of(laplace, ladder[-1]), nodes=ladder[0])
    there = corrected.corrected(best.point)
    pull = there.gradient - best.point.gradient
    if (distance := pull @ search.covariance(best.information) @ pull) <= TOLERABLE**2:
        return laplace, best, there.value - best.point.value + distance / 2

    likelihood, better = climb(model, random, corrected, ladder, max_iter, best.point.x)
    change = better.point.x - best.point.x
    size = np.sqrt(abs(change @ better.information @ change))
    before, after = (np.abs(laplace.layout.unpack(fit.point.x).Lambda) for fit in (best, better))
    if size * np.linalg.norm(after - before) > CORRECTABLE * np.linalg.norm(after):
        raise ConvergenceError(
            f"This model allows only Laplace's approximation, which is about {size:.0f} standard "
            f"errors out here, because each {random.factors[0].grouping.name!r} has so little "
            "data. Use bayes_glmm, or pass nodes=1 for lme4's answer."
        )
    return likelihood, better, 0.0
