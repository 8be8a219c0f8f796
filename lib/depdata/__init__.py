"""Solvers and Stan programs for the book Models for Dependent Data."""

from .bayes import bayes_glmm
from .bayes_fit import BayesFit
from .common import ConvergenceError
from .datasets import load
from .fit import WaldTest
from .gee import gee
from .gee_fit import GEEFit
from .glmm import glmm
from .glmm_fit import GLMMFit
from .hierarchical import fit_beta, fit_oneway_anova
from .lorelogram import lorelogram
from .normal_means import empirical_bayes, james_stein
from .plots import plot_band, plot_intervals
from .priors import Priors
from .sampling import Diagnostics, Draws, run_stan
from .source import show_source
from .spike_slab import SpikeSlabFit, fit_spike_slab
from .study import run_study
from .style import COLORS, use_style

__all__ = [
    "COLORS",
    "BayesFit",
    "ConvergenceError",
    "Diagnostics",
    "Draws",
    "GEEFit",
    "GLMMFit",
    "Priors",
    "SpikeSlabFit",
    "WaldTest",
    "bayes_glmm",
    "empirical_bayes",
    "fit_beta",
    "fit_oneway_anova",
    "fit_spike_slab",
    "gee",
    "glmm",
    "james_stein",
    "load",
    "lorelogram",
    "plot_band",
    "plot_intervals",
    "run_stan",
    "run_study",
    "show_source",
    "use_style",
]
