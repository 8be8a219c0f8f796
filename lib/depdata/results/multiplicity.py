"""Intervals and P-values that hold for a whole family of comparisons at once."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from ..arrays import Array
from ..checks import check_choice

ADJUSTMENTS = ("tukey", "sidak", "bonferroni", "holm", "none")
RANGES = np.linspace(0, 12, 241)  # no range of standard normals is larger, to 1e-13
SCORES = np.linspace(-8, 8, 321)  # normal scores of the estimated SD, for the trapezoid rule
KNOWN_SD = 1e9  # degrees of freedom that stand for infinity


def adjusted(
    table: pd.DataFrame, df: Array, level: float, method: str | None, k: int, n_families: int
) -> pd.DataFrame:
    """Adjust a table of Wald tests among k means. Each family is every `n_families`-th row."""
    m, p = len(table) // n_families, table["p_value"].to_numpy()
    has_all_pairs = m == k * (k - 1) // 2
    method = ("tukey" if has_all_pairs else "sidak") if method is None else method
    check_choice("adjust", method, ADJUSTMENTS)
    if method == "tukey" and not has_all_pairs:
        raise ValueError(
            "adjust='tukey' is for all pairs. With a reference, use 'sidak' or 'holm'."
        )
    if method == "none" or m == 1:
        return table
    reach, bonferroni = -special.stdtrit(df, (1 - level) / (2 * m)), np.minimum(m * p, 1)
    if method == "bonferroni":
        p = bonferroni
    elif method == "holm":  # It has no intervals of its own, so it keeps Bonferroni's.
        p = np.apply_along_axis(_holm, 0, p.reshape(m, n_families)).ravel()
    elif method == "sidak":
        reach = -special.stdtrit(df, (1 - level ** (1 / m)) / 2)
        p = -special.expm1(m * special.log1p(-p))
    else:
        t = (table["estimate"] / table["se"]).abs().fillna(0).to_numpy()
        tukey, reach = _tukey(t, df, level, k, reach)
        p = np.clip(tukey, p, bonferroni)  # The bounds are the more accurate far in the tail.
    estimate, margin = table["estimate"], reach * table["se"]
    return table.assign(lower=estimate - margin, upper=estimate + margin, p_value=p)


def _holm(p: Array) -> Array:
    order = np.argsort(p)
    stepped = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def _tukey(t: Array, df: Array, level: float, k: int, beyond: Array) -> tuple[Array, Array]:
    """P-values and critical values of the largest t among all pairs of k means.

    SciPy takes a tenth of a second for each quantile, and each pair has its own degrees of freedom.
    So we take its answer for a known SD, and average that over the estimated one.
    """
    from scipy.optimize import brentq

    weights = special.softmax(-(SCORES**2) / 2)

    def tail(t: float, sd: Array, less: float = 0) -> float:
        ranges = np.minimum(np.sqrt(2) * t * sd, RANGES[-1])
        return float(weights @ _range_tail(k)(ranges)) - less

    p, critical = np.empty((2, len(t)))
    for i, nu in enumerate(np.minimum(df, KNOWN_SD)):
        sd = np.sqrt(special.chdtri(nu, special.ndtr(SCORES)) / nu)
        p[i], critical[i] = tail(t[i], sd), brentq(tail, 0, 2 * beyond[i], (sd, 1 - level))
    return p, critical


@cache
def _range_tail(k: int) -> Callable[[Array], Array]:
    from scipy.interpolate import CubicSpline
    from scipy.stats import studentized_range

    return CubicSpline(RANGES, studentized_range.sf(RANGES, k, np.inf))
