"""The Stan programs against rstanarm, quadrature and their own priors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import cases, fit_case, r_names, values
from scipy import special, stats

import depdata as dd
from depdata.stan.summaries import convergence

RSTANARM = dd.Priors(intercept_sd=2.5, slope_sd=2.5, re_sd_mean=1, sigma_mean=1, shape_mean=1)


def to_rstanarms_priors(case, fit):
    """Weights for our draws. rstanarm scales the prior on a group SD by sigma or the shape."""
    sds = fit.posterior["re_sd"]
    if case["family"] not in ("gaussian", "negbin"):
        return np.ones(len(sds))
    if case["family"] == "negbin":
        ours, theirs = 1, fit.draws[["shape"]].to_numpy()
    else:
        ours = dd.load(case["data"])[case["formula"].split()[0]].std()
        theirs = fit.draws[["sigma"]].to_numpy()
    return (stats.expon.pdf(sds, scale=theirs) / stats.expon.pdf(sds, scale=ours)).prod(axis=1)


@pytest.mark.parametrize("case", cases("bayes"))
def test_bayes_glmm_agrees_with_rstanarm(case):
    fit = fit_case(dd.bayes_glmm, case, priors=RSTANARM, seed=1)
    assert fit.diagnostics.max_rhat < 1.02
    assert fit.diagnostics.min_ess > 400
    assert fit.diagnostics.divergences == 0
    assert r_names(fit) == list(case["coef"])
    expected = dict(zip(fit.coef.index, case["coef"].values(), strict=True))
    expected |= {name: case[name] for name in ("sigma", "shape") if name in case}
    # With correlated effects the two priors differ in form, so only the means above compare.
    weights = np.ones(len(fit.draws))
    if not case["re_corr"]:
        weights = to_rstanarms_priors(case, fit)
        expected |= {f"sd(Intercept | {g})": v["(Intercept)"] for g, v in case["re_sd"].items()}
    draws, sd = fit.draws[list(expected)], values(expected, "sd")
    ess = fit.diagnostics.min_ess * weights.mean() ** 2 / (weights**2).mean()
    mean = np.average(draws, axis=0, weights=weights)
    # The twentieth of an SD allows for our slope priors, which are on orthogonalized columns.
    allowed = 4 * np.hypot(values(expected, "mcse"), sd / np.sqrt(ess)) + 0.05 * sd
    assert (np.abs(mean - values(expected, "mean")) < allowed).all()
    if not case["re_corr"]:
        spread = np.average((draws - mean) ** 2, axis=0, weights=weights) ** 0.5
        assert (
            np.abs(spread - sd) < 4 * np.hypot(values(expected, "mcse_sd"), sd / np.sqrt(ess))
        ).all()


def assert_means_within_monte_carlo_error(draws, names, exact):
    chains = np.dstack([draws.by_chain[name] for name in names])
    error = chains.std(axis=(0, 1)) / np.sqrt(convergence(chains)[1])
    assert (np.abs(chains.mean(axis=(0, 1)) - exact) < 4.5 * error).all()


def test_fit_beta_agrees_with_quadrature():
    y, n = np.array([0, 3, 9, 5, 30, 2]), np.array([8, 20, 20, 11, 50, 2])
    draws = dd.fit_beta(y, n, 500, 1000, 2, spread_prior=(2, 3), seed=1)
    assert draws.p.shape == (4000, 6)
    mu, spread = (g.reshape(-1, 1) for g in np.meshgrid(*[(np.arange(300) + 0.5) / 300] * 2))
    rho = spread**-2 - 1
    weights = stats.betabinom.pmf(y, n, rho * mu, rho * (1 - mu)).prod(axis=1)
    weights *= stats.beta.pdf(spread[:, 0], 2, 3)
    exact = np.average(np.hstack([(rho * mu + y) / (rho + n), mu]), axis=0, weights=weights)
    assert_means_within_monte_carlo_error(draws, ["p", "mu"], exact)
    below = np.average(rho[:, 0] < np.median(draws.rho), weights=weights)
    assert below == approx(0.5, abs=2.25 / np.sqrt(draws.diagnostics.min_ess))


def test_fit_oneway_anova_agrees_with_quadrature():
    sleep = dd.load("sleepstudy").sample(50, random_state=1)
    y, group = sleep["Reaction"], sleep["Subject"].cat.remove_unused_categories()
    draws = dd.fit_oneway_anova(y, group, 500, 1000, 1, seed=1)
    z, same = ((y - y.mean()) / y.std()).to_numpy(), pd.get_dummies(group, dtype=float).to_numpy()
    logs, means = [], []
    for tau in np.arange(0.01, 4, 0.02):
        for sigma in np.arange(0.3, 1.8, 0.03):
            between = 2.5**2 + (tau * sigma) ** 2 * same.T
            cov = same @ between + sigma**2 * np.eye(50)
            solved = np.linalg.solve(cov, z)
            logs.append(-(z @ solved + np.linalg.slogdet(cov)[1]) / 2 - sigma - np.log1p(tau**2))
            locations = y.mean() + y.std() * np.append(between @ solved, 2.5**2 * solved.sum())
            means.append([*locations, y.std() * sigma, tau])
    assert list(draws.labels["theta"]) == list(group.cat.categories)
    assert_means_within_monte_carlo_error(
        draws, list(draws), special.softmax(logs) @ np.array(means)
    )


def test_group_variances_agree_with_importance_sampling():
    rng, n = np.random.default_rng(1), np.array([4, 7, 12])
    group = np.repeat(range(3), n)
    y = stats.zscore(rng.normal([0, 1, 2], [0.5, 1, 2], (23, 3))[range(23), group], ddof=1)
    draws = dd.fit_oneway_anova([*y, np.nan], [*group, 0], variances="group", seed=1)
    assert draws.n_dropped == 1
    size = (1_000_000, 1)
    mu, sigma, s = (
        rng.normal(0, 2.5, size),
        rng.exponential(1, size),
        np.abs(rng.normal(0, 0.5, size)),
    )
    tau, own = np.abs(rng.standard_cauchy(size)), sigma * np.exp(s * rng.normal(size=(size[0], 3)))
    y_bar = np.bincount(group, y) / n
    logs = stats.norm.logpdf(y_bar, mu, np.sqrt((tau * sigma) ** 2 + own**2 / n))
    logs -= (n - 1) * np.log(own) + np.bincount(group, (y - y_bar[group]) ** 2) / (2 * own**2)
    exact = special.softmax(logs.sum(axis=1)) @ np.hstack([own, s])
    assert_means_within_monte_carlo_error(draws, ["sigma_group", "s_sigma"], exact)


def test_a_chosen_prior_is_the_one_documented(small):
    data = small.assign(**{k: stats.zscore(small[k]) for k in ("x", "weeks", "visit")})
    data["x"] = np.tile([1, -1, -1, 1], 30)  # orthogonal to the intercept and to visit
    priors = dd.Priors(2.5, 2.5, re_sd_mean=0.5, lkj=2, shape_mean=3, coef={"weeks": (1, 0.2)})
    formula = "count ~ x + weeks + (x + visit | id)"
    fit = dd.bayes_glmm(formula, data, family="negbin", priors=priors, prior_only=True, seed=1)
    expected = [stats.norm(0, 2.5)] * 2 + [stats.norm(1, 0.2)] + [stats.expon(0, 0.5)] * 3
    expected += [stats.beta(2.5, 2.5, -1, 2)] * 3 + [stats.expon(0, 3)]
    for name, prior in zip(fit.draws, expected, strict=True):
        assert stats.kstest(fit.draws[name], prior.cdf).statistic < 2.2 / np.sqrt(1500), name


def test_probit_slopes_and_predictions_follow_the_likelihood_fit():
    data = dd.load("contraception")
    formula, options = (
        "use ~ urban + livch + (urban | district)",
        {"family": "binomial", "link": "probit"},
    )
    fit = dd.bayes_glmm(formula, data, chains=2, num_warmup=500, num_save=2000, seed=1, **options)
    likelihood = dd.glmm(formula, data, **options)
    for ours, theirs in (
        (f.summary() for f in (fit, likelihood)),
        (f.marginal_coef() for f in (fit, likelihood)),
    ):
        assert np.abs((ours["estimate"] - theirs["estimate"]) / theirs["se"]).max() < 0.25
        assert_allclose(ours["se"], theirs["se"], rtol=0.15)
    for kind in ("marginal", "conditional", "typical"):
        rows = data.iloc[::97]
        predicted = fit.predict(rows, kind=kind)
        # Conditional intervals do not compare: the likelihood fit takes the variances as known.
        compared = "estimate" if kind == "conditional" else predicted.columns
        assert_allclose(
            predicted[compared], likelihood.predict(rows, kind=kind)[compared], atol=0.04
        )
        draws = fit.predict_draws(rows, kind=kind)
        assert_allclose(predicted.T, np.quantile(draws, [0.5, 0.025, 0.975], axis=0))
    ours, theirs = fit.random_effects(), likelihood.random_effects()
    pd.testing.assert_frame_equal(ours.iloc[:, :3], theirs.iloc[:, :3])
    assert np.abs((ours["estimate"] - theirs["estimate"]) / theirs["se"]).max() < 0.6


def test_nested_terms_and_what_is_built_from_the_draws(small):
    data = small.assign(id=small["id"] // 3)  # so that ids repeat across arms
    fit = dd.bayes_glmm("y ~ x + (1 | arm/id)", data, chains=2, num_save=2000, seed=1)
    assert list(fit.re_sd.index) == ["Intercept | arm", "Intercept | arm:id"]
    effects = fit.random_effects().set_index("level")["estimate"]
    assert len(effects) == 33
    own = (
        effects[data["arm"]].to_numpy()
        + effects[data["arm"] + ":" + data["id"].astype(str)].to_numpy()
    )
    assert_allclose(
        fit.predict_draws(data, kind="conditional").mean(axis=0),
        fit.coef @ [1, 0] + fit.coef["x"] * data["x"] + own,
    )
    simulated = fit.simulate(2000, kind="conditional", seed=1)
    means = fit.predict_draws(kind="conditional").mean(axis=0)
    assert ((simulated.mean(axis=1) - means) / simulated.sem(axis=1)).abs().max() < 4.5
    assert fit.to_arviz().posterior["coef"].sel(coef_label="x").mean() == approx(fit.coef["x"])


def test_a_bad_run_raises_unless_it_is_wanted(bayes, small):
    with pytest.raises(dd.ConvergenceError, match="R-hat.*allow_bad_fit"):
        bayes("y ~ x", small, "id", num_warmup=1, num_save=6)
    fit = bayes("y ~ x", small, "id", num_warmup=1, num_save=6, allow_bad_fit=True)
    assert fit.diagnostics.max_rhat > 1.05


def test_one_chain_and_a_repeated_seed(bayes, small):
    first, second = (bayes("y ~ x", small, "id", chains=1, num_save=4000) for _ in range(2))
    pd.testing.assert_frame_equal(first.draws, second.draws)
    assert first.diagnostics.max_rhat < 1.05
