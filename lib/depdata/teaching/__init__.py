"""The book's plots, style, listings and simulation studies."""

from .assignments import check_answers, sample_clusters
from .charts import show_chart
from .plots import plot_band, plot_intervals, plot_residuals
from .source import show_source
from .study import run_study
from .style import COLORS, use_style

__all__ = [
    "COLORS",
    "check_answers",
    "plot_band",
    "plot_intervals",
    "plot_residuals",
    "run_study",
    "sample_clusters",
    "show_chart",
    "show_source",
    "use_style",
]
