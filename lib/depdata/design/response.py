"""The left side of a formula, as numbers."""

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import listing
from . import columns
from .variables import Reading

YES, NO = {"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"}


def response_values(reading: Reading, is_binary: bool) -> tuple[Array, str | None]:
    """The response and, if it may be a yes or no, the level that counts as success."""
    column, is_computed = reading.value, reading.expression.column is None
    if isinstance(column, pd.DataFrame):
        raise ValueError(f"The response {reading.expression.name!r} must be one column of numbers.")
    has_labels = columns.is_categorical(column) or columns.is_text(column)
    is_typed_factor = is_computed and columns.is_categorical(column)
    if is_typed_factor and not is_binary:
        raise ValueError(
            f"The response {column.name!r} is a factor, which needs family='binomial', no "
            "trials= and two levels."
        )
    is_ordered = columns.is_categorical(column) and column.cat.ordered
    if is_ordered and not (is_binary and column.nunique() <= 2):
        raise ValueError(
            f"The response {column.name!r} has ordered categories, and there is no ordinal family. "
            "Split it at one level for family='binomial' or, to model scores, make it a column "
            "of numbers."
        )
    if not (is_binary and has_labels):
        success = "True" if columns.is_logical(column) else "1"
        return columns.as_numbers(column), success if is_binary else None

    labels = columns.without_unused(columns.as_labels(column))
    levels = [columns.folded(level) for level in labels.categories]
    if len(levels) == 2 or (len(levels) == 1 and levels[0] in YES | NO):
        is_success = [level in YES for level in levels]
        is_plain = sum(is_success) == 1 and bool({"yes", "true", *NO} & set(levels))
        if len(levels) == 2 and (is_typed_factor or not is_plain):
            is_success = [False, True]  # R's rule
        name = str(labels.categories[is_success.index(True)]) if any(is_success) else None
        return np.append(np.array(is_success, dtype=float), np.nan)[labels.codes], name
    if not is_typed_factor and (columns.may_be_numbers(levels) or "".join(levels).isdecimal()):
        return columns.as_numbers(column), None
    raise ValueError(
        f"A binary response needs two levels, but column {column.name!r} has "
        f"{listing(labels.categories)}. Recode it as 0 and 1."
    )
