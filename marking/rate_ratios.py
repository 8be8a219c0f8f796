import numpy as np
from scipy.special import ndtr

from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Looking for zero in the interval of a ratio"])


@scheme.vary
def constants(rng):
    def hundredths(low, high):
        return rng.integers(low, high + 1) / 100

    ratio = hundredths(60, 82)
    beta = np.log(ratio)
    se, lag_one, gap = -beta / rng.uniform(2.2, 3), hundredths(40, 70), hundredths(1, 3)
    # Each of these is written in the same way in the set-up and in the statement.
    both = {
        "-0.2231": f"{beta:.4f}",
        "0.09": f"{se:.2f}",
        "0.48": f"{lag_one - gap:.2f}",
        "0.52": f"{lag_one + gap:.2f}",
        "0.25": f"{lag_one**2:.2f}",
        "0.40": f"{hundredths(25, 70):.2f}",
        "0.75": f"{hundredths(55, 85):.2f}",
        "0.1823": f"{np.log(hundredths(110, 160)):.4f}",
        "0.20": f"{hundredths(12, 45):.2f}",
        "0.50": f"{hundredths(35, 80):.2f}",
        "0.60": f"{hundredths(55, 85):.2f}",
    }
    readings = {
        "0.22 attacks": f"{-beta:.2f} attacks",
        "22.3%": f"{-beta:.1%}",
        "20% less": f"{1 - ratio:.0%} less",
    }
    return Variant(setup=both, statement=both | readings)


@scheme.lesson
def a_helpful_treatment_can_look_harmful(k):
    control, treated = k.expected_attacks
    return k.ratio_limits[1] < 1 and k.working_correlation == "AR(1)" and treated > 2 * control


def wald(z):
    """As z, with either sign, or as its square. A table gives the P-value to about 0.0005."""
    return Either(*(Near([value, 2 * ndtr(-abs(z))], [0, 6e-4]) for value in (z, -z, z**2)))


@scheme.value("a", 1, "The rate ratio, treated to control.", model="np.exp(beta)")
def treatment_ratio(k):
    return np.exp(k.beta)


@scheme.value(
    "a",
    1,
    "The Wald statistic and its P-value.",
    model="[z, p_value]",
    form=["statistic", "p_value"],
)
def wald_result(k):
    return wald(k.beta / k.se)


@scheme.value(
    "a", 1, "The interval for the rate ratio.", model="[lower, upper]", form=["lower", "upper"]
)
def ratio_limits(k):
    return Either(*(k.treatment_ratio * np.exp(z * k.se) ** np.array([-1, 1]) for z in (1.96, 2)))


wald_result.mistake("Mixing the scales", lambda k: wald(k.treatment_ratio / k.se))
ratio_limits.mistake(
    "Mixing the scales", lambda k: k.treatment_ratio + 1.96 * k.se * np.array([-1, 1])
)


@scheme.value(
    "b",
    1,
    "The simplest working correlation that fits.",
    model='structures.drop(columns="Observed").sub(seen, axis=0).abs().sum().idxmin()',
    form={"AR(1)", "Exchangeable", "Independence", "Unstructured"},
)
def working_correlation(k):
    first, second, outer = k.seen
    return "AR(1)" if abs(outer - first * second) < abs(outer - k.seen.mean()) else "Exchangeable"


@scheme.value(
    "c",
    2,
    "The two expected counts.",
    model='expected.groupby(trial["treated"]).mean().to_numpy()',
    form=["control", "treated"],
)
def expected_attacks(k):
    return [k.control_rate, 4 * k.control_rate * k.rate_ratio]


@scheme.value(
    "d", 1, "For question 1, the factor by which the predictor changes the rate.", model="ratio"
)
def predictor_factor(k):
    return np.exp(k.coefficient)


@scheme.value("d", 1, "The expected number of events in question 2.", model="events")
def expected_events(k):
    return 3 * k.daily_rate * k.daily_ratio


@scheme.value("d", 1, "The correlation in question 3.", model="lag_two")
def correlation_at_two(k):
    return k.lag_one**2


correlation_at_two.mistake("Halving for lag two", lambda k: k.lag_one / 2)
