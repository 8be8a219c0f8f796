"""The `time` column as `gee` and `gls` read it: lags for AR(1), and occasions if unstructured."""

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import check_choice
from ..design import Design, columns
from .cluster_blocks import rows_by_cluster

CORRELATIONS = ("independence", "exchangeable", "ar1", "unstructured")
TIME_DIGITS = 13  # so that 0.1 * 3 and 0.3 are one occasion
GAP_DIGITS = 8  # so that 4.1 - 3.1 is a whole number
LONGEST_GRID = 20  # mean steps between visits; past it, alpha for one step is too close to 1
MAX_OCCASIONS = 50  # which have 1,225 correlations


def check_request(correlation: str, cluster: str | None, time: str | None) -> None:
    check_choice("correlation", correlation, CORRELATIONS)
    if cluster is None:
        raise ValueError("cluster= must name the column that says which rows belong together.")
    if correlation in ("ar1", "unstructured") and time is None:
        raise ValueError(f"correlation={correlation!r} needs time=, the column of visit times.")


def time_column(design: Design, name: str) -> pd.Series:
    column = pd.Series(design.time, name=name)
    if column.dtype == float and column.any():
        return column.round(max(TIME_DIGITS - int(np.log10(column.abs().max())), 0))
    return column


def read_times(design: Design, name: str) -> Array:
    """Each row's time, as a number."""
    column = time_column(design, name)
    time = columns.as_numbers(column)
    _check_repeats(design, column, time)
    return time


def read_occasions(design: Design, name: str) -> pd.Categorical:
    """Each row's occasion, which may be a number or a label."""
    column = time_column(design, name)
    occasions = columns.as_labels(column)
    _check_repeats(design, column, occasions.codes.astype(int))
    if len(occasions.categories) > MAX_OCCASIONS:
        raise ValueError(
            f"Column {name!r} has {len(occasions.categories)} distinct occasions. The limit for an "
            f"unstructured correlation is {MAX_OCCASIONS} occasions. Group the times into visits, "
            "or use correlation='ar1' or 'exchangeable'."
        )
    return occasions


def _check_repeats(design: Design, column: pd.Series, time: Array) -> None:
    grouping = design.cluster
    order = rows_by_cluster(grouping.codes, time)
    repeated = (np.diff(time[order]) == 0) & (np.diff(grouping.codes[order]) == 0)
    if repeated.any():
        row = order[1:][repeated][0]
        raise ValueError(
            f"Column {column.name!r} has the repeated time {column.iloc[row]} where "
            f"{grouping.name} = {grouping.levels[grouping.codes[row]]}. Remove duplicate rows, "
            "check that cluster ids are not reused, or use correlation='exchangeable'."
        )


def typical_gap(gaps: Array) -> tuple[float, bool]:
    """The unit that AR(1) works in, whatever the units of time, and whether alpha may be negative.

    A negative alpha has a meaning only if every lag is a whole number, and shows itself only if
    some are odd. The gaps are then whole multiples of the unit, but for rounding error.
    """
    steps, least = np.round(gaps / gaps.min(), GAP_DIGITS), np.round(gaps.min(), GAP_DIGITS)
    signed = (steps == np.round(steps)).all() and steps.mean() < LONGEST_GRID and least % 2 == 1
    return float(least if signed else np.median(gaps)), bool(signed)


def by_pair(matrix: Array, occasions: pd.Index) -> pd.Series:
    """The correlations above the diagonal, as a fit reports them."""
    j, k = np.triu_indices(len(occasions), 1)
    index = pd.MultiIndex.from_arrays([occasions[j], occasions[k]], names=["first", "second"])
    return pd.Series(matrix[j, k], index=index, name="alpha")
