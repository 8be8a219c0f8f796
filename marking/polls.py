import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit, log_expit, logit, softmax

import depdata as dd
from tools.marking.scheme import Near, Scheme
from tools.marking.variant import sampled

scheme = Scheme(
    read_by_hand=[
        "Reading the state effects as the states' support",
        "Ranking predictors by whether their intervals exclude zero",
        "Declaring variation because",
        "Declaring no variation because",
    ]
)
BINARY = ["female", "black"]
MONTE_CARLO = 4.5 / np.sqrt(400)  # of a posterior mean, in posterior SDs
STEPS = np.arange(-30, 31)


@scheme.vary
def some_states(rng):
    return sampled(rng, 'dd.load("polls")', "state", 0.7)


@scheme.lesson
def race_stands_apart_and_a_state_is_unanimous(k):
    if not k.answered.groupby("state", observed=True)["bush"].mean().isin([0, 1]).any():
        return False
    others = k.ml.coef.drop(["Intercept", "black"]).abs().max()
    by_sex, by_race = k.slope_sds
    return k.ml.coef["black"] < -1.5 * others and by_sex < 0.25 and by_race > 0.6


@scheme.step
def answered(k):
    return k.polls.dropna(subset="bush").reset_index(drop=True)


@scheme.step
def ml(k):
    formula = "bush ~ edu + age + female + black + (1 | state)"
    return dd.glmm(formula, k.answered, family="binomial", nodes=1)


@scheme.step
def fixed_part(k):
    return logit(k.ml.predict(k.answered, kind="typical")["estimate"].to_numpy())


def normal_weights(points, means, sds):
    """A row for each mean and SD, with the SDs changing fastest."""
    z = (points - means[:, None, None]) / sds[:, None]
    return softmax(-(z**2) / 2, axis=2).reshape(-1, len(points))


def sd_likelihood(k, name, sds):
    """Of the states' SD and the SD of `name`'s slope, integrated over both kinds of effect.

    Their means are integrated out too. The other coefficients stay at their estimates.
    """
    people, step = k.answered, max(0.08, sds.max() / 12)
    sign, has = 2 * people["bush"].to_numpy() - 1, people[name].to_numpy() == 1
    member = people["state"].cat.codes.to_numpy() == np.unique(people["state"].cat.codes)[:, None]

    def loglik(rows, shifts):
        return member[:, rows] @ log_expit(sign[rows, None] * (k.fixed_part[rows, None] + shifts))

    u, slope, wide = 0.08 * STEPS, step * STEPS, (2.4 + 30 * step) * np.linspace(-1, 1, 41)
    with_it = make_interp_spline(wide, loglik(has, wide), axis=1)(u[:, None] + slope)
    joint = softmax(loglik(~has, u)[:, :, None] + with_it, axis=(1, 2))
    state_sds = np.arange(0.1, 0.9, 0.12)
    of_u = normal_weights(u, np.linspace(-0.3, 0.3, 5), state_sds)
    of_slope = normal_weights(slope, k.ml.se[name] * np.arange(-5, 4, 2), sds)
    mass = softmax(np.log(of_u @ joint @ of_slope.T).sum(axis=0))
    return mass.reshape(-1, len(sds)).sum(axis=0)


def any_prior(k, values, errors, slack):
    """From a flat prior on the two coefficients to a standard normal one, and `slack` beyond.

    The last axis is for the coefficients, and `slack` is in posterior SDs.
    """
    coef, se = k.ml.coef[BINARY].to_numpy(), k.ml.se[BINARY].to_numpy()
    half_way = -coef * se / (1 + se**2) / 2
    return values + half_way * errors, (np.abs(half_way) + slack) * errors


def counts(k, rows):
    missing = len(k.polls) - len(k.answered)
    return [missing, len(rows), (rows["bush"] == 1).sum(), rows["state"].nunique()]


@scheme.value(
    "a",
    1,
    "The number of missing responses in your poll. Then the numbers of respondents, of supporters "
    "of Bush and of states in the data that you give to Stan.",
    model='[missing.sum(), data["N"], data["y"].sum(), data["m"]]',
    form=["missing", "respondents", "supporters", "states"],
)
def numbers_fitted(k):
    return counts(k, k.answered)


