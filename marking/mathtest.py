from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import softmax

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import sampled

scheme = Scheme(
    read_by_hand=["Stopping at", "Trusting the diagnostics", "Reading a small", "Using the centred"]
)
BANDS = ["small", "large"]
SLACK = 4.5 / np.sqrt(400) + 0.15  # in posterior SDs: Monte Carlo error, and the choice of prior
CALL = '(pupils["mathscore"], pupils["school"], 500, 500, 1)'


@scheme.vary
def some_schools(rng):
    return sampled(rng, 'dd.load("mathtest")', "school", 0.7)


@scheme.lesson
def the_check_fails_and_the_sds_are_alike(k):
    if not {51, 67} <= set(k.pupils["school"]):  # the two that compete for first place
        return False
    small, large = k.observed_sds / k.simulated_sds
    return small > 1.2 and large < 0.75 and k.s_sigma_mean < 0.1


def summaries(y, treatment):
    return y.groupby(treatment, observed=True).agg(["size", "mean", "var"]).to_numpy().T


def one_sd(n, means, variances, mu_prior=(0, 1e9)):
    """Posterior means and SDs, from a grid of tau and sigma with the rest integrated out."""
    tau = np.geomspace(0.05, 40, 200)[:, None]
    sigma = np.sqrt(np.average(variances, weights=n - 1)) * np.linspace(0.8, 1.25, 46)
    w = 1 / (tau**2 + 1 / n)
    total = w.sum(axis=1, keepdims=True)
    centre = (w @ means)[:, None] / total
    squares = (w * (means - centre) ** 2).sum(axis=1, keepdims=True) + (n - 1) @ variances
    spread = sigma**2 / total + mu_prior[1] ** 2
    twice = np.log(w).sum(axis=1, keepdims=True) - np.log(total * spread) - squares / sigma**2
    twice -= 2 * (n.sum() - 1) * np.log(sigma) + (centre - mu_prior[0]) ** 2 / spread
    mass = softmax(twice / 2 + np.log(tau / (1 + tau**2)))
    mu = centre + (mu_prior[0] - centre) * sigma**2 / total / spread
    weight, noise = (w / n)[:, None], sigma[:, None] ** 2
    theta = means + weight * (mu[..., None] - means)
    given = {
        "mu": (mu[..., None], noise / total[..., None]),
        "sigma": (sigma[:, None], 0),
        "tau": (tau[..., None], 0),
        "weight": (weight, 0),
        "theta": (theta, noise * ((1 - weight) / n + weight**2 / total[..., None])),
    }
    likely, mean, sd = mass > 1e-7, {}, {}
    for name, pair in given.items():
        value, variance = (np.broadcast_to(a, (*mass.shape, pair[0].shape[-1])) for a in pair)
        mean[name] = mass[likely] @ value[likely]
        sd[name] = np.sqrt(mass[likely] @ ((value[likely] - mean[name]) ** 2 + variance[likely]))
    return mean, sd


def own_sds(n, means, variances, fit):
    """The posterior of s_sigma and the means of the SDs, for each choice of theta's variance."""
    mu, sigma, tau = (fit[name][0] for name in ["mu", "sigma", "tau"])
    s, logs = np.arange(0.01, 0.7, 0.02), np.linspace(-1.5, 1.5, 201)
    z = (logs - np.linspace(-0.36, 0.12, 25)[:, None]) / s[:, None, None]
    weights, own = softmax(-(z**2) / 2, axis=2), sigma * np.exp(logs)[:, None]
    for between in (tau * sigma, tau * own):
        of_mean = between**2 + own**2 / n
        twice = np.log(of_mean) + (means - mu) ** 2 / of_mean + (n - 1) * variances / own**2
        likelihood = softmax(-twice / 2 - (n - 1) * np.log(own), axis=0)
        each = weights @ likelihood + 1e-300
        mass = softmax(np.log(each).sum(axis=2) - 2 * s[:, None] ** 2)
        yield mass.sum(axis=1) @ s, np.tensordot(mass, weights @ (likelihood * own) / each)


def invented(spread):
    """Groups of unequal sizes, in no order, on a scale far from that of the scores."""
    rng = np.random.default_rng(1)
    group = rng.permutation(np.repeat(np.arange(40), rng.integers(8, 18, 40)))
    means, sds = rng.uniform(4500, 5500, 40), 300 * np.exp(rng.normal(0, spread, 40))
    return pd.Series(rng.normal(means[group], sds[group])), pd.Series(group + 1, dtype="category")


def own_work(f, *arguments):
    with patch.object(dd, "fit_oneway_anova", side_effect=AssertionError):
        return f(*arguments)


@scheme.step
def by_school(k):
    return summaries(k.pupils["mathscore"], k.pupils["school"])


@scheme.step
def posterior(k):
    return one_sd(*k.by_school)


@scheme.step
def either_variance(k):
    return list(own_sds(*k.by_school, k.posterior[0]))


def bands(k):
    return k.by_school[0] <= 15, k.by_school[0] >= 25


@scheme.value(
    "a",
    1,
    "The SD of the school means among schools with at most 15 pupils, and with at least 25.",
    model='spreads["observed SD"]',
    form=BANDS,
)
def observed_sds(k):
    means = k.by_school[1]
    return Either(*(np.array([means[band].std(ddof=d) for band in bands(k)]) for d in (1, 0)))


