"""Bayesian mixed models, and two classic hierarchical models."""

from .beta_binomial import fit_beta
from .fit import BayesFit
from .glmm import bayes_glmm
from .oneway_anova import fit_oneway_anova
from .priors import Priors

__all__ = ["BayesFit", "Priors", "bayes_glmm", "fit_beta", "fit_oneway_anova"]
