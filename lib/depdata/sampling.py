"""Run a Stan program, check its draws, and hand them back as arrays."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .chains import Variables, run_chains
from .common import Array, ConvergenceError, check_count, tail_area
from .fit import Displayed
from .programs import STAN_FOLDER

WORST_RHAT, WORST_DIVERGENT_SHARE = 1.05, 0.01
LARGEST_COUNT = 2**31 - 1  # of Stan's integers
ACCEPTANCE_TARGETS = (0.8, 0.95, 0.995)
NORMAL_MAD = 0.6744897501960817  # the median absolute deviation of a standard normal

Summary = Callable[[Array], tuple[Array, Array]]  # from draws to estimates and their errors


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


@dataclass(frozen=True)
class Sampler:
    """The settings of a run. Each chain saves `num_save` draws, one in every `num_thin`."""

    chains: int
    num_warmup: int
    num_save: int
    num_thin: int
    seed: int | None
    allow_bad_fit: bool

    def __post_init__(self) -> None:
        for name, least in (("chains", 1), ("num_warmup", 1), ("num_save", 4), ("num_thin", 1)):
            check_count(name, getattr(self, name), least)
        if self.seed is not None:
            check_count("seed", self.seed, 0)

    def run(
        self,
        program: Path,
        data: Mapping[str, Any],
        report: Callable[[Variables], Variables] = lambda variables: variables,
        labels: Mapping[str, pd.Index] | None = None,
    ) -> "Draws":
        """Sample, with smaller steps if any diverge; `report` makes the user's variables."""
        for target in ACCEPTANCE_TARGETS:
            variables, stats = self._sample(program, data, target)
            if self.allow_bad_fit or not stats["diverging"].any():
                break
        draws = Draws(report(variables), stats, labels or {})
        found, share = draws.diagnostics, stats["diverging"].mean()
        good = found.max_rhat <= WORST_RHAT and share <= WORST_DIVERGENT_SHARE
        if not (good or self.allow_bad_fit):
            raise ConvergenceError(
                f"The sampler did not converge. {found}. Raise num_warmup and num_save, simplify "
                "the model or tighten its priors. To study the bad fit, pass allow_bad_fit=True."
            )
        return draws

    def _sample(
        self, program: Path, data: Mapping[str, Any], target: float
    ) -> tuple[Variables, Variables]:
        seed = secrets.randbits(32) if self.seed is None else int(self.seed) % 2**32
        sampled = self.num_save * self.num_thin
        arguments = (
            f"random seed={seed} method=sample num_warmup={self.num_warmup} num_samples={sampled} "
            f"thin={self.num_thin} adapt delta={target}"
        )
        found = run_chains(program, data, self.chains, arguments.split(), self.num_warmup + sampled)
        variables = {name: draws for name, draws in found.items() if not name.endswith("__")}
        names = {"energy": "energy__", "lp": "lp__", "n_steps": "n_leapfrog__"}
        stats = {ours: found[stans] for ours, stans in names.items()}
        return variables, stats | {"diverging": found["divergent__"] > 0}


def convergence(chains: Array) -> tuple[Array, Array]:
    """R-hat and bulk ESS of each column of (chains, draws, columns); NaN for a constant."""
    from arviz_stats.base import array_stats

    rhat, ess = np.full((2, chains.shape[2]), np.nan)
    varies = np.ptp(chains, axis=(0, 1)) != 0
    if varies.any():
        columns = np.ascontiguousarray(np.moveaxis(chains[:, :, varies], 2, 0))
        ess[varies] = array_stats.ess(columns)
        # R-hat compares chains, so a single one is compared with itself, half against half.
        half = columns.shape[2] // 2
        paired = columns if len(chains) > 1 else columns[:, 0, : 2 * half].reshape(-1, 2, half)
        with np.errstate(divide="ignore", invalid="ignore"):  # a stuck chain gives infinity
            rhat[varies] = array_stats.rhat(paired)
    return rhat, ess


def mean_and_sd(draws: Array) -> tuple[Array, Array]:
    return draws.mean(axis=0), draws.std(axis=0, ddof=1)


def median_and_mad(draws: Array) -> tuple[Array, Array]:
    """The mean and SD if the posterior is normal, but these exist however heavy its tails are."""
    median = np.median(draws, axis=0)
    return median, np.median(np.abs(draws - median), axis=0) / NORMAL_MAD


def posterior_table(chains: Array, level: float, index: pd.Index, summary: Summary) -> pd.DataFrame:
    """Estimates, errors and central intervals of the columns of (chains, draws, columns)."""
    pooled, tail = chains.reshape(-1, chains.shape[2]), tail_area(level)
    values = np.column_stack([*summary(pooled), *np.quantile(pooled, [tail, 1 - tail], axis=0)])
    return pd.DataFrame(values, index, ["estimate", "se", "lower", "upper"])


def with_convergence(
    chains: Array, level: float, index: pd.Index, summary: Summary
) -> pd.DataFrame:
    rhat, ess = convergence(chains)
    return posterior_table(chains, level, index, summary).assign(rhat=rhat, ess=ess)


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
        import arviz_base

        tree = arviz_base.from_dict(
            {"posterior": self.by_chain, "sample_stats": self.stats},
            coords={f"{name}_label": list(index) for name, index in self.labels.items()},
            dims={name: [f"{name}_label"] for name in self.labels},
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


def run_stan(
    program: str | Path,
    data: Mapping[str, Any],
    *,
    chains: int = 4,
    num_warmup: int = 1000,
    num_save: int = 1000,
    num_thin: int = 1,
    seed: int | None = None,
    allow_bad_fit: bool = False,
) -> Draws:
    """Sample from a Stan program of your own, with the same cache and checks as the library's.

    Parameters
    ----------
    program
        The path of a `.stan` file or, if no such file exists, the name of one of the library's.
    data
        The values of the program's data block.
    chains, num_warmup, num_save, num_thin, seed, allow_bad_fit
        As in `bayes_glmm`.
    """
    sampler = Sampler(chains, num_warmup, num_save, num_thin, seed, allow_bad_fit)
    return sampler.run(find_program(program), data)


def find_program(program: str | Path) -> Path:
    for path in (Path(program), STAN_FOLDER / program):
        if path.is_file():
            return path
    shipped = ", ".join(sorted(path.name for path in STAN_FOLDER.glob("*.stan")))
    raise ValueError(f"There is no file {str(program)!r}. The library's programs are {shipped}.")
