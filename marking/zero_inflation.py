import numpy as np
from scipy import optimize, stats
from scipy.special import expit, gammaln, log_expit, softmax

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme()
FIXED, SMALL = "calls ~ fed + hour + offset(log(brood))", ["zeros", "ones and twos"]
SLACK = 4.5 / np.sqrt(400) + 0.45  # in posterior SDs: Monte Carlo error, and the prior on gamma
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


@scheme.vary
def some_nests(rng):
    pi, mean, nu = round(rng.uniform(0.4, 0.8), 2), rng.integers(5, 13) / 2, rng.integers(2, 7) / 2
    return sampled(rng, 'dd.load("owls")', "Nest", 0.74) | Variant(
        setup={"0.6, 4, 2": f"{pi}, {mean:g}, {nu:g}"},
        statement={
            "54 of these": "40 of these in your data",
            r"\pi = 0.6": rf"\pi = {pi}",
            r"\mu^* = 4": rf"\mu^* = {mean:g}",
            r"\nu = 2": rf"\nu = {nu:g}",
            "R's glmmTMB:": "R's glmmTMB, which are for all 27 nests and so may be a posterior SD "
            "or two from yours:",
        },
    )


@scheme.lesson
def fed_broods_fall_silent_and_small_counts_are_rare(k):
    deprived, satiated = (k.owls["calls"] == 0).groupby(k.owls["fed"]).mean()
    zeros, small, _ = k.observed_counts
    return satiated > deprived + 0.2 and small < zeros / 2 and k.gee_ratio < 0.7


@scheme.step
def design(k):
    X = np.column_stack([np.ones(len(k.owls)), k.owls["fed"], k.owls["hour"]])
    recording = k.owls.groupby(["nest", "fed"], observed=True).ngroup().to_numpy()
    return X, np.log(k.owls["brood"].to_numpy()), recording


def log_posterior(k):
    """Of beta, gamma and the logs of the rest, with both effects integrated out."""
    (X, log_T, recording), y = k.design, k.owls["calls"].to_numpy()[:, None]
    member, zero = 1.0 * (recording == np.unique(recording)[:, None]), y[:, 0] == 0
    positive, silent = member * ~zero, member[:, zero]

    def at(theta):
        sigma_u, sigma_w, nu = np.exp(theta[6:])
        eta = (log_T + X @ theta[:3])[:, None] + sigma_u * NODES - theta[8]
        log_f = gammaln(y + nu) - gammaln(nu) + y * eta - (y + nu) * np.log1p(np.exp(eta))
        log_odds = (X @ theta[3:6])[:, None] + sigma_w * NODES
        # The axes are the row or recording, the node for u, and the node for w.
        odds = np.exp(log_odds[zero, None])
        each = np.tensordot(silent, np.log1p(odds * np.exp(log_f[zero, :, None])), 1)
        each += (positive @ log_f)[:, :, None] + (positive @ log_odds)[:, None]
        each += (member @ log_expit(-log_odds))[:, None]
        peak = each.max(axis=(1, 2), keepdims=True)
        loglik = peak.sum() + np.log(np.exp(each - peak) @ WEIGHTS @ WEIGHTS).sum()
        scaled = np.r_[theta[:6] / 3, sigma_u / 2, sigma_w / 2, theta[8] / 2]
        return loglik - scaled @ scaled / 2 + theta[6] + theta[7]

    return at


@scheme.step
def posterior(k):
    """Weighted draws, by importance sampling from a widened Laplace approximation."""
    height = log_posterior(k)
    start = [0.8, -0.2, -0.1, 2.8, -2.1, -0.3, -1.1, 0.3, 1]
    bounds = [(value - 3, value + 3) for value in start]
    mode = optimize.minimize(lambda theta: -height(theta), start, method="SLSQP", bounds=bounds).x
    steps, top = 0.02 * np.eye(9), height(mode)
    bends = np.zeros((9, 9))
    for i, j in zip(*np.tril_indices(9), strict=True):
        step = steps[i] + steps[j]
        bends[i, j] = bends[j, i] = 2 * top - height(mode + step) - height(mode - step)
    singly = np.diag(bends) / 4
    information = (bends - singly - singly[:, None]) / (2 * 0.02**2)
    z = stats.norm.ppf(stats.qmc.Sobol(9, seed=1).random(1024))
    theta = mode + 1.15 * z @ np.linalg.cholesky(np.linalg.inv(information)).T
    weights = softmax([height(row) for row in theta] + (z**2).sum(axis=1) / 2)
    return np.c_[theta[:, :6], np.exp(theta[:, 6:])], weights


def summary(k, values):
    """Posterior means, each with its tolerance."""
    weights = k.posterior[1]
    return Near(mean := weights @ values, SLACK * np.sqrt(weights @ (values - mean) ** 2))


def table(k, values):
    """With the SDs, which the statement does not print."""
    means = summary(k, values)
    sds = means.within / SLACK
    # A wide prior adds up to 30% to the SDs of gamma and sigma_w, and Monte Carlo error 20%.
    return Near(np.c_[means.value, sds], np.c_[means.within, 0.5 * sds])


