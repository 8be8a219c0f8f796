"""Data frames of any library, and their columns, in the few types that the rest can rely on."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api import types

from ..errors import listing

# What pandas infers that a column of objects holds, and the type that stands for it.
NATURAL_TYPES: dict[str, Any] = {
    **dict.fromkeys(("floating", "mixed-integer-float", "decimal", "empty"), "Float64"),
    "boolean": "boolean",
}


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas DataFrame, from that, a polars or Arrow table, or a dict of columns."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return pd.DataFrame(data)
    table = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise ValueError(
            "The data must be a pandas DataFrame, a polars DataFrame or an Arrow table, "
            f"not {type(data).__name__}."
        )
    # Column by column, because polars needs pyarrow to convert a whole table.
    return pd.DataFrame({name: _converted(table[name]) for name in table.columns})


def _converted(column: Any) -> Any:
    is_arrow = column.implementation.is_pyarrow()
    if column.dtype == nw.Enum:
        return pd.Categorical(column.to_list(), list(column.dtype.categories))
    if column.dtype == nw.Categorical and is_arrow:
        return pd.Categorical(
            column.to_list(), column.cat.get_categories().unique(maintain_order=True)
        )
    if column.dtype.is_numeric() and not column.null_count():
        return column.to_numpy()
    values = pd.Series(column.to_list(), dtype=object)
    return values.astype("category") if column.dtype == nw.Categorical else values


def column_names(data: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, data.columns))


def no_such_column(name: str, known: Iterable[str]) -> ValueError:
    folded = {column.strip().casefold(): column for column in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f"Did you mean {folded[close[0]]!r}? " if close else ""
    return ValueError(
        f"The data have no column {name!r}. {hint}The columns are {listing(known, 12)}; "
        "if those look wrong, check the file's separator and header row."
    )


def find_column(data: pd.DataFrame, name: Any) -> pd.Series:
    """The column with this name; a column named by the number 2019 answers to '2019' too."""
    if not isinstance(name, str | int):
        raise ValueError(f"Name a column of the data with a string, not {type(name).__name__}.")
    names, name = column_names(data), str(name)
    if name not in names:
        raise no_such_column(name, names)
    if names.count(name) > 1:
        raise ValueError(
            f"The data have several columns named {name!r}. Rename or drop all but one."
        )
    return with_natural_type(data[data.columns[names.index(name)]])


def with_natural_type(column: pd.Series) -> pd.Series:
    """Give numbers, booleans, dates and categories one type each, however they were stored."""
    if isinstance(column.dtype, pd.ArrowDtype):
        converted = _converted(nw.from_native(column.array.__arrow_array__(), series_only=True))  # type: ignore[attr-defined]
        column = pd.Series(converted, name=column.name).set_axis(column.index)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype != object:
        return column
    kind = types.infer_dtype(present := column.dropna())
    if kind in ("date", "datetime", "datetime64"):
        return pd.to_datetime(column, utc=getattr(present.iloc[0], "tzinfo", None) is not None)
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(column)
    if kind == "time":
        return pd.to_timedelta(column.map(str, na_action="ignore"))
    if kind == "integer":  # Ids may be too long for a float to tell apart.
        return column.astype("Int64") if present.abs().max() < 2**63 else column
    return column.astype(NATURAL_TYPES[kind]) if kind in NATURAL_TYPES else column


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
    usable = all(isinstance(name, str) and name for name in names) and len(set(names)) > 1
    plain = [pd.Series(values).reset_index(drop=True) for values in vectors.values()]
    table = pd.DataFrame(dict(zip(names if usable else vectors, plain, strict=True)))
    return table.set_axis(indexes[0]) if indexes else table
