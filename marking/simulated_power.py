import numpy as np
from scipy import stats

import depdata as dd
from tools.marking.scheme import Near, Scheme
from tools.marking.variant import sampled

scheme = Scheme(read_by_hand=["Preferring the GLMM", "Searching for the sample size"])
SETTINGS = ["size, SD zero", "power, SD zero", "size, SD fitted", "power, SD fitted"]
KEY_TRIALS, LARGE = 4000, 200_000
BOTH_COUNTS = "Giving the drug's effect to both counts"
NEW_LEVEL = "Drawing a new level for the second count"


@scheme.vary
def some_patients(rng):
    return sampled(rng, 'dd.load("seizure").query("trt == 0")', "id", 0.75)


@scheme.lesson
def slope_is_needed_and_the_colleague_found_power(k):
    intercept, _, level_sd, slope_sd = k.planning_values
    seizures_in_arm = k.proposed / 2 * np.exp(intercept + level_sd**2 / 2)
    se = np.sqrt((3 + 1 / k.target_ratio) / seizures_in_arm)
    return k.likelihood_ratio > 10 and slope_sd > 0.28 and -np.log(k.target_ratio) > 3 * se


@scheme.step
def with_slope(k):
    return dd.glmm("y ~ post + (post || id)", k.counts, family="poisson")


@scheme.value(
    "a",
    1,
    "The second fit's two coefficients and two SDs.",
    model="[*richer.coef, *richer.re_sd]",
    form=["intercept", "post", "intercept SD", "slope SD"],
)
def planning_values(k):
    return Near([*k.with_slope.coef, *k.with_slope.re_sd], 0.002)  # any number of nodes


@scheme.value("a", 1, "The likelihood ratio statistic between the two fits.", model="statistic")
def likelihood_ratio(k):
    simple = dd.glmm("y ~ post + (1 | id)", k.counts, family="poisson")
    return Near(2 * (k.with_slope.loglik - simple.loglik), 0.15)


def simulator(k, mistake=None):
    intercept, drift, level_sd, _ = k.planning_values

    def trial(rng, m, ratio, slope_sd):
        arm = 1 * (np.arange(m) % 2 == 1)
        level, other = np.exp(rng.normal(intercept, level_sd, (2, m)))
        before = level * ratio ** (arm * (mistake == BOTH_COUNTS))
        after = (other if mistake == NEW_LEVEL else level) * ratio**arm
        return arm, rng.poisson(before), rng.poisson(after * rng.lognormal(drift, slope_sd, m))

    return trial


def features(arm, before, after):
    """The mean and SD, in each arm, of the log count before and of its change."""
    logs = np.log([before + 0.5, (after + 0.5) / (before + 0.5)])
    return [f(logs[:, arm == a], axis=1) for a in (0, 1) for f in (np.mean, np.std)]


@scheme.function(
    "b",
    3,
    "There are `m` patients in all, and the arm is 1 for the drug and 0 for the placebo.",
    call="simulate(np.random.default_rng(1), 10, 0.75, 0.3)",
    form=(3, 10),
)
def simulate(k, f):
    rng = np.random.default_rng(1)
    for ratio, slope_sd in [(0.5, 0.6), (1, 0)]:
        trial = np.array(f(rng, LARGE, ratio, slope_sd), dtype=float)
        assert trial.shape == (3, LARGE) and (trial == trial.round()).all()
        assert abs(trial[0].mean() - 0.5) < 0.01
        right = features(*simulator(k)(rng, LARGE, ratio, slope_sd))
        assert np.allclose(features(*trial), right, atol=0.025)  # planning values may be rounded


simulate.mistake(BOTH_COUNTS, lambda k: simulator(k, BOTH_COUNTS))
simulate.mistake(NEW_LEVEL, lambda k: simulator(k, NEW_LEVEL))


def regression(arm, before, after):
    """The arm's coefficient and standard error, with a trial in each row."""
    X, y = np.stack([np.ones(arm.shape), np.log(before + 0.5), arm], axis=-1), np.log(after + 0.5)
    inverse = np.linalg.inv(X.mT @ X)
    coef = np.matvec(inverse, np.vecmat(y, X))
    scale = ((y - np.matvec(X, coef)) ** 2).sum(axis=-1) / (y.shape[-1] - 3)
    return coef[..., 2], np.sqrt(scale * inverse[..., 2, 2])


