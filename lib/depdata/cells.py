"""Merge rows that share their predictors and clusters, which spares Stan work and loses nothing."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .common import Array
from .design import Design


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


def merge_rows(design: Design) -> Cells:
    rows, unit = design.rows, 1.0
    key = np.column_stack([*rows.codes, rows.X, rows.offset, *rows.Z])
    _, first, of_row = np.unique(key, axis=0, return_index=True, return_inverse=True)
    if design.family.name == "gaussian":
        unit = float((design.y - rows.offset).std(ddof=1))
    n, total = np.bincount(of_row, design.trials), np.bincount(of_row, design.y / unit)
    within = float(((design.y / unit - (total / n)[of_row]) ** 2).sum())

    values = np.hstack([term.Z.values[first] @ term.basis for term in design.effects])
    groupings = [term.grouping for term in design.effects for _ in term.names]
    bounds = np.cumsum([0, *(len(grouping.levels) for grouping in groupings)])
    columns = np.column_stack([grouping.codes[first] for grouping in groupings]) + bounds[:-1]
    starts = np.arange(len(first) + 1) * len(groupings)
    Z = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(first), bounds[-1]))
    X = rows.X[first] @ design.basis
    return Cells(of_row, n, total, within, rows.offset[first] / unit, X, Z, bounds, unit)
