"""Data as people bring it gives the same fit as clean data."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import depdata as dd


def assert_same(fit, other):
    assert_allclose(fit.coef, other.coef, rtol=0, atol=1e-4 * other.se.min())
    assert_allclose(fit.se, other.se, rtol=1e-3)


def test_rows_in_any_order_and_results_on_the_callers_index(fitter):
    ohio = dd.load("ohio")
    by_age = ohio.sort_values("age").set_axis(["child"] * len(ohio))
    clean, fit = (fitter("resp ~ age + smoke", d, "id", family="binomial") for d in (ohio, by_age))
    assert fit.n_clusters == 537
    assert_same(fit, clean)
    assert fit.residuals().index.equals(by_age.index)
    assert_allclose(fit.residuals(), clean.residuals()[ohio.sort_values("age").index], atol=1e-5)


@pytest.mark.parametrize(
    "relabel",
    [
        "patient {}".format,
        lambda i: i / 7,
        lambda i: 2**60 + i,
        lambda i: pd.Timestamp("2020") + pd.Timedelta(days=i),
        lambda i: (i % 5, i // 5),
        lambda i: i if i % 2 else f"p{i}",
    ],
)
def test_any_type_of_cluster_id(fitter, small, relabel):
    relabelled = small.assign(id=pd.Series([relabel(i) for i in small["id"]]))
    assert_same(fitter("y ~ x", relabelled, "id"), fitter("y ~ x", small, "id"))


def test_one_mask_for_all_missing_values(any_fitter, small):
    holed = small.astype({"id": "Int64", "count": "Int64", "weeks": float}).assign(unused=np.nan)
    for row, column in enumerate(["count", "x", "id", "weeks", "arm"]):
        holed.loc[7 * row, column] = None
    holed.loc[50, "arm"] = " "
    formula, dropped = "count ~ x + arm + offset(log(weeks))", [0, 7, 14, 21, 28, 50]
    fit = any_fitter(formula, holed, "id", family="poisson")
    assert (fit.n_obs, fit.n_dropped) == (114, 6)
    assert "6 rows dropped" in repr(fit)
    assert list(np.flatnonzero(fit.fitted().isna())) == dropped
    assert_same(fit, any_fitter(formula, small.drop(dropped), "id", family="poisson"))


def test_missing_times_and_weights_and_zero_weights(small):
    options = {"cluster": "id", "correlation": "ar1", "time": "visit", "weights": "weeks"}
    holed = small.astype({"visit": float, "weeks": float})
    holed.loc[3, "visit"], holed.loc[9, "weeks"], holed.loc[20, "weeks"] = np.nan, np.nan, 0
    assert_same(
        dd.gee("y ~ x", holed, **options), dd.gee("y ~ x", small.drop([3, 9, 20]), **options)
    )


@pytest.mark.parametrize(
    ("recode", "success"),
    [
        (lambda e: e.map({0: "no", 1: "yes"}), "yes"),
        (lambda e: pd.Categorical(e.map({0: "No", 1: "Yes"}), ["Yes", "No", "Maybe"]), "Yes"),
        (lambda e: e.map({0: "alive", 1: "dead"}), "dead"),
        (lambda e: pd.Categorical(e.map({0: "well", 1: "ill"}), ["well", "ill"]), "ill"),
        (lambda e: e == 1, "True"),
        (lambda e: (e == 1).astype("boolean"), "True"),
        (lambda e: (e == 1).astype(object), "True"),
        (lambda e: e.astype("Int64"), "1"),
    ],
)
def test_binary_responses_in_any_coding(fitter, small, recode, success):
    fit = fitter("event ~ x", small.assign(event=recode(small["event"])), "id", family="binomial")
    assert_same(fit, fitter("event ~ x", small, "id", family="binomial"))
    assert f"success is event = {success}" in repr(fit)


def test_names_with_spaces_accents_and_markup(fitter, small):
    names = {"y": "poids (kg)", "x": "âge", "id": "patient no.", "weeks": "<b>$ spent"}
    formula = "`poids (kg)` ~ âge + log(`<b>$ spent`)"
    fit = fitter(formula, small.rename(columns=names), "patient no.")
    assert_same(fit, fitter("y ~ x + log(weeks)", small, "id"))
    assert "<b>" not in fit._repr_html_()
    assert "&lt;b&gt;" in fit._repr_html_()


def test_columns_named_like_functions(fitter, small):
    renamed = small.rename(columns={"x": "scale", "weeks": "center"})
    assert_same(fitter("y ~ scale + center", renamed, "id"), fitter("y ~ x + weeks", small, "id"))


def test_formulas_read_as_in_r(small):
    by_hand = small.assign(square=small["weeks"] ** 2, v=small["visit"].astype(str))
    by_hand["logged"] = np.log(small["weeks"])
    fit = dd.gee("log(weeks) ~ I(x^2) + factor(visit)", small, cluster="id")
    assert_same(fit, dd.gee("logged ~ I(x**2) + v", by_hand, cluster="id"))
    assert_same(*(dd.gee(f"y ~ {t}", by_hand, cluster="id") for t in ("I(weeks^2)", "square")))
    assert list(dd.glmm("y ~ (1 | id) + x - 1", small).coef.index) == ["x"]


def test_names_with_dots_as_r_writes_them(small):
    dotted = small.rename(columns={"weeks": "n.weeks", "visit": "visit.no"})
    fit = dd.gee("y ~ log(n.weeks) + as.factor(visit.no) + np.abs(x)", dotted, cluster="id")
    assert_same(fit, dd.gee("y ~ log(weeks) + C(visit) + abs(x)", small, cluster="id"))


def test_times_that_differ_only_by_rounding_are_one_occasion(small):
    tenths = small.assign(
        visit=np.where(small["id"] % 2, small["visit"] * 0.1, small["visit"] / 10)
    )
    options = {"cluster": "id", "correlation": "unstructured", "time": "visit"}
    assert_same(dd.gee("y ~ x", tenths, **options), dd.gee("y ~ x", small, **options))


@pytest.mark.parametrize("ratio", [1e3, 1e5])
def test_clusters_far_more_variable_than_their_rows(small, ratio):
    data = small.assign(y=small["y"] + ratio * np.sin(small["id"]))
    fit, groups = dd.glmm("y ~ 1 + (1 | id)", data), data.groupby("id")["y"]
    assert fit.sigma**2 == approx(groups.var().mean(), rel=1e-4)
    assert fit.se.iloc[0] == approx(groups.mean().sem(), rel=1e-4)


def test_unused_levels_are_dropped_and_categoricals_taken_as_given(fitter, small):
    arm = pd.Categorical(small["arm"].replace("high", "LOW"), ["none", "control", "LOW", "low"])
    assert_same(fitter("y ~ arm", small.assign(arm=arm), "id"), fitter("y ~ arm", small, "id"))


def test_offsets_come_from_the_new_rows(any_fitter, small):
    fit = any_fitter("count ~ x + offset(log(weeks))", small, "id", family="poisson")
    kind = {} if isinstance(fit, dd.GEEFit) else {"kind": "marginal"}
    rows = pd.DataFrame({"x": [0.3, 0.3, np.nan], "weeks": [1, 10, 1]}, index=list("abc"))
    predicted = fit.predict(rows, **kind)
    assert_allclose(predicted.loc["b"], 10 * predicted.loc["a"], rtol=1e-6)
    assert predicted.loc["c"].isna().all()


def test_ar1_uses_true_lags():
    rng, times = np.random.default_rng(1), np.array([1, 2, 4, 8])
    y = rng.multivariate_normal(np.zeros(4), 0.7 ** np.abs(times[:, None] - times), 3000)
    data = pd.DataFrame(
        {"y": y.ravel(), "id": np.repeat(range(3000), 4), "t": np.tile(times, 3000)}
    )
    data = data.sample(frac=0.8, random_state=1)
    fit = dd.gee("y ~ 1", data, cluster="id", correlation="ar1", time="t")
    assert fit.alpha == approx(0.7, abs=0.02)
    seconds = data.assign(t=1.6e9 + 86400 * data["t"])
    rescaled = dd.gee("y ~ 1", seconds, cluster="id", correlation="ar1", time="t")
    assert_same(rescaled, fit)
    assert rescaled.alpha**86400 == approx(fit.alpha, abs=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_zero_variance_is_flagged_and_gives_the_glm(family):
    data = pd.DataFrame({"id": np.repeat(range(20), 4), "x": [0, 0, 1, 1] * 20})
    data["y"] = [0, 1, 1, 0] * 10 + [1, 0, 0, 1] * 5 + [0, 0, 1, 1] * 5
    fit = dd.glmm("y ~ x + (1 | id)", data, family=family, reml=False)
    glm = dd.gee("y ~ x", data, cluster="id", family=family, se="naive")
    assert fit.singular
    assert "singular" in repr(fit)
    assert fit.re_sd.iloc[0] == 0
    assert_allclose(fit.coef, glm.coef, atol=1e-6)
    assert_allclose(fit.se, glm.se / (1 if family == "gaussian" else glm.scale**0.5), rtol=1e-3)


def test_a_correlation_of_one_is_flagged():
    formula = "y ~ trt * post + offset(log(weeks)) + (1 + period | id)"
    fit = dd.glmm(formula, dd.load("seizure"), family="negbin", nodes=1)
    assert fit.singular
    assert fit.re_corr.iloc[0, 1] == approx(1)


def test_negbin_without_overdispersion_is_poisson(fitter, small):
    tight = small.assign(count=np.round(np.exp(1 + 0.3 * small["x"] + small["id"] % 2 / 3)))
    fit = fitter("count ~ x", tight, "id", family="negbin")
    assert fit.shape == np.inf
    assert_allclose(fit.coef, fitter("count ~ x", tight, "id", family="poisson").coef, atol=1e-4)


def test_a_fit_outlives_changes_to_the_data_and_can_be_pickled(fitter, small):
    fit = fitter("y ~ x + arm + offset(weeks)", small, "id")
    before = fit.residuals()
    small.loc[:, ["y", "x"]] = 0.0
    assert_allclose(pickle.loads(pickle.dumps(fit)).residuals(), before)


def test_a_giant_cluster_neither_costs_its_square_nor_pads_the_rest():
    import tracemalloc

    rng = np.random.default_rng(2)
    ids = np.concatenate([np.zeros(50_000, int), 1 + np.arange(10_000) // 5])
    data = pd.DataFrame({"id": ids, "t": np.arange(len(ids)), "x": rng.normal(size=len(ids))})
    data["y"] = rng.binomial(1, 1 / (1 + np.exp(-data["x"] - rng.normal(size=2001)[ids])))
    tracemalloc.start()
    fits = [
        dd.gee("y ~ x", data, cluster="id", family="binomial", correlation="ar1", time="t"),
        dd.gee("y ~ 0 + x", data, cluster="id", family="binomial", correlation="exchangeable"),
        dd.glmm("y ~ x + (1 | id)", data, family="binomial"),
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert all(0.7 < fit.coef["x"] < 1.1 for fit in fits)


def lines(text, change):
    header, *rows = text.splitlines()
    return "\n".join(change(header, rows))


SAVED_AS = {
    "Windows": (lambda d: "\ufeff" + d.to_csv(index=False, lineterminator="\r\n"), None),
    "quoted": (lambda d: d.to_csv(index=False, quoting=1), None),
    "empty rows": (lambda d: d.to_csv(index=False) + ",,,,\n,,,,\n", None),
    "spaces after commas": (
        lambda d: lines(
            d.to_csv(index=False), lambda h, r: [h, *(x.replace(",", ", ") for x in r)]
        ),
        None,
    ),
    "semicolons": (lambda d: d.to_csv(index=False, sep=";"), "separator"),
    "decimal commas": (lambda d: d.to_csv(index=False, decimal=","), "decimal="),
    "title row": (lambda d: "Radon survey,,,,\n" + d.to_csv(index=False), "header row"),
    "header twice": (lambda d: d.to_csv(index=False) * 2, "not numbers: 'floor'"),
    "total row": (lambda d: d.to_csv(index=False) + "Total,153,1126,,\n", None),
    "true minus": (lambda d: d.to_csv(index=False).replace("-", "−"), "not numbers: '−"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_spreadsheets_save_them(fitter, way):
    radon = dd.load("radon")[["county", "floor", "log_radon", "log_uranium"]].assign(note="")
    save, message = SAVED_AS[way]
    read, formula = pd.read_csv(io.StringIO(save(radon))), "log_radon ~ floor + log_uranium"
    if message is None:
        assert_same(fitter(formula, read, "county"), fitter(formula, radon, "county"))
    else:
        with pytest.raises(ValueError, match=message):
            fitter(formula, read, "county")
