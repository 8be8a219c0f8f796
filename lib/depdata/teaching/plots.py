"""The plots that recur in the book."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .style import COLORS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
