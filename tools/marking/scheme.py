"""What a file in marking/ is made of: an exercise's answers, their marks and their tolerances."""

import contextlib
import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from depdata.teaching.assignments import Form, read_answer

from .variant import Variant

ROUNDING = 0.006  # relative: three significant figures always pass


@dataclass(frozen=True)
class Near:
    """A value with an absolute tolerance, for Monte Carlo error or for a choice of method."""

    value: Any
    within: Any


class Either:
    """Several right answers. Other entries of the key see the first."""

    def __init__(self, *options: Any) -> None:
        self.options = options


def plain(right: Any) -> Any:
    if isinstance(right, Either):
        return plain(right.options[0])
    return right.value if isinstance(right, Near) else right


class Key:
    """The set-up's variables, and the scheme's steps and answers, each computed when first used."""

    def __init__(self, scheme: "Scheme", setup: str, folder: Path) -> None:
        self._steps, self._known = scheme.steps, dict[str, Any]()
        with contextlib.chdir(folder):
            exec(setup, self._known)

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            self._known[name] = self._steps[name](self)
        return self._known[name]

    def __getattr__(self, name: str) -> Any:
        return plain(self[name])


Step = Callable[[Key], Any]


@dataclass
class Answer:
    """A variable that the student fills in."""

    name: str
    part: str
    marks: float
    asks: str
    model: str  # the answer, in the solution page's variables at the end of this part
    form: Form
    slow: bool
    mistakes: list["Mistake"] = field(default_factory=list)

    def mistake(self, heading: str, wrong: Step, *, says: str = "") -> None:
        """`heading` starts a paragraph under "Where students go wrong", and `says` rewords it."""
        self.mistakes.append(Mistake(heading, wrong, says or heading))

    @property
    def shown(self) -> str:
        """What the visible check evaluates."""
        return self.name

    def accepts(self, key: Key, given: Any) -> bool:
        return self.agrees(given, key[self.name])

    def agrees(self, given: Any, right: Any) -> bool:
        if isinstance(right, Either):
            return any(self.agrees(given, option) for option in right.options)
        found, value = read_answer(given, self.form), read_answer(plain(right), self.form)
        if isinstance(self.form, set):
            return bool(found == value)
        is_count = np.asarray(plain(right)).dtype.kind in "iub"
        within = 1e-8 if is_count else ROUNDING * np.abs(value) + 1e-8
        if isinstance(right, Near):
            within = np.maximum(within, np.asarray(right.within, dtype=float))
        return found.shape == value.shape and bool(np.all(np.abs(found - value) <= within))


@dataclass
class FunctionAnswer(Answer):
    """A function that the student writes. `form` is that of `call`."""

    call: str = ""
    test: Callable[[Key, Any], None] = field(kw_only=True)

    @property
    def shown(self) -> str:
        return self.call

    def accepts(self, key: Key, given: Any) -> bool:
        try:
            self.test(key, given)
        except AssertionError:
            return False
        return True


@dataclass(frozen=True)
class Mistake:
    heading: str
    wrong: Step
    says: str


@dataclass
class Scheme:
    derivations: str = ""  # the parts whose code in the solution only confirms or illustrates
    read_by_hand: list[str] = field(default_factory=list)  # mistakes that change no answer
    answers: list[Answer] = field(default_factory=list)
    steps: dict[str, Step] = field(default_factory=dict)
    draw: Callable[[np.random.Generator], Variant] | None = None
    holds: Step = lambda key: True

    def vary(self, draw: Callable[[np.random.Generator], Variant]) -> None:
        self.draw = draw

    def lesson(self, holds: Step) -> None:
        self.holds = holds

    def step(self, compute: Step) -> None:
        self.steps[compute.__name__] = compute

    def value(
        self,
        part: str,
        marks: float,
        asks: str,
        *,
        model: str = "",
        form: Form = (),
        slow: bool = False,
    ) -> Callable[[Step], Answer]:
        def add(compute: Step) -> Answer:
            name = compute.__name__
            self.step(compute)
            self.answers.append(Answer(name, part, marks, asks, model or name, form, slow))
            return self.answers[-1]

        return add

    def function(
        self, part: str, marks: float, asks: str, *, call: str, form: Form, model: str = ""
    ) -> Callable[[Callable[[Key, Any], None]], Answer]:
        def add(test: Callable[[Key, Any], None]) -> Answer:
            name = test.__name__
            self.answers.append(
                FunctionAnswer(
                    name, part, marks, asks, model or name, form, True, call=call, test=test
                )
            )
            return self.answers[-1]

        return add

    def of_part(self, part: str) -> list[Answer]:
        return [answer for answer in self.answers if answer.part == part]


def scheme_file(root: Path, label: str) -> Path:
    return root / "marking" / f"{label}.py"


def load_scheme(root: Path, label: str) -> Scheme:
    """An exercise without a scheme is the same for everyone, and is marked by hand."""
    path = scheme_file(root, label)
    return runpy.run_path(str(path))["scheme"] if path.exists() else Scheme()
