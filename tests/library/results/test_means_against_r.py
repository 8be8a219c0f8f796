"""Adjusted means and their comparisons, against emmeans."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference_fits import cases, fit_case

import depdata as dd


def check(ours, stored, case):
    """To 0.01 of a standard error, as for the coefficients."""
    # emmeans varies `by` fastest, and gives glmer's means a normal reference where ours is a t.
    theirs = pd.DataFrame(stored)
    ours = ours.sort_index(level=list(case["at"]), sort_remaining=False) if "at" in case else ours
    ends = [] if "nodes" in case else ["lower", "upper"]
    for column in ["estimate", "se", *ends]:
        assert_allclose((ours[column].to_numpy() - theirs[column]) / theirs["se"], 0, atol=0.01)
    if ends and "p_value" in ours:
        assert_allclose(ours["p_value"], theirs["p_value"], rtol=0.02, atol=1e-7)


@pytest.mark.parametrize("case", cases("means"))
def test_means_and_differences_match_emmeans(case):
    fit = fit_case(dd.gee, case, se="robust") if "cluster" in case else fit_case(dd.glmm, case)
    asked = {"by": case["by"], "at": case.get("at")}
    asked |= {"kind": "typical"} if "nodes" in case else {}
    means = fit.means(**asked)
    check(means, case["means"], case)
    first = means.index.droplevel(list(case.get("at", [])))[0]
    for stored in case["comparisons"]:
        options = {name: stored[name] for name in ("scale", "adjust")}
        table = fit.differences(
            **asked, **options, reference=None if stored["all_pairs"] else first
        )
        check(table, stored["table"], case)
