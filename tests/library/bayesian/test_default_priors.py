"""The default priors give way to data at any scale, and every summary is one that exists."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from reference_fits import load
from scipy import special, stats

import depdata as dd

RUN = {"chains": 2, "num_warmup": 500, "num_save": 1500, "seed": 1}
GROUPS, SIZE = 40, 6

# What differs from a Poisson model with intercept 2, slope 0.3 and SD 0.5.
SCALES = {
    "counts near e^13": {"intercept": 13},
    "rates near e^-13": {"intercept": -13, "exposure": np.exp(15)},
    "counts near e^13, no intercept": {"intercept": 13, "fixed": "0 + arm + x"},
    "counts near e^13, tiny SD": {"intercept": 13, "sd": 0.002},
    "large SD of counts": {"intercept": 7, "sd": 4},
    "large effect between clusters": {"intercept": 2, "arm": 14, "sd": 1},
    "rare events, logit": {"family": "binomial", "intercept": -13, "trials": 10**7, "sd": 1},
    "rare events, probit": {"link": "probit", "intercept": -4.5, "trials": 10**7, "sd": 0.2},
    "rare events, no intercept": {
        "family": "binomial",
        "intercept": -13,
        "trials": 10**7,
        "fixed": "0 + arm + x",
    },
    "large slope, logit": {"family": "binomial", "intercept": 0, "slope": 12, "trials": 50},
    "large SD, logit": {"family": "binomial", "intercept": 0, "sd": 6, "trials": 1000},
    "shape 0.05": {"family": "negbin", "intercept": 6, "shape": 0.05, "sd": 2, "size": 20},
    "shape 500": {"family": "negbin", "intercept": 8, "shape": 500},
    "shape 100,000": {"family": "negbin", "intercept": 13, "shape": 1e5},
    "infinite shape": {"family": "negbin", "intercept": 13},
    "Gaussian near 1e9": {"family": "gaussian", "intercept": 1e9, "fixed": "0 + arm + x"},
    "tiny sigma": {"family": "gaussian", "sigma": 1e-4},
    "tiny sigma and SD": {"family": "gaussian", "slope": 1e6},
}


def generate(
    family="poisson",
    link=None,
    fixed="arm + x",
    intercept=2,
    arm=0.5,
    slope=0.3,
    sd=0.5,
    sigma=1,
    shape=None,
    exposure=None,
    trials=None,
    size=SIZE,
):
    """The arguments of a fit, on data from the model that is fitted."""
    rng, ids = np.random.default_rng(1), np.repeat(np.arange(GROUPS), size)
    data = pd.DataFrame({"id": ids, "arm": np.array(["a", "b"])[ids % 2], "n": trials or exposure})
    data["x"] = rng.normal(size=len(ids))
    eta = intercept + arm * (ids % 2) + slope * data["x"] + rng.normal(0, sd, GROUPS)[ids]
    options = {"family": family}
    if trials:
        data["y"] = rng.binomial(trials, (special.ndtr if link else special.expit)(eta))
        options = {"family": "binomial", "link": link, "trials": "n"}
    elif family == "gaussian":
        data["y"] = rng.normal(eta, sigma)
    else:
        extra = rng.gamma(shape, 1 / shape, len(ids)) if shape else 1
        data["y"] = rng.poisson(np.exp(eta) * extra * (exposure or 1))
    offset = " + offset(log(n))" if exposure else ""
    return {"formula": f"y ~ {fixed}{offset} + (1 | id)", "data": data, **options}


def assert_follows_the_likelihood(**model):
    fit, likelihood = dd.bayes_glmm(**model, **RUN), dd.glmm(**model)
    # A posterior mean and a peak differ a little under any prior, and so do their errors.
    assert ((fit.coef - likelihood.coef).abs() < 0.3 * fit.se).all()
    assert_allclose(fit.se, likelihood.se, rtol=0.2)
    peaks = {f"sd({name})": sd for name, sd in likelihood.re_sd.items()}
    peaks |= {name: getattr(likelihood, name) for name in ("sigma", "shape") if name in fit.draws}
    for name, peak in peaks.items():
        if np.isinf(peak):  # the variance beyond Poisson's must be slight
            assert model["data"]["y"].mean() / fit.shape < 0.2
        else:
            assert 0.15 < (fit.draws[name] < peak).mean() < 0.85, name
    return fit


@pytest.mark.parametrize("scale", SCALES)
def test_the_defaults_follow_the_likelihood(scale):
    assert_follows_the_likelihood(**generate(**SCALES[scale]))


def test_traffic_deaths_are_nearly_poisson():
    fit = assert_follows_the_likelihood(
        formula="fatal ~ beertax + offset(log(pop)) + (1 | state)",
        data=load("fatalities"),
        family="negbin",
    )
    assert fit.shape == approx(204, rel=0.05) and fit.shape == fit.draws["shape"].median()
    assert fit.coef["beertax"] == approx(-0.056, abs=0.02)


def chance_of_a_lower_marginal_mean(sprays, value):
    """The posterior probability, by quadrature over the intercept, the SD and each log mean."""
    intercept, sd = np.meshgrid(np.arange(-2, 6, 0.02), np.arange(0.2, 5, 0.04))
    log_mean, totals = np.arange(-0.5, 3.5, 0.04), sprays.groupby("spray")["count"].sum()
    of_totals = stats.poisson.pmf(totals.to_numpy(), 12 * np.exp(log_mean[:, None]))
    mass = (stats.norm.pdf(log_mean, intercept[..., None], sd[..., None]) @ of_totals).prod(axis=2)
    mass *= stats.t.pdf(intercept, 3, np.log(sprays["count"] + 0.25).mean(), 2.5)
    mass *= stats.t.pdf(sd, 3)
    return np.average(intercept + sd**2 / 2 < np.log(value), weights=mass)


def test_summaries_without_a_posterior_mean_are_medians():
    sprays = load("insect_sprays")
    fit = dd.bayes_glmm("count ~ 1 + (1 | spray)", sprays, family="poisson", num_save=2000, seed=1)
    intercept, sd = fit.draws.to_numpy().T
    marginal = fit.predict(kind="marginal")["estimate"].iloc[0]
    assert marginal == approx(np.median(np.exp(intercept + sd**2 / 2)))
    error = 2.25 / np.sqrt(fit.diagnostics.min_ess)
    assert chance_of_a_lower_marginal_mean(sprays, marginal) == approx(0.5, abs=error)
    assert np.exp(fit.marginal_coef()["estimate"].iloc[0]) == approx(marginal)
    for kind in ("typical", "conditional"):
        median = np.median(fit.predict_draws(kind=kind), axis=0)
        assert_allclose(fit.predict(kind=kind)["estimate"], median)
    assert_allclose(fit.fitted(), median, rtol=1e-6)
    assert fit.re_sd.iloc[0] == approx(np.median(sd))
    assert fit.coef["Intercept"] == approx(intercept.mean())


def test_draws_are_summarized_by_their_median_and_its_absolute_deviation():
    draws = dd.fit_beta([9, 10, 11, 10], 20, seed=1)  # so alike that rho has no mean
    expected = np.median(draws.rho), stats.median_abs_deviation(draws.rho, scale="normal")
    assert tuple(draws.summary("rho").iloc[0, :2]) == approx(expected)


def test_the_default_prior_is_the_one_documented(small):
    data = small.assign(x=np.tile([1, -1, -1, 1], 30))  # already standardized
    formula = "count ~ x + offset(log(weeks)) + (1 | id)"
    fit = dd.bayes_glmm(formula, data, family="negbin", prior_only=True, num_save=4000, seed=1)
    intercept, slope, sd, shape = fit.draws.to_numpy().T
    centre = np.log((data["count"] + 0.25) / data["weeks"]).mean()
    t = stats.t(3)
    uniform = [t.cdf((intercept - centre) / 2.5), t.cdf(slope / 2.5)]
    uniform += [2 * t.cdf(sd) - 1, 2 * t.cdf(shape**-0.5) - 1]
    for values in uniform:
        assert stats.kstest(values, "uniform").statistic < 2.2 / np.sqrt(4000)
