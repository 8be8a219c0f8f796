"""Generalized estimating equations, their working correlations and their sandwiches."""

from .fit import GEEFit
from .gee import gee
from .lorelogram import lorelogram

__all__ = ["GEEFit", "gee", "lorelogram"]
