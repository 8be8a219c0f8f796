import numpy as np
import pandas as pd
from scipy import optimize, stats

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import sampled

scheme = Scheme()
MEAN = "protein ~ Diet + factor(Time)"
WEEKS = np.arange(1, 20)
LAG = abs(WEEKS[:, None] - WEEKS)
AIC = 0.3  # a search that stops a little short


@scheme.vary
def some_cows(rng):
    return sampled(rng, 'dd.load("milk")', "Cow", 0.8, within="Diet")


@scheme.lesson
def noise_and_diet_and_the_calendar_matter(k):
    one, two, *_, five = k.variogram_to_five
    average = np.nanmean(k.protein - np.nanmean(k.protein, axis=0), axis=1)
    by_cow = stats.ttest_ind(average[k.diet == 2], average[k.diet == 0])
    short = k.last_week < 19
    backwards = k.protein[np.flatnonzero(short)[:, None], k.last_week[short, None] - WEEKS[:9]]
    return (
        2 * one - two > 0.015
        and five > 1.5 * one
        and by_cow.statistic < -3
        and np.diff(k.protein_week_14)[0] > 0.3
        and np.nanmean(backwards, axis=0).argmax() == 6
    )


@scheme.step
def protein(k):
    """A row for each cow and a column for each week."""
    return k.milk.pivot(index="Cow", columns="Time", values="protein").to_numpy()


@scheme.step
def diet(k):
    return k.milk["Diet"].cat.codes.groupby(k.milk["Cow"], observed=True).first().to_numpy()


@scheme.step
def last_week(k):
    return (np.isfinite(k.protein) * WEEKS).max(axis=1)


def gls(k, formula, correlation="ar1"):
    return dd.gls(formula, k.milk, cluster="Cow", time="Time", correlation=correlation)


def with_noise(protein, diet, *, level=False):
    """Maximum likelihood. A missing week gets no weight, and the total variance is profiled out."""
    seen, y = np.isfinite(protein), np.nan_to_num(protein)[..., None]
    patterns, pattern_of = np.unique(seen, axis=0, return_inverse=True)
    both = patterns[:, :, None] & patterns[:, None]
    X = np.stack([np.column_stack([np.tile(np.eye(3)[d, 1:], (19, 1)), LAG == 0]) for d in diet])

    def at(shares):
        alpha, correlated, lasting = [*shares, 0][:3]
        R = np.where(
            both & (LAG > 0), correlated * (lasting + (1 - lasting) * alpha**LAG), LAG == 0
        )
        W = (np.linalg.inv(R) * both)[pattern_of]
        cov = np.linalg.inv((X.mT @ W @ X).sum(axis=0))
        beta = cov @ (X.mT @ (W @ y)).sum(axis=0)
        total = ((y - X @ beta) * (W @ (y - X @ beta))).sum() / seen.sum()
        log_det = np.linalg.slogdet(R)[1][pattern_of].sum()
        deviance = seen.sum() * np.log(2 * np.pi * np.e * total) + log_det
        aic = deviance + 2 * (len(beta) + len(shares) + 1)
        return {"aic": aic, "effects": beta[:2, 0], "se": np.sqrt(total * np.diag(cov)[:2])}

    start = [0.85, 0.75, 0][: 2 + level]
    bounds = [(0, 0.98)] * len(start)
    return at(optimize.minimize(lambda p: at(p)["aic"] / 1000, start, bounds=bounds, tol=1e-10).x)


@scheme.step
def noisy_fits(k):
    return [with_noise(k.protein, k.diet, level=level) for level in (False, True)]


@scheme.value(
    "a",
    1,
    "The AIC with a line for time, minus that with a factor. Use maximum likelihood for every AIC.",
    model='shapes["Time"] - shapes["factor(Time)"]',
    slow=True,
)
def aic_line_minus_factor(k):
    return gls(k, "protein ~ Diet + Time").aic - k.ar1_fit.aic


@scheme.step
def ar1_fit(k):
    return gls(k, MEAN)


