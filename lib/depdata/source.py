"""Show a Stan program or a Python function in a notebook, read from the file that runs."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .sampling import find_program


@dataclass(frozen=True)
class Source:
    text: str
    language: str

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return f"````{self.language}\n{self.text}\n````"


def show_source(what: str | Callable[..., Any], *, docstring: bool = False) -> Source:
    """The highlighted source of a Stan program, given its file name, or of a function.

    Examples
    --------
    >>> import depdata as dd
    >>> "beta_binomial(" in dd.show_source("beta_binomial.stan").text
    True
    """
    if isinstance(what, str):
        return Source(find_program(what).read_text(encoding="utf-8").rstrip(), "stan")
    text = inspect.getsource(what).rstrip()
    if what.__doc__ and not docstring:
        before, documentation, after = text.split('"""', 2)
        text = f'{before}"""{documentation.splitlines()[0]}"""{after}'
    return Source(text, "python")
