"""Generalized estimating equations: the public function. The equations are in `glm.scoring`."""

import pandas as pd

from ..checks import check_choice, check_count
from ..environment import one_thread
from ..families import Model, build_model
from ..glm import BLOCK_ROWS, Independence, WorkingCorrelation, make_blocks, times
from .autoregressive import Autoregressive
from .estimating import ENOUGH_ITERATIONS, solve_gee
from .exchangeable import Exchangeable
from .fit import GEEFit
from .unstructured import Unstructured

BLOCK_NUMBERS = 2_000_000  # in a block's D, so that its working copies stay small when p is large


@one_thread
def gee(
    formula: str,
    data: pd.DataFrame,
    *,
    cluster: str,
    family: str = "gaussian",
    link: str | None = None,
    correlation: str = "independence",
    time: str | None = None,
    trials: str | None = None,
    weights: str | None = None,
    se: str = "corrected",
    max_iter: int = ENOUGH_ITERATIONS,
) -> GEEFit:
    """Fit a marginal model to clustered data by generalized estimating equations.

    Parameters
    ----------
    formula
        The mean model, as in R: `"y ~ a * x + offset(log(weeks))"`.
    data
        One row for each observation, in any order. Rows with a missing value are dropped.
    cluster
        The column that says which rows belong together, or `"center:id"` for a combination.
    family, link
        `"gaussian"`, `"binomial"` (link `"logit"` or `"probit"`), `"poisson"` or `"negbin"`,
        whose shape is estimated by maximum likelihood at the fitted means.
    correlation
        `"independence"`, `"exchangeable"`, `"ar1"` or `"unstructured"`. Alpha is estimated as in
        geepack. If that gives no safely positive definite matrix, a valid one is used instead, and
        the display says how it was made.
    time
        The column of observation times, needed by `"ar1"` and `"unstructured"`.
    trials
        For a binomial response that counts successes, the column of totals.
    weights
        The column of weights, which divide the working variances; for a proportion, its totals.
        Use inverse-probability
        weights with `correlation="independence"`: other structures mix one row's weight into
        another's residual. Rows of weight zero are dropped. As in geepack, naive errors read the
        weights as frequencies; the sandwiches do not depend on their overall size.
    se
        `"corrected"` (Kauermann and Carroll's sandwich, with a t reference), `"robust"` (the
        plain sandwich) or `"naive"` (trusts the working covariance).
    max_iter
        The limit on iterations. Reaching one below the default raises `ConvergenceError`;
        otherwise the fit is repeated with alpha held fixed, and the display says so.

    Examples
    --------
    >>> import depdata as dd
    >>> fit = dd.gee("Reaction ~ Days", dd.load("sleepstudy"), cluster="Subject",
    ...              correlation="exchangeable")
    >>> print(f"{fit.coef['Days']:.2f} ({fit.se['Days']:.2f})")
    10.47 (1.55)
    """
    times.check_request(correlation, cluster, time)
    check_choice("se", se, ("corrected", "robust", "naive"))
    check_count("max_iter", max_iter)
    named = {"cluster": cluster, "time": time, "trials": trials, "weights": weights}
    model = build_model(formula, data, family, link, **named)
    if model.formula.random:
        raise ValueError("A GEE has no random terms. Remove (... | ...), or use glmm.")

    working = _working_correlation(model, correlation, str(time))
    return GEEFit(model, solve_gee(model, working, max_iter), se)


def _working_correlation(model: Model, correlation: str, time_name: str) -> WorkingCorrelation:
    most = min(BLOCK_ROWS, BLOCK_NUMBERS // len(model.fixed.names))
    if correlation == "independence":
        return Independence(make_blocks(model, model.cluster, most=most))
    if correlation == "exchangeable":
        return Exchangeable(make_blocks(model, model.cluster, most=most))
    if correlation == "ar1":
        time = times.read_times(model, time_name)
        return Autoregressive(make_blocks(model, model.cluster, time, most), time)
    occasions = times.read_occasions(model, time_name)
    blocks = make_blocks(model, model.cluster, occasions.codes.astype(int), most)
    return Unstructured(blocks, occasions, time_name)
