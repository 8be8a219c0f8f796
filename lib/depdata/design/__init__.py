"""From a formula and a data frame to checked arrays, for any number of grouping factors."""

from .build import build_design
from .expressions import quoted
from .grouping import Grouping
from .model import Design, Effects, Rows

__all__ = ["Design", "Effects", "Grouping", "Rows", "build_design", "quoted"]
