"""Install Stan, compile its programs and sample from them."""

from .chains import Variables
from .compile import STAN_FOLDER
from .draws import Diagnostics, Draws
from .sample import LARGEST_COUNT, Sampler, run_stan

__all__ = [
    "Diagnostics",
    "Draws",
    "LARGEST_COUNT",
    "STAN_FOLDER",
    "Sampler",
    "Variables",
    "run_stan",
]
