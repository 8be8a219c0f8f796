import numpy as np
from scipy import stats

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme()
REPLICATES = 1000
MOMENTS = "The estimator's exact mean and variance, at the set-up's `people` and `true_variance`."


@scheme.vary
def own_readings(rng):
    variance = round(np.exp(rng.uniform(-1, 2.5)), 2)
    return Variant(
        setup={
            "30, 1.0": f"{rng.integers(12, 61)}, {variance}",
            "np.random.default_rng(1)": f"np.random.RandomState({new_seed(rng)})",
        },
        statement={r"\sigma^2 = 1": rf"\sigma^2 = {variance}"},
        note="The readings `y` in the set-up of your notebook are simulated.",
    )


@scheme.lesson
def integrating_comes_closer(k):
    return abs(k.integrated_estimate - k.true_variance) < abs(k.joint_estimate - k.true_variance)


def distribution(k, m, divisor):
    """Of the sum of squared differences, divided by `divisor` times m."""
    return stats.chi2(m, scale=2 * k.true_variance / (divisor * m))


def squared_error(k, m, divisor):
    """The mean and the SD of an estimate's squared error."""
    mean, variance, skew, kurtosis = distribution(k, m, divisor).stats("mvsk")
    bias = mean - k.true_variance
    spread = (kurtosis + 2) * variance**2 + 4 * bias * skew * variance**1.5 + 4 * bias**2 * variance
    return bias**2 + variance, np.sqrt(spread)


@scheme.value(
    "a",
    1,
    "The estimate of the variance from the set-up's `y`, in which each row is a person.",
    model="np.exp(2 * joint.x[-1])",
)
def joint_estimate(k):
    return k.y.var(axis=1).mean()


@scheme.value(
    "a",
    1,
    MOMENTS,
    model="[true_variance / 2, true_variance**2 / (2 * people)]",
    form=["mean", "variance"],
)
def joint_moments(k):
    return distribution(k, k.people, 4).stats()


@scheme.value("a", 1, "Its limit, at `true_variance`.", model="true_variance / 2")
def joint_limit(k):
    return k.joint_moments[0]


joint_limit.mistake(
    "Assuming that maximum likelihood is always consistent", lambda k: k.true_variance
)


@scheme.value("b", 2, "The new estimate of the variance from `y`.", model="best.x")
def integrated_estimate(k):
    return k.y.var(axis=1, ddof=1).mean()


# The two give the same number, so one message has to describe both.
for heading in ["Discarding", "Maximizing the joint posterior in (b)"]:
    integrated_estimate.mistake(
        heading,
        lambda k: k.joint_estimate,
        says="Maximizing over the means again, or dropping a factor that involves the variance",
    )


@scheme.value(
    "b",
    1,
    MOMENTS,
    model="[true_variance, 2 * true_variance**2 / people]",
    form=["mean", "variance"],
)
def integrated_moments(k):
    return distribution(k, k.people, 2).stats()


integrated_moments.mistake("Losing a factor of two", lambda k: k.joint_moments)


@scheme.value(
    "b",
    1,
    "The exact mean squared error of each part's estimator, at `people` and `true_variance`.",
    model="true_variance**2 * np.array([1 / 4 + 1 / (2 * people), 2 / people])",
    form=["a", "b"],
)
def exact_errors(k):
    return [squared_error(k, k.people, divisor)[0] for divisor in (4, 2)]


@scheme.value(
    "b",
    2,
    f"The simulated mean squared errors, from at least {REPLICATES:,} data sets of each size. The "
    "rows are for 5 and 1,000 people, and the columns for the estimators of (a) and (b).",
    model="squared_errors.mean().loc[[5, 1000]]",
    form=(2, 2),
)
def simulated_errors(k):
    mean, sd = squared_error(k, np.array([[5], [1000]]), np.array([4, 2]))
    return Near(mean, 4.5 * sd / np.sqrt(REPLICATES))
