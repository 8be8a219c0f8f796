"""Likelihood ratio tests against lme4, and what `compare` must refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import cases, fit_case
from scipy import stats

import depdata as dd


def compared(case, **options):
    formulas = [formula for formula in case["formulas"] if "|" in formula]
    return dd.compare(
        *(fit_case(dd.glmm, case | {"formula": f}, **options) for f in formulas[::-1])
    )


@pytest.mark.parametrize("case", cases("profiles", "comparisons"))
def test_tests_match_anova(case):
    table = compared(case)
    for column in ("loglik", "n_parameters", "aic", "bic"):
        assert_allclose(table[column], case[column], atol=1e-3)
    for column in ("statistic", "df", "p_value"):
        assert_allclose(table[column].iloc[1:], case[column], rtol=1e-3)


@pytest.mark.parametrize(
    "case", cases("profiles", "boundaries") + cases("profiles", "two_factor_boundaries")
)
def test_one_variance_halves_the_p_value(case):
    table = compared(case, reml=False)
    assert_allclose(table["loglik"], case["loglik"], atol=1e-3)
    assert_allclose(table["n_parameters"], case["n_parameters"])
    assert_allclose(2 * table["p_value"].iloc[1:], case["p_value"], rtol=1e-3)


def test_reml_is_kept_only_for_the_same_fixed_part(small):
    level, slope = (dd.glmm(f"y ~ x + ({z} | id)", small) for z in ("1", "x"))
    table = dd.compare(slope=slope, level=level)
    assert list(table.index) == ["level", "slope"]
    assert list(table["loglik"]) == [level.loglik, slope.loglik]
    assert list(table["aic"]) == approx([level.aic, slope.aic])
    gain = 2 * (slope.loglik - level.loglik)
    assert table.loc["slope", "p_value"] == approx(stats.chi2.sf(gain, [1, 2]).mean())
    rescaled = dd.compare(level, dd.glmm("y ~ I(100 * x) + (x | id)", small))
    assert rescaled["note"].str.startswith("ML").all()


@pytest.mark.parametrize("reml", [True, False])
def test_a_variance_estimated_at_zero_gains_nothing(small, reml):
    data = small.assign(y=small["y"] - small.groupby("id")["y"].transform("mean"))
    table = dd.compare(dd.glmm("y ~ visit + (1 | id)", data, reml=reml))
    assert table.loc["no random effects", "loglik"] == approx(table.loc["fit 1", "loglik"])
    assert list(table.loc["fit 1", ["statistic", "df", "p_value"]]) == [0, 1, 1]


@pytest.mark.parametrize(
    ("first", "second", "nested"),
    [
        ("visit + (1 | id)", "factor(visit) + (1 | same)", True),
        ("offset(log(weeks)) + (1 | id)", "log(weeks) + (1 | id)", True),
        ("offset(log(weeks)) + (1 | id)", "x + (1 | id)", False),
        ("x + (1 | id)", "arm + (1 | id)", False),
        ("1 + (1 | visit)", "x + (1 | id)", False),
        ("x + (0 + visit | id)", "x + (x || id)", False),
        ("x + (x | id)", "x + arm + (x || id)", False),
    ],
)
def test_nesting_is_read_from_the_numbers(small, first, second, nested):
    data = small.assign(same=100 - small["id"])
    fits = [dd.glmm(f"count ~ {rhs}", data, family="poisson") for rhs in (first, second)]
    assert dd.compare(*fits)["p_value"].notna().tolist() == [False, nested]


def test_poisson_is_on_the_negative_binomials_boundary_and_links_are_not_nested(small):
    fits = [dd.glmm("count ~ 1 + (1 | id)", small, family=f) for f in ("negbin", "poisson")]
    gain = 2 * (fits[0].loglik - fits[1].loglik)
    assert dd.compare(*fits).loc["fit 1", "p_value"] == approx(stats.chi2.sf(gain, 1) / 2)
    logit = dd.glmm("event ~ 1 + (1 | id)", small, family="binomial")
    probit = dd.glmm("event ~ x + (1 | id)", small, family="binomial", link="probit")
    assert dd.compare(logit, probit)["p_value"].isna().all()


def test_the_bootstrap_finds_the_exact_f_test(small):
    data = small.query("id < 5 or id == 29").copy()
    data.loc[data["id"] == 29, "y"] = np.nan
    fit = dd.glmm("y ~ 1 + (1 | id)", data)
    exact = stats.f_oneway(*data["y"].dropna().to_numpy().reshape(5, 4)).pvalue
    p_value = dd.compare(fit, bootstrap=300, seed=1).loc["fit 1", "p_value"]
    assert p_value == approx(exact, abs=4 * np.sqrt(exact * (1 - exact) / 300) + 1 / 301)


def test_the_bootstrap_is_seeded(small):
    data = small.assign(count=small["count"].mask(small.index == 3))
    fits = [dd.glmm(f"count ~ {x} + (1 | id)", data, family="poisson") for x in ("1", "visit")]
    first, again = (dd.compare(*fits, bootstrap=9, seed=2) for _ in range(2))
    assert first.equals(again)
    assert first.loc["fit 2", "note"] == "ML; against fit 1; bootstrap, 9 of 9 fitted"


def test_refusals_name_the_cause(small):
    def counts(data=small, **options):
        return dd.glmm("count ~ x + (1 | id)", data, **{"family": "poisson"} | options)

    fit = counts()
    for others, options, message in [
        ([counts(small.iloc[1:])], {}, r"different rows \(120 and 119\)"),
        ([counts(small.eval("count = count + 1"))], {}, "different responses"),
        ([counts(family="gaussian")], {}, "is a density"),
        ([counts(nodes=1)], {}, "all with nodes=1"),
        ([dd.gee("count ~ x", small, cluster="id")], {}, "wald_test"),
        ([[fit]], {}, "is a list"),
        ([], {"boostrap": 99}, "options are bootstrap and seed"),
        ([], {"bootstrap": 0}, "whole number"),
        ([], {"seed": 1}, "only by the bootstrap"),
    ]:
        with pytest.raises(ValueError, match=message):
            dd.compare(fit, *others, **options)
