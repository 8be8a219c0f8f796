"""What fits share: tables, Wald tests, predictions, residuals and display."""

from .comparison import compare
from .display import Displayed
from .mixed import MixedFit
from .wald import WaldFit, WaldTest, wald_table

__all__ = ["Displayed", "MixedFit", "WaldFit", "WaldTest", "compare", "wald_table"]
