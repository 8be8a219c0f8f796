"""Which means are asked for, the rows that each one averages, and the pairs to compare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import check_choice
from ..design import Design, Rows, columns
from ..errors import listing

KINDS = ("marginal", "conditional", "typical")
FEW_VALUES = 25  # a numeric column with more is a measurement, not a set of occasions or doses
LONGEST_TABLE = 5000  # room for all pairs of 100 levels; more would take minutes


@dataclass(frozen=True)
class Grid:
    """Every combination of some columns' `values`. The `by` columns come first."""

    model: Design
    kind: str
    values: dict[str, list[Any]]
    by: list[str]
    listed: list[str]  # the other columns that were given a list of values

    @classmethod
    def of(cls, model: Design, by: Any, at: Any, kind: str) -> "Grid":
        check_choice("kind", kind, KINDS)
        if kind != "marginal" and not model.effects:
            raise ValueError(f"kind={kind!r} needs random effects. This fit's means are marginal.")
        if not isinstance(at := {} if at is None else at, Mapping | pd.Series):
            raise ValueError(f"Give at= as values by column, like {{'age': [8, 14]}}, not {at!r}.")
        by, at = list(map(str, _as_list(by))), {str(name): given for name, given in at.items()}
        if not by or len(set(by)) < len(by):
            raise ValueError("by must name one column, or several different ones.")
        known = model.source_names(clusters=kind == "conditional")
        if unknown := [name for name in [*by, *at] if name not in known]:
            raise ValueError(
                f"{listing(unknown)} is not among the columns that {kind} means depend on, "
                f"which are: {listing(known, 20) or 'none'}."
            )
        values = {
            name: _as_list(at[name]) if name in at else _levels(model, name) for name in [*by, *at]
        }
        for name, given in values.items():
            _check_values(model.sources[name], given)
        _check_length(prod(map(len, values.values())))
        listed = [name for name in at if name not in by and pd.api.types.is_list_like(at[name])]
        return cls(model, kind, values, by, listed)

    @property
    def index(self) -> pd.Index:
        return _product({name: self.values[name] for name in self.by + self.listed})

    @property
    def n_settings(self) -> int:
        return prod(len(self.values[name]) for name in self.listed)

    def cells(self) -> Iterator[tuple[Rows, Array]]:
        """For each mean, the distinct fitted rows with its values set, and the share of each."""
        model, clusters = self.model, self.kind == "conditional"
        others = [name for name in model.source_names(clusters) if name not in self.values]
        alike = np.zeros(len(model.y), dtype=int)
        if others:
            alike = model.sources.groupby(others, dropna=False, observed=True).ngroup().to_numpy()
        distinct = model.sources[others].iloc[np.unique(alike, return_index=True)[1]]
        shares = np.bincount(alike, model.shares)
        for setting in pd.MultiIndex.from_product(list(self.values.values())):
            data = distinct.copy()
            for name, value in zip(self.values, setting, strict=True):
                data[name] = value
            rows = model.new_rows(data, slopes=self.kind != "typical", clusters=clusters)
            if not rows.kept.all():
                raise ValueError(f"A term of the formula is missing at {listing(setting)}.")
            yield rows, shares

    def pairs(self, reference: Any, sign: str) -> pd.DataFrame:
        """Weights on the means: a row for each comparison and, within it, each setting."""
        levels = pd.MultiIndex.from_product([self.values[name] for name in self.by]).tolist()
        names, k = [", ".join(map(str, level)) for level in levels], len(levels)
        if k < 2:
            raise ValueError(f"A comparison needs two or more values of {listing(self.by)}.")
        if reference is None:
            pairs = [(first, second) for second in range(k) for first in range(second)]
        else:
            wanted = tuple(_as_list(reference))
            if wanted not in levels and str(reference) not in names:
                raise ValueError(f"reference must be one of {listing(names)}, not {reference!r}.")
            first = levels.index(wanted) if wanted in levels else names.index(str(reference))
            pairs = [(first, other) for other in range(k) if other != first]
        _check_length(len(pairs) * self.n_settings)
        first_of, second_of = np.eye(k)[np.transpose(pairs)]
        labels = [f"{names[second]} {sign} {names[first]}" for first, second in pairs]
        index = _product({name: self.values[name] for name in self.listed}, labels)
        return pd.DataFrame(np.kron(second_of - first_of, np.eye(self.n_settings)), index)


def _as_list(given: Any) -> list[Any]:
    return list(given) if pd.api.types.is_list_like(given) else [given]


def _check_values(column: pd.Series, given: list[Any]) -> None:
    is_flat = bool(given) and all(map(pd.api.types.is_scalar, given))
    if not is_flat or pd.isna(given).any() or len(set(given)) < len(given):
        raise ValueError(f"at= needs different values of {column.name!r}, with none missing.")
    if columns.is_text(column):  # A term such as I(arm == 'low') would accept a misspelt label.
        known = columns.as_labels(column).categories
        columns.as_known_labels(pd.Series(given, name=column.name), known)


def _levels(model: Design, name: str) -> list[Any]:
    column = model.sources[name]
    levels = columns.without_unused(columns.as_labels(column)).categories
    users = [v for v in model.variables.values() if name in v.expression.columns.values()]
    # A column that only groups the rows, or that the formula makes a factor, holds labels.
    is_factor = not users or any(
        len(levels) == len(v.levels) for v in users if v.levels is not None
    )
    if len(levels) > FEW_VALUES and not (is_factor or columns.is_text(column)):
        raise ValueError(
            f"Column {name!r} has {len(levels)} different values. Choose some, as in "
            f"at={{{name!r}: [{listing(levels[[0, -1]])}]}}."
        )
    return levels.tolist()


def _product(values: dict[str, list[Any]], comparisons: list[str] | None = None) -> pd.Index:
    named = [*([("comparison", comparisons)] if comparisons else []), *values.items()]
    index = pd.MultiIndex.from_product([v for _, v in named], names=[name for name, _ in named])
    return index if len(named) > 1 else index.get_level_values(0)


def _check_length(n_rows: int) -> None:
    if n_rows > LONGEST_TABLE:
        raise ValueError(
            f"The table would have {n_rows:,} rows, and the limit is {LONGEST_TABLE:,}. "
            "Choose fewer values with at=."
        )
