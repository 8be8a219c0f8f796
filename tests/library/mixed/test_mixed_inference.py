"""What a mixed model offers after the fit, each by an independent route."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import load
from scipy import integrate, optimize, special, stats

import depdata as dd
from depdata.families import build_model
from depdata.mixed.clusters import Clusters
from depdata.mixed.parameters import Layout
from depdata.mixed.quadrature import QuadratureLikelihood
from depdata.mixed.random_part import RandomPart
from tools.validate import dense, sweep


@pytest.mark.parametrize("nodes", [1, 2, 5])
@pytest.mark.parametrize("effects", ["1 | id", "x | id", "x + visit | id", "x || id"])
@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("event", "binomial", "logit"), ("event", "binomial", "probit"), ("count", "negbin", "log")],
)
def test_gradient_is_exact_for_any_number_of_nodes(small, response, family, link, effects, nodes):
    data = small.sample(frac=0.8, random_state=1)
    model = build_model(f"{response} ~ x + ({effects})", data, family, link)
    random = RandomPart.of(model)
    clusters = Clusters.of(model, random.factors[0], nodes)
    f = QuadratureLikelihood(model.family, clusters, Layout(2, random.free), nodes)
    size = 2 + random.free.sum() + (family == "negbin")
    x, direction = np.random.default_rng(1).normal(size=(2, size))
    change = (f(x + 1e-4 * direction).value - f(x - 1e-4 * direction).value) / 2e-4
    assert f(x).gradient @ direction == approx(change, rel=1e-4, abs=1e-3)


def test_a_sample_of_awkward_problems():
    outcomes = sweep.sweep(60, seed=1)["outcome"]
    assert not outcomes.str.match("WRONG|CRASH").any()
    # docs/accuracy.md: under 1% of the problems that have a finite estimate are refused.
    assert (outcomes[outcomes != "no finite estimate"] != "fitted").mean() < 0.01


def test_the_higher_of_two_peaks_is_found():
    """One giant cluster gives this likelihood a peak at an SD of 0.28, and a higher one at zero."""
    data = load("two_peaks")
    assert dd.glmm("y ~ x + arm + (1 | id)", data, family="poisson").singular


def test_both_signs_of_a_correlation_are_tried():
    """With ten clusters, this likelihood peaks at a correlation of 0.9, and higher near -1."""
    data = load("two_correlations")
    assert dd.glmm("y ~ x + arm + (1 + x | id)", data, family="negbin").re_corr.iloc[0, 1] < 0


def test_both_ways_of_sharing_the_variation_are_tried():
    """This Gaussian likelihood has a second peak, 2.06 lower than the one that lme4 finds."""
    fit = dd.glmm("y ~ arm + visit + x + (x || id)", load("two_shares"))
    assert fit.loglik == approx(-164.827, abs=1e-3)


def test_marginal_coefficients_and_their_delta_method_errors(small):
    """All of it again: a brute-force likelihood, a numerical Hessian and SciPy's quadrature."""
    X, ids = np.column_stack([np.ones(120), small["x"]]), small["id"].to_numpy()
    fit = dd.glmm("event ~ x + (1 | id)", small, family="binomial")
    estimates, steps = np.array([*fit.coef, *fit.re_sd]), 1e-3 * np.eye(3)

    def density(eta):
        return dense.log_density("binomial", "logit", small["event"].to_numpy(), eta, None)

    def loglik(x):
        return dense.integrated_loglik(density, X @ x[:2], np.full((120, 1), x[2]), ids)

    def marginal(x):
        def integrand(v):
            return special.expit(X @ x[:2] + x[2] * v) * stats.norm.pdf(v)

        return special.logit(integrate.quad_vec(integrand, -9, 9)[0])

    def jacobian(f, x):
        return np.array([f(x + h) - f(x - h) for h in steps]).T / 2e-3

    cov = np.linalg.inv(-jacobian(lambda x: jacobian(loglik, x), estimates))
    J, projection = jacobian(marginal, estimates), np.linalg.pinv(X)
    table = fit.marginal_coef()
    assert_allclose(table["estimate"], projection @ marginal(estimates), atol=1e-7)
    assert_allclose(
        table["se"], np.diag(projection @ J @ cov @ J.T @ projection.T) ** 0.5, rtol=2e-3
    )

    predicted = special.logit(fit.predict(kind="marginal"))
    assert_allclose(predicted["estimate"], marginal(estimates), atol=1e-7)
    df = fit._degrees_of_freedom(X)
    reach = stats.t.ppf(0.975, df) * np.diag(J @ cov @ J.T) ** 0.5
    assert_allclose(predicted["upper"] - predicted["estimate"], reach, rtol=2e-3)


