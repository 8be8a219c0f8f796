"""Timings that need no peer: growth with the data, and everything after the fit."""

import multiprocessing
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import depdata as dd

from .problems import FIXED, seconds, simulate

MIXED = FIXED + " + (1 | id)"
NESTED = MIXED + " + (1 | site)"
SITE_SD = 0.5


def _fitters(family: str, link: str | None = None) -> dict[str, Callable[[pd.DataFrame], Any]]:
    options: Any = {"family": family, "link": link}
    gee = partial(dd.gee, FIXED, cluster="id", time="t", **options)
    return {
        "gee, exchangeable": partial(gee, correlation="exchangeable"),
        "gee, ar1": partial(gee, correlation="ar1"),
        "glmm, 11 nodes": partial(dd.glmm, MIXED, nodes=11, **options),
        "glmm": partial(dd.glmm, MIXED, **options),
        "glmm, nested, Laplace": partial(dd.glmm, NESTED, nodes=1, **options),
        "glmm, nested, Gaussian": partial(dd.glmm, NESTED),
    }


def _time_and_memory(name: str, sizes: list[int]) -> tuple[float, float]:
    data = simulate(sizes, site_sd=SITE_SD * ("nested" in name))
    fit = partial(_fitters("binomial")[name], data)
    fit()  # The peak is read now, since `seconds` holds one result while it makes the next.
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    return seconds(fit, budget=4)[0], peak


def growth() -> pd.DataFrame:
    """Each fit runs in a new process, whose peak memory includes Python and the data."""
    rows = {}
    layouts = ([5] * 20_000, [5] * 200_000, [50_000] + [5] * 10_000)
    # A process that was spawned would inherit the record of this one's peak memory.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        for name in _fitters("binomial"):
            small, large, giant = (pool.apply(_time_and_memory, (name, s)) for s in layouts)
            rows[name] = [small[0], large[0], large[0] / small[0], large[1], giant[0]]
    columns = ["100,000 rows (s)", "1,000,000 rows (s)", "growth", "peak MB", "one giant (s)"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def _calls(m: int) -> dict[str, Callable[[], Any]]:
    calls: dict[str, Callable[[], Any]] = {}
    for family, link in [(f, None) for f in ("gaussian", "binomial", "poisson", "negbin")] + [
        ("binomial", "probit")
    ]:
        data, fitters = simulate([5] * m, family), _fitters(family, link)
        for name in ("gee, exchangeable", "glmm"):
            calls[f"{name}, {link or family}"] = partial(fitters[name], data)
    gee, glmm = (_fitters("binomial")[name](data) for name in ("gee, exchangeable", "glmm"))
    sites = simulate([5] * m, site_sd=SITE_SD)
    z = np.random.default_rng(1).normal(size=50 * m) + 4 * (np.arange(50 * m) % 100 == 0)

    def qic() -> float:
        vars(gee).pop("cic", None)  # or it would be cached
        return gee.qic

    return calls | {
        "GEE summary": gee.summary,
        "GEE predict": partial(gee.predict, data),
        "QIC": qic,
        "GLMM predict, marginal": partial(glmm.predict, data, kind="marginal"),
        "GLMM predict, conditional": partial(glmm.predict, data, kind="conditional"),
        "marginal_coef": glmm.marginal_coef,
        "glmm, nested, logit": partial(dd.glmm, NESTED, sites, family="binomial"),
        "glmm and summary, logit": lambda: _fitters("binomial")["glmm"](data).summary(),
        "gls, ar1": partial(dd.gls, FIXED, data, cluster="id", time="t", correlation="ar1"),
        "variance_components": glmm.variance_components,
        "icc": glmm.icc,
        "compare": partial(dd.compare, glmm),
        "differences": partial(glmm.differences, "x5"),
        "quantile residuals": partial(glmm.residuals, "quantile"),
        "lorelogram": partial(dd.lorelogram, "y", data, cluster="id", time="t"),
        "fit_spike_slab (ten times the rows)": partial(dd.fit_spike_slab, z),
    }


def the_rest() -> pd.DataFrame:
    table = {
        f"{5 * m:,} rows (ms)": {k: 1e3 * seconds(call, 0.5)[0] for k, call in _calls(m).items()}
        for m in (50, 20_000)
    }
    return pd.DataFrame(table)


def imports() -> str:
    ours, base = (
        seconds(partial(subprocess.run, [sys.executable, "-c", f"import {name}"], check=True))[0]
        for name in ("depdata", "pandas")
    )
    return f"import depdata takes {ours:.2f} s, of which Python and pandas take {base:.2f} s"
