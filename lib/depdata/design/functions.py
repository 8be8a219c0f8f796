"""The functions and constants that a formula may use: R's, and formulaic's own.

Each takes and returns pandas Series, or single values. Rows with a missing argument never reach
it, unless it is in `SEES_MISSING`. One with a `_state` keeps there what it learns from the data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform
from scipy import special

from ..errors import listing
from . import curves
from .columns import as_floats, as_known_labels, as_labels, is_categorical, is_text, positions

CONTRASTS = ("Treatment", "Sum", "Helmert", "Poly", "Diff")
LONGEST_SEQUENCE = 100_000


@dataclass(frozen=True)
class Coded:
    """Labels, with contrasts other than the default."""

    labels: pd.Series
    contrasts: Any


def number(x: Any) -> Any:
    """For arithmetic, in which true counts as one."""
    if isinstance(x, pd.Series):
        return x if x.dtype == float else pd.Series(as_floats(x), x.index, name=x.name)
    return np.asarray(x, dtype=float)[()]


def logical(x: Any) -> Any:
    if not isinstance(x, pd.Series):
        return pd.NA if pd.isna(x) else bool(number(x))
    return (number(x) != 0).astype("boolean").mask(x.isna())


def _of_numbers(function: Callable[..., Any], most: int = 1) -> Callable[..., Any]:
    def applied(*values: Any) -> Any:
        if len(values) > most:  # NumPy would write its result into the extra one.
            raise ValueError(f"The function takes {most} argument, not {len(values)}.")
        return function(*map(number, values))

    return applied


def _summary(method: str) -> Callable[..., Any]:
    def summary(x: Any, *, na_rm: bool = True) -> Any:
        x = x if isinstance(x, pd.Series) else pd.Series(x)
        return getattr(x if x.dtype.kind in "mM" else number(x), method)(skipna=bool(na_rm))

    return summary


def quantile(x: pd.Series, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return (np.nanquantile if na_rm else np.quantile)(number(x), probs).tolist()


def concatenate(*values: Any) -> list[Any]:
    return [item for value in values for item in (value if np.ndim(value) else [value])]


def sequence(start: float, to: float, by: Any = None, *, length_out: Any = None) -> list[Any]:
    by = by or (np.sign(to - start) or 1 if length_out is None else (to - start) / (length_out - 1))
    if not 0 <= (steps := (to - start) / by + 1e-10) <= LONGEST_SEQUENCE:
        raise ValueError(f"A sequence may have 1 to {LONGEST_SEQUENCE:,} values.")
    return (start + by * np.arange(int(steps) + 1)).tolist()


def ifelse(test: Any, yes: Any, no: Any) -> pd.Series:
    test = logical(test)
    yes, no = (pd.Series(value, test.index).astype(object) for value in (yes, no))
    chosen = yes.where(test.fillna(False), no).mask(test.isna())
    is_mixed = pd.api.types.infer_dtype(chosen.dropna()) == "mixed-integer"  # booleans and numbers
    return chosen.map(lambda v: 1 * v, na_action="ignore") if is_mixed else chosen


def _labelled(x: pd.Series, codes: Any, levels: Any) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(codes, levels), x.index, name=x.name)


@stateful_transform
def factor(
    x: pd.Series, levels: Any = None, labels: Any = None, *, _state: dict[str, Any]
) -> pd.Series:
    if x.dtype.kind == "f":  # As in R, 0.1 * 3 and 0.3 are one level.
        x = x.map({value: float(f"{value:.15g}") for value in x.unique() if value % 1}).fillna(x)
    found = as_labels(x)
    if "levels" not in _state:
        given = found.remove_unused_categories().categories
        _state["levels"] = given if levels is None else pd.Index(concatenate(levels))
        if (absent := positions(given, _state["levels"]) < 0).any():
            raise ValueError(f"The levels leave out {listing(given[absent])}.")
    known = _state["levels"]
    codes = as_known_labels(pd.Series(found, name=x.name), known).codes
    if labels is None:
        return _labelled(x, codes, known)
    if len(labels := concatenate(labels)) != len(known):
        raise ValueError(f"There are {len(labels)} labels for {len(known)} levels.")
    merged, distinct = pd.factorize(pd.Index(labels))
    return _labelled(x, merged[codes], distinct)


@stateful_transform
def with_contrasts(
    x: pd.Series, contrasts: Any = None, *, levels: Any = None, _state: dict[str, Any]
) -> Any:
    labels = factor(x, levels, _state=_state)
    if contrasts is None:
        return labels
    if isinstance(contrasts, list | dict | np.ndarray):
        contrasts = TRANSFORMS["contr"].custom(contrasts)
    return Coded(labels, contrasts() if isinstance(contrasts, type) else contrasts)


@stateful_transform
def ordered(x: pd.Series, *args: Any, _state: dict[str, Any], **kwargs: Any) -> Coded:
    return Coded(factor(x, *args, _state=_state, **kwargs), TRANSFORMS["Poly"]())


@stateful_transform
def any_factor(x: pd.Series, *args: Any, _state: dict[str, Any], **kwargs: Any) -> Any:
    return (ordered if kwargs.pop("ordered", False) else factor)(x, *args, _state=_state, **kwargs)


@stateful_transform
def relevel(x: pd.Series, ref: Any, *, _state: dict[str, Any]) -> pd.Series:
    """As in R, a number that can be a position among the levels is taken as one."""
    labels = x if is_categorical(x) else factor(x, _state=_state)
    levels = labels.cat.categories
    is_position = type(ref) in (int, float) and ref in range(1, len(levels) + 1)
    first = int(ref) - 1 if is_position else positions([ref], levels)[0]
    if first < 0:
        raise ValueError(f"{ref!r} is not among the levels {listing(levels)}.")
    return labels.cat.reorder_categories([levels[first], *levels.delete(first)])


@stateful_transform
def interaction(*parts: pd.Series, drop: bool = True, sep: str = ".", _state: Any) -> pd.Series:
    """Combinations that never occur are dropped, as all unused levels are."""
    factors = [factor(x, _state=_state.setdefault(k, {})) for k, x in enumerate(parts)]
    codes, found = pd.MultiIndex.from_arrays([f.cat.codes for f in factors[::-1]]).factorize(True)
    names = [
        sep.join(str(f.cat.categories[code]) for f, code in zip(factors, row[::-1], strict=True))
        for row in found
    ]
    return _labelled(parts[0], codes, names)


@stateful_transform
def cut(
    x: pd.Series,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    *,
    _state: dict[str, Any],
) -> pd.Series:
    x = number(x)
    if "edges" not in _state and np.ndim(breaks) == 0:
        margin, edges = (
            np.ptp(x) / 1000,
            np.array(sequence(x.min(), x.max(), length_out=breaks + 1)),
        )
        _state["edges"] = [edges[0] - margin, *edges[1:-1], edges[-1] + margin]
    edges = _state.setdefault("edges", sorted(concatenate(breaks)))
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    if include_lowest:
        codes[x == edges[0]], codes[x == edges[-1]] = 0, len(edges) - 2
    if (outside := (codes < 0) | (codes > len(edges) - 2)).any():
        raise ValueError(
            f"The intervals leave out {listing(np.unique(x[outside]))}. "
            "Widen the breaks, or add include.lowest = TRUE."
        )
    if labels is False:
        return pd.Series(codes + 1.0, x.index)
    brackets = "({:.6g},{:.6g}]" if right else "[{:.6g},{:.6g})"
    names = [brackets.format(low, high) for low, high in zip(edges, edges[1:], strict=False)]
    return factor(pd.Series(codes, x.index), range(len(names)), labels or names, _state={})


@stateful_transform
def group_mean(x: pd.Series, *groups: pd.Series, _state: dict[str, Any]) -> pd.Series:
    labels = interaction(*groups, _state=_state).astype(object)
    means = _state.setdefault("means", number(x).groupby(labels).mean())
    return labels.map(means)


def as_numeric(x: Any) -> Any:
    """As in R, a factor gives the positions of its levels, and text is read as numbers."""
    if isinstance(x, pd.Series) and is_categorical(x):
        return x.cat.codes + 1.0
    return number(pd.to_numeric(x) if isinstance(x, pd.Series) and is_text(x) else x)


def as_character(x: pd.Series) -> pd.Series:
    return pd.Series(as_labels(x).rename_categories(str), x.index, dtype=object)


def rounded(x: Any, digits: int = 0) -> Any:
    """R's rule: the nearer of the two neighbours, or the even one in an exact tie."""
    x, unit = number(x), 10.0**digits
    down, up = np.floor(x * unit), np.ceil(x * unit)
    excess = (x - down / unit) - (up / unit - x)
    return (down + (up - down) * ((excess > 0) | ((excess == 0) & (down % 2 == 1)))) / unit


