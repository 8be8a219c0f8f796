"""Centring, polynomials and splines in formulas. New rows get the fitted rows' constants."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform

from ..arrays import Array
from ..checks import check_count
from .columns import as_floats

MOST_COLUMNS = 200  # for one curve, checked before they are made
CUBIC = 3

State = dict[str, Any]


def _check_size(name: str, value: Any, least: int = 1) -> None:
    check_count(name, int(value) if value == int(value) else value, least)
    if value > MOST_COLUMNS:
        raise ValueError(f"{name}={value} is past the limit of {MOST_COLUMNS}.")


def _from_formulaic(transform: Callable[..., Any]) -> Callable[..., Any]:
    """Hand a transform floats, and take back a Series, or a DataFrame if it makes columns."""

    @stateful_transform
    def applied(x: pd.Series, *args: Any, _state: State, **kwargs: Any) -> Any:
        made = transform(as_floats(x), *args, _state=_state, **kwargs)
        if isinstance(made, dict):
            return pd.DataFrame(dict(made), x.index)
        return pd.DataFrame(made, x.index) if made.ndim == 2 else pd.Series(made, x.index)

    return applied


def polynomial(x: Array, degree: int = 1, raw: bool = False, *, _state: State) -> Any:
    _check_size("degree", degree)
    if not (raw or _state) and degree >= (distinct := len(np.unique(x))):
        raise ValueError(f"The degree must be less than the {distinct} distinct values.")
    columns = np.asarray(TRANSFORMS["poly"](x, int(degree), bool(raw), _state=_state))
    return columns if raw else dict(enumerate(columns.T, 1))


def _knots(x: Array, df: Any, knots: Any, ends: Any, fewest: int) -> tuple[Array, Array]:
    """The inner knots and the two ends. A spline with no inner knots has `fewest` columns."""
    ends = np.array([x.min(), x.max()]) if ends is None else np.sort(ends)
    if df is None:
        return np.sort(np.ravel([] if knots is None else knots)), ends
    if knots is not None:
        raise ValueError("Give df or knots, not both.")
    _check_size("df", df, fewest)
    inside = x[(x >= ends[0]) & (x <= ends[1])]
    inner = np.quantile(inside, np.linspace(0, 1, int(df) - fewest + 2)[1:-1])
    for end in ends:  # R moves a knot that falls on an end an eighth of the way to the next.
        if (on_end := inner == end).any() and not on_end.all():
            others = inner[~on_end]
            inner[on_end] += (others[np.abs(others - end).argmin()] - end) / 8
    return inner, ends


def b_spline(
    x: Array,
    df: Any = None,
    knots: Any = None,
    degree: int = CUBIC,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    _state: State,
    include_intercept: bool = False,  # formulaic's names for the same things
    lower_bound: Any = None,
    upper_bound: Any = None,
    extrapolation: str = "extend",
) -> Any:
    _check_size("degree", degree)
    intercept = bool(intercept or include_intercept)
    if not _state:
        low = x.min() if lower_bound is None else lower_bound
        high = x.max() if upper_bound is None else upper_bound
        _state["own"] = _knots(x, df, knots, Boundary_knots or [low, high], degree + intercept)
    inner, ends = _state["own"]
    return TRANSFORMS["bs"](x, None, inner, degree, intercept, *ends, extrapolation, _state=_state)


def natural_spline(
    x: Array,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
    *,
    _state: State,
) -> dict[int, Array]:
    """The combinations of cubic B-splines that have no curvature at the ends, and are straight
    beyond them."""
    from scipy.interpolate import BSpline

    if not _state:
        _state["knots"] = _knots(x, df, knots, Boundary_knots, 1 + bool(intercept))
    inner, ends = _state["knots"]
    if not (ends[0] < ends[1] and ((ends[0] < inner) & (inner < ends[1])).all()):
        raise ValueError(f"The knots must lie strictly between {ends[0]:g} and {ends[1]:g}.")
    every_knot = np.sort([*inner, *np.repeat(ends, CUBIC + 1)])
    splines = BSpline(every_knot, np.eye(len(inner) + CUBIC + 1)[:, int(not intercept) :], CUBIC)
    straight = np.linalg.qr(splines(ends, 2).T, mode="complete").Q[:, 2:]
    nearest = x.clip(*ends)
    values = splines(nearest) + (x - nearest)[:, None] * splines(nearest, 1)
    return dict(enumerate((values @ straight).T, 1))


_TRANSFORMS: dict[str, Any] = {"poly": polynomial, "bs": b_spline, "ns": natural_spline}
_TRANSFORMS |= {n: TRANSFORMS[n] for n in ("center", "scale", "standardize", "cr", "cs", "cc")}
FUNCTIONS = {name: _from_formulaic(transform) for name, transform in _TRANSFORMS.items()}