def test_marginal_coefficients_in_closed_form(small):
    probit = dd.glmm("event ~ x + (1 | id)", small, family="binomial", link="probit")
    assert_allclose(
        probit.marginal_coef()["estimate"], probit.coef / np.hypot(1, probit.re_sd.iloc[0])
    )
    counts = dd.glmm("count ~ x + offset(log(weeks)) + (1 | id)", small, family="poisson")
    assert_allclose(
        counts.marginal_coef()["estimate"], counts.coef + [counts.re_sd.iloc[0] ** 2 / 2, 0]
    )
    normal = dd.glmm("y ~ x + (x | id)", small)
    assert_allclose(normal.marginal_coef(), normal.summary(), rtol=1e-6)


def test_the_typical_child_is_not_the_population():
    ohio = dd.load("ohio")
    fit = dd.glmm("resp ~ age + smoke + (1 | id)", ohio, family="binomial")
    assert fit.predict(kind="marginal")["estimate"].mean() == approx(ohio["resp"].mean(), abs=0.002)
    assert fit.predict(kind="typical")["estimate"].mean() == approx(0.06, abs=0.01)


def test_conditional_predictions_solve_hendersons_equations():
    sleep = dd.load("sleepstudy").sample(frac=0.7, random_state=1)
    fit = dd.glmm("Reaction ~ Days + (Days | Subject)", sleep)
    X = np.column_stack([np.ones(len(sleep)), sleep["Days"]])
    Z = (np.eye(18)[sleep["Subject"].cat.codes][:, :, None] * X[:, None, :]).reshape(len(X), -1)
    D, sd = np.hstack([X, Z]), fit.re_sd.to_numpy()
    precision = D.T @ D / fit.sigma**2
    precision[2:, 2:] += np.kron(np.eye(18), np.linalg.inv(fit.re_corr * np.outer(sd, sd)))
    predicted = fit.predict(sleep, kind="conditional")
    solution = np.linalg.solve(precision, D.T @ sleep["Reaction"] / fit.sigma**2)
    assert_allclose(predicted["estimate"], D @ solution)
    assert_allclose(fit.fitted(), D @ solution)
    # test_degrees_of_freedom.py checks the multiplier, so here it is only bounded.
    se = np.diag(D @ np.linalg.solve(precision, D.T)) ** 0.5
    multiplier = (predicted["upper"] - predicted["estimate"]) / se
    assert multiplier.between(*stats.t.ppf(0.975, [len(X), 17])).all()


def test_uncorrelated_effects():
    sleep = dd.load("sleepstudy")
    fit = dd.glmm("Reaction ~ Days + (Days || Subject)", sleep, reml=False)
    X, ids = np.column_stack([np.ones(180), sleep["Days"]]), sleep["Subject"].cat.codes.to_numpy()
    y = sleep["Reaction"].to_numpy()
    best = optimize.minimize(
        lambda x: -dense.gaussian_loglik(y, X @ fit.coef.to_numpy(), X * x[:2], ids, x[2]),
        [20, 5, 30],
    )
    assert_allclose([*fit.re_sd, fit.sigma], best.x, rtol=1e-3)
    assert fit.loglik == approx(-best.fun, abs=1e-5)
    assert fit.aic == approx(2 * best.fun + 10)


def test_a_double_bar_gives_each_contrast_of_a_factor_its_own_variance(small):
    data = small.assign(half=np.where(small["visit"] > 1, "late", "early"), late=small["visit"] > 1)
    factor, dummy = (dd.glmm(f"y ~ x + ({term} || id)", data) for term in ("half", "late"))
    assert list(factor.re_sd.index) == ["Intercept | id", "half[T.late] | id"]
    assert_allclose(*(fit.predict(data, kind="conditional") for fit in (factor, dummy)))


def test_few_clusters_get_the_exact_t_test(small):
    data = small[(small["arm"] != "high") & (small["id"] < 12)]
    means = data.groupby(["arm", "id"])["y"].mean()
    fit = dd.glmm("y ~ arm + (1 | id)", data)
    expected = stats.ttest_ind(means["low"], means["control"])[1]
    assert fit.summary()["p_value"].iloc[1] == approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", ["marginal", "conditional"])
@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "gaussian"), ("event", "binomial"), ("count", "poisson"), ("count", "negbin")],
)
def test_simulations_average_to_the_predictions(small, response, family, kind):
    small["count"] *= small["weeks"]
    fit = dd.glmm(f"{response} ~ x + (x | id)", small, family=family, nodes=3)
    simulated = fit.simulate(2000, kind=kind, seed=1)
    z = (simulated.mean(axis=1) - fit.predict(kind=kind)["estimate"]) / simulated.sem(axis=1)
    assert z.abs().max() < 4.5
    pd.testing.assert_frame_equal(simulated.iloc[:, :2], fit.simulate(2, kind=kind, seed=1))


def test_simulations_have_the_models_covariance(small):
    fit = dd.glmm("y ~ x + (1 | id)", small)
    errors = fit.simulate(500, seed=1).sub(fit.predict(kind="typical")["estimate"], axis=0)
    cov = np.cov(errors.to_numpy().reshape(30, 4, -1).transpose(1, 0, 2).reshape(4, -1))
    assert_allclose(cov, fit.re_sd.iloc[0] ** 2 + fit.sigma**2 * np.eye(4), atol=0.08)
