"""Posterior variance components, pointwise draws for ArviZ, and PSIS-LOO."""

import sys

import arviz_stats
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

import depdata as dd

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")


def test_variance_components_and_icc_summarize_the_draws():
    fit = dd.bayes_glmm("diameter ~ 1 + (1 | plate) + (1 | sample)", dd.load("penicillin"), seed=1)
    draws = fit.draws.drop(columns="Intercept")
    table = fit.variance_components(0.8)
    assert list(table.index) == list(draws.columns)
    assert_allclose(table, draws.quantile([0.5, 0.1, 0.9]).T)
    shares = (draws**2).div((draws**2).sum(axis=1), axis=0).iloc[:, :2]
    assert_allclose(fit.icc().loc[["plate", "sample"]], shares.quantile([0.5, 0.025, 0.975]).T)


@pytest.mark.parametrize(
    ("response", "options", "log_density"),
    [
        ("y", {}, lambda y, mu, draws: stats.norm.logpdf(y, mu, draws[["sigma"]])),
        ("count", {"family": "poisson"}, lambda y, mu, _: stats.poisson.logpmf(y, mu)),
        (
            "event",
            {"family": "binomial", "trials": "n"},
            lambda y, mu, _: stats.binom.logpmf(y, 3, mu),
        ),
        (
            "count",
            {"family": "negbin"},
            lambda y, mu, draws: stats.nbinom.logpmf(
                y, shape := draws[["shape"]].to_numpy(), shape / (shape + mu)
            ),
        ),
    ],
)
def test_arviz_gets_each_rows_likelihood_and_predictions(
    small, bayes, response, options, log_density
):
    data = small.assign(n=3, x=small["x"].mask(small.index == 0))
    fit = bayes(f"{response} ~ x", data, "id", **options)
    tree, y = fit.to_arviz(seed=1), small[response].to_numpy()[1:]
    mu = fit.predict_draws(kind="conditional")[:, 1:]
    assert_allclose(tree.observed_data["y"], y)
    assert list(tree.observed_data["y_label"]) == list(range(1, 120))
    loglik = tree.log_likelihood["y"].to_numpy().reshape(mu.shape)
    assert_allclose(loglik, log_density(y, mu, fit.draws), atol=1e-4)
    expected = mu * (3 if "trials" in options else 1)
    errors = tree.posterior_predictive["y"].to_numpy().reshape(mu.shape) - expected
    assert (np.abs(errors.mean(axis=0)) < 5.5 * stats.sem(errors)).all()


def test_compare_gives_arvizs_loo(monkeypatch):
    import arviz

    sleep = dd.load("sleepstudy")
    sleep.loc[0, "Reaction"] = 700  # Leaving this row out moves the posterior a long way.
    level, slope = (
        dd.bayes_glmm(f"Reaction ~ Days + ({z} | Subject)", sleep, seed=1) for z in ("1", "Days")
    )
    table = dd.compare(level=level, slope=slope)
    assert table["elpd"].is_monotonic_decreasing
    assert table["difference"].iloc[1] == approx(np.diff(table["elpd"]).item())
    assert table.loc["slope", "note"].startswith("unreliable: Pareto k is above 0.70")
    assert slope.variance_components().iloc[2, 0] == approx(slope.re_corr.iloc[0, 1])
    converted = slope.to_arviz()
    old = arviz.loo(converted, reff=1)
    assert list(table.loc["slope", ["elpd", "se"]]) == approx([old.elpd_loo, old.se], abs=0.05)
    loglik = converted.log_likelihood["y"].to_numpy().reshape(-1, 180)
    in_sample = special.logsumexp(loglik, axis=0, b=1 / len(loglik)).sum()
    assert table.loc["slope", "p_loo"] == approx(in_sample - table.loc["slope", "elpd"])
    monkeypatch.setitem(sys.modules, "arviz", None)
    assert table.loc["slope", "elpd"] == approx(arviz_stats.loo(slope.to_arviz(), reff=1).elpd)


def test_refusals_name_the_cause(small, bayes, monkeypatch):
    fit = bayes("y ~ x", small, "id")
    with pytest.raises(ValueError, match="Bayesian and likelihood"):
        dd.compare(fit, dd.glmm("y ~ x + (1 | id)", small))
    with pytest.raises(ValueError, match="bootstrap applies"):
        dd.compare(fit, fit, bootstrap=9)
    with pytest.raises(ValueError, match="prior_only"):
        dd.compare(fit, bayes("y ~ x", small, "id", prior_only=True))
    monkeypatch.setattr("depdata.bayesian.fit.MAX_POINTWISE", 1000)
    with pytest.raises(ValueError, match=r"posterior\.to_arviz"):
        fit.to_arviz()
