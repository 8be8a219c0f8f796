import numpy as np
from scipy import optimize, stats

import depdata as dd
from tools.marking.scheme import ROUNDING, Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Adding the new trial's"])
ARMS = [("BCGTB", "BCGVacc"), ("NoVaccTB", "NoVacc")]
INTERVAL = ["estimate", "lower", "upper"]


@scheme.vary
def some_participants(rng):
    # Thirteen trials are too few to sample, so we sample the people in each arm.
    trials, lines = dd.load("bcg"), ['.set_index("Study")']
    for cases, people in ARMS:
        kept = np.round(0.7 * trials[people]).astype(int)
        ill = rng.hypergeometric(trials[cases], trials[people] - trials[cases], kept)
        lines += [f'bcg["{cases}"] = {ill.tolist()}', f'bcg["{people}"] = {kept.tolist()}']
    return Variant(
        setup={lines[0]: "\n".join(lines)},
        note="Your counts are those of a random 70% of the people in each arm of each trial. Work "
        "from the data frame in the set-up of your notebook, and do not load it again.",
    )


@scheme.lesson
def works_on_average_and_by_latitude(k):
    if (k.bcg[["BCGTB", "NoVaccTB"]] == 0).any(axis=None):
        return False
    slope, se, explained = k.latitude_effect
    spread = k.misfit_statistic > 50 and k.centre_ratio[2] < 1 < k.new_trial_limits[1]
    by_latitude = slope / se < -2.5 and 0.5 < explained < 0.95
    return spread and by_latitude and all(has_one_peak(*data) for data in k.three_checks)


def weighted(variance, y, s2, X):
    covariance = np.linalg.inv(X.T @ (X / (variance + s2)[:, None]))
    return variance, covariance @ X.T @ (y / (variance + s2)), covariance


def score(variance, y, s2, X, restricted=True):
    w, (_, beta, covariance) = 1 / (variance + s2), weighted(variance, y, s2, X)
    leverage = w * ((X @ covariance) * X).sum(axis=1)
    return w**2 @ (y - X @ beta) ** 2 - w @ (1 - restricted * leverage)


def reml(*data, restricted=True):
    """By the root of the score equation, where the solution searches the likelihood."""
    rises = score(0, *data, restricted) > 0
    return weighted(optimize.brentq(score, 0, 9, (*data, restricted)) if rises else 0, *data)


def has_one_peak(*data):
    """With one peak at zero and another beyond it, the answer would depend on the search."""
    return score(0, *data) > 0 or all(score(sd**2, *data) < 0 for sd in np.arange(0, 0.6, 0.02))


def from_fit(answer, *data):
    """The answer, within what a search over SDs in steps of 0.01 and then rounding can do to it."""
    fit = reml(*data)
    moved = [answer(weighted((np.sqrt(fit[0]) + step) ** 2, *data)) for step in (-0.005, 0.005)]
    value = answer(fit)
    return Near(value, np.abs(np.subtract(moved, value)).max(axis=0) + ROUNDING * np.abs(value))


def interval(fit, df, extra=0):
    _, beta, covariance = fit
    margin = stats.t.ppf(0.975, df) * np.sqrt(covariance[0, 0] + extra)
    return np.exp(beta[0] + margin * np.array([0, -1, 1]))


@scheme.step
def effects(k):
    c1, n1, c0, n0 = (k.bcg[name].to_numpy() for arm in ARMS for name in arm)
    return np.log(c1 / n1) - np.log(c0 / n0), 1 / c1 - 1 / n1 + 1 / c0 - 1 / n0


@scheme.step
def design(k):
    """The intercept, latitude, year and the square of latitude."""
    centred = (k.bcg[["Latitude", "Year"]] - k.bcg[["Latitude", "Year"]].mean()).to_numpy()
    return np.c_[np.ones(k.m), centred, centred[:, 0] ** 2]


@scheme.step
def intercept_only(k):
    return *k.effects, k.design[:, :1]


@scheme.step
def three_checks(k):
    """The data for each fit that leaves out a trial, then with year, then with curvature."""
    (y, s2), X = k.effects, k.design
    left_out = [(y[keep], s2[keep], X[keep, :2]) for keep in ~np.eye(k.m, dtype=bool)]
    return [*left_out, *((y, s2, X[:, [0, 1, extra]]) for extra in (2, 3))]


@scheme.value(
    "a",
    1,
    "The common risk ratio, vaccinated to unvaccinated, and its interval.",
    model="ratio(common, common_var)",
    form=INTERVAL,
)
def common_ratio(k):
    return interval(weighted(0, *k.intercept_only), np.inf)


@scheme.value("a", 1, "The chi-square statistic.", model="misfit")
def misfit_statistic(k):
    y, s2 = k.effects
    return ((y - np.log(k.common_ratio[0])) ** 2 / s2).sum()


