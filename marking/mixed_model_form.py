import numpy as np
from scipy import linalg, special, stats

import depdata as dd
from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(
    read_by_hand=[
        "Putting the error in the linear predictor",
        "Mixing the two forms",
        "Calling the responses independent",
    ]
)
DRAWS = 100_000


@scheme.vary
def constants_and_volunteers(rng):
    group, error = round(rng.uniform(1.5, 9), 1), round(rng.uniform(0.5, 3), 1)
    low, high = rng.uniform(2.5, 4.5, size=2).round(1)
    constants = Variant(
        setup={"[2, 3, 1], 4, 1": f"[2, 3, 1], {group}, {error}", "-4, 4": f"-{low}, {high}"},
        statement={
            r"\sigma_u^2 = 4": rf"\sigma_u^2 = {group}",
            r"\sigma^2 = 1": rf"\sigma^2 = {error}",
            "-4, 4": f"-{low}, {high}",
            '`dd.load("sleepstudy")`': "`sleep`, your sample of the sleep study,",
        },
    )
    return constants | sampled(rng, 'dd.load("sleepstudy")', "Subject", 0.72)


@scheme.lesson
def slopes_help_and_binary_correlations_differ(k):
    pairs = k.binary_correlations[[0, 2, 3], [1, 3, 4]]
    return k.loglik_gain > 5 and not k.ml_fits[1].singular and np.ptp(pairs) > 0.1


@scheme.step
def ml_fits(k):
    formulas = [f"Reaction ~ Days + ({terms} | Subject)" for terms in ("1", "1 + Days")]
    return [dd.glmm(formula, k.sleep, reml=False) for formula in formulas]


@scheme.step
def effects_covariance(k):
    fit = k.ml_fits[1]
    return fit.re_corr.to_numpy() * np.outer(fit.re_sd, fit.re_sd)


@scheme.value(
    "b",
    1,
    "The matrix Z, with the responses and the groups in the order given.",
    model="Z",
    form=(None, None),
)
def small_design(k):
    return linalg.block_diag(*(np.ones((size, 1)) for size in k.sizes))


small_design.mistake(
    "Dropping a column", lambda k: k.small_design[:, 1:], says="Dropping a column of Z"
)


@scheme.value("b", 0.5, "The covariance matrix that you derived.", model="implied", form=(6, 6))
def small_covariance(k):
    blocks = (k.var_group + k.var_error * np.eye(size) for size in k.sizes)
    return linalg.block_diag(*blocks)


@scheme.value("b", 0.5, "The correlation within a group.", model="implied[0, 1] / implied[0, 0]")
def group_correlation(k):
    return k.var_group / (k.var_group + k.var_error)


@scheme.value("c", 0.5, "The log density under the first fit.", model="direct")
def intercepts_loglik(k):
    return k.ml_fits[0].loglik


@scheme.value(
    "c",
    1,
    "Under the second fit, the covariance matrix of the first ten responses in `sleep`.",
    model="covariance[:10, :10]",
    form=(10, 10),
)
def slopes_covariance(k):
    z = np.vander(k.sleep["Days"][:10], 2, increasing=True)
    return z @ k.effects_covariance @ z.T + k.ml_fits[1].sigma ** 2 * np.eye(10)


def misordered(k):
    """The first volunteer's two columns of Z then meet two volunteers' intercepts in u."""
    z = np.vander(k.sleep["Days"][:10], 2, increasing=True)
    return k.effects_covariance[0, 0] * z @ z.T + k.ml_fits[1].sigma ** 2 * np.eye(10)


slopes_covariance.mistake("Ordering", misordered, says="Ordering Z and u differently")


@scheme.value(
    "c",
    0.5,
    "The log density under the second fit, less that under the first.",
    model="direct_slopes - direct",
)
def loglik_gain(k):
    return k.ml_fits[1].loglik - k.ml_fits[0].loglik


@scheme.value(
    "d",
    2,
    f"The correlation matrix. If you simulate, use at least {DRAWS:,} draws.",
    model="binary_corr",
    form=(6, 6),
)
def binary_correlations(k):
    effects = np.sqrt(k.var_group) * stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    risks = special.expit(k.fixed_log_odds[:, None] + effects)
    sds = np.sqrt(risks.mean(axis=1) * (1 - risks.mean(axis=1)))
    correlations = k.small_design @ k.small_design.T * np.cov(risks, ddof=0) / np.outer(sds, sds)
    np.fill_diagonal(correlations, 1)
    return Near(correlations, 5 / np.sqrt(DRAWS))


@scheme.value("d", 0.5, "The latent ICC.", model="var_group / (var_group + stats.logistic.var())")
def latent_icc(k):
    return k.var_group / (k.var_group + np.pi**2 / 3)
