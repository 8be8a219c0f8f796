"""Whether one model is a special case of another, judged from the numbers and not the names."""

import numpy as np
import pandas as pd

from ..arrays import Array
from ..design import Grouping
from ..families import Model
from .candidate import Candidate

IN_SPAN = 1e-8  # of a column's length: a smaller part outside a space is rounding error


def is_nested(small: Candidate, large: Candidate) -> bool:
    a, b = small.model, large.model
    families = [b.family, b.family.limit()] if b.family.has_shape else [b.family]
    return (
        type(a.family) in map(type, families)
        and _has_fixed_part(b, a)
        and _has_random_terms(b, a)
        and _has_correlation(large, small)
    )


def n_on_boundary(small: Model, large: Model) -> int:
    """How many variances the small model sets to zero, counting an infinite shape as one."""
    before, after = (
        sum(len(term.names) for term in model.effects) + model.family.has_shape
        for model in (small, large)
    )
    return after - before


def same_fixed_part(a: Model, b: Model) -> bool:
    """Whether restricted likelihoods can be compared. They change even with X's units."""
    log_volumes = [np.log(np.diag(model.fixed.R)).sum() for model in (a, b)]
    same_units = abs(log_volumes[0] - log_volumes[1]) < IN_SPAN
    return bool(same_units) and _has_fixed_part(a, b) and _has_fixed_part(b, a)


def _has_fixed_part(large: Model, small: Model) -> bool:
    shift = small.rows.offset - large.rows.offset
    if np.allclose(small.rows.offset, large.rows.offset, rtol=IN_SPAN, atol=0):
        return _spans(large.rows.X, small.rows.X)
    return _spans(large.rows.X, np.column_stack([small.rows.X, shift]))


def _has_random_terms(large: Model, small: Model) -> bool:
    return all(
        any(
            _same_clusters(term.grouping, wider.grouping) and _spans(wider.Z.values, term.Z.values)
            for wider in large.effects
        )
        for term in small.effects
    )


def _has_correlation(large: Candidate, small: Candidate) -> bool:
    a, b = small.model, large.model
    return small.correlation == "independence" or (
        large.correlation in (small.correlation, "unstructured")
        and _same_clusters(a.cluster, b.cluster)
        and (small.correlation == "exchangeable" or np.array_equal(a.time, b.time))
    )


def _spans(space: Array, columns: Array) -> bool:
    Q = np.linalg.qr(space).Q
    outside = np.linalg.norm(columns - Q @ (Q.T @ columns), axis=0)
    return bool((outside <= IN_SPAN * np.linalg.norm(columns, axis=0)).all())


def _same_clusters(a: Grouping, b: Grouping) -> bool:
    return np.array_equal(pd.factorize(a.codes)[0], pd.factorize(b.codes)[0])
