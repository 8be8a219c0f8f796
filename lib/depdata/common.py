"""Types, errors and argument checks that every module shares."""

import sys
from collections.abc import Collection, Iterable
from numbers import Integral
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


class ConvergenceError(ValueError):
    """The fit did not reach an answer that can be trusted."""


def listing(values: Iterable[object], most: int = 6) -> str:
    """Quote the first few values for an error message."""
    shown = [repr(str(value)) if isinstance(value, str) else str(value) for value in values]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse an option that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices, 12)}, not {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse an argument that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def tail_area(level: float) -> float:
    """The probability beyond each end of an interval with this coverage."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2


def is_watched() -> bool:
    """Whether a person is likely to see a progress bar: in a terminal, or in Jupyter."""
    ipython = sys.modules.get("IPython")
    return sys.stderr.isatty() or hasattr(ipython and ipython.get_ipython(), "kernel")
