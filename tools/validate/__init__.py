"""Simulation checks of the library that are too slow for `make test`; see docs/accuracy.md."""
