"""Single columns as people bring them, turned into numbers or labels, or refused by name."""

import difflib
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .common import Array, listing
from .families import Family

MAX_TEXT_LEVELS = 100
MAX_NUMBERED_LEVELS = 12
NUMBER_LIKE = re.compile(r"""[-+−–(<>~'"=$€£\s]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-%$€£)*"\s]*""")
WITH_UNIT = re.compile(r"\s*-?\d[\d.,]*\s*[^\d\s]{1,8}\s*")
MISSING_MARKS = {"?", ".", "--", "n/a", "n.a.", "na", "nan", "null", "<na>", "#n/a", "#value!"}
YES, NO = {"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"}


def find_column(data: pd.DataFrame, name: Any) -> pd.Series:
    """The column with this name."""
    if not isinstance(data, pd.DataFrame):
        raise ValueError(f"The data must be a pandas DataFrame, not {type(data).__name__}.")
    if not isinstance(name, str):
        raise ValueError(f"Name a column of the data with a string, not {type(name).__name__}.")
    if name not in data.columns:
        known = [str(column) for column in data.columns]
        folded = {column.strip().casefold(): column for column in known}
        close = difflib.get_close_matches(name.casefold(), folded, n=1)
        hint = f"Did you mean {folded[close[0]]!r}? " if close else ""
        raise ValueError(
            f"The data have no column {name!r}. {hint}The columns are {listing(known, 12)}; "
            "if those look wrong, check the file's separator and header row."
        )
    column = data[name]
    if isinstance(column, pd.DataFrame):
        raise ValueError(
            f"The data have several columns named {name!r}. Rename or drop all but one."
        )
    return column


def _with_natural_type(column: pd.Series) -> pd.Series:
    """Give a numeric type to an object column that holds only numbers or only booleans."""
    kinds = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    if column.dtype == object and types.infer_dtype(present := column.dropna()) in kinds:
        values = np.full(len(column), np.nan)
        values[column.notna().to_numpy()] = present.to_numpy(dtype=float)
        return pd.Series(values, index=column.index, name=column.name)
    return column


def _is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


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


def _refuse_dates(column: pd.Series) -> None:
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        raise ValueError(
            f"Column {column.name!r} holds dates or durations. Convert it to a number in the "
            "unit you want, such as (date - date.min()).dt.days."
        )


def as_numbers(column: pd.Series) -> Array:
    """Finite floats, with NaN where a value is missing."""
    _refuse_dates(column)
    column = _with_natural_type(column.astype(object) if _is_categorical(column) else column)
    if not types.is_numeric_dtype(column.dtype) or column.dtype.kind == "c":
        raise _not_numbers(column)
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        rows = listing(column.index[np.isinf(values)])
        raise ValueError(
            f"Column {column.name!r} has infinite values, at index {rows}. "
            "Correct them or mark them as missing."
        )
    return values


def _folded(label: object) -> str:
    """Without case, spare or invisible spaces, or the two ways of encoding an accent."""
    visible = unicodedata.normalize("NFC", str(label)).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(visible.split()).casefold()


def as_labels(column: pd.Series) -> pd.Categorical:
    """Labels in sorted order; a column that is already categorical is taken as given."""
    if _is_categorical(column):
        return column.array  # type: ignore[return-value]
    codes, levels = pd.factorize(column, sort=True)
    if levels.dtype.kind == "f":
        as_numbers(column)
        # One missing value is enough for pandas to read whole numbers as floats.
        if (levels == np.round(levels)).all() and (np.abs(levels) < 2**53).all():
            levels = levels.astype("int64")
    labels = pd.Categorical.from_codes(codes, levels, validate=False)
    if levels.dtype.kind in "iufbmM":
        return labels
    folded = pd.Index([_folded(level) for level in levels])
    blank = folded == ""
    marks = folded.isin(MISSING_MARKS if "+" in folded else MISSING_MARKS | {"-"})
    as_given = "If they are real labels, convert the column with .astype('category')."
    if marks.any():
        raise ValueError(
            f"Column {column.name!r} has labels that look like missing values: "
            f"{listing(levels[marks])}. Replace them with NaN. {as_given}"
        )
    clash = folded.duplicated(keep=False) & ~blank
    if clash.any():
        raise ValueError(
            f"Column {column.name!r} has labels that differ only in case, spaces or type: "
            f"{listing(levels[clash][folded[clash].argsort()], 8)}. Make them agree, for "
            f"instance with .astype(str).str.strip().str.lower(). {as_given}"
        )
    return labels.remove_categories(levels[blank]) if blank.any() else labels


