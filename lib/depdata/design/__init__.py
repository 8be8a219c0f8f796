"""From a formula and a data frame to checked arrays, for any number of grouping factors."""

from .build import build_design
from .design import Design, Effects, Rows
from .expressions import quoted
from .grouping import Grouping

__all__ = ["Design", "Effects", "Grouping", "Rows", "build_design", "quoted"]
