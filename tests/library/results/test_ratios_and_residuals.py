"""Odds ratios, exported tables, quantile residuals, and the families that are left out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import depdata as dd


def test_an_odds_ratio_is_that_of_the_two_by_two_table(small):
    data = small.assign(positive=small["x"] > 0, row=range(120))
    fit = dd.gee("event ~ positive", data, cluster="row", family="binomial", se="robust")
    (a, b), (c, d) = counts = pd.crosstab(data["positive"], data["event"]).to_numpy()
    ratio, woolf = a * d / (b * c), np.sqrt((1 / counts).sum())
    ends = ratio * np.exp(stats.norm.interval(0.95, scale=woolf))
    expected = [ratio, ratio * woolf, *ends, 2 * stats.norm.sf(np.log(ratio) / woolf)]
    assert_allclose(fit.summary(exponentiate=True).loc["positive"], expected, rtol=1e-5)
    assert_allclose(fit.contrast({"positive": 1}, exponentiate=True).iloc[0], expected, rtol=1e-5)
    assert_allclose(fit.differences("positive", scale="odds_ratio").iloc[0], expected, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"family": "binomial", "link": "probit"}])
def test_other_links_have_no_ratios(fitter, small, options):
    with pytest.raises(ValueError, match="(identity|probit) link.*not a ratio"):
        fitter("event ~ x", small, "id", **options).summary(exponentiate=True)


def test_tables_export(small):
    table = dd.gee("y ~ arm", small, cluster="id").differences("arm").round(2)
    for text in (table.to_latex(), table.to_markdown()):
        assert "low - high" in text and str(table["estimate"].iloc[0]) in text


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "negbin"])
def test_quantile_residuals_are_standard_normal_under_the_model(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    y = {
        "gaussian": rng.normal(x, 3),
        "binomial": rng.binomial(3, 1 / (1 + np.exp(-x))),
        "poisson": rng.poisson(np.exp(x)),
        "negbin": rng.poisson(np.exp(x) * rng.exponential(size=4000)),
    }[family]
    data = pd.DataFrame({"x": x, "y": y, "n": 3, "id": np.arange(4000) // 100})
    options = {"family": family, "trials": "n" if family == "binomial" else None}
    fits = (
        dd.gee("y ~ x", data, cluster="id", **options),
        dd.glmm("y ~ x + (1 | id)", data, **options),
    )
    for fit in fits:
        assert stats.kstest(fit.residuals("quantile"), "norm").pvalue > 0.01


def test_a_quantile_residual_lies_within_its_jump_and_is_repeatable(any_fitter, small):
    small.loc[5, "x"] = np.nan
    fit = any_fitter("count ~ x", small, "id", family="poisson")
    residuals, law = fit.residuals("quantile"), stats.poisson(fit.fitted())
    p = stats.norm.cdf(residuals)
    assert list(
        np.flatnonzero(~((law.cdf(small["count"] - 1) < p) & (p < law.cdf(small["count"]))))
    ) == [5]
    assert residuals.equals(fit.residuals("quantile"))
    assert not residuals.equals(fit.residuals("quantile", seed=1))


def test_gaussian_quantile_residuals_are_in_units_of_the_residual_sd(fitter, small):
    fit = fitter("y ~ x", small, "id")
    sd = fit.sigma if isinstance(fit, dd.GLMMFit) else np.sqrt(fit.scale)
    assert_allclose(fit.residuals("quantile"), fit.residuals("response") / sd)


def test_an_outlier_keeps_a_finite_residual(small):
    small.loc[0, "count"] = 60
    fit = dd.gee("count ~ 1", small, cluster="id", family="poisson")
    least, most = stats.norm.isf(stats.poisson.sf([59, 60], small["count"].mean()))
    assert 10 < least < fit.residuals("quantile")[0] < most


def test_proportions_have_no_quantile_residuals():
    herds = dd.load("cbpp").eval("share = incidence / size")
    fit = dd.gee("share ~ period", herds, cluster="herd", family="binomial", weights="size")
    with pytest.raises(ValueError, match="trials="):
        fit.residuals("quantile")


@pytest.mark.parametrize("family", ["Gamma", "ordinal", "zip", "cumulative", "zinb"])
def test_a_family_that_is_left_out_says_what_to_do(any_fitter, small, family):
    with pytest.raises(ValueError, match="no ordinal, gamma or zero-inflated.*'negbin'"):
        any_fitter("count ~ x", small, "id", family=family)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
@pytest.mark.parametrize("labels", [[1, 2, 3], ["mild", "moderate", "severe"]])
def test_an_ordered_response_is_refused(any_fitter, small, family, labels):
    small["grade"] = pd.cut(small["y"], 3, labels=labels)
    with pytest.raises(ValueError, match="'grade' has ordered categories"):
        any_fitter("grade ~ x", small, "id", family=family)
