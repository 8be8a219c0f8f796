"""The table of likelihood ratio tests and information criteria."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from ..errors import ConvergenceError
from .candidate import Candidate
from .nesting import is_nested, n_on_boundary, same_fixed_part

NO_GAIN = 1e-5  # a smaller statistic is zero, but for the searches' precision
MOST_FAILURES = 0.1  # with more, the simulations that could be fitted may not be typical
COLUMNS = ["loglik", "n_parameters", "aic", "bic", "statistic", "df", "p_value", "note"]


def likelihood_table(
    given: dict[str, Candidate], bootstrap: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    fits = dict(sorted(given.items(), key=lambda item: item[1].n_parameters))
    if len(rules := {fit.nodes for fit in fits.values() if fit.model.effects}) > 1:
        raise ValueError(
            "The fits use different quadrature rules, so their likelihoods differ by the rules' "
            f"errors too. Fit them all with nodes={min(filter(None, rules))}, or all without nodes."
        )
    by_ml = {name: fit.refit(fit.model, False) if fit.reml else fit for name, fit in fits.items()}
    first = next(iter(fits.values())).model
    reml = all(fit.reml and same_fixed_part(first, fit.model) for fit in fits.values())
    fits = fits if reml else by_ml
    rows: list[list[float | str]] = []
    for name, fit in fits.items():
        k, deviance = fit.n_parameters, -2 * by_ml[name].loglik
        smaller = [n for n, f in fits.items() if f.n_parameters < k and is_nested(f, fit)]
        numbers, note = [np.nan] * 3, "; no smaller fit is nested in it" if rows else ""
        if smaller:
            numbers, reference = _test(fits[smaller[-1]], fit, bootstrap, rng)
            note = f"; against {smaller[-1]}; {reference}"
        criteria = [deviance + 2 * k, deviance + k * np.log(len(first.y))]
        rows.append([fit.loglik, k, *criteria, *numbers, ("REML" if reml else "ML") + note])
    return pd.DataFrame(rows, list(fits), COLUMNS)


def _test(
    small: Candidate, large: Candidate, bootstrap: int | None, rng: np.random.Generator
) -> tuple[list[float], str]:
    """The statistic, its degrees of freedom and its P-value, and how that was found."""
    statistic, df = _statistic(small, large), large.n_parameters - small.n_parameters
    p_value, reference = float(special.chdtrc(df, statistic)), "chi-square"
    if bootstrap:
        simulated = _simulated(small, large, bootstrap, rng)
        p_value = (1 + sum(value >= statistic for value in simulated)) / (1 + len(simulated))
        reference = f"bootstrap, {len(simulated)} of {bootstrap} fitted"
    elif (zeros := n_on_boundary(small.model, large.model)) > 0:
        # With one zero variance this mixture is the limit; with more, no tail is heavier.
        fewer = float(special.chdtrc(df - 1, statistic) if df > 1 else statistic == 0)
        p_value = (p_value + fewer) / 2
        reference = "boundary mixture" + (", conservative" if zeros > 1 else "")
    return [statistic, df, p_value], reference


def _statistic(small: Candidate, large: Candidate) -> float:
    gain = 2 * (large.loglik - small.loglik)
    return gain if gain > NO_GAIN else 0.0


def _simulated(small: Candidate, large: Candidate, n: int, rng: np.random.Generator) -> list[float]:
    """The statistic for responses drawn from the small model."""
    values = []
    for _ in range(n):
        y = small.draw(rng).astype(float)
        with suppress(ValueError):  # such as separation; the failures are counted
            refits = (fit.refit(replace(fit.model, y=y), fit.reml) for fit in (small, large))
            values.append(_statistic(*refits))
    if len(values) < (1 - MOST_FAILURES) * n:
        raise ConvergenceError(
            f"Only {len(values)} of {n} simulated data sets could be fitted, which is too few for "
            "a bootstrap. Simplify the models, or compare them with bayes_glmm."
        )
    return values
