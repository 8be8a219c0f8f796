"""The lorelogram: how the association of a binary response fades with the time between visits."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import Array
from ..checks import check_count
from ..design import columns, quoted
from ..families import build_model
from ..glm import rows_by_cluster
from ..results import wald_table

MAX_PAIRS, MAX_LAGS = 50_000_000, 200
CHUNK_PAIRS = 500_000  # listed at a time, so that memory does not grow with the pairs
LAG_DIGITS = 9  # so that 0.3 - 0.2 and 0.2 - 0.1 are one lag
SIGNS = np.array([1, -1, -1, 1])  # of the log counts in a log odds ratio


def lorelogram(
    response: str,
    data: pd.DataFrame,
    *,
    cluster: str,
    time: str,
    bins: int | Sequence[float] | None = None,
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
        For uneven times, the edges of lag intervals, each closed on the right, or a number of
        equal intervals from zero to the longest lag. Pairs outside the edges are left out.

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
    model = build_model(f"{quoted(response)} ~ 1", data, "binomial", cluster=cluster, time=time)
    times = columns.as_numbers(pd.Series(model.time, name=time))
    order = rows_by_cluster(model.cluster.codes, times)
    codes, times, y = model.cluster.codes[order], times[order], model.y[order].astype(int)

    n_later = np.cumsum(np.bincount(codes))[codes] - np.arange(len(y)) - 1
    if not 0 < n_later.sum() <= MAX_PAIRS:
        raise ValueError(
            f"The clusters in {cluster!r} hold {n_later.sum():,} pairs of rows. A lorelogram needs "
            f"at least one, and the limit is {MAX_PAIRS:,}."
        )
    longest = (times[np.arange(len(y)) + n_later] - times).max() or 1.0
    edges = _between_lags(times, n_later, longest, time) if bins is None else _edges(bins, longest)

    def classified() -> Iterator[tuple[Array, Array, Array]]:
        """Each pair's cluster, lag, and cell: 4 * (its interval) + 2 * (earlier y) + later y."""
        for first, second in _pairs(n_later):
            lags = times[second] - times[first]
            inside = (edges[0] < lags) & (lags <= edges[-1])
            cells = 4 * (np.searchsorted(edges, lags) - 1) + 2 * y[first] + y[second]
            yield codes[first][inside], lags[inside], cells[inside]

    counts, lag_sums = np.zeros((len(edges) - 1, 4)), np.zeros(len(edges) - 1)
    for _, lags, cells in classified():
        counts += np.bincount(cells, minlength=counts.size).reshape(-1, 4)
        lag_sums += np.bincount(cells // 4, lags, minlength=len(counts))
    used, tables = counts.any(axis=1), np.where(counts > 0, counts, np.nan)
    if not used.any():
        raise ValueError(f"No pair of rows has a lag in {time!r} inside bins={edges.tolist()}.")
    estimate = np.log(tables) @ SIGNS
    se = np.where(np.isnan(estimate), np.nan, np.sqrt(_variances(classified(), SIGNS / tables)))

    pairs = counts[used].sum(axis=1).astype(int)
    table = pd.DataFrame({"lag": lag_sums[used] / pairs, "pairs": pairs})
    inference = wald_table(estimate[used], se[used], np.array([np.inf]), level, table.index)
    return table.join(inference.drop(columns="p_value"))


def _pairs(n_later: Array) -> Iterator[tuple[Array, Array]]:
    """The earlier and the later row of every pair, in order and a chunk at a time."""
    chunk = np.cumsum(n_later) // CHUNK_PAIRS
    for rows in np.split(np.arange(len(n_later)), np.flatnonzero(np.diff(chunk)) + 1):
        n = n_later[rows]
        first = np.repeat(rows, n)
        if len(first):
            yield first, first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(n) - n, n)


def _between_lags(times: Array, n_later: Array, longest: float, name: str) -> Array:
    """Edges that give each distinct lag its own interval."""
    distinct = np.empty(0)
    for first, second in _pairs(n_later):
        lags = np.round((times[second] - times[first]) / longest, LAG_DIGITS)
        distinct = np.union1d(distinct, pd.unique(lags))
        if len(distinct) > MAX_LAGS:
            raise ValueError(
                f"Column {name!r} gives at least {len(distinct):,} distinct lags, and the limit is "
                f"{MAX_LAGS}. Group them with bins=."
            )
    return np.r_[-np.inf, longest * (distinct[:-1] + distinct[1:]) / 2, np.inf]


def _edges(bins: Any, longest: float) -> Array:
    if isinstance(bins, Integral):
        check_count("bins", bins)
        if int(bins) > MAX_LAGS:
            raise ValueError(f"bins={bins} is past the limit, which is {MAX_LAGS} intervals.")
        # The nudge keeps a lag that falls on an edge below it, in any units.
        return np.r_[-np.inf, np.linspace(0, longest, int(bins) + 1)[1:] * (1 + 0.1**LAG_DIGITS)]
    try:
        edges = np.array(list(bins), dtype=float)
    except (TypeError, ValueError):
        edges = np.empty(0)
    if (
        isinstance(bins, str)
        or edges.ndim != 1
        or len(edges) < 2
        or not all(edges[:-1] < edges[1:])
    ):
        raise ValueError(
            "bins must be a number of intervals, or at least two increasing edges such as "
            f"[0, 1.5, 4], not {bins!r}."
        )
    return edges


def _variances(pairs: Iterator[tuple[Array, Array, Array]], influence: Array) -> Array:
    """As in a sandwich: sum the pairs' influences within each cluster, then square and add."""
    variances, unfinished, last = np.zeros(len(influence)), np.zeros(len(influence)), -1
    for clusters, _, cells in pairs:
        if not len(cells):
            continue
        places = (clusters.astype(int) - clusters[0], cells // 4)
        shape = (places[0][-1] + 1, len(influence))
        sums = sparse.csr_array((influence.ravel()[cells], places), shape=shape)
        variances += (sums**2).sum(axis=0)
        # A cluster may go on from the last chunk: (a + b)^2 = a^2 + b^2 + 2 a b.
        head, tail = sums[[0, -1]].toarray()
        carried = unfinished * (clusters[0] == last)
        variances += 2 * carried * head
        unfinished, last = tail + carried * (clusters[-1] == last), clusters[-1]
    return np.abs(variances)