def logarithm(x: Any, base: Any = None) -> Any:
    return np.log(number(x)) if base is None else np.log(number(x)) / np.log(number(base))


NUMPY_NAMES = "sqrt exp expm1 exp2 log1p log2 log10 abs sign floor trunc sin cos tan sinh cosh tanh"
ELEMENTWISE = {name: getattr(np, name) for name in NUMPY_NAMES.split()} | {
    "ceiling": np.ceil,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "atanh": np.arctanh,
    "exp10": special.exp10,
    "qlogis": special.logit,
    "plogis": special.expit,
    "qnorm": special.ndtri,
    "pnorm": special.ndtr,
}
SUMMARIES = {name: name for name in ("mean", "median", "var", "min", "max", "sum")} | {"sd": "std"}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_numbers(function) for name, function in ELEMENTWISE.items()},
    **{name: _summary(method) for name, method in SUMMARIES.items()},
    **{name: TRANSFORMS[name] for name in CONTRASTS},
    **curves.FUNCTIONS,
    "I": lambda x: x,
    "offset": lambda x: x,
    "log": logarithm,
    "round": rounded,
    "pmin": lambda *values: reduce(np.minimum, map(number, values)),
    "pmax": lambda *values: reduce(np.maximum, map(number, values)),
    "quantile": quantile,
    "rank": lambda x: number(x).rank(),
    "ave": group_mean,
    "c": concatenate,
    "seq": sequence,
    "ifelse": ifelse,
    "is.na": pd.isna,
    "factor": any_factor,
    "C": with_contrasts,
    "ordered": ordered,
    "as.ordered": ordered,
    "droplevels": factor,
    "relevel": relevel,
    "interaction": interaction,
    "cut": cut,
    "as.numeric": as_numeric,
    "as.double": as_numeric,
    "as.integer": lambda x: np.trunc(as_numeric(x)),
    "as.logical": logical,
    "as.character": as_character,
}
# R's functions, and pandas' and NumPy's, whose job is to say what a missing value gives.
SEES_MISSING = {"I", "is.na", "ifelse", "quantile", *SUMMARIES}
SEES_MISSING |= {"isna", "notna", "isnull", "notnull", "fillna", "isnan", "nan_to_num"}

CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("TRUE", "T", "True"), True),
    **dict.fromkeys(("FALSE", "F", "False"), False),
    **dict.fromkeys(("NULL", "None"), None),
    **{kind.__name__: kind for kind in (int, float, bool, str)},
    **{name: TRANSFORMS[name] for name in (*CONTRASTS, "contr")},
    **{name: getattr(TRANSFORMS["contr"], name) for name in ("sum", "helmert", "treatment")},
    "NA": np.nan,
    "Inf": np.inf,
    "pi": np.pi,
    "np": np,
}
