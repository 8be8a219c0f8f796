"""How one student's exercise differs from the book's."""

import re
from dataclasses import dataclass, field

import numpy as np

from ..pages.book import BookError


@dataclass(frozen=True)
class Variant:
    """Pieces of the set-up code and of the statement, each with what replaces it."""

    setup: dict[str, str] = field(default_factory=dict)
    statement: dict[str, str] = field(default_factory=dict)
    note: str = ""  # printed after the statement

    def __or__(self, other: "Variant") -> "Variant":
        note = f"{self.note} {other.note}".strip()
        return Variant(self.setup | other.setup, self.statement | other.statement, note)


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(10**8, 10**9))


def sampled(
    rng: np.random.Generator, code: str, cluster: str, share: float, within: str | None = None
) -> Variant:
    """Keep a share of the clusters of the data frame that `code` makes in the set-up."""
    strata = f', within="{within}"' if within else ""
    call = f'dd.sample_clusters(\n    {code}, "{cluster}", {share}, seed={new_seed(rng)}{strata}\n)'
    note = (
        f"Your data are a random {share:.0%} of the values of `{cluster}`, each with all of its "
        "rows. Work from the data frame in the set-up of your notebook, and do not load it again."
    )
    return Variant({code: call}, note=note)


def replaced(texts: list[str], changes: dict[str, str], where: str) -> list[str]:
    """Make all the changes at once, each wherever its text occurs."""
    if not changes:
        return texts
    patterns = list(map(_pattern, changes))
    for old, pattern in zip(changes, patterns, strict=True):
        if not any(re.search(pattern, text) for text in texts):
            raise BookError(f"{where} does not have the text that its scheme varies: {old}")
    any_piece, new = "|".join(f"({pattern})" for pattern in patterns), list(changes.values())
    return [re.sub(any_piece, lambda found: new[(found.lastindex or 1) - 1], t) for t in texts]


def _pattern(text: str) -> str:
    """The text, wherever the lines happen to break, but never as part of a longer number."""
    before = r"(?<!\d)(?<!\d\.)" * text[0].isdigit()
    after = r"(?!\.?\d)" * text[-1].isdigit()
    return before + r"\s+".join(map(re.escape, text.split())) + after
