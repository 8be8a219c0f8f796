import numpy as np
from scipy import stats

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(derivations="d", read_by_hand=["Claiming too much"])
REPLICATIONS = 1000


@scheme.vary
def own_means(rng):
    m = rng.integers(5, 11)
    tenths = ", ".join(map(str, rng.integers(1, 10, m)))
    return Variant(
        setup={"[1, 1, 3, 3, 5]) / 5": f"[{tenths}]) / 10"},
        statement={
            "m = 5": f"m = {m}",
            r"(1, 1, 3, 3, 5)^\top/5": rf"({tenths})^\top/10",
            r"\|Y\|^2/5": rf"\|Y\|^2/{m}",
            "5 degrees": f"{m} degrees",
        },
    )


@scheme.lesson
def shrinkage_wins_by_far(k):
    return k.exact_risk_bayes < k.m / 2


def risk(k, c, *, positive_part=True):
    """Of (1 - c/S) Y, in closed form: S is a Poisson mixture of central chi-squares."""
    terms = np.arange(60)
    df, m = k.m + 2 * terms, k.m
    below = [stats.chi2.cdf(c * positive_part, df + shift) for shift in (-2, 0, 2)]
    given_df = m * (1 - 2 * below[1]) + df * below[2]
    given_df -= c * (2 * (m - 2) - c) * (1 - below[0]) / (df - 2)
    return stats.poisson.pmf(terms, k.mu @ k.mu / 2) @ given_df


@scheme.step
def noise(k):
    return np.random.default_rng(1).normal(size=(10 * REPLICATIONS, k.m))


def plug_in(y):
    return np.maximum(1 - y.shape[-1] / (y**2).sum(axis=-1, keepdims=True), 0) * y


def margin(errors):
    """For an average loss, with a tenth more for the error of our own simulation."""
    return 1.1 * 4.5 * (errors**2).sum(axis=1).std() / np.sqrt(REPLICATIONS)


def average_loss(errors):
    return Near((errors**2).sum(axis=1).mean(), margin(errors))


@scheme.value(
    "a",
    1,
    "The risk of `Y` as estimated from your simulation, and its Monte Carlo error.",
    model="[raw.mean(), raw.sem()]",
    form=["risk", "error"],
)
def simulated_risk_y(k):
    error = np.sqrt(2 * k.m / REPLICATIONS)
    return Near([k.m, error], [4.5 * error, 0.16 * error])  # an SD is itself uncertain by 3.3%


@scheme.value(
    "b",
    1,
    "As a check on your estimator, the vector that it gives when `Y` happens to be `mu + 1`.",
    model="dd.empirical_bayes(mu + 1)",
    form=(None,),
)
def one_estimate(k):
    return plug_in(k.mu + 1)


@scheme.value("b", 2, "The risk of this estimator, from your simulation.", model="shrunk.mean()")
def simulated_risk_bayes(k):
    return Near(k.exact_risk_bayes, margin(plug_in(k.mu + k.noise) - k.mu))


def with_new_means(k):
    means = np.roll(k.noise, 1, axis=0)  # standard normal, and independent of their row's noise
    return average_loss(plug_in(means + k.noise) - means)


def with_one_variance(k):
    variance = np.mean(k.mu**2)
    return average_loss(variance / (1 + variance) * (k.mu + k.noise) - k.mu)


def with_negative_variances(k):
    exact = risk(k, k.m, positive_part=False)
    return Near(exact, 0.25 * exact)  # these losses have a very long tail


simulated_risk_bayes.mistake(
    "Drawing a new", with_new_means, says="Drawing new means in each replication"
)
simulated_risk_bayes.mistake(
    "Estimating",
    with_one_variance,
    says="Estimating the prior variance once from all the replications, or from the true means",
)
simulated_risk_bayes.mistake("Forgetting the boundary", with_negative_variances)


@scheme.value(
    "c", 1, "The exact risk of the estimator in (b), at `mu`.", model='exact["Empirical Bayes"]'
)
def exact_risk_bayes(k):
    return risk(k, k.m)


@scheme.value(
    "c",
    1,
    "The exact risks of the two James–Stein estimators, at `mu`.",
    model='[exact["James–Stein"], exact["James–Stein, positive part"]]',
    form=["plain", "positive_part"],
)
def exact_risks_stein(k):
    return [risk(k, k.m - 2, positive_part=False), risk(k, k.m - 2)]
