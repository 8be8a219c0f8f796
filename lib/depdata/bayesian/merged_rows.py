"""Merge rows that share their predictors and clusters, which spares Stan work and loses nothing."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..families import Model
from ..glm import orthonormal_basis


@dataclass(frozen=True)
class Cells:
    """A mixed model's data in orthonormal coordinates, with the response in units of `unit`."""

    of_row: Array
    n: Array
    total: Array
    within: float
    offset: Array
    X: Array
    Z: sparse.csr_array  # a column for each random effect, stacked one Z column after another
    bounds: Array  # where each of those stacks begins, and the last ends
    unit: float


def merge_rows(model: Model) -> Cells:
    rows, unit = model.rows, 1.0
    key = np.column_stack([*rows.codes, rows.X, rows.offset, *rows.Z])
    _, first, of_row = np.unique(key, axis=0, return_index=True, return_inverse=True)
    if model.family.is_linear:
        unit = float((model.y - rows.offset).std(ddof=1))
    n, total = np.bincount(of_row, model.trials), np.bincount(of_row, model.y / unit)
    within = float(((model.y / unit - (total / n)[of_row]) ** 2).sum())

    values = np.hstack([term.Z.values[first] @ orthonormal_basis(term.Z) for term in model.effects])
    groupings = [term.grouping for term in model.effects for _ in term.names]
    bounds = np.cumsum([0, *(len(grouping.levels) for grouping in groupings)])
    columns = np.column_stack([grouping.codes[first] for grouping in groupings]) + bounds[:-1]
    starts = np.arange(len(first) + 1) * len(groupings)
    Z = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(first), bounds[-1]))
    X = rows.X[first] @ orthonormal_basis(model.fixed)
    return Cells(of_row, n, total, within, rows.offset[first] / unit, X, Z, bounds, unit)
