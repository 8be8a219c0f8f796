"""The plots that recur in the book."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ..results.fit import Fit
from .style import COLORS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_intervals(
    ax: "Axes", table: pd.DataFrame, *, color: Any = COLORS["truth"], vertical: bool = False
) -> None:
    """Draw each row's `estimate` as a point and `lower` to `upper` as a bar, named by the index.

    Rows run from top to bottom or, if `vertical`, from left to right. `color` may be a list.
    """
    at, many = np.arange(len(table)), len(table) > 20
    bars, axis = (ax.vlines, ax.xaxis) if vertical else (ax.hlines, ax.yaxis)
    bars(at, table["lower"], table["upper"], color=color, linewidth=1.2 if many else 2)
    x, y = (at, table["estimate"]) if vertical else (table["estimate"], at)
    ax.scatter(x, y, color=color, s=12 if many else 30, zorder=3)
    axis.set_ticks(at, [str(label) for label in table.index], fontsize=8 if many else None)
    if vertical:
        ax.set_xlim(-0.7, len(table) - 0.3)
        ax.tick_params(axis="x", labelrotation=90 if many else 0)
    else:
        ax.set_ylim(len(table) - 0.4, -0.6)


def plot_band(ax: "Axes", x: Any, table: pd.DataFrame, *, color: str, **line: Any) -> None:
    """Draw a curve from `predict` against x, with its interval shaded."""
    ax.fill_between(x, table["lower"], table["upper"], color=color, alpha=0.18, linewidth=0)
    ax.plot(x, table["estimate"], color=color, **line)


def plot_residuals(fit: Fit, *, seed: int | None = None) -> "Figure":
    """Plot the quantile residuals against the fitted means and against normal quantiles, and
    each random effect against normal quantiles. `seed` is passed to `fit.residuals`."""
    import matplotlib.pyplot as plt

    if not isinstance(fit, Fit):
        raise ValueError(f"plot_residuals needs a regression fit, not a {type(fit).__name__}.")
    residuals, label = fit.residuals("quantile", seed=seed).dropna(), "Quantile residual"
    panels = [(label, residuals, 1.0, COLORS["data"])]
    if hasattr(fit, "random_effects"):
        for (group, term), own in fit.random_effects().groupby(["group", "term"], sort=False):
            effects = own["estimate"]  # They are shrunk, so their line has their own SD.
            panels.append((f"{term} | {group}", effects, effects.std(), COLORS["conditional"]))
    n_rows = len(panels) // 2 + 1
    figure = plt.figure(figsize=(6.4, 2.9 * n_rows), layout="constrained")
    line: dict[str, Any] = {"color": COLORS["truth"], "linewidth": 1}

    ax = figure.add_subplot(n_rows, 2, 1, xlabel="Fitted mean", ylabel=label)
    _points(ax, fit.fitted().dropna(), residuals, COLORS["data"])
    ax.axhline(0, **line)
    for position, (name, values, sd, color) in enumerate(panels, start=2):
        ax = figure.add_subplot(n_rows, 2, position, xlabel="Normal quantile", ylabel=name)
        normal = special.ndtri((np.arange(len(values)) + 0.5) / len(values))
        _points(ax, normal, np.sort(values), color)
        ax.axline((0, 0), slope=sd, **line)
    return figure


def _points(ax: "Axes", x: Any, y: Any, color: str) -> None:
    many = len(x) > 500
    ax.plot(x, y, "o", color=color, ms=2 if many else 4, mew=0, alpha=0.7, rasterized=many)
