"""Clusters: which one each row belongs to, in the fitted data and in new data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from . import columns
from .common import Array


@dataclass(frozen=True)
class Grouping:
    """The cluster of each row, as a position in `levels`."""

    columns: tuple[str, ...]
    codes: Array
    levels: pd.Index

    @property
    def name(self) -> str:
        return ":".join(self.columns)


def _combined(parts: list[pd.Categorical]) -> pd.Categorical:
    """One label for each combination of labels that occurs."""
    labels: Any = parts[0]
    for part in parts[1:]:
        width = len(part.categories)
        pairs = labels.codes.astype(np.int64) * width + part.codes
        found = pd.Categorical(np.where(labels.isna() | part.isna(), np.nan, pairs))
        first, second = np.divmod(found.categories.to_numpy(dtype=np.int64), width)
        names = [
            f"{a}:{b}"
            for a, b in zip(labels.categories[first], part.categories[second], strict=True)
        ]
        labels = pd.Categorical.from_codes(found.codes, pd.Index(names))
    return labels


def make_grouping(names: tuple[str, ...], parts: list[pd.Categorical]) -> Grouping:
    labels = _combined(parts)
    grouping = Grouping(names, labels.codes.astype(np.intp), labels.categories)
    if len(grouping.levels) < 2:
        raise ValueError(
            f"Column {grouping.name!r} puts every row in a single cluster. Variation between "
            "clusters needs at least two: check that this is the right column."
        )
    return grouping


def known_clusters(data: pd.DataFrame, grouping: Grouping) -> pd.Categorical:
    parts = [columns.as_labels(columns.find_column(data, name)) for name in grouping.columns]
    labels = pd.Series(_combined(parts), name=grouping.name)
    remedy = " For a new cluster, use kind='marginal' or kind='typical'."
    return columns.as_known_labels(labels, grouping.levels, remedy)
