"""What a handout calls: a student's own sample of clusters, and a check on each answer's form."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_count

# A shape, in which None is any length; the labels of some numbers; or the values to choose from.
Form = tuple[int | None, ...] | list[Any] | set[Any]


def sample_clusters(
    data: pd.DataFrame, cluster: str, share: float, *, seed: int, within: str | None = None
) -> pd.DataFrame:
    """Keep a random share of the clusters, each with all of its rows.

    Parameters
    ----------
    data
        The rows stay in their order, and are numbered afresh.
    cluster
        The column that names each row's cluster.
    share
        Above 0 and at most 1. The number of clusters is rounded, and is at least one.
    seed
        Gives the same sample on every computer.
    within
        A column that is constant in each cluster, such as a trial's arm. Each of its values
        keeps that share.

    Examples
    --------
    >>> import depdata as dd
    >>> dd.sample_clusters(dd.load("sleepstudy"), "Subject", 0.5, seed=1).shape
    (90, 3)
    """
    check_count("seed", seed, 0)
    if not 0 < share <= 1:
        raise ValueError(f"share must be above 0 and at most 1, not {share}.")
    columns = [cluster] if within is None else [cluster, within]
    if absent := [name for name in columns if name not in data]:
        raise ValueError(f"The data have no column {absent[0]!r}.")
    clusters = data[columns].drop_duplicates()
    if clusters.isna().any(axis=None):
        raise ValueError(f"There are missing values in {' or '.join(map(repr, columns))}.")
    if clusters[cluster].duplicated().any():
        raise ValueError(f"{within!r} varies within a cluster, so it cannot divide the clusters.")
    shuffled = clusters.sample(frac=1, random_state=seed)  # NumPy never changes this stream
    strata = shuffled.groupby(within or np.zeros(len(shuffled)), observed=True)[cluster]
    chosen = strata.cumcount() < np.maximum(1, np.round(share * strata.transform("size")))
    kept = data[data[cluster].isin(shuffled[cluster][chosen.to_numpy()])].reset_index(drop=True)
    for name in kept.select_dtypes("category"):
        kept[name] = kept[name].cat.remove_unused_categories()
    return kept


def check_answers(names: dict[str, Any], forms: Mapping[str, Form]) -> None:
    """Say whether each answer in a handout has the right form. It cannot tell whether it is right.

    Parameters
    ----------
    names
        The notebook's `globals()`.
    forms
        For each variable or call: a shape, which is `()` for one number; a list of labels, for
        a dict or Series of numbers; or a set of the values to choose from.

    Examples
    --------
    >>> import depdata as dd
    >>> dd.check_answers({"mean": 2.5, "sd": ...}, {"mean": (), "sd": ()})
    mean has the right form
    sd is not answered yet
    """
    faults = []
    for expression, form in forms.items():
        try:
            read_answer(eval(expression, names), form)
            print(f"{expression} has the right form")
        except NotImplementedError:
            print(f"{expression} is not answered yet")
        except FormError as error:
            faults.append(f"{expression} {error}")
    if faults:
        raise FormError("\n".join(faults))


class FormError(ValueError):
    """An answer has the wrong type or shape."""


def read_answer(value: Any, form: Form) -> Any:
    """The answer as an array of floats, or as the choice that it makes."""
    if isinstance(form, list) and isinstance(value, Mapping | pd.Series):
        if absent := [label for label in form if label not in value]:
            raise FormError(f"needs the labels {form}, but lacks {absent}.")
        value = [read_answer(value[label], ()) for label in form]
    if value is ...:
        raise NotImplementedError
    if isinstance(form, set):
        for option in form:
            if str(option).casefold() == str(value).strip().casefold():
                return option
        raise FormError(f"must be one of {sorted(form, key=str)}.")
    shape = (len(form),) if isinstance(form, list) else form
    wanted = f"an array of shape {shape}".replace("None", "any") if shape else "one number"
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        array = None
    if array is None or value is None:
        raise FormError(f"must be {wanted}, not this {type(value).__name__}.")
    if array.ndim > len(shape):
        array = array.squeeze()
    if array.ndim != len(shape) or any(
        size not in (None, found) for size, found in zip(shape, array.shape, strict=True)
    ):
        raise FormError(f"must be {wanted}, but has the shape {array.shape}.")
    return array