def variogram(residuals):
    return [np.nanmean((residuals[:, lag:] - residuals[:, :-lag]) ** 2) / 2 for lag in WEEKS[:5]]


@scheme.value(
    "b",
    2,
    "The variogram at lags of 1, 2, 3, 4 and 5 weeks.",
    model="variogram.loc[:5]",
    form=(5,),
)
def variogram_to_five(k):
    means = np.array([np.nanmean(k.protein[k.diet == d], axis=0) for d in range(3)])
    return variogram(k.protein - means[k.diet])


def about_a_line(k):
    return variogram(k.protein - np.polyfit(k.milk["Time"], k.milk["protein"], 1)[0] * WEEKS)


variogram_to_five.mistake("Taking the variogram of raw protein", lambda k: variogram(k.protein))
variogram_to_five.mistake(
    "Taking the variogram of raw protein, or of residuals from a line", about_a_line
)


@scheme.value(
    "c",
    1,
    "The AIC of each of the first four models. The random slope comes with a correlated intercept.",
    model='results["AIC"].iloc[:4].tolist()',
    form=["independence", "exchangeable", "random slope", "AR(1)"],
    slow=True,
)
def aic_ready_made(k):
    simple = [gls(k, MEAN, pattern) for pattern in ("independence", "exchangeable")]
    slope = dd.glmm(f"{MEAN} + (Time | Cow)", k.milk, reml=False)
    return Near([fit.aic for fit in [*simple, slope, k.ar1_fit]], AIC)


@scheme.value(
    "c",
    2,
    "The AIC of each of the last two, minus that of plain AR(1).",
    model='(results["AIC"].iloc[4:] - ar1.aic).tolist()',
    form=["noise", "noise and intercept"],
    slow=True,
)
def aic_own_minus_ar1(k):
    return Near([fit["aic"] - k.ar1_fit.aic for fit in k.noisy_fits], AIC)


@scheme.value(
    "d",
    1,
    "Each diet minus barley, in percentage points, under the covariance that you chose in (c).",
    model='effects["estimate"]',
    form=["mixture", "lupins"],
    slow=True,
)
def diet_differences(k):
    return Either(*(Near(fit["effects"], 0.002) for fit in k.noisy_fits))


def in_week_one(k):
    means = pd.Series(k.protein[:, 0]).groupby(k.diet).mean().to_numpy()
    return means[1:] - means[0]


diet_differences.mistake("Reading the diet effect from `Diet * factor(Time)`", in_week_one)
diet_differences.mistake(
    "Keeping only the",
    lambda k: with_noise(k.protein[k.last_week == 19], k.diet[k.last_week == 19])["effects"],
    says="Keeping only the complete series",
)


@scheme.value(
    "d",
    1,
    "Their 95% intervals: a row for the mixture and one for lupins, each with its lower end first.",
    model='effects[["lower", "upper"]]',
    form=(2, 2),
    slow=True,
)
def diet_intervals(k):
    # The tolerance spans normal and t quantiles, and ML and REML.
    ends = [fit["effects"][:, None] + np.outer(fit["se"], [-2, 2]) for fit in k.noisy_fits]
    return Either(*(Near(pair, 0.007) for pair in ends))


diet_intervals.mistake(
    "Stopping at AR(1)", lambda k: k.ar1_fit.summary()[["lower", "upper"]].iloc[1:3].to_numpy()
)


@scheme.value(
    "e",
    0.5,
    "The number of cows on each diet whose series ends before week 19.",
    model='cows[cows["last"] < 19].groupby("Diet").size().tolist()',
    form=["barley", "mixture", "lupins"],
)
def short_series(k):
    return np.bincount(k.diet[k.last_week < 19], minlength=3)


@scheme.value(
    "e",
    0.5,
    "The mean protein in week 14, for the cows whose last week that is and for those that go on.",
    model='milk.query("Time == 14").groupby(last > 14)["protein"].mean().tolist()',
    form=["ending", "going on"],
)
def protein_week_14(k):
    return [np.nanmean(k.protein[cows, 13]) for cows in (k.last_week == 14, k.last_week > 14)]
