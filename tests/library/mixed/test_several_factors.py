"""Nested and crossed factors: against R, against dense matrices, and against brute force."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import cases, fit_case, load, r_names, values
from scipy import linalg, special, stats

import depdata as dd
from depdata.mixed import fit_discrete


@pytest.mark.parametrize("case", cases("several"))
def test_agreement_with_r(case):
    fit, se = fit_case(dd.glmm, case), np.array(case["se"])
    assert r_names(fit) == list(case["coef"])
    assert np.abs((fit.coef - values(case["coef"])) / se).max() < 2e-3
    assert_allclose(fit.se, se, rtol=0.01)
    assert_allclose(np.sort(fit.re_sd), case["re_sd"], rtol=2e-3, atol=2e-4)
    assert fit.loglik == approx(case["loglik"], abs=1e-3)
    assert_allclose(fit.fitted().dropna().head(20), case["fitted"], rtol=2e-3)
    if case["family"] == "gaussian":
        assert fit.sigma == approx(case["sigma"], rel=1e-3)
        assert_allclose(fit.df, case["df"], rtol=0.02)
        squares = (fit.random_effects()[["estimate", "se"]] ** 2).sum()
        assert_allclose(squares, case["effect_squares"], rtol=2e-3)


def test_both_nested_levels_are_integrated_by_default():
    formula = "immun ~ kid2p + rural + (1 | mom) + (1 | comm)"
    fit = dd.glmm(formula, load("guimmun"), family="binomial")
    assert_allclose(fit.coef, [-0.916, 1.661, -1.147], atol=1e-3)
    assert_allclose(fit.re_sd, [2.26, 1.157], atol=2e-3)
    assert fit.loglik == approx(-1346.98, abs=0.01)


def simulated(seed, outer=15, inner=4, rows=3, sds=(1.2, 0.8)):
    """Pupils within schools, crossed with items."""
    rng = np.random.default_rng(seed)
    pupil = np.repeat(np.arange(outer * inner), rows)
    data = pd.DataFrame(
        {"pupil": pupil, "school": pupil // inner, "x": rng.normal(size=len(pupil))}
    )
    data["item"] = rng.integers(0, 7, len(pupil))
    eta = data["x"] / 2 + rng.normal(0, sds[0], outer * inner)[pupil]
    eta += rng.normal(0, sds[1], outer)[data["school"]]
    data["y"] = rng.normal(eta + rng.normal(size=7)[data["item"]] * (1 + data["x"] / 2))
    data["event"], data["count"] = rng.binomial(1, special.expit(eta)), rng.poisson(np.exp(eta))
    data["spread"] = rng.poisson(rng.gamma(2, np.exp(eta)))
    return data.sample(frac=0.9, random_state=rng)


@pytest.mark.parametrize(
    ("response", "family"), [("event", "binomial"), ("count", "poisson"), ("spread", "negbin")]
)
def test_nested_quadrature_maximizes_the_double_integral(response, family):
    data = simulated(1)
    fit = dd.glmm(f"{response} ~ x + (1 | school/pupil)", data, family=family)
    y, z = data[response].to_numpy(), np.linspace(-6, 6, 161)
    log_weights = special.log_softmax(-(z**2) / 2)
    in_pupil = pd.get_dummies(data["pupil"], dtype=float).to_numpy()
    in_school = pd.get_dummies(data.groupby("pupil")["school"].first(), dtype=float).to_numpy()

    def loglik(b0, b1, outer, inner):
        eta = b0 + b1 * data["x"].to_numpy() + (outer * z[:, None] + inner * z)[:, :, None]
        if family == "negbin":
            logs = stats.nbinom.logpmf(y, fit.shape, fit.shape / (fit.shape + np.exp(eta)))
        elif family == "poisson":
            logs = y * eta - np.exp(eta) - special.gammaln(y + 1)
        else:
            logs = y * eta - np.logaddexp(0, eta)
        pupils = special.logsumexp(logs @ in_pupil + log_weights[:, None], axis=1)
        return special.logsumexp(pupils @ in_school + log_weights[:, None], axis=0).sum()

    x = np.array([*fit.coef, *fit.re_sd])
    assert fit.loglik == approx(loglik(*x), abs=2e-3)
    direction = np.array([1, -1, 1, 1]) * 1e-3
    assert abs(loglik(*x + direction) - loglik(*x - direction)) < 2e-4


@pytest.mark.parametrize("terms", ["(x | pupil) + (x | item)", "(1 | school/pupil) + (x || item)"])
@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("event", "binomial", "logit"), ("event", "binomial", "probit"), ("spread", "negbin", "log")],
)
def test_the_laplace_and_corrected_gradients_are_exact(monkeypatch, terms, response, family, link):
    class Found(Exception):
        pass

    def found(model, random, likelihood, *rest):
        raise Found(likelihood)

    monkeypatch.setattr(fit_discrete, "climb", found)
    with pytest.raises(Found) as caught:
        dd.glmm(f"{response} ~ x + {terms}", simulated(2), family=family, link=link)
    laplace = caught.value.args[0]
    size = 2 + laplace.layout.free.sum() + (family == "negbin")
    x, direction = np.random.default_rng(1).normal(size=(2, size))
    for f in (laplace, fit_discrete.CorrectedLikelihood.of(laplace, nodes=5)):
        change = (f(x + 1e-4 * direction).value - f(x - 1e-4 * direction).value) / 2e-4
        assert f(x).gradient @ direction == approx(change, rel=1e-4, abs=1e-3)


def test_laplaces_error_is_corrected_or_refused(monkeypatch):
    """A nested model, whose true fit is known, is treated as if it were crossed."""
    data, formula = simulated(3, 60, 10, 3, (2, 1)), "event ~ x + (1 | school/pupil)"
    exact, laplace = (dd.glmm(formula, data, family="binomial", nodes=k) for k in (None, 1))
    monkeypatch.setattr(fit_discrete, "parents", lambda inner, outer: None)
    corrected = dd.glmm(formula, data, family="binomial")
    assert "Laplace approximation, corrected" in repr(corrected)
    assert ((corrected.coef - exact.coef) / exact.se).abs().max() < 0.2
    before, after = (abs(fit.re_sd.iloc[1] - exact.re_sd.iloc[1]) for fit in (laplace, corrected))
    assert after < before / 4
    with pytest.raises(dd.ConvergenceError, match="standard errors out.*bayes_glmm"):
        dd.glmm(
            "immun ~ kid2p + rural + (1 | mom) + (1 | comm)", load("guimmun"), family="binomial"
        )


@pytest.mark.parametrize(
    "terms",
    [
        ["1 | school", "1 | pupil"],
        ["x | item", "1 | pupil", "1 | school"],
        ["1 | item", "x | pupil", "0 + x | item"],
    ],
)
def test_predictions_for_new_combinations_solve_hendersons_equations(terms):
    data = simulated(4, outer=50)
    fit = dd.glmm("y ~ x + " + " + ".join(f"({term})" for term in terms), data)
    new = data.assign(item=data["item"].to_numpy()[::-1], school=np.roll(data["school"], 1))
    effects, sd = fit.random_effects(), fit.re_sd.to_numpy()
    Sigma = fit.re_corr * np.outer(sd, sd)

    def columns(rows):
        Z = [
            (rows[group] == level) * (rows["x"] if term == "x" else 1)
            for group, level, term in effects[["group", "level", "term"]].to_numpy()
        ]
        return np.c_[np.ones(len(rows)), rows["x"], np.transpose(Z)]

    names, cluster = effects["term"] + " | " + effects["group"], effects["level"].to_numpy()
    G = Sigma.loc[names, names].to_numpy() * (cluster[:, None] == cluster)
    root = linalg.block_diag(np.eye(2), linalg.sqrtm(G + 1e-14 * np.eye(len(G))).real)
    D = columns(data) @ root
    cov = np.linalg.inv(D.T @ D / fit.sigma**2 + np.diag([0, 0] + [1] * len(G)))
    solution, N = cov @ D.T @ data["y"] / fit.sigma**2, columns(new) @ root
    assert_allclose(effects["estimate"], (root @ solution)[2:], atol=1e-4)

    predicted, rows = fit.predict(new, kind="conditional"), fit._rows_to_predict(new, "conditional")
    reach = (
        stats.t.ppf(0.975, fit._uncertainty.of_predictions(rows)[2]) * np.diag(N @ cov @ N.T) ** 0.5
    )
    assert_allclose(predicted["estimate"], N @ solution, atol=1e-4)
    assert_allclose(predicted["upper"] - predicted["estimate"], reach, rtol=1e-4)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_the_order_of_rows_and_terms_does_not_matter(response, family):
    data = simulated(5)
    first = dd.glmm(f"{response} ~ x + (1 | pupil) + (x | item)", data, family=family)
    second = dd.glmm(f"{response} ~ (x | item) + x + (1 | pupil)", data[::-1], family=family)
    assert_allclose(first.summary(), second.summary(), atol=1e-3)
    assert_allclose(first.re_sd, second.re_sd[first.re_sd.index], atol=1e-3)
    assert_allclose(first.marginal_coef(), second.marginal_coef(), atol=1e-3)
    simulations = first.simulate(1000, kind="conditional", seed=1)
    assert ((simulations.mean(axis=1) - first.fitted()) / simulations.sem(axis=1)).abs().max() < 5


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_a_factor_with_no_variance_gives_the_fit_without_it(response, family):
    data = simulated(6)
    twice = pd.concat([data.assign(copy=0), data.assign(copy=1)])
    fit = dd.glmm(f"{response} ~ x + (1 | pupil) + (1 | copy)", twice, family=family, nodes=1)
    without = dd.glmm(f"{response} ~ x + (1 | pupil)", twice, family=family, nodes=1)
    assert fit.singular and fit.re_sd["Intercept | copy"] == 0
    assert_allclose(fit.summary().iloc[:, :2], without.summary().iloc[:, :2], rtol=1e-3)


def fit_and_peak_memory(*arguments, **options):
    tracemalloc.start()
    fit = dd.glmm(*arguments, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return fit, peak


def test_nested_factors_cost_memory_in_proportion_to_the_rows():
    data = simulated(7, outer=20_000, inner=2)
    fit, peak = fit_and_peak_memory("y ~ x + (1 | school/pupil)", data)
    assert peak < 100e6
    assert_allclose(fit.re_sd, [0.8, 1.2], atol=0.05)


def test_many_coefficients_cost_memory_in_proportion_to_their_columns():
    rng, n, p = np.random.default_rng(1), 6000, 100
    ids = np.arange(n) // 3
    y = rng.poisson(np.exp(rng.normal(size=n // 3))[ids])
    data = pd.DataFrame({"y": y, "id": ids, "a": rng.integers(0, p, n)})
    _, peak = fit_and_peak_memory("y ~ factor(a) + (1 | id)", data, family="poisson")
    assert peak < 20 * 8 * n * p


def test_requests_that_are_refused():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.integers(0, 6000, (60_000, 3)), columns=["y", "a", "b"])
    with pytest.raises(ValueError, match="linked to one another, and the limit is 5,000"):
        dd.glmm("y ~ 1 + (1 | a) + (1 | b)", data)
    with pytest.raises(
        ValueError, match="nodes=5 needs one grouping factor, or two that are nested"
    ):
        dd.glmm("event ~ x + (1 | pupil) + (1 | item)", simulated(1), family="binomial", nodes=5)


@pytest.mark.parametrize("second", ["school", "item"])
@pytest.mark.parametrize(("response", "family"), [("event", "binomial"), ("count", "negbin")])
def test_default_fits_can_be_compared_and_profiled(response, family, second):
    data, formula = simulated(8), f"{response} ~ x + (1 | pupil)"
    one = dd.glmm(formula, data, family=family)
    two = dd.glmm(f"{formula} + (1 | {second})", data, family=family)
    assert two.loglik > one.loglik - 0.05  # Laplace's own height would be lower than that.
    assert dd.compare(one, two)["df"].iloc[1] == 1
    for table in (two.variance_components(), two.icc()):
        assert table["estimate"].between(table["lower"], table["upper"]).all()
