"""A design together with its family: where every fitter starts."""

from dataclasses import dataclass
from typing import Any

from ..checks import check_choice
from ..design import Design, build_design
from ..environment import one_thread
from .base import Family
from .binomial import BinomialLogit, BinomialProbit
from .counts import NegativeBinomial, Poisson
from .gaussian import Gaussian

# The first link listed for a name is its default.
FAMILIES = [Gaussian(), BinomialLogit(), BinomialProbit(), Poisson(), NegativeBinomial()]
LEFT_OUT = (
    " There are no ordinal, gamma or zero-inflated families. Split an ordinal response at one "
    "level for 'binomial', take the log of a positive, skewed one for 'gaussian', and try "
    "'negbin' for counts with many zeros. Or write the model in Stan, for run_stan."
)


@dataclass(frozen=True)
class Model(Design):
    family: Family


@one_thread
def build_model(
    formula: str, data: Any, family: str, link: str | None = None, **columns: Any
) -> Model:
    """Read and check the data. `columns` are `build_design`'s cluster, time, trials and weights."""
    names = list(dict.fromkeys(known.name for known in FAMILIES))
    check_choice("family", family, names, LEFT_OUT)
    links = {known.link.name: known for known in FAMILIES if known.name == family}
    link = next(iter(links)) if link is None else link
    check_choice(f"With family={family!r}, link", link, links)
    chosen, trials = links[link], columns.get("trials")
    if trials is not None and not chosen.takes_trials:
        raise ValueError(f"trials={trials!r} applies only to family='binomial'.")
    is_binary = chosen.takes_trials and trials is None
    design = build_design(formula, data, is_binary=is_binary, **columns)
    chosen.check(design)
    return Model(**vars(design), family=chosen)
