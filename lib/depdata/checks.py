"""Checks of the arguments that several functions share."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .errors import listing


def check_choice(name: str, value: object, choices: Collection[str], remedy: str = "") -> None:
    """Refuse an option that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices, 12)}, not {value!r}.{remedy}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse an argument that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}.")


def tail_area(level: float) -> float:
    """The probability beyond each end of an interval with this coverage."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2