@scheme.value(
    "a",
    0.5,
    "The averages of those two SDs over at least 1,000 simulated studies.",
    model="simulated.mean()",
    form=BANDS,
)
def simulated_sds(k):
    fit = dd.glmm("mathscore ~ 1 + (1 | school)", k.pupils)
    variance = fit.re_sd.iloc[0] ** 2 + fit.sigma**2 / k.by_school[0]
    m, sd = np.transpose([(band.sum(), np.sqrt(variance[band].mean())) for band in bands(k)])
    average = sd * (1 - 1 / (4 * (m - 1)))  # a sample SD is biased downwards
    within = sd * (4.5 / np.sqrt(2 * (m - 1) * 1000) + 0.007)  # the last allows ML for REML
    return Either(Near(average, within), Near(average * np.sqrt(1 - 1 / m), within))


@scheme.function(
    "b",
    2,
    "Your function. It is given two pandas Series, and returns a dict of arrays with a row for "
    "each draw, in the units of `y`. The groups' columns are in sorted order. It may not call "
    "`dd.fit_oneway_anova`.",
    call=f'fit_oneway_anova{CALL}["theta"]',
    form=(None, None),
)
def fit_oneway_anova(k, f):
    y, treatment = invented(0)
    draws, (mean, sd) = own_work(f, y, treatment, 500, 600, 2), one_sd(*summaries(y, treatment))
    assert np.shape(draws["theta"])[1:] == (40,) and len(draws["theta"]) % 600 == 0
    for name in ["theta", "mu", "sigma", "tau"]:
        values = np.asarray(draws[name])
        assert np.all(np.abs(values.mean(axis=0) - mean[name]) < 0.6 * sd[name])
        assert np.allclose(values.std(axis=0), sd[name], rtol=0.25, atol=0)


def with_a_prior_for_scores(y, treatment, num_warmup, num_save, num_thin):
    mean, sd = one_sd(*summaries(y, treatment), mu_prior=(50, 10))
    z = np.random.default_rng(1).normal(size=(num_save, 1))
    return {name: mean[name] + sd[name] * z for name in mean}


fit_oneway_anova.mistake("Hard-coding the scale", lambda k: with_a_prior_for_scores)


@scheme.value(
    "b",
    1,
    "The posterior means for the scores.",
    model="{name: common[name].mean() for name in common if name != 'diagnostics'}",
    form=["mu", "sigma", "tau"],
)
def posterior_means(k):
    mean, sd = (np.hstack([each["mu"], each["sigma"], each["tau"]]) for each in k.posterior)
    return Near(mean, SLACK * sd)


def tau_in_points(k):
    right, scale = k["posterior_means"], [1, 1, k.posterior_means[1]]
    return Near(right.value * scale, right.within * scale)


posterior_means.mistake("Treating", tau_in_points, says="Treating tau as the between-school SD")


@scheme.value(
    "c", 0.5, "The mean of the absolute values of kappa.", model='schools["kappa"].abs().mean()'
)
def average_kappa(k):
    (mean, sd), raw = k.posterior, k.by_school[1]
    kappa, noise = np.abs(1 - mean["theta"] / raw), sd["theta"] / raw / np.sqrt(400)
    # The schools share any error in tau, and each has a Monte Carlo error of its own.
    shared = SLACK * np.mean(kappa * sd["weight"] / mean["weight"])
    return Near(kappa.mean(), np.hypot(shared, 4.5 * np.linalg.norm(noise) / len(raw)))


@scheme.value(
    "c",
    0.5,
    "The largest and the smallest of the schools' pooling weights, as posterior means.",
    model='[schools["weight"].max(), schools["weight"].min()]',
    form=["largest", "smallest"],
)
def pooling_weights(k):
    mean, sd = (each["weight"] for each in k.posterior)
    ends = [mean.argmax(), mean.argmin()]
    return Near(mean[ends], (SLACK + 0.1) * sd[ends])  # or at the posterior mean of tau


@scheme.function(
    "d",
    1,
    "Your second function, on the same terms. For it and the answers below, give `s_sigma` a "
    "half-normal prior with scale 0.5.",
    call=f'fit_varying_sds{CALL}["sigma_group"]',
    form=(None, None),
)
def fit_varying_sds(k, f):
    y, treatment = invented(0.35)
    draws, groups = own_work(f, y, treatment, 500, 600, 1), summaries(y, treatment)
    assert np.shape(draws["sigma_group"])[1:] == (40,)
    found = np.asarray(draws["sigma_group"]).mean(axis=0)
    assert any(
        abs(np.mean(draws["s_sigma"]) - s) < 0.06 and np.mean(np.log(found / sds) ** 2) < 0.04**2
        for s, sds in own_sds(*groups, one_sd(*groups)[0])
    )


@scheme.value(
    "d",
    0.5,
    "The pooled SD of the scores within schools.",
    model='np.sqrt(np.average(schools["sd"] ** 2, weights=schools["n"] - 1))',
)
def pooled_sd(k):
    n, _, variances = k.by_school
    return np.sqrt((n - 1) @ variances / (n - 1).sum())


@scheme.value(
    "d",
    1,
    "The SD across schools of their sample SDs, and of the posterior means of their SDs.",
    model='schools[["sd", "partial"]].std().to_numpy()',
    form=["sample", "posterior"],
)
def spread_of_sds(k):
    sample = np.sqrt(k.by_school[2]).std(ddof=1)
    partial = [sds.std(ddof=1) for _, sds in k.either_variance]
    return Either(*(Near([sample, sd], [0.011 * sample, 0.2 * sd + 0.02]) for sd in partial))


@scheme.value("d", 0.5, "The posterior mean of `s_sigma`.", model='varying["s_sigma"].mean()')
def s_sigma_mean(k):
    return Either(*(Near(s, 0.011) for s, _ in k.either_variance))  # its posterior SD is about 0.04
