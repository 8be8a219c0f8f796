"""Run a simulation study: many replicates, each with its own random numbers."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_count
from ..environment import is_watched


def run_study(
    replicate: Callable[..., Any],
    n_replicates: int,
    *,
    seed: int,
    settings: Mapping[str, Any] | None = None,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """Call `replicate(rng, **setting)` many times, and collect what it returns.

    Parameters
    ----------
    replicate
        Simulates and analyses one data set, and returns a dict, or a list of dicts for several
        rows. It may not overwrite a setting, or the column `replicate`.
        An error stops the study: catch inside it those that you mean to count.
    n_replicates
        The number of replicates at each setting.
    seed
        A replicate's random numbers depend only on this, its number and its setting's position.
    settings
        Values for each keyword of `replicate`; every combination is run. A string or a number is
        one value. A set is refused, because its order, and so the seeds, can change between runs.
    n_jobs
        Processes to use, or -1 for all cores. Each takes a second or two to start.

    Returns
    -------
    DataFrame
        The settings, `replicate`, and the returned values.

    Examples
    --------
    >>> import depdata as dd
    >>> def one(rng, n):
    ...     return {"mean": rng.normal(size=n).mean()}
    >>> dd.run_study(one, 100, seed=1, settings={"n": [5, 50]}).shape
    (200, 3)
    """
    from joblib import Parallel, delayed
    from tqdm.auto import tqdm

    check_count("n_replicates", n_replicates)
    check_count("seed", seed, 0)
    if not callable(replicate):
        raise ValueError(f"replicate must be a function of rng, not {type(replicate).__name__}.")
    if n_jobs != -1:
        check_count("Unless it is -1, n_jobs", n_jobs)
    grid = _grid({} if settings is None else settings)
    tasks = (
        delayed(_one)(replicate, setting, seed, position, number)
        for position, setting in enumerate(grid)
        for number in range(n_replicates)
    )
    results = Parallel(n_jobs=n_jobs, return_as="generator")(tasks)
    shown = tqdm(results, total=len(grid) * n_replicates, leave=False, disable=not is_watched())
    return pd.DataFrame([row for rows in shown for row in rows])


def _grid(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every combination of the settings' values."""
    if not isinstance(settings, Mapping) or not all(isinstance(name, str) for name in settings):
        raise ValueError("settings must map keywords to their values, as in {'n': [5, 50]}.")
    if "replicate" in settings:
        raise ValueError("The column 'replicate' numbers the replicates. Rename that setting.")
    choices = [_values(name, given) for name, given in settings.items()]
    return [dict(zip(settings, values, strict=True)) for values in itertools.product(*choices)]


def _values(name: str, given: Any) -> list[Any]:
    if isinstance(given, set | frozenset):
        raise ValueError(f"The setting {name!r} is a set, which has no fixed order. Use a list.")
    if isinstance(given, str | bytes | pd.DataFrame) or not np.iterable(given):
        return [given]
    if not (values := list(given)):
        raise ValueError(f"The setting {name!r} has no values, so there is nothing to run.")
    return values


def _one(
    replicate: Callable[..., Any], setting: dict[str, Any], seed: int, position: int, number: int
) -> list[dict[str, Any]]:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(position, number)))
    try:
        result = replicate(rng, **setting)
    except Exception as error:
        error.add_note(f"In replicate {number} of the setting {setting}.")
        raise
    rows = result if isinstance(result, list) else [result]
    if not all(isinstance(row, Mapping | pd.Series) for row in rows):
        raise ValueError(
            f"replicate must return a dict or a list of dicts, not {type(result).__name__}."
        )
    labels = {**setting, "replicate": number}
    for row, (name, label) in itertools.product(rows, labels.items()):
        if name in row and row[name] is not label and not np.array_equal(row[name], label):
            raise ValueError(
                f"replicate returned {name!r}, which would overwrite the column that says which "
                "setting or replicate a row belongs to. Return it under another name."
            )
    return [{**labels, **row} for row in rows]
