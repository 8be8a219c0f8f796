"""Single columns as people bring them, turned into numbers or labels, or refused by name."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ..arrays import Array
from ..errors import listing
from .frames import with_natural_type

MAX_TEXT_LEVELS = 100  # more than this is seldom a factor, and makes a huge model
FEW_LEVELS = 12  # up to this many codes, such as '1' or '10 mg', are taken as labels
BAND = re.compile(r"[<>≤≥]=?\s*\d[\d.,]*|\d[\d.,]*\s*(\+|[-–]\s*\d[\d.,]*)|[(\[].+,.+[)\]]")
MISSING_MARKS = {"?", ".", "--", "n/a", "n.a.", "na", "nan", "null", "<na>", "#n/a", "#value!"}


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_logical(column: pd.Series) -> bool:
    return column.dtype.kind == "b"


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind in "mM"


def is_text(column: pd.Series) -> bool:
    return not (is_categorical(column) or is_date(column) or types.is_numeric_dtype(column.dtype))


def _not_numbers(column: pd.Series, remedy: str = "") -> ValueError:
    distinct = pd.Series(column.dropna().unique(), dtype=object)
    offending = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    found = (
        f"has values that are not numbers: {listing(offending)}. Correct them or mark them as "
        "missing (read_csv takes decimal=, thousands= and na_values=)"
        if len(offending)
        else f"holds numbers as text, such as {listing(distinct[:3])}. Use pd.to_numeric on it"
    )
    return ValueError(f"Column {column.name!r} {found}.{remedy}")


def as_floats(column: pd.Series) -> Array:
    """Floats, with NaN where a value is missing. Numbered categories give their numbers."""
    column = with_natural_type(column.astype(object) if is_categorical(column) else column)
    if is_date(column):
        raise ValueError(
            f"Column {column.name!r} holds dates or durations. Convert it to a number in the "
            "unit you want, such as (date - date.min()).dt.days."
        )
    if is_text(column) or column.dtype.kind == "c":
        raise _not_numbers(column)
    return column.to_numpy(dtype=float, na_value=np.nan)


def as_numbers(column: pd.Series) -> Array:
    """The same, refusing infinite values."""
    values = as_floats(column)
    if np.isinf(values).any():
        rows = listing(column.index[np.isinf(values)])
        raise ValueError(
            f"Column {column.name!r} has infinite values, at index {rows}. "
            "Correct them or mark them as missing."
        )
    return values


def folded(label: object) -> str:
    """A label as a reader sees it, whatever its case, spacing or encoding."""
    spaced = " ".join(unicodedata.normalize("NFC", str(label)).split()).casefold()
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))


def as_labels(column: pd.Series) -> pd.Categorical:
    """Labels in sorted order; a column that is already categorical is taken as given."""
    if is_categorical(column):
        return column.array  # type: ignore[return-value]
    codes, levels = pd.factorize(column, sort=True)
    if levels.dtype.kind == "f":
        as_numbers(column)
        # One missing value is enough for pandas to read whole numbers as floats.
        if (levels == np.round(levels)).all() and (np.abs(levels) < 2**53).all():
            levels = levels.astype("int64")
    labels = pd.Categorical.from_codes(codes, levels, validate=False)
    if not is_text(column):
        return labels
    seen = pd.Index([folded(level) for level in levels])
    blank = seen == ""
    marks = seen.isin(MISSING_MARKS if "+" in seen else MISSING_MARKS | {"-"})
    as_given = "If they are real labels, convert the column with .astype('category')."
    if marks.any():
        raise ValueError(
            f"Column {column.name!r} has labels that look like missing values: "
            f"{listing(levels[marks])}. Replace them with NaN. {as_given}"
        )
    clash = seen.duplicated(keep=False) & ~blank
    if clash.any():
        raise ValueError(
            f"Column {column.name!r} has labels that differ only in case, spaces or type: "
            f"{listing(levels[clash][seen[clash].argsort()], 8)}. Make them agree, for "
            f"instance with .astype(str).str.strip().str.lower(). {as_given}"
        )
    return labels.remove_categories(levels[blank]) if blank.any() else labels


def as_predictor(column: pd.Series) -> Array | pd.Categorical:
    """Numbers or labels, whichever the column holds; text that may be numbers is refused."""
    if is_categorical(column):
        return as_labels(column)
    if not is_text(column):
        return as_numbers(column)
    distinct = [text for value in column.dropna().unique() if (text := str(value).strip())]
    remedy = f" If it holds labels, write factor({column.name}) in the formula."
    if may_be_numbers(distinct):
        raise _not_numbers(column, remedy)
    if len(distinct) > MAX_TEXT_LEVELS:
        raise ValueError(
            f"Column {column.name!r} is text with {len(distinct)} different values, such as "
            f"{listing(distinct[:3])}. Convert it to numbers.{remedy}"
        )
    return as_labels(column)


def may_be_numbers(distinct: list[str]) -> bool:
    """Whether half or more of some different texts are numbers, however they were written."""
    few, unbanded = len(distinct) <= FEW_LEVELS, [t for t in distinct if not BAND.fullmatch(t)]
    if few and all(text.isdecimal() for text in unbanded):
        # Codes, or counts that end in a band such as '3+'. With '<5', '17', '40' they are readings.
        counts = [int(text) for text in unbanded]
        return 1 < len(counts) < len(distinct) and max(counts) - min(counts) > FEW_LEVELS
    number = r"\W*\d[\W\d]*([eE][-+]?\d+)?" if few else r"\W*\d[\W\d]*\D*|.*\d[eE][-+]?\d+"
    return 2 * sum(bool(re.fullmatch(number, text)) for text in unbanded) >= len(distinct)


def without_unused(labels: pd.Categorical) -> pd.Categorical:
    counts = np.bincount(labels.codes.astype(np.intp) + 1, minlength=len(labels.categories) + 1)
    used = counts[1:] > 0
    if used.all():
        return labels
    codes = np.append(np.cumsum(used) - 1, -1)[labels.codes]
    return pd.Categorical.from_codes(codes, labels.categories[used], validate=False)


def positions(wanted: Any, levels: pd.Index) -> Array:
    """Where each label is among the levels, or -1. The number 95 matches the label '95'."""
    found = levels.get_indexer(pd.Index(wanted, tupleize_cols=False))
    if (found < 0).any():
        spelt = {str(level): at for at, level in enumerate(levels)}
        spelt |= {text: at for at, text in enumerate(levels.astype(str))}
        found = np.where(found < 0, [spelt.get(str(label), -1) for label in wanted], found)
    return found


def as_known_labels(column: pd.Series, known: pd.Index, remedy: str = "") -> pd.Categorical:
    """New labels, coded as the fitted ones were."""
    labels = without_unused(as_labels(column))
    position = positions(labels.categories, known)
    if (position < 0).any():
        raise ValueError(
            f"Column {column.name!r} has levels that the model was not fitted to: "
            f"{listing(labels.categories[position < 0])}. It knows {listing(known)}.{remedy}"
        )
    return pd.Categorical.from_codes(np.append(position, -1)[labels.codes], known, validate=False)


def check_counts(name: object, values: Array, remedy: str) -> None:
    bad = (values < 0) | (values != np.floor(values))
    if bad.any():
        raise ValueError(
            f"Column {name!r} must hold whole numbers of 0 or more, but has "
            f"{listing(np.unique(values[bad]))}. {remedy}"
        )
