"""Compile a Stan program for use through cmdstanpy's own interface."""

from .stan.compile import compiled

__all__ = ["compiled"]
