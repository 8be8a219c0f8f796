"""Input that cannot be fitted is refused by every fitter, in the user's own terms."""

import numpy as np
import pandas as pd
import pytest

import depdata as dd


def with_value(column, value, dtype=object):
    def change(data):
        changed = data[column].astype(dtype)
        changed.iloc[5] = value
        return data.assign(**{column: changed})

    return change


def as_text(column, spelling):
    return lambda data: data.assign(**{column: data[column].map(spelling)})


def unchanged(data):
    return data


REFUSED = {
    "single cluster": ("y ~ x", {}, lambda d: d.assign(id="a"), "'id'.*single cluster"),
    "no rows": ("y ~ x", {}, lambda d: d.head(0), "No row"),
    "empty column": ("y ~ x", {}, lambda d: d.assign(x=np.nan), "'x' has no values"),
    "unknown column": ("y ~ weks", {}, unchanged, "no column 'weks'. Did you mean 'weeks'"),
    "padded header": ("y ~ x", {}, lambda d: d.rename(columns={"x": "x "}), "mean 'x '"),
    "twin columns": ("y ~ x", {}, lambda d: pd.concat([d, d["x"]], axis=1), "named 'x'"),
    "not a frame": ("y ~ x", {}, lambda d: d.to_numpy(), "must be a pandas DataFrame"),
    "infinite predictor": ("y ~ x", {}, with_value("x", np.inf, float), "'x' has infinite"),
    "infinite response": ("y ~ x", {}, with_value("y", -np.inf, float), "'y' has infinite"),
    "log of zero": ("y ~ offset(log(visit))", {}, unchanged, r"log\(visit\).* 30 rows"),
    "stray text": ("y ~ x", {}, with_value("x", "n/a"), "'x'.*not numbers: 'n/a'"),
    "stray text in codes": ("y ~ event", {}, with_value("event", "?"), r"'event'.*'\?'"),
    "stray text in response": ("y ~ x", {}, with_value("y", "<0.1"), "'y'.*'<0.1'"),
    "decimal comma": ("y ~ x", {}, as_text("x", lambda v: f"{v:.2f}".replace(".", ",")), "'2,04'"),
    "numbers as text": ("y ~ x", {}, as_text("x", str), "'x' holds numbers as text"),
    "units": ("y ~ x", {}, as_text("x", "{:.1f} kg".format), "'x'.*'2.0 kg'"),
    "dates": ("y ~ x", {}, lambda d: d.assign(x=pd.Timestamp("2020")), "'x' holds dates"),
    "label case": ("y ~ arm", {}, with_value("arm", "Low"), "'arm'.*'Low', 'low'"),
    "label space": ("y ~ arm", {}, with_value("arm", "low "), "'arm'.*'low', 'low '"),
    "invisible space": ("y ~ arm", {}, with_value("arm", "low\u200b"), "'arm'.*differ only"),
    "missing mark": ("y ~ arm", {}, with_value("arm", "N/A"), "'arm'.*missing values: 'N/A'"),
    "id of two types": ("y ~ x", {}, with_value("id", "1"), "'id'.*1, '1'"),
    "one level": ("y ~ arm", {}, lambda d: d[d["arm"] == "low"], "'arm' has only the level"),
    "collinear": ("y ~ x + visit + z", {}, lambda d: d.assign(z=2 * d["x"] + 1), "'x', 'z'"),
    "constant predictor": ("y ~ x + z", {}, lambda d: d.assign(z=7), "'Intercept', 'z'"),
    "empty cell": (
        "y ~ arm * C(visit)",
        {},
        lambda d: d.query("not (arm == 'low' and visit == 3)"),
        r"arm\[T.low\]:C\(visit\)\[T.3\]",
    ),
    "exact fit": ("y ~ x", {}, lambda d: d.assign(y=3 * d["x"]), "fit 'y' exactly"),
    "constant response": ("y ~ x", {}, lambda d: d.assign(y=0.0), "fit 'y' exactly"),
    "counts as binary": ("count ~ x", {"family": "binomial"}, unchanged, "'count'.*trials="),
    "three levels": ("arm ~ x", {"family": "binomial"}, unchanged, "two levels.*'arm'"),
    "negative count": ("count ~ x", {"family": "poisson"}, with_value("count", -1), "'count'.*-1"),
    "fractional count": ("count ~ x", {"family": "negbin"}, with_value("count", 1.5), "1.5"),
    "too many successes": (
        "count ~ x",
        {"family": "binomial", "trials": "weeks"},
        unchanged,
        "'count' has more successes than trials",
    ),
    "proportions": (
        "share ~ x",
        {"family": "binomial", "trials": "weeks"},
        lambda d: d.assign(share=d["event"] / 2),
        "not their proportion",
    ),
    "trials for counts": ("count ~ x", {"family": "poisson", "trials": "weeks"}, unchanged, "only"),
    "successes without trials": (
        "event ~ x",
        {"family": "binomial", "trials": "visit"},
        unchanged,
        "more successes than trials",
    ),
    "offset of labels": ("y ~ offset(arm)", {}, unchanged, "offset must be a number"),
    "offset taken away": ("y ~ x - offset(weeks)", {}, unchanged, r"offset\(-x\)"),
    "offset not logged": (
        "count ~ offset(100 * weeks)",
        {"family": "poisson"},
        unchanged,
        r"offset\(log\(exposure",
    ),
    "cbind": ("cbind(event, weeks) ~ x", {"family": "binomial"}, unchanged, "trials="),
    "unknown family": ("y ~ x", {"family": "gamma"}, unchanged, "one of 'gaussian'"),
    "wrong link": ("y ~ x", {"link": "logit"}, unchanged, "link must be one of 'identity'"),
    "no response": ("~ x", {}, unchanged, "needs one response"),
    "unquoted space": ("y ~ body weight", {}, unchanged, "backticks"),
    "unknown function": ("y ~ ln(weeks)", {}, unchanged, "ln"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refused_by_name(any_fitter, small, kind):
    formula, options, change, message = REFUSED[kind]
    with pytest.raises(ValueError, match=message):
        any_fitter(formula, change(small), "id", **options)


SEPARATED = {
    "complete": ("event ~ x + visit", "binomial", lambda d: d.assign(event=d["x"] > 0), "'x'"),
    "one level": (
        "event ~ x + arm",
        "binomial",
        lambda d: d.assign(event=d["event"] * (d["arm"] != "low")),
        r"for 'arm\[T.low\]':",
    ),
    "no counts": (
        "count ~ x + arm",
        "poisson",
        lambda d: d.assign(count=d["count"] * (d["arm"] != "high")),
        r"for 'arm\[T.high\]':",
    ),
    "no counts, negbin": (
        "count ~ x + arm",
        "negbin",
        lambda d: d.assign(count=d["count"] * (d["arm"] != "control")),
        r"arm\[T.low\]",
    ),
    "no events": ("event ~ x", "binomial", lambda d: d.assign(event=0), "'event' has the same"),
}


@pytest.mark.parametrize("kind", SEPARATED)
def test_separation_names_the_term(fitter, small, kind):
    formula, family, change, message = SEPARATED[kind]
    with pytest.raises(ValueError, match=message):
        fitter(formula, change(small), "id", family=family)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_separation_of_two_rows_among_many(fitter, small, link):
    data = pd.concat([small.assign(id=small["id"] + 30 * k) for k in range(200)], ignore_index=True)
    data["rare"] = data.index.isin(data.index[data["event"] == 0][[0, 100]])
    with pytest.raises(ValueError, match="No finite estimate exists for 'rare'"):
        fitter("event ~ x + rare", data, "id", family="binomial", link=link)


def test_separation_under_probit(fitter, small):
    formula, _, change, message = SEPARATED["one level"]
    with pytest.raises(ValueError, match=message):
        fitter(formula, change(small), "id", family="binomial", link="probit")


def test_bayesian_fits_go_ahead_under_separation(bayes, small):
    formula, family, change, _ = SEPARATED["one level"]
    assert -15 < bayes(formula, change(small), "id", family=family).coef["arm[T.low]"] < -3


def test_iteration_limit(fitter, small):
    with pytest.raises(dd.ConvergenceError, match="max_iter"):
        fitter("event ~ x", small, "id", family="binomial", max_iter=1)


@pytest.mark.parametrize("correlation", ["ar1", "unstructured"])
def test_time_is_needed_and_may_not_repeat(small, correlation):
    with pytest.raises(ValueError, match="needs time="):
        dd.gee("y ~ x", small, cluster="id", correlation=correlation)
    twice = pd.concat([small, small.iloc[[9]]])
    with pytest.raises(ValueError, match="'visit' has the repeated time 1.* id = 2"):
        dd.gee("y ~ x", twice, cluster="id", correlation=correlation, time="visit")


def test_coefficient_that_rests_on_one_cluster(small):
    with pytest.raises(ValueError, match=r"'special' rests on a single cluster \(id = 7\)"):
        dd.gee("y ~ x + special", small.assign(special=small["id"] == 7), cluster="id")


def test_a_plain_sandwich_of_zero(small):
    with pytest.raises(ValueError, match=r"standard error of .*arm\[T.low\]' is zero"):
        dd.gee("y ~ arm", small, cluster="arm", se="robust")


def test_negative_weights(small):
    with pytest.raises(ValueError, match="'x' must not be negative"):
        dd.gee("y ~ 1", small, cluster="id", weights="x")


def test_requests_past_a_limit(small):
    with pytest.raises(ValueError, match="120 distinct occasions. The limit.* 50"):
        dd.gee("y ~ 1", small, cluster="id", correlation="unstructured", time="x")
    with pytest.raises(ValueError, match="nodes=100 is past the limit, which is 29"):
        dd.glmm("event ~ x + (x + visit | id)", small, family="binomial", nodes=100)
    many = pd.DataFrame({"y": 0.0, "x": np.arange(50_000), "id": np.arange(50_000) // 5})
    with pytest.raises(ValueError, match=r"'C\(x\)' has 50000 levels, and the limit is 1000"):
        dd.gee("y ~ C(x)", many, cluster="id")


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x", "gaussian", "no random term"),
        ("y ~ x + (1 | id) + (1 | arm:id)", "gaussian", "make the same clusters"),
        ("y ~ x + (1 | id) + (1 | row)", "gaussian", "cannot be told from the residual"),
        ("y ~ x + (arm + x | id)", "gaussian", "limit for glmm is 3"),
        ("y ~ x + (1 | id) + (x | id)", "gaussian", "appears twice"),
        ("y ~ x + (I(id % 2) | id)", "gaussian", "needs a predictor that varies within 'id'"),
        ("y ~ x * (1 | id)", "gaussian", "plus sign"),
        ("y ~ arm + (1 | arm)", "gaussian", "its own mean"),
        ("y ~ x + (1 | row)", "gaussian", "cannot be told from the residual"),
        ("event ~ x + (1 | row)", "binomial", "'event' never varies within a 'row'"),
    ],
)
def test_random_parts_that_glmm_refuses(small, formula, family, message):
    with pytest.raises(ValueError, match=message):
        dd.glmm(formula, small.assign(row=range(120)), family=family)


def test_residuals_too_small_to_tell_from_rounding(small):
    with pytest.raises(ValueError, match="In each 'id', the model fits 'y' exactly"):
        dd.glmm("y ~ x + (1 | id)", small.assign(y=small["y"] + 1e7 * np.sin(small["id"])))


def test_gee_refuses_random_terms(small):
    with pytest.raises(ValueError, match="no random terms"):
        dd.gee("y ~ x + (1 | id)", small, cluster="id")


def test_predict_refuses_what_it_cannot_know(any_fitter, small):
    fit = any_fitter("y ~ x + arm + C(visit)", small, "id")
    kind = {} if isinstance(fit, dd.GEEFit) else {"kind": "conditional"}
    with pytest.raises(ValueError, match="'arm'.*not fitted to: 'medium'"):
        fit.predict(small.assign(arm="medium"), **kind)
    with pytest.raises(ValueError, match="'visit'.*not fitted to: 9"):
        fit.predict(small.assign(visit=9), **kind)
    with pytest.raises(ValueError, match="no column 'x'"):
        fit.predict(small.drop(columns="x"), **kind)
    if kind:
        with pytest.raises(ValueError, match="'id'.*99.*kind='marginal'"):
            fit.predict(small.assign(id=99), **kind)
        with pytest.raises(TypeError, match="kind"):
            fit.predict(small)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_save": 0}, "num_save"),
        ({"seed": -1}, "seed"),
        ({"priors": {"slopes": 1}}, "no setting 'slopes'"),
        ({"priors": {"slope_sd": 0}}, "slope_sd must be a positive"),
        ({"priors": {"coef": {"z": (0, 1)}}}, "name 'z', but the coefficients are"),
        ({"num_save": 10**8}, "past the limit"),
    ],
)
def test_bad_settings_never_reach_stan(bayes, small, options, message):
    with pytest.raises(ValueError, match=message):
        bayes("y ~ x", small, "id", **options)


