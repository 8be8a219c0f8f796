"""Clusters: which one each row belongs to, in the fitted data and in new data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from . import columns
from .expressions import quoted, read_expression
from .formula import Term, parse_terms
from .frames import no_such_column
from .variables import Reading, read


@dataclass(frozen=True)
class Grouping:
    """The cluster of each row, as a position in `levels`."""

    name: str
    codes: Array
    levels: pd.Index
    parts: list[tuple[Any, Any]]  # each variable's expression and memory, for new rows

    def of_new_rows(self, data: pd.DataFrame) -> pd.Categorical:
        readings = [read(expression, data, memory) for expression, memory in self.parts]
        labels = pd.Series(_combined([group_labels(r) for r in readings]), name=self.name)
        remedy = " For a new cluster, use kind='marginal' or kind='typical'."
        return columns.as_known_labels(labels, self.levels, remedy)


def cluster_term(cluster: Any, known: tuple[str, ...]) -> Term:
    """The variables in `cluster=`: a column, several joined by colons, or a list of them."""
    if isinstance(cluster, list | tuple) and 0 < len(cluster) <= len(known):
        return tuple(variable for name in cluster for variable in cluster_term(name, known))
    if not isinstance(cluster, str | int):
        raise ValueError(f"Name the cluster column with a string, not {type(cluster).__name__}.")
    if all(name in known for name in str(cluster).split(":")) or str(cluster) in known:
        names = [str(cluster)] if str(cluster) in known else str(cluster).split(":")
        return tuple(read_expression(quoted(name), known) for name in names)
    terms = parse_terms(str(cluster), known)
    if len(terms) > 1:
        raise ValueError(
            f"cluster={cluster!r} names several groupings. Give the one whose clusters are "
            "independent: 'center', say, or 'center:id' if ids are reused between centres."
        )
    if not terms:
        unknown = next(name for name in str(cluster).split(":") if name not in known)
        raise no_such_column(unknown, known)
    return terms[0]


def group_labels(reading: Reading) -> pd.Categorical:
    if isinstance(reading.value, pd.DataFrame):
        raise ValueError(f"{reading.expression.name} has several columns, so it is not a grouping.")
    return columns.as_labels(reading.value)


def _combined(parts: list[pd.Categorical]) -> pd.Categorical:
    """One label for each combination of labels that occurs."""
    labels: Any = parts[0]
    for part in parts[1:]:
        width = len(part.categories)
        pairs = labels.codes.astype(np.int64) * width + part.codes
        found = pd.Categorical(np.where(labels.isna() | part.isna(), np.nan, pairs))
        first, second = np.divmod(found.categories.to_numpy(dtype=np.int64), width)
        # Brackets keep 'a:b' with 'c' apart from 'a' with 'b:c'.
        inner = [f"({b})" if ":" in str(b) else str(b) for b in part.categories]
        names = [f"{a}:{inner[b]}" for a, b in zip(labels.categories[first], second, strict=True)]
        labels = pd.Categorical.from_codes(found.codes, pd.Index(names))
    return labels


def make_grouping(readings: list[Reading], parts: list[pd.Categorical]) -> Grouping:
    name, labels = ":".join(r.expression.name for r in readings), _combined(parts)
    if len(labels.categories) < 2:
        raise ValueError(
            f"Column {name!r} puts every row in a single cluster. Variation between "
            "clusters needs at least two: check that this is the right column."
        )
    sources = [(reading.expression, reading.memory) for reading in readings]
    return Grouping(name, labels.codes.astype(np.intp), labels.categories, sources)
