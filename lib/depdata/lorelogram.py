"""The lorelogram: how the association of a binary response fades with the time between visits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .blocks import rows_by_cluster
from .design import build_design, columns, quoted
from .families import find_family
from .fit import wald_table

MAX_PAIRS, MAX_LAGS = 50_000_000, 200


def lorelogram(
    response: str,
    data: pd.DataFrame,
    *,
    cluster: str,
    time: str,
    bins: Sequence[float] | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The log odds ratio between a cluster's earlier and later responses, at each lag.

    The pairs at a lag are pooled into one two-by-two table, so differences in risk that covariates
    would explain count as association. Standard errors allow for pairs that share a cluster.

    Parameters
    ----------
    response, cluster, time
        Columns of `data`: a binary response, the cluster, and the time of each observation.
    bins
        For uneven times, the edges of lag intervals, each closed on the right.

    Returns
    -------
    DataFrame
        `lag` (the mean in each interval), `pairs`, `estimate`, `se`, `lower` and `upper`. The last
        four are NaN where the table has an empty cell.

    Examples
    --------
    >>> import depdata as dd
    >>> dd.lorelogram("resp", dd.load("ohio"), cluster="id", time="age")["pairs"].tolist()
    [1611, 1074, 537]
    """
    family = find_family("binomial", None)
    design = build_design(f"{quoted(response)} ~ 1", data, family, cluster=cluster, time=time)
    times = columns.as_numbers(pd.Series(design.time, name=time))
    order = rows_by_cluster(design.groupings[0].codes, times)
    codes, times, y = design.groupings[0].codes[order], times[order], design.y[order].astype(int)

    n_later = np.cumsum(np.bincount(codes))[codes] - np.arange(len(y)) - 1
    if not 0 < n_later.sum() <= MAX_PAIRS:
        raise ValueError(
            f"The clusters in {cluster!r} hold {n_later.sum():,} pairs of rows. A lorelogram needs "
            f"at least one, and the limit is {MAX_PAIRS:,}."
        )
    first = np.repeat(np.arange(len(y)), n_later)
    second = first + 1 + np.arange(len(first)) - (np.cumsum(n_later) - n_later)[first]
    lags = times[second] - times[first]
    if bins is None:  # Rounding joins lags such as 0.3 - 0.2 and 0.2 - 0.1.
        group, distinct = pd.factorize(np.round(lags / (lags.max() or 1), 9), sort=True)
        if len(distinct) > MAX_LAGS:
            raise ValueError(
                f"Column {time!r} gives {len(distinct):,} distinct lags, and the limit is "
                f"{MAX_LAGS}. Group them with bins=."
            )
    else:
        group = pd.cut(lags, list(bins)).codes.astype(int)
    pairs = pd.DataFrame(
        {"group": group, "lag": lags, "cluster": codes[first], "cell": 2 * y[first] + y[second]}
    )[group >= 0]

    counts = np.bincount(4 * pairs["group"] + pairs["cell"], minlength=4 * (group.max() + 1))
    tables = np.where(counts > 0, counts, np.nan).reshape(-1, 4)
    signs = np.array([1, -1, -1, 1])
    # Each pair's influence on its log odds ratio, summed within clusters as in a sandwich.
    pairs["influence"] = (signs / tables)[pairs["group"], pairs["cell"]]
    by_cluster = pairs.groupby(["group", "cluster"])["influence"].sum()
    table = pairs.groupby("group")["lag"].agg(lag="mean", pairs="size")
    estimate = (np.log(tables) @ signs)[table.index]
    se = np.where(np.isnan(estimate), np.nan, (by_cluster**2).groupby("group").sum() ** 0.5)
    inference = wald_table(estimate, se, np.array([np.inf]), level, table.index)
    return table.join(inference.drop(columns="p_value")).reset_index(drop=True)
