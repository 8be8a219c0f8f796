"""Response distributions. To add one, write its class, list it in `model`, and give `glmm.stan`
a branch for its `stan_code`."""

from .base import Discrete, Family
from .model import Model, build_model

__all__ = ["Discrete", "Family", "Model", "build_model"]
