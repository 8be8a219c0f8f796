"""Solvers and Stan programs for the book Models for Dependent Data."""

from . import programs
from .bayesian import BayesFit, Priors, bayes_glmm, fit_beta, fit_oneway_anova
from .datasets import load
from .errors import ConvergenceError
from .marginal import GEEFit, gee, lorelogram
from .mixed import GLMMFit, GLSFit, glmm, gls
from .results import WaldTest, compare
from .shrinkage import SpikeSlabFit, empirical_bayes, fit_spike_slab, james_stein
from .stan import Diagnostics, Draws, run_stan
from .teaching import (
    COLORS,
    check_answers,
    plot_band,
    plot_intervals,
    plot_residuals,
    run_study,
    sample_clusters,
    show_chart,
    show_source,
    use_style,
)

__all__ = [
    "COLORS",
    "BayesFit",
    "ConvergenceError",
    "Diagnostics",
    "Draws",
    "GEEFit",
    "GLMMFit",
    "GLSFit",
    "Priors",
    "SpikeSlabFit",
    "WaldTest",
    "bayes_glmm",
    "check_answers",
    "compare",
    "empirical_bayes",
    "fit_beta",
    "fit_oneway_anova",
    "fit_spike_slab",
    "gee",
    "glmm",
    "gls",
    "james_stein",
    "load",
    "lorelogram",
    "plot_band",
    "plot_intervals",
    "plot_residuals",
    "programs",
    "run_stan",
    "run_study",
    "sample_clusters",
    "show_chart",
    "show_source",
    "use_style",
]
