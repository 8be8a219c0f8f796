"""Adjusted means by other routes: averaged predictions, Tukey's own test, and the draws."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import depdata as dd
from depdata.results import wald_table
from depdata.results.multiplicity import adjusted


def test_means_average_the_predictions_of_the_rows_used(fitter, small):
    small.loc[::7, "count"] = np.nan
    formula = "count ~ arm * ns(x, 2) + factor(visit) + offset(log(weeks))"
    fit, rows = fitter(formula, small, "id", family="poisson"), small.dropna().copy()
    small.loc[:, ["x", "weeks", "arm"]] = 3.0, 9, "low"  # The fit has its own copy.
    kind = {"kind": "marginal"} if isinstance(fit, dd.GLMMFit) else {}

    def average(**values):
        return fit.predict(rows.assign(**values), **kind)["estimate"].mean()

    assert_allclose(fit.means("visit")["estimate"], [average(visit=v) for v in range(4)])
    table = fit.means(["arm", "x"], at={"x": [1, -0.5], "weeks": 1, "visit": np.arange(2)})
    assert table.index.names == ["arm", "x", "visit"] and len(table) == 12
    expected = [average(arm=arm, x=x, visit=visit, weeks=1) for arm, x, visit in table.index]
    assert_allclose(table["estimate"], expected)


def test_a_mean_with_every_column_set_is_a_prediction_with_its_interval(small):
    fit = dd.glmm("event ~ arm + x + (1 | id)", small, family="binomial")
    for kind in ("marginal", "typical"):
        table = fit.means("arm", at={"x": 3}, kind=kind, level=0.99)
        expected = fit.predict({"arm": table.index, "x": 3}, kind=kind, level=0.99)
        assert_allclose(table[expected.columns], expected, rtol=1e-6)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_a_conditional_mean_of_one_row_is_its_prediction(small, response, family):
    fit = dd.glmm(f"{response} ~ x + (x | id) + (1 | visit)", small, family=family)
    table = fit.means("id", at={"x": 2, "visit": 1}, kind="conditional")
    expected = fit.predict({"id": table.index, "x": 2, "visit": 1}, kind="conditional")
    assert_allclose(table[expected.columns], expected, rtol=1e-6)


def test_conditional_differences_have_the_errors_of_hendersons_equations():
    sleep = dd.load("sleepstudy").iloc[::-1].drop(range(0, 180, 7))
    fit = dd.glmm("Reaction ~ Days + (1 | Subject)", sleep)
    Z = pd.get_dummies(sleep["Subject"], dtype=float)
    C = np.column_stack([np.ones(len(Z)), sleep["Days"], Z])
    penalty = np.diag([0, 0, *[(fit.sigma / fit.re_sd.item()) ** 2] * 18])
    inverse = np.linalg.inv(C.T @ C + penalty)
    solution = inverse @ C.T @ sleep["Reaction"].to_numpy()

    days = fit.means("Days", at={"Days": [3]}, kind="conditional")
    people = fit.differences("Subject", reference=Z.columns[0], kind="conditional")
    L = np.vstack([[1, 3, *Z.mean()], np.eye(20)[3:] - np.eye(20)[2]])
    both = pd.concat([days, people])
    assert_allclose(both["estimate"], L @ solution, rtol=1e-6)
    assert_allclose(both["se"], fit.sigma * np.diag(L @ inverse @ L.T) ** 0.5, rtol=1e-5)


def test_only_a_mixed_model_has_conditional_means(small):
    with pytest.raises(ValueError, match="needs random effects"):
        dd.gee("y ~ arm", small, cluster="id").means("arm", kind="conditional")


def test_successes_in_trials_give_the_means_of_the_single_trials():
    herds = dd.load("cbpp").assign(big=lambda d: d["size"] > 15)
    cows = herds.loc[herds.index.repeat(herds["size"])]
    cows = cows.assign(ill=cows.groupby(level=0).cumcount().to_numpy() < cows["incidence"])
    options = {"cluster": "herd", "family": "binomial", "se": "robust"}
    counted = dd.gee("incidence ~ period + big", herds, trials="size", **options)
    single = dd.gee("ill ~ period + big", cows, **options)
    for by in ("period", "big"):
        assert_allclose(counted.means(by), single.means(by), rtol=1e-6)


def test_differences_of_arms_are_tukeys_test_of_the_cluster_means(small):
    means = small.groupby(["arm", "id"])["y"].mean()
    tukey = stats.tukey_hsd(means["control"], means["high"], means["low"])
    table = dd.glmm("y ~ arm + (1 | id)", small).differences("arm", level=0.9)
    assert list(table.index) == ["high - control", "low - control", "low - high"]
    expected = np.array([tukey.statistic, *tukey.confidence_interval(0.9), tukey.pvalue])
    assert_allclose(table.drop(columns="se").T, expected[:, [1, 2, 2], [0, 0, 1]], rtol=1e-4)


@pytest.mark.parametrize("df", [1, 3.5, 40, np.inf])
@pytest.mark.parametrize("k", [3, 12])
def test_tukeys_adjustment_is_scipys_studentized_range(k, df):
    t = np.linspace(0, 6, k * (k - 1) // 2)
    dfs = np.full(len(t), df, dtype=float)
    table = adjusted(wald_table(t, t * 0 + 1, dfs, 0.95, pd.Index(t)), dfs, 0.95, None, k, 1)
    tail = stats.studentized_range(k, df).sf
    assert_allclose(table["p_value"][::11], tail(np.sqrt(2) * t[::11]), rtol=1e-4)
    assert tail(np.sqrt(2) * table["upper"].iloc[0]) == pytest.approx(0.05, rel=1e-5)


def test_without_interactions_a_ratio_of_means_is_the_exponentiated_coefficient(fitter, small):
    fit = fitter("count ~ arm + x", small, "id", family="poisson")
    ratios = fit.differences("arm", reference="control", scale="ratio", adjust="none")
    assert list(ratios.index) == ["high / control", "low / control"]
    assert_allclose(ratios, fit.summary(exponentiate=True).iloc[1:3], rtol=1e-4)


def test_bayesian_means_summarize_the_averaged_draws(bayes, small):
    fit = bayes("event ~ arm + x", small, "id", family="binomial")
    for kind in ("marginal", "conditional", "typical"):
        low, high = (
            fit.predict_draws(small.assign(arm=arm), kind=kind).mean(axis=1)
            for arm in ("low", "high")
        )
        means = fit.means("arm", kind=kind)
        ratios = fit.differences("arm", reference="low", scale="ratio", kind=kind)
        for row, draws in ((means.loc["low"], low), (ratios.loc["high / low"], high / low)):
            expected = np.quantile(draws, [0.5, 0.025, 0.975])
            assert_allclose(row[["estimate", "lower", "upper"]], expected, rtol=1e-6)
    own = fit.predict_draws(small.assign(id=7), kind="conditional").mean(axis=1)
    assert_allclose(fit.means("id", kind="conditional").loc[7, "estimate"], np.median(own))
    with pytest.raises(ValueError, match="posterior intervals"):
        fit.differences("arm", adjust="holm")
    ratios = fit.marginal_coef(exponentiate=True)
    assert_allclose(ratios["upper"], np.exp(fit.marginal_coef()["upper"]))


def test_a_gaussian_bayesian_difference_is_its_coefficient(bayes, small):
    fit = bayes("y ~ arm + x", small, "id")
    table = fit.differences("arm", reference="control")
    assert_allclose(table["estimate"], fit.draws[["arm[T.high]", "arm[T.low]"]].median())


def test_a_misspelt_label_is_refused_where_the_formula_only_compares_it(fitter, small):
    fit = fitter("y ~ I(arm == 'low') + x", small, "id")
    assert_allclose(fit.means("arm", at=small[["x"]].mean()), fit.means("arm"), rtol=1e-6)
    with pytest.raises(ValueError, match="not fitted to: 'Low'"):
        fit.means("arm", at={"arm": ["Low", "high"]})


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "visit"}, "'visit' is not among .* 'arm', 'x'"),
        ({"by": "id"}, "'id' is not among"),
        ({"by": []}, "one column"),
        ({"by": "x"}, "120 different values. Choose some"),
        ({"at": {"X": 1}}, "'X' is not among"),
        ({"at": [1, 2]}, "values by column"),
        ({"at": {"x": [1, None]}}, "none missing"),
        ({"at": {"x": [[1, 2]]}}, "different values of 'x'"),
        ({"at": {"x": "one"}}, "not numbers"),
        ({"at": {"x": range(2000)}}, "limit is 5,000"),
        ({"at": {"arm": ["low", "top"]}}, "not fitted to: 'top'"),
        ({"at": {"arm": "low"}}, "two or more"),
        ({"reference": "top"}, "reference must be one of 'control'"),
        ({"reference": "low", "adjust": "tukey"}, "all pairs"),
        ({"adjust": "fdr"}, "adjust must be one of"),
        ({"scale": "odds_ratio"}, "binomial"),
        ({"scale": "ratio", "at": {"x": -9}}, "has no log"),
        ({"kind": "fitted"}, "kind must be one of"),
    ],
)
def test_a_bad_request_names_its_cause(fitter, small, asked, message):
    with pytest.raises(ValueError, match=message):
        fitter("y ~ arm + x", small, "id").differences(**{"by": "arm"} | asked)
