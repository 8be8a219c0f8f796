"""glmm against lme4 and glmmTMB."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import cases, fit_case, r_names, values

import depdata as dd


@pytest.mark.parametrize("case", cases("glmm"))
def test_glmm_agrees_with_r(case):
    fit, se = fit_case(dd.glmm, case), values(case["se"])
    assert r_names(fit) == list(case["coef"])
    assert np.abs((fit.coef - values(case["coef"])) / se).max() < 1e-3
    assert_allclose(fit.se, se, rtol=0.01)
    assert_allclose(fit.re_sd, values(case["re_sd"]), rtol=1e-3)
    pairs = fit.re_corr.to_numpy()[np.triu_indices(len(fit.re_sd), 1)]
    assert_allclose(pairs, values(case.get("re_corr") or {}), atol=1e-3)
    assert fit.loglik == approx(case["loglik"], abs=1e-3)
    for name in ("sigma", "shape"):
        assert getattr(fit, name) == (approx(case[name], rel=1e-3) if name in case else None)
    assert not fit.singular

    modes, sds = (
        np.concatenate([values(v) for v in case[k].values()]) for k in ("ranef", "ranef_sd")
    )
    effects = fit.random_effects().head(len(modes))
    assert np.abs((effects["estimate"] - modes) / sds).max() < 2e-3
    if (case["link"], case["package"]) != ("probit", "lme4"):  # which uses expected curvature
        assert_allclose(effects["se"], sds, rtol=2e-3)


@pytest.mark.parametrize("case", [c for c in cases("glmm") if c.values[0]["nodes"] > 1])
def test_default_nodes_are_enough(case):
    fit = fit_case(dd.glmm, case, nodes=None)
    assert np.abs((fit.coef - values(case["coef"])) / values(case["se"])).max() < 1e-3
    assert fit.loglik == approx(case["loglik"], abs=0.01)
