"""The book's plots, style, listings and simulation studies."""

from .plots import plot_band, plot_intervals, plot_residuals
from .source import show_source
from .study import run_study
from .style import COLORS, use_style

__all__ = [
    "COLORS",
    "plot_band",
    "plot_intervals",
    "plot_residuals",
    "run_study",
    "show_source",
    "use_style",
]
