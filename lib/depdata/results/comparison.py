"""Compare fits of the same data: the public function."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import check_count
from ..errors import listing
from ..families import Model
from .candidate import without_random_effects
from .fit import Fit
from .likelihood_ratio import likelihood_table


def compare(
    *fits: Fit,
    bootstrap: int | None = None,
    seed: int | np.random.Generator | None = None,
    **named: Fit,
) -> pd.DataFrame:
    """Compare models for the same responses, in a table with a row for each.

    Fits by maximum likelihood are sorted by size, and each is tested against the largest smaller
    one that is nested in it. The columns are `loglik`, `n_parameters`, `aic`, `bic`, `statistic`,
    `df`, `p_value`, and a `note` that says which test was made.

    Bayesian fits are sorted best first by PSIS-LOO, which leaves out one row at a time. The columns
    are `elpd`, `se`, `p_loo`, the `difference` from the best, `se_difference`, `max_pareto_k`, and
    a `note` if that is too high to trust.

    Parameters
    ----------
    fits, named
        The fits, in any order. A keyword names its row; the others are `"fit 1"` and so on. One
        `glmm` fit alone is compared with the same model without random effects.
    bootstrap, seed
        Take each P-value from this many data sets, simulated from the smaller model.

    Examples
    --------
    >>> import depdata as dd
    >>> sleep = dd.load("sleepstudy")
    >>> level = dd.glmm("Reaction ~ Days + (1 | Subject)", sleep)
    >>> slope = dd.glmm("Reaction ~ Days + (Days | Subject)", sleep)
    >>> print(dd.compare(level=level, slope=slope).loc["slope", "statistic"].round(1))
    42.8
    """
    given: dict[str, Any] = {f"fit {k}": fit for k, fit in enumerate(fits, 1)} | named
    if len(given) < len(fits) + len(named):
        raise ValueError("Names such as 'fit 1' are kept for the fits that have none.")
    if bootstrap is not None:
        check_count("bootstrap", bootstrap)
    elif seed is not None:
        raise ValueError("seed is used only by the bootstrap. Add bootstrap=999, or drop it.")
    _check_fits(given)
    if all(hasattr(fit, "_leave_one_out") for fit in given.values()):
        if bootstrap:
            raise ValueError("bootstrap applies to fits by maximum likelihood, not Bayesian ones.")
        return _loo_table({name: fit._leave_one_out() for name, fit in given.items()})
    if not all(hasattr(fit, "_candidate") for fit in given.values()):
        raise ValueError("Bayesian and likelihood fits cannot be compared. Fit them all one way.")
    candidates = {name: fit._candidate() for name, fit in given.items()}
    if len(candidates) == 1:
        (only,) = candidates.values()
        if not only.model.effects:
            raise ValueError("Give at least two fits to compare, or one with random effects.")
        candidates["no random effects"] = without_random_effects(only.model, only.reml)
    return likelihood_table(candidates, bootstrap, np.random.default_rng(seed))


def _check_fits(fits: dict[str, Any]) -> None:
    if not fits:
        raise ValueError("Give the fits to compare, as in compare(small, large).")
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise ValueError(
                f"{name!r} is a {type(fit).__name__}, not a fitted regression. Give each fit as "
                "its own argument. The options are bootstrap and seed."
            )
        if not hasattr(fit, "_candidate") and not hasattr(fit, "_leave_one_out"):
            raise ValueError(
                f"{name!r} is a GEE fit, which has no likelihood. Test terms with the larger "
                "fit's wald_test, or compare the fits' qic."
            )
        first = next(iter(fits))
        _check_same_data(listing([first, name]), fits[first]._model, fit._model)


def _check_same_data(names: str, a: Model, b: Model) -> None:
    if not a.rows.index[a.rows.kept].equals(b.rows.index[b.rows.kept]):
        raise ValueError(
            f"The fits {names} use different rows ({len(a.y):,} and {len(b.y):,}). Drop the rows "
            "that are incomplete for any model, and fit them all to that one data frame."
        )
    if not (np.array_equal(a.y, b.y) and np.array_equal(a.trials, b.trials)):
        raise ValueError(f"The fits {names} have different responses, so they cannot be compared.")
    if a.family.is_linear != b.family.is_linear:
        raise ValueError(
            f"The fits {names} cannot be compared: one's likelihood is a density, and the other's "
            "a probability. Check each by its residuals."
        )


def _loo_table(pointwise: dict[str, tuple[Array, Array, Array, float]]) -> pd.DataFrame:
    """From each fit's elpd, Pareto k and p_loo for every row, and the highest k to be trusted."""
    names = sorted(pointwise, key=lambda name: -pointwise[name][0].sum())
    best, rows = pointwise[names[0]][0], []
    for elpd, k, p_loo, highest in map(pointwise.__getitem__, names):
        se, se_difference = np.sqrt(len(elpd) * np.var([elpd, elpd - best], axis=1))
        high = np.count_nonzero(k > highest)
        note = f"unreliable: Pareto k is above {highest:.2f} in {high} of the rows" if high else ""
        difference = (elpd - best).sum()
        rows.append([elpd.sum(), se, p_loo.sum(), difference, se_difference, k.max(), note])
    columns = ["elpd", "se", "p_loo", "difference", "se_difference", "max_pareto_k", "note"]
    return pd.DataFrame(rows, names, columns)
