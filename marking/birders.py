import numpy as np
from scipy.special import ndtr

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Calling the mixed model biased", "Assuming that a random intercept"])
FOUR = ["gee_intercept", "gee_slope", "glmm_intercept", "glmm_slope"]
STUDY = 'study[["GEE intercept", "GEE slope", "GLMM intercept", "GLMM slope"]]'
OBSERVERS, SURVEYS = 100, 200


@scheme.vary
def constants(rng):
    b0, b1, sigma, slope_sd = rng.integers([10, 40, 60, 20], [51, 76, 91, 29]) / 100
    return Variant(
        setup={"0.2, 0.6, 0.8, 0.25": f"{b0}, {b1}, {sigma}, {slope_sd}"},
        statement={
            r"\beta_0 = 0.2": rf"\beta_0 = {b0}",
            r"\beta_1 = 0.6": rf"\beta_1 = {b1}",
            r"\sigma_u = 0.8": rf"\sigma_u = {sigma}",
            "SD 0.25": f"SD {slope_sd}",
        },
    )


@scheme.lesson
def the_correlation_is_not_exchangeable(k):
    return k.pair_correlations[1] - k.pair_correlations[0] > 0.06


@scheme.step
def mean_counts(k):
    return np.exp(k.marginal_line[0]) * k.MINUTES**k.BETA_1


@scheme.step
def targets(k):
    return np.array([*k.marginal_line, k.BETA_0, k.BETA_1])


@scheme.step
def sampling_sds(k):
    """Of one survey's four estimates: Poisson noise, and for an intercept the observers drawn."""
    X = np.c_[np.ones(6), np.log(k.MINUTES)]
    poisson = np.diag(np.linalg.inv((X.T * k.mean_counts) @ X))
    # The exchangeable GEE has the wrong weights, which adds about 15% to its Poisson variance.
    gee, glmm = 1.15 * poisson + [np.expm1(k.SIGMA_U**2), 0], poisson + [k.SIGMA_U**2, 0]
    return np.sqrt(np.r_[gee, glmm] / OBSERVERS)


@scheme.value(
    "a",
    1,
    "The marginal model's coefficients.",
    model="[BETA_0 + gap, BETA_1]",
    form=["intercept", "slope"],
)
def marginal_line(k):
    return [k.BETA_0 + k.SIGMA_U**2 / 2, k.BETA_1]


marginal_line.mistake(
    "Confusing the SD with the variance", lambda k: [k.BETA_0 + k.SIGMA_U / 2, k.BETA_1]
)


@scheme.value("a", 1, "The share who expect fewer birds than the mean.", model="share_below")
def share_fewer(k):
    return ndtr(k.SIGMA_U / 2)


@scheme.value("a", 1, "The duration in minutes, not rounded.", model="minutes_needed")
def typical_duration(k):
    return (k.mean_counts[k.MINUTES == 30].item() / np.exp(k.BETA_0)) ** (1 / k.BETA_1)


@scheme.value(
    "b",
    1,
    "The two correlations, among your 100,000 observers.",
    model="[correlation.loc[5, 10], correlation.loc[45, 60]]",
    form=["shortest", "longest"],
)
def pair_correlations(k):
    shared = 1 / (1 + 1 / (k.mean_counts * np.expm1(k.SIGMA_U**2)))  # of each count's variance
    return Near(np.sqrt(shared[[0, 4]] * shared[[1, 5]]), [0.02, 0.012])


pair_correlations.mistake("Drawing a new effect for every count", lambda k: Near([0, 0], 0.02))


@scheme.value(
    "c",
    0.5,
    "The coefficients that the two fits report for your survey.",
    model="[*gee.coef, *glmm.coef]",
    form=FOUR,
)
def survey_coefficients(k):
    return Near(k.targets, 4.5 * k.sampling_sds)


@scheme.value(
    "d", 1, "Their averages over the 200 surveys.", model=f"{STUDY}.mean().to_numpy()", form=FOUR
)
def study_averages(k):
    bias = np.expm1(k.SIGMA_U**2) / (2 * OBSERVERS)  # of the log of an average
    return Near(k.targets - [bias, 0, 0, 0], 4.5 * k.sampling_sds / np.sqrt(SURVEYS))


@scheme.value(
    "d",
    1,
    "The Monte Carlo errors of those averages.",
    model=f"{STUDY}.sem().to_numpy()",
    form=FOUR,
)
def study_errors(k):
    errors = k.sampling_sds / np.sqrt(SURVEYS)
    return Near(errors, 0.35 * errors)  # 4.5 times 5% for an SD from 200, and our approximation


@scheme.value(
    "e",
    1,
    "The rate ratio that the colleague would find with unlimited data, for the wood with 60-minute "
    "counts against the other. Use the true parameters.",
    model="(60 / 10) ** (BETA_1 - 1)",
)
def woods_ratio(k):
    per_minute = dict(zip(k.MINUTES, k.mean_counts / k.MINUTES, strict=True))
    return per_minute[60] / per_minute[10]


@scheme.value("f", 2, "The two predicted slopes.", model="local_slopes", form=["at_5", "at_60"])
def predicted_slopes(k):
    """The observers' slopes, averaged with the birds that they expect as weights."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    slopes = k.BETA_1 + k.SLOPE_SD * nodes
    return [np.average(slopes, weights=weights * minutes**slopes) for minutes in (5, 60)]


@scheme.value(
    "f",
    1,
    "The coefficient of log duration in your mixed model for the 1,000 observers.",
    model='slopes.loc["GLMM, random slope", "estimate"]',
)
def mixed_slope(k):
    # Poisson noise is that of ten surveys, with its variance doubled for the unequal slopes.
    return Near(k.BETA_1, 4.5 * np.sqrt(k.SLOPE_SD**2 / 1000 + 2 * k.sampling_sds[3] ** 2 / 10))