@pytest.mark.parametrize(
    ("fit", "first", "second", "message"),
    [
        (dd.fit_beta, [3, 12], [10, 10], "'y' has more successes than trials"),
        (dd.fit_beta, [0.3, 0.5], 10, "not their proportion"),
        (dd.fit_beta, [3, 4], [10, -10], "'n' must not be negative"),
        (dd.fit_beta, [3, 4, 5], [10, 10], "same length"),
        (dd.fit_beta, pd.Series(["3", "n/a", "4"], name="hits"), 10, "'n/a'"),
        (dd.fit_oneway_anova, [1, 2, np.inf], list("aab"), "'y' has infinite"),
        (dd.fit_oneway_anova, [1, 2, 3], list("aaa"), "single cluster"),
        (dd.fit_oneway_anova, [1, 2, 3], list("aAb"), "differ only in case"),
        (dd.fit_oneway_anova, [1, 1, 3], list("aab"), "never varies"),
        (dd.fit_oneway_anova, [[1, 2], [3, 4]], list("ab"), "one-dimensional"),
        (dd.fit_oneway_anova, pd.Series([1, 2, 3]), pd.Series(list("aab"), [2, 1, 0]), "indexes"),
    ],
)
def test_the_exercise_samplers_check_their_data(fit, first, second, message):
    with pytest.raises(ValueError, match=message):
        fit(first, second, 100, 100, 1)