def as_predictor(column: pd.Series, in_arithmetic: bool) -> Array | pd.Categorical:
    """Numbers or labels, whichever the column holds; text that may be numbers is refused."""
    _refuse_dates(column)
    column = _with_natural_type(column)
    if _is_categorical(column):
        return as_labels(column)
    if types.is_numeric_dtype(column.dtype):
        return as_numbers(column)
    distinct = [text for value in column.dropna().unique() if (text := str(value)).strip()]
    few = len(distinct) <= MAX_NUMBERED_LEVELS
    if few and not in_arithmetic and all(text.isdecimal() for text in distinct):
        return as_labels(column)  # Only a deliberate astype(str) gives such a column.
    remedy = f" If it holds labels, write C({column.name}) in the formula."
    numbers = sum(
        bool(NUMBER_LIKE.fullmatch(text) or (not few and WITH_UNIT.fullmatch(text)))
        for text in distinct
    )
    if 2 * numbers >= len(distinct) > 0:
        raise _not_numbers(column, remedy)
    if len(distinct) > MAX_TEXT_LEVELS:
        raise ValueError(
            f"Column {column.name!r} is text with {len(distinct)} different values, such as "
            f"{listing(distinct[:3])}. Convert it to numbers.{remedy}"
        )
    return as_labels(column)


def as_response(column: pd.Series, family: Family) -> tuple[Array, str | None]:
    """The response as numbers and, for a yes-or-no response, the level that counts as success."""
    if family.name != "binomial":
        return as_numbers(column), None
    if types.infer_dtype(column.dropna() if column.dtype == object else column) == "boolean":
        return as_numbers(column), "True"
    if types.is_numeric_dtype(_with_natural_type(column).dtype):
        return as_numbers(column), "1"
    labels = without_unused(as_labels(column))
    if labels.categories.dtype.kind in "iuf":
        return as_numbers(column), "1"
    folded = [_folded(level) for level in labels.categories]
    if len(folded) == 2 or (len(folded) == 1 and folded[0] in YES | NO):
        success = [level in YES for level in folded]
        if sum(success) != 1 and len(folded) == 2:
            success = [False, True]
        name = str(labels.categories[success.index(True)]) if any(success) else None
        return np.append(np.array(success, dtype=float), np.nan)[labels.codes], name
    if 2 * sum(bool(NUMBER_LIKE.fullmatch(level)) for level in folded) > len(folded):
        return as_numbers(column), None
    raise ValueError(
        f"A binary response needs two levels, but column {column.name!r} has "
        f"{listing(labels.categories)}. Recode it as 0 and 1."
    )


def without_unused(labels: pd.Categorical) -> pd.Categorical:
    used = (
        np.bincount(labels.codes.astype(np.intp) + 1, minlength=len(labels.categories) + 1)[1:] > 0
    )
    if used.all():
        return labels
    codes = np.append(np.cumsum(used) - 1, -1)[labels.codes]
    return pd.Categorical.from_codes(codes, labels.categories[used], validate=False)


def as_known_labels(column: pd.Series, known: pd.Index, remedy: str = "") -> pd.Categorical:
    """New labels, coded as the fitted ones were. The number 95 matches the label '95'."""
    labels = without_unused(as_labels(column))
    position = known.get_indexer(labels.categories)
    if (position < 0).any() and (spelt := known.astype(str)).is_unique:
        position = np.where(
            position < 0, spelt.get_indexer(labels.categories.astype(str)), position
        )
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


def check_response(name: str, y: Array, trials: Array | None, family: Family) -> None:
    """Refuse values that the family cannot produce."""
    if family.name in ("poisson", "negbin"):
        check_counts(name, y, "For a rate, model the count and add offset(log(exposure)).")
    elif trials is not None:
        check_counts(name, y, "Give the number of successes, not their proportion.")
        if (y > trials).any():
            raise ValueError(
                f"Column {name!r} has more successes than trials in {(y > trials).sum()} rows. "
                "trials= must name the total of successes and failures."
            )
    elif family.name == "binomial" and (bad := (y != 0) & (y != 1)).any():
        raise ValueError(
            f"A binary response must be 0 or 1, but column {name!r} has "
            f"{listing(np.unique(y[bad]))}. Recode it or, if it counts successes, name the "
            "column of totals in trials=."
        )


def as_table(**vectors: Any) -> pd.DataFrame:
    """Arguments of equal length as columns, under their own names if they are named Series."""
    for argument, values in vectors.items():
        if np.ndim(values) != 1:
            raise ValueError(f"{argument} must be a one-dimensional sequence, such as a column.")
    lengths = {argument: len(values) for argument, values in vectors.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(
            f"The arguments must have the same length, but their lengths are {lengths}."
        )
    indexes = [values.index for values in vectors.values() if isinstance(values, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise ValueError(
            f"{' and '.join(vectors)} have different indexes, so it is unclear which values belong "
            "together. Take both from one DataFrame, or pass arrays."
        )
    names = [getattr(values, "name", None) for values in vectors.values()]
    usable = all(isinstance(n, str) and n and "`" not in n for n in names) and len(set(names)) > 1
    plain = [pd.Series(values).reset_index(drop=True) for values in vectors.values()]
    table = pd.DataFrame(dict(zip(names if usable else vectors, plain, strict=True)))
    return table.set_axis(indexes[0]) if indexes else table