@scheme.function(
    "b",
    2,
    "It takes NumPy arrays, with any number of columns in `X`.",
    call="fit_reml(np.array([0.0, 1, 0, 2]), np.full(4, 0.1), np.vander(np.arange(4.0), 2))[2]",
    form=(2, 2),
)
def fit_reml(k, f):
    rng = np.random.default_rng(1)
    X, s2 = np.c_[np.ones(15), rng.normal(size=(15, 2))], rng.uniform(0.05, 0.3, 15)
    noise = rng.normal(size=15)
    for y, columns in [(0.8 * noise, 1), (0.8 * noise + X[:, 1], 3), (0.1 * noise, 2)]:
        given, right = f(y, s2, X[:, :columns].copy()), reml(y, s2, X[:, :columns])
        for found, value, within in zip(given, right, [0.003, 0.003, 3e-4], strict=True):
            assert np.allclose(np.ravel(found), np.ravel(value), rtol=0.01, atol=within)


@scheme.value("b", 1, "The variance between trials, with an intercept alone.", model="between")
def variance_between(k):
    return from_fit(lambda fit: fit[0], *k.intercept_only)


@scheme.value(
    "b",
    1,
    "That model's risk ratio and its interval.",
    model="ratio(centre, centre_var, m - 1)",
    form=INTERVAL,
)
def centre_ratio(k):
    return from_fit(lambda fit: interval(fit, k.m - 1), *k.intercept_only)


VARIANCE, BY_ML = "Taking the variance of the", "Maximizing the likelihood, which is not REML"
fit_reml.mistake(VARIANCE, lambda k: lambda *data: reml(*data, restricted=False), says=BY_ML)
variance_between.mistake(
    VARIANCE, lambda k: reml(*k.intercept_only, restricted=False)[0], says=BY_ML
)
variance_between.mistake(
    VARIANCE,
    lambda k: k.effects[0].var(ddof=1),
    says="Taking the variance of the estimates, which includes their sampling errors",
)
centre_ratio.mistake(
    "Reporting 0.60 to 0.70",
    lambda k: k.common_ratio,
    says="Reporting the interval for one common effect",
)


@scheme.value(
    "c",
    1,
    "The shrunken risk ratios, in the order of the rows of `bcg`.",
    model="np.exp(shrunk)",
    form=(13,),
)
def shrunken_ratios(k):
    def ratios(fit):
        (y, s2), (variance, beta, _) = k.effects, fit
        return np.exp((y / s2 + beta[0] / variance) / (1 / s2 + 1 / variance))

    return from_fit(ratios, *k.intercept_only)


@scheme.value(
    "d",
    2,
    "The ends of the prediction interval, as risk ratios, from the fit in (b).",
    model="new_trial",
    form=INTERVAL[1:],
)
def new_trial_limits(k):
    def limits(df):
        return from_fit(lambda fit: interval(fit, df, fit[0])[1:], *k.intercept_only)

    return Either(*map(limits, [k.m - 1, k.m - 2, np.inf]))


@scheme.value(
    "e",
    1,
    "From `fit_reml`: the slope of the log risk ratio per degree, its standard error, and the "
    "share of the variance between trials that is explained.",
    model="[line[1], np.sqrt(line_cov[1, 1]), 1 - left / between]",
    form=["slope", "se", "explained"],
)
def latitude_effect(k):
    left, beta, covariance = reml(*k.effects, k.design[:, :2])
    se = np.sqrt(covariance[1, 1])
    return Near([beta[1], se, 1 - left / k.variance_between], [0, 0.02 * se, 0.015])  # from a grid


def without_the_variance(k):
    _, beta, covariance = weighted(0, *k.effects, k.design[:, :2])
    return Near([beta[1], np.sqrt(covariance[1, 1]), 0.5], [0, 0, 0.5])  # with any share


latitude_effect.mistake(
    "Dropping",
    without_the_variance,
    says="Dropping the variance between trials once latitude is in the model",
)


@scheme.value(
    "e",
    1,
    "Three slopes per degree. For `left_out`, give the nearest to zero of the 13 that each leave "
    "out a trial. For `year`, add `Year` to latitude. For `curvature`, fit a quadratic in latitude "
    "alone, and give its slope at the trials' mean latitude.",
    model="np.log([max(r['estimate'] for r in without.values()), "
    "checks['With year']['estimate'], checks['With curvature']['estimate']]) / 10",
    form=["left_out", "year", "curvature"],
    slow=True,
)
def checked_slopes(k):
    *left_out, year, curvature = (from_fit(lambda fit: fit[1][1], *data) for data in k.three_checks)
    slopes = [min(left_out, key=lambda slope: abs(slope.value)), year, curvature]
    return Near([slope.value for slope in slopes], [slope.within for slope in slopes])
