"""Mixed models by maximum likelihood. Start at `maximum_likelihood`."""

from .fit import GLMMFit
from .glmm import glmm

__all__ = ["GLMMFit", "glmm"]
