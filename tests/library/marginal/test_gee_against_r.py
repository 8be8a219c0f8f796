"""gee against geepack."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import cases, fit_case, r_names, values

import depdata as dd


def without_trials(all_cases):
    return [case for case in all_cases if "trials" not in case.values[0]]


@pytest.mark.parametrize("case", without_trials(cases("gee")))
def test_gee_agrees_with_geepack(case):
    fit = fit_case(dd.gee, case, se="robust")
    assert r_names(fit) == list(case["coef"])
    assert (fit.n_obs, fit.n_clusters) == (case["n_obs"], case["n_clusters"])
    assert_allclose(fit.coef, values(case["coef"]), rtol=0, atol=1e-6)
    assert_allclose(fit.se, values(case["se_robust"]), rtol=1e-6)
    assert_allclose(fit_case(dd.gee, case, se="naive").se, values(case["se_naive"]), rtol=1e-6)
    assert_allclose(fit.alpha, values(case["alpha"]) if case["alpha"] else 0, rtol=0, atol=1e-6)
    assert fit.scale == approx(case["scale"], rel=1e-6)
    assert fit.cic == approx(case["cic"], rel=1e-6)
    if "weights" not in case:  # geepack's quasi-likelihood ignores them
        assert fit.qic == approx(case["qic"], rel=1e-6)


def test_with_trials_the_scale_is_pearsons_and_not_geepacks():
    (case,) = [c.values[0] for c in cases("gee") if c.id == "cbpp_trials_independence"]
    fit = fit_case(dd.gee, case, se="robust")
    assert_allclose(fit.coef, values(case["coef"]), atol=1e-6)
    assert_allclose(fit.se, values(case["se_robust"]), rtol=1e-6)
    assert fit.scale == approx(case["scale"] * dd.load("cbpp")["size"].mean(), rel=1e-6)


@pytest.mark.parametrize("case", cases("gee", "wald"))
def test_joint_tests_agree_with_geepack(case):
    fit = fit_case(dd.gee, case, se="robust")
    test = fit.wald_test(list(fit.coef.index[np.isin(r_names(fit), case["tested"])]))
    expected = (case["statistic"], case["df"], case["p_value"])
    assert (test.statistic, test.df, test.p_value) == approx(expected, rel=1e-6)
