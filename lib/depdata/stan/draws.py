"""Posterior draws by name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..results import Displayed
from .chains import Variables
from .summaries import convergence, median_and_mad, with_convergence


@dataclass(frozen=True)
class Diagnostics:
    """The worst R-hat and bulk effective sample size over all variables, and the divergences."""

    max_rhat: float
    min_ess: float
    divergences: int

    def __getitem__(self, name: str) -> float:
        return vars(self)[name]

    def __repr__(self) -> str:
        return (
            f"Largest R-hat {self.max_rhat:.3f}; smallest bulk ESS {self.min_ess:,.0f}; "
            f"{self.divergences} divergences"
        )


@dataclass(repr=False, eq=False)
class Draws(Displayed, Mapping[str, Array]):
    """Posterior draws by name: `draws["mu"]` or `draws.mu`, one row a draw, chain after chain.

    Attributes
    ----------
    by_chain
        The same arrays, shaped (chains, draws, ...).
    labels
        For a vector, what its columns stand for.
    diagnostics
        `max_rhat`, `min_ess` and `divergences`, over all the variables.
    divergent
        Whether each draw ended in a divergence.
    n_dropped
        The number of observations left out as missing.
    """

    by_chain: Variables
    stats: Variables
    labels: Mapping[str, pd.Index]
    n_dropped: int = 0
    diagnostics: Diagnostics = field(init=False)

    def __post_init__(self) -> None:
        rhat, ess = convergence(self._columns(list(self)))
        stuck = np.isnan(rhat).all()
        worst = (np.inf, 0.0) if stuck else (float(np.nanmax(rhat)), float(np.nanmin(ess)))
        self.diagnostics = Diagnostics(*worst, int(self.divergent.sum()))

    def __getitem__(self, name: str) -> Array:
        chains = self.by_chain[name]
        return chains.reshape(chains.shape[0] * chains.shape[1], *chains.shape[2:])

    def __getattr__(self, name: str) -> Array:
        if name not in vars(self).get("by_chain", ()):
            raise AttributeError(name)
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_chain)

    def __len__(self) -> int:
        return len(self.by_chain)

    @property
    def divergent(self) -> Array:
        return self.stats["diverging"].ravel()

    def _columns(self, names: list[str]) -> Array:
        shape = self.stats["diverging"].shape
        return np.concatenate([self.by_chain[name].reshape(*shape, -1) for name in names], axis=2)

    def _column_names(self, name: str) -> list[str]:
        shape = self.by_chain[name].shape[2:]
        positions = (",".join(map(str, at)) for at in np.ndindex(shape))
        return [f"{name}[{at}]" for at in self.labels.get(name, positions)] if shape else [name]

    def summary(self, *names: str, level: float = 0.95) -> pd.DataFrame:
        """Median, spread, central interval, R-hat and bulk ESS of the named variables, or of all.

        A posterior need not have a mean or an SD. So `estimate` is the median, and `se` is the
        median absolute deviation, scaled to equal the SD of a normal distribution.
        """
        chosen = list(names or self)
        index = pd.Index([column for name in chosen for column in self._column_names(name)])
        return with_convergence(self._columns(chosen), level, index, median_and_mad)

    def to_arviz(self) -> Any:
        """The draws and the sampler's statistics, for whichever ArviZ is installed.

        That is an `InferenceData` for ArviZ before version 1, and otherwise an xarray `DataTree`.
        """
        return self.arviz_with({}, {})

    def arviz_with(self, groups: Mapping[str, Variables], labels: Mapping[str, pd.Index]) -> Any:
        """`to_arviz`, with further groups of variables, and labels for their columns."""
        import arviz_base

        labels = {**self.labels, **labels}
        tree = arviz_base.from_dict(
            {"posterior": self.by_chain, "sample_stats": self.stats, **groups},
            coords={f"{name}_label": list(index) for name, index in labels.items()},
            dims={name: [f"{name}_label"] for name in labels},
        )
        if find_spec("arviz"):
            import arviz

            if arviz.__version__.startswith("0."):
                return arviz.from_datatree(tree)
        return tree

    def _header(self) -> list[str]:
        chains, draws = self.stats["diverging"].shape
        dropped = f"; {self.n_dropped:,} observations dropped as missing" if self.n_dropped else ""
        title = f"Medians from {chains} chains of {draws:,} draws of {', '.join(self)}{dropped}"
        return [title, repr(self.diagnostics)]

    def _table(self) -> pd.DataFrame:
        return self.summary(*(name for name in self if self.by_chain[name].ndim == 2))
