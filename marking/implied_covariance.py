import numpy as np

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Taking a zero covariance for a slip"])


@scheme.vary
def constants(rng):
    intercept, slope, error = rng.uniform([3, 1.5, 1.5], [9, 4, 4]).round(1)
    correlation = round(rng.uniform(-0.75, -0.3), 2)
    return Variant(
        setup={"4, 2, -0.5, 2": f"{intercept}, {slope}, {correlation}, {error}"},
        statement={
            "intercept of SD 4": f"intercept of SD {intercept:g}",
            "slope of SD 2": f"slope of SD {slope:g}",
            "$-0.5$": f"${correlation}$",
            "errors of SD 2": f"errors of SD {error:g}",
        },
    )


@scheme.lesson
def differences_narrow_and_then_widen(k):
    first, _, last = np.diag(k.score_covariance)
    early, _, late = k.score_correlations
    return k.time_least_variance > 0.4 and last > 1.3 * first and late > early + 0.1


@scheme.step
def line_cov(k):
    return k.correlation * k.sd_intercept * k.sd_slope


def of_lines(k, s, t, cov):
    """The covariance of a child's line at two times."""
    return k.sd_intercept**2 + cov * (s + t) + k.sd_slope**2 * s * t


def of_scores(k, cov, errors):
    return of_lines(k, k.times[:, None], k.times, cov) + k.sd_error**2 * errors


def by_hand(matrix):
    """A covariance may be near zero, so its rounding is judged against the variances."""
    return Near(matrix, 0.006 * np.sqrt(np.outer(np.diag(matrix), np.diag(matrix))))


@scheme.value(
    "a",
    4,
    "The covariance matrix of the three scores, in order of time.",
    model="V",
    form=(3, 3),
)
def score_covariance(k):
    return by_hand(of_scores(k, k.line_cov, np.eye(3)))


score_covariance.mistake(
    "Using the correlation as the covariance", lambda k: of_scores(k, k.correlation, np.eye(3))
)
score_covariance.mistake("Misplacing the error", lambda k: of_scores(k, k.line_cov, 0))
score_covariance.mistake("Misplacing the error", lambda k: of_scores(k, k.line_cov, 1))


@scheme.value(
    "a",
    1,
    "The correlation of the scores at each pair of times.",
    model="[V[i, j] / np.sqrt(V[i, i] * V[j, j]) for i, j in [(0, 1), (0, 2), (1, 2)]]",
    form=["0 and 2", "0 and 4", "2 and 4"],
)
def score_correlations(k):
    sds = np.sqrt(np.diag(k.score_covariance))
    return Near((k.score_covariance / np.outer(sds, sds))[np.triu_indices(3, 1)], 0.006)


@scheme.value("b", 2, "The time, in years, at which the variance is least.", model="narrowest")
def time_least_variance(k):
    return Near(-k.correlation * k.sd_intercept / k.sd_slope, 0.006)


@scheme.value("c", 1, "The SD of her intercept.", model="sd_moved")
def her_intercept_sd(k):
    return np.sqrt(of_lines(k, 2, 2, k.line_cov))


@scheme.value("c", 1, "Its correlation with the slope.", model="correlation_moved")
def her_correlation(k):
    return Near((k.line_cov + 2 * k.sd_slope**2) / (k.her_intercept_sd * k.sd_slope), 0.006)


@scheme.value(
    "c",
    1,
    "The origin that makes the correlation zero, in years since entering school.",
    model="narrowest",
)
def uncorrelated_origin(k):
    return k["time_least_variance"]


@scheme.value(
    "d",
    2,
    "The covariance matrix of the intercept and the slope, in that order, in your model with no "
    "error. Measure time from entering school.",
    model="without_error",
    form=(2, 2),
)
def errorless_covariance(k):
    (first, _, both), last, span = k.score_covariance[0], k.score_covariance[2, 2], k.times[-1]
    cov = (both - first) / span
    return by_hand(np.array([[first, cov], [cov, (first - 2 * both + last) / span**2]]))
