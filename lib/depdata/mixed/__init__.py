"""Mixed models by maximum likelihood. Start at `fit_gaussian` or `fit_discrete`."""

from .fit import GLMMFit
from .glmm import glmm
from .gls import GLSFit, gls

__all__ = ["GLMMFit", "GLSFit", "glmm", "gls"]
