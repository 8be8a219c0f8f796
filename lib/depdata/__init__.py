"""Solvers and Stan programs for the book Models for Dependent Data."""

from .style import COLORS, use_style

__all__ = ["COLORS", "use_style"]