@scheme.value(
    "a", 1, "The chance that a silent brood was active.", model="is_active[counts == 0].mean()"
)
def active_if_silent(k):
    silent = k.example_pi * (1 + k.example_mean / k.example_nu) ** -k.example_nu
    return Near(silent / (silent + 1 - k.example_pi), 0.003)  # allows a million simulated visits


active_if_silent.mistake("Giving every zero to the inactive broods", lambda k: 0.0)


@scheme.value(
    "b",
    2,
    "A row for each of the nine parameters, in the order in which the statement lists them, with "
    "its posterior mean and then its posterior SD.",
    model='estimates[["mean", "std"]].to_numpy()',
    form=(9, 2),
    slow=True,
)
def posterior_table(k):
    return table(k, k.posterior[0])


posterior_table.mistake(
    "Reversing",
    lambda k: table(k, k.posterior[0] * np.repeat([1, -1, 1], 3)),
    says="Modelling the chance of being inactive, not active",
)


def small_counts(y):
    return np.array([(y == 0).sum(axis=0), np.isin(y, [1, 2]).sum(axis=0)])


@scheme.value(
    "c",
    0.5,
    "The three features in your data.",
    model="observed.iloc[:3].to_numpy()",
    form=[*SMALL, "largest"],
)
def observed_counts(k):
    return [*small_counts(k.owls["calls"].to_numpy()), k.owls["calls"].max()]


@scheme.value(
    "c",
    1,
    "The averages of the first two over at least 500 studies from the rival, fitted by `dd.glmm`.",
    model='simulated["Negative binomial"].mean().iloc[:2].to_numpy()',
    form=SMALL,
    slow=True,
)
def rival_averages(k):
    fit = dd.glmm(f"{FIXED} + (fed | nest)", k.owls, family="negbin", nodes=3)
    found = small_counts(fit.simulate(1500, seed=2).to_numpy())
    return Near(found.mean(axis=1), 4.5 * found.std(axis=1) * np.sqrt(1 / 500 + 1 / 1500))


@scheme.value(
    "c",
    0.5,
    "The same from the model of (b).",
    model='simulated["Zero-inflated"].mean().iloc[:2].to_numpy()',
    form=SMALL,
    slow=True,
)
def mixture_averages(k):
    (X, log_T, recording), at, rng = k.design, k.posterior_table[:, 0], np.random.default_rng(1)
    u, w = (rng.normal(0, sd, (recording.max() + 1, 1000))[recording] for sd in at[6:8])
    mean, pi = np.exp((log_T + X @ at[:3])[:, None] + u), expit((X @ at[3:6])[:, None] + w)
    found = small_counts(rng.binomial(1, pi) * rng.negative_binomial(at[8], at[8] / (at[8] + mean)))
    # The wide margin is for errors in the estimates, and for simulating from posterior draws.
    return Near(found.mean(axis=1), 0.7 * found.std(axis=1))


def active(k, nodes=NODES):
    """For each draw, the chance that a deprived and a satiated brood is active at midnight."""
    theta = k.posterior[0]
    log_odds = np.cumsum(theta[:, 3:5], axis=1)
    return expit(log_odds[..., None] + theta[:, 7, None, None] * nodes) @ WEIGHTS


@scheme.value(
    "d",
    1,
    "The posterior mean of the marginal chance that a brood is active at midnight.",
    model="active.mean(axis=0)",
    form=["deprived", "satiated"],
    slow=True,
)
def chance_active(k):
    return summary(k, active(k))


chance_active.mistake(
    "Setting", lambda k: summary(k, active(k, 0 * NODES)), says="Setting the effect w to zero"
)


def ratios(k, for_activity, in_product=True):
    for_calling = np.exp(k.posterior[0][:, 1])
    marginal = for_calling * (for_activity if in_product else 1)
    return summary(k, np.c_[for_activity, for_calling, marginal])


@scheme.step
def activity_ratio(k):
    return active(k)[:, 1] / active(k)[:, 0]


@scheme.value(
    "d",
    1,
    "The posterior means of the two factors and of the marginal ratio at midnight, as satiated "
    "over deprived.",
    model="pd.DataFrame(ratios).mean().iloc[:3].to_numpy()",
    form=["being active", "calling when active", "marginal"],
    slow=True,
)
def midnight_ratios(k):
    return ratios(k, k.activity_ratio)


midnight_ratios.mistake(
    "Reporting the count part's ratio as the effect of food",
    lambda k: ratios(k, k.activity_ratio, in_product=False),
)
midnight_ratios.mistake(
    "Multiplying by the odds ratio", lambda k: ratios(k, np.exp(k.posterior[0][:, 4]))
)


@scheme.value(
    "d",
    0.5,
    "The rate ratio for food from a Poisson GEE with the same predictors and offset, and an "
    "exchangeable working correlation.",
    model='results.loc["GEE", "estimate"]',
)
def gee_ratio(k):
    owls = k.owls.assign(recording=k.design[2])
    options = {"family": "poisson", "correlation": "exchangeable"}
    fits = [dd.gee(FIXED, owls, cluster=cluster, **options) for cluster in ["nest", "recording"]]
    return Either(*(np.exp(fit.coef["fed"]) for fit in fits))
