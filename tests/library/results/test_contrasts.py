"""Contrasts whose values are known without the library."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

import depdata as dd


def test_a_difference_of_arms_is_the_analysis_of_variance_of_cluster_means(small):
    means = small.groupby(["arm", "id"])["y"].mean()
    estimate = means["high"].mean() - means["low"].mean()
    se = np.sqrt(means.groupby("arm").var().mean() * 2 / 10)
    reach, p_value = stats.t.ppf(0.95, 27) * se, 2 * stats.t.sf(abs(estimate) / se, 27)
    table = dd.glmm("y ~ arm + (1 | id)", small).contrast({"arm[T.high]": 1, "arm[T.low]": -1}, 0.9)
    assert_allclose(
        table.iloc[0], [estimate, se, estimate - reach, estimate + reach, p_value], 1e-4
    )


def test_named_contrasts_are_one_sample_t_tests_of_the_subjects_own_lines():
    sleep = dd.load("sleepstudy")
    lines = np.polyfit(
        range(10), sleep.pivot(index="Days", columns="Subject", values="Reaction"), 1
    )
    own = {"day 9": lines[1] + 9 * lines[0], "a week": 7 * lines[0]}
    weights = {"day 9": {"Intercept": 1, "Days": 9}, "a week": {"Days": 7}}
    for fit in (
        dd.gee("Reaction ~ Days", sleep, cluster="Subject"),
        dd.glmm("Reaction ~ Days + (Days | Subject)", sleep),
    ):
        table = fit.contrast(weights)
        for name, values in own.items():
            interval = stats.ttest_1samp(values, 0).confidence_interval()
            expected = [values.mean(), stats.sem(values), *interval]
            assert_allclose(table.loc[name].iloc[:4], expected, rtol=1e-4)


def test_a_bayesian_contrast_summarizes_the_same_sum_of_the_draws(bayes, small):
    fit = bayes("y ~ x + arm", small, "id")
    draws = 2 * fit.draws["x"] - fit.draws["arm[T.low]"]
    table = fit.contrast({"x": 2, "arm[T.low]": -1})
    assert_allclose(table.iloc[0, :4], [draws.mean(), draws.std(), *draws.quantile([0.025, 0.975])])