numbers_fitted.mistake("Treating a missing answer as a no", lambda k: counts(k, k.polls))


@scheme.value(
    "a",
    2,
    "The posterior means and SDs of the coefficients of `female` and `black`, each as 1 against 0, "
    "and the posterior mean of the SD of the state effects.",
    model='[*estimates.loc[["female: 1", "black: 1"], ["estimate", "sd"]].to_numpy().T.flat, '
    'fit["sigma_u"].mean()]',
    form=["female mean", "black mean", "female sd", "black sd", "mean of state SD"],
)
def posterior_summary(k):
    # Maximum likelihood puts the states' SD some 8% below its posterior mean.
    se = k.ml.se[BINARY]
    coef, within = any_prior(k, k.ml.coef[BINARY], se, MONTE_CARLO + 0.2)
    return Near(np.r_[coef, se, 1.08 * k.ml.re_sd.iloc[0]], np.r_[within, 0.2 * se, 0.05])


def as_if_a_huge_poll(k):
    """Known by its tiny posterior SDs. The rest may be anything."""
    shrunk = k.ml.se[BINARY] / np.sqrt(k.answered["weight"].mean())
    return Near(np.r_[k.ml.coef[BINARY], shrunk, 1], np.r_[np.inf, np.inf, shrunk / 2, np.inf])


posterior_summary.mistake("Multiplying the log-likelihood by the weights", as_if_a_huge_poll)


@scheme.step
def gaps_and_errors(k):
    x, coef = k.answered[BINARY].to_numpy(), k.ml.coef[BINARY].to_numpy()
    without = logit(k.ml.fitted().to_numpy())[:, None] - x * coef
    p0, p1 = expit(without), expit(without + coef)
    return (p1 - p0).mean(axis=0), (p1 * (1 - p1)).mean(axis=0) * k.ml.se[BINARY].to_numpy()


ROWS = '["female: 1 against 0", "black: 1 against 0"]'


@scheme.value(
    "b",
    2,
    "The posterior mean of the probability of support with `female` at 1, minus that with it at 0, "
    "and the same for `black`. Average over the respondents in your fit, who keep their own states "
    "and other predictors.",
    model=f'differences.loc[{ROWS}, "estimate"].to_numpy() / 100',
    form=BINARY,
)
def support_gaps(k):
    return Near(*any_prior(k, *k.gaps_and_errors, MONTE_CARLO + 0.15))


@scheme.value(
    "b",
    1,
    "Their central 95% intervals: a row for `female` and one for `black`, lower limit first.",
    model=f'differences.loc[{ROWS}, ["lower", "upper"]].to_numpy() / 100',
    form=(2, 2),
)
def gap_intervals(k):
    gaps, errors = k.gaps_and_errors
    # A tail quantile has 2.7 times a mean's Monte Carlo error, and the posterior is skewed.
    ends = gaps + np.outer([-1.96, 1.96], errors)
    ends, within = any_prior(k, ends, errors, 2.7 * MONTE_CARLO + 0.25)
    return Near(ends.T, within[:, None])


@scheme.value(
    "c",
    1,
    "The posterior medians of the SDs across states of the coefficients of `female` and `black`, "
    "in a model with independent effects. Give those SDs the default priors of `dd.bayes_glmm`, or "
    "any others no tighter than a half-normal with scale 1.",
    model='sds.loc[["sex", "race"], "estimate"].to_numpy()',
    form=BINARY,
)
def slope_sds(k):
    limits = []
    for name, width in zip(BINARY, [0.05, 0.2], strict=True):
        sds = width * (np.arange(20) + 0.5)
        likelihood = sd_likelihood(k, name, sds)
        # From a half-normal prior with scale 1 to a flat one, with room for Monte Carlo error.
        for prior, level in [(np.exp(-(sds**2) / 2), 0.33), (1, 0.63)]:
            mass = np.cumsum(likelihood * prior)
            limits.append(np.interp(level, mass / mass[-1], sds + width / 2))
    limits = np.reshape(limits, (2, 2))
    return Near(limits.mean(axis=1), np.ptp(limits, axis=1) / 2 + 0.02)