def by_totals(arm, before, after):
    """Nearly the GLMM: with counts this large, conditioning on a patient's total loses little."""
    totals = np.array([(y * (arm == a)).sum(axis=1) for a in (0, 1) for y in (before, after)])
    return [1, -1, -1, 1] @ np.log(totals), np.sqrt((1 / totals).sum(axis=0))


@scheme.step
def studies(k):
    rng, m = np.random.default_rng(2), KEY_TRIALS * k.proposed
    settings = [(ratio, sd) for sd in (0, k.planning_values[3]) for ratio in (1, k.target_ratio)]
    return [np.reshape(simulator(k)(rng, m, *s), (3, KEY_TRIALS, -1)) for s in settings]


def rejections(k, analysis, critical):
    fits = [analysis(*trials) for trials in k.studies]
    share = np.array([np.mean(np.abs(estimate) > critical * se) for estimate, se in fits])
    return Near(share, 4.5 * np.sqrt(share * (1 - share) * (1 / 100 + 1 / KEY_TRIALS)) + 0.01)


def rates_of(method):
    return f'list(rates["rejected"].xs("{method}", level="method").iloc[[1, 0, 3, 2]])'


@scheme.value(
    "c",
    1,
    "The share of trials in which the GLMM rejects.",
    model=rates_of("GLMM"),
    form=SETTINGS,
    slow=True,
)
def glmm_rejections(k):
    return rejections(k, by_totals, 1.96)


@scheme.value(
    "c", 1, "The same for the regression.", model=rates_of("regression"), form=SETTINGS, slow=True
)
def regression_rejections(k):
    return rejections(k, regression, stats.t.ppf(0.975, k.proposed - 3))


@scheme.value(
    "d",
    1,
    "For the GLMM, with the fitted SD and a useless drug: the mean standard error and the "
    "SD of the estimates, on the log scale.",
    model='list(spread.loc[("GLMM", 1), ["reported_se", "sd"]])',
    form=["reported", "actual"],
    slow=True,
)
def glmm_spread(k):
    estimates, errors = by_totals(*k.studies[2])
    found = np.array([errors.mean(), estimates.std()])
    noise = np.array([errors.std(), found[1] * np.sqrt(stats.kurtosis(estimates) + 2) / 2])
    return Near(found, 4.5 * noise / np.sqrt(100) + 0.05 * found)  # `by_totals` is approximate


@scheme.value(
    "d",
    1,
    "The GLMM's power at the fitted SD, if its errors were right. Use a normal approximation, "
    "and not a count of trials, which would be too noisy.",
    model="honest_power",
    slow=True,
)
def corrected_power(k):
    sds = k.glmm_spread[1] + np.array([1, -1]) * k["glmm_spread"].within[1]
    low, high = stats.norm.cdf(-np.log(k.target_ratio) / sds - 1.96)
    return Near((low + high) / 2, (high - low) / 2)


def sample_size(k, slope_sd, mistake=None):
    trial = simulator(k, mistake)(np.random.default_rng(3), 2 * LARGE, k.target_ratio, slope_sd)
    estimate, se = regression(*trial)
    needed = 2 * LARGE * (2.8 * se / estimate) ** 2 + 2
    # A power from 1,000 trials fixes the size to 3.2%, and rounding up adds as many as ten.
    return Near(needed + 5, 4.5 * 0.034 * needed + 5)


@scheme.value(
    "e",
    1,
    "The patients needed in all. Confirm it with at least 1,000 trials, and round up "
    "by no more than ten.",
    model="m",
    slow=True,
)
def patients_required(k):
    return sample_size(k, k.planning_values[3])


patients_required.mistake(NEW_LEVEL, lambda k: sample_size(k, k.planning_values[3], NEW_LEVEL))


@scheme.value(
    "e",
    1,
    "The same at the upper limit that `variance_components()` gives for the slope's SD.",
    model="m_if_worse",
    slow=True,
)
def patients_at_upper(k):
    return sample_size(k, k.with_slope.variance_components()["upper"].iloc[1])
