"""Estimates, intervals and diagnostics from draws."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import tail_area

NORMAL_MAD = 0.6744897501960817  # the median absolute deviation of a standard normal

Summary = Callable[[Array], tuple[Array, Array]]  # from draws to estimates and their errors


def convergence(chains: Array) -> tuple[Array, Array]:
    """R-hat and bulk ESS of each column of (chains, draws, columns); NaN for a constant."""
    from arviz_stats.base import array_stats

    rhat, ess = np.full((2, chains.shape[2]), np.nan)
    varies = np.ptp(chains, axis=(0, 1)) != 0
    if varies.any():
        columns = np.ascontiguousarray(np.moveaxis(chains[:, :, varies], 2, 0))
        ess[varies] = array_stats.ess(columns)
        # R-hat compares chains, so a single one is compared with itself, half against half.
        half = columns.shape[2] // 2
        paired = columns if len(chains) > 1 else columns[:, 0, : 2 * half].reshape(-1, 2, half)
        with np.errstate(divide="ignore", invalid="ignore"):  # a stuck chain gives infinity
            rhat[varies] = array_stats.rhat(paired)
    return rhat, ess


def mean_and_sd(draws: Array) -> tuple[Array, Array]:
    return draws.mean(axis=0), draws.std(axis=0, ddof=1)


def median_and_mad(draws: Array) -> tuple[Array, Array]:
    """The mean and SD if the posterior is normal, but these exist however heavy its tails are."""
    median = np.median(draws, axis=0)
    return median, np.median(np.abs(draws - median), axis=0) / NORMAL_MAD


def posterior_table(chains: Array, level: float, index: pd.Index, summary: Summary) -> pd.DataFrame:
    """Estimates, errors and central intervals of the columns of (chains, draws, columns)."""
    pooled, tail = chains.reshape(-1, chains.shape[2]), tail_area(level)
    values = np.column_stack([*summary(pooled), *np.quantile(pooled, [tail, 1 - tail], axis=0)])
    return pd.DataFrame(values, index, ["estimate", "se", "lower", "upper"])


def with_convergence(
    chains: Array, level: float, index: pd.Index, summary: Summary
) -> pd.DataFrame:
    rhat, ess = convergence(chains)
    return posterior_table(chains, level, index, summary).assign(rhat=rhat, ess=ess)
