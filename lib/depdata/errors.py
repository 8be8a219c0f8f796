"""The library's own errors, and how messages quote values."""

from collections.abc import Iterable


class ConvergenceError(ValueError):
    """The fit did not reach an answer that can be trusted."""


class StanError(RuntimeError):
    """Stan is missing, or could not be installed, or could not compile or run a program."""


def listing(values: Iterable[object], most: int = 6) -> str:
    """Quote the first few values for an error message."""
    shown = [repr(str(value)) if isinstance(value, str) else str(value) for value in values]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more
