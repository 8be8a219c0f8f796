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
from .plots import plot_band, plot_intervals
from .priors import Priors
from .sampling import Diagnostics, Draws, run_stan
from .source import show_source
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
    "WaldTest",
    "bayes_glmm",
    "fit_beta",
    "fit_oneway_anova",
    "gee",
    "glmm",
    "load",
    "lorelogram",
    "plot_band",
    "plot_intervals",
    "run_stan",
    "run_study",
    "show_source",
    "use_style",
]
