"""Show a Stan program or a Python function in a notebook, read from the file that runs."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..checks import check_choice
from ..stan.sample import find_program


@dataclass(frozen=True)
class Source:
    text: str
    language: str

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return f"````{self.language}\n{self.text}\n````"


def show_source(what: str | Callable[..., Any], *, block: str | None = None) -> Source:
    """The highlighted source of a Stan program, given its file name, or of a function.

    `block` picks one block of a Stan program, such as `"model"`. A function's docstring is cut to
    its first line.

    Examples
    --------
    >>> import depdata as dd
    >>> dd.show_source("beta_binomial.stan", block="model").text.splitlines()[:2]
    ['model {', '  mu ~ beta(1, 1);']
    """
    if isinstance(what, str):
        text = find_program(what).read_text(encoding="utf-8").rstrip()
        if block is not None:
            blocks = {m[1]: m[0] for m in re.finditer(r"^([a-z ]+) \{.*?^\}", text, re.M | re.S)}
            check_choice("block", block, blocks)
            text = blocks[block]
        return Source(text, "stan")
    text = inspect.getsource(what).rstrip()
    if what.__doc__:
        before, documentation, after = text.split('"""', 2)
        text = f'{before}"""{documentation.splitlines()[0]}"""{after}'
    return Source(text, "python")
