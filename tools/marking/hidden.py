"""The hidden check of one answer. This runs in the student's kernel, after their last cell."""

import functools
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from IPython.display import display

from depdata.teaching.assignments import FormError, read_answer

from .scheme import Answer, FunctionAnswer, Key, Scheme, load_scheme, plain

FINDING = "application/json"


@functools.cache
def _key(root: str, label: str, setup: str, folder: str) -> tuple[Scheme, Key]:
    """From a fresh run of the set-up as it was issued, whatever the student did to theirs."""
    scheme = load_scheme(Path(root), label)
    return scheme, Key(scheme, setup, Path(folder))


@np.errstate(all="ignore")
def check(source: tuple[str, str, str, str], name: str, names: dict[str, Any]) -> None:
    """Display what was found, and raise an error, which nbgrader counts, unless it is right."""
    warnings.simplefilter("ignore")  # the student may have made errors of them
    scheme, key = _key(*source)
    answer = next(answer for answer in scheme.answers if answer.name == name)
    finding = {}
    if not isinstance(answer, FunctionAnswer):
        finding["expected"] = _brief(read_answer(plain(key[name]), answer.form))
    try:
        given = names.get(name, ...)
        if given is ...:
            raise NotImplementedError
        if not isinstance(answer, FunctionAnswer):
            finding["given"] = _brief(read_answer(given, answer.form))
        fault = "" if answer.accepts(key, given) else _diagnosis(answer, key, given)
    except NotImplementedError:
        fault = "Not answered."
    except FormError as error:
        fault = f"It {error}"
    except Exception as error:
        fault = f"Testing it raised {type(error).__name__}: {str(error)[:300]}"
    display({FINDING: finding | {"verdict": fault or "Right."}}, raw=True)
    if fault:
        raise AssertionError(fault)


def _diagnosis(answer: Answer, key: Key, given: Any) -> str:
    if isinstance(answer, FunctionAnswer):
        return "It fails on a test case."
    for mistake in answer.mistakes:
        with suppress(FormError):
            if answer.agrees(given, mistake.wrong(key)):
                return f"Wrong. It matches a common mistake: {mistake.says.rstrip('.')}."
    return "Wrong."


def _brief(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return str(value)
    return np.array2string(value, formatter={"float": "{:.4g}".format}, threshold=40)
