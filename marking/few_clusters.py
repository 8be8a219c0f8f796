import numpy as np
from scipy import special, stats

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme(read_by_hand=["Reading too much into", "Reporting coverage without width"])
Z = stats.norm.ppf(0.975)
KEY_REPLICATES = 8000
NORMAL_REFERENCE = "Using 1.96 with the corrected standard error"


@scheme.vary
def constants(rng):
    m, n = 2 * rng.integers(3, 9), rng.integers(16, 31)
    control, treated = rng.integers(32, 45) / 100, rng.integers(50, 61) / 100
    icc = rng.choice([0.05, 0.08, 0.1])
    sizes = (rng.integers(12, 17) * np.array([1, 2, 4, 8])).tolist()

    def beta(mean):
        return f"({mean * (1 / icc - 1):g}, {(1 - mean) * (1 / icc - 1):g})"

    return Variant(
        setup={
            "n_patients = 10, 20": f"n_patients = {m}, {n}",
            "0.4, 0.6, 0.1": f"{control}, {treated}, {icc}",
            "[10, 20, 40, 80]": f"{sizes}",
            "default_rng(1)": f"RandomState({new_seed(rng)})",
        },
        statement={
            "$m = 10$": f"$m = {m}$",
            "$n = 20$": f"$n = {n}$",
            "(3.6, 5.4)": beta(control),
            "(5.4, 3.6)": beta(treated),
            "0.4 and 0.6": f"{control} and {treated}",
            "is 0.1": f"is {icc}",
            "10, 20, 40 and 80": "{}, {}, {} and {}".format(*sizes),
        },
    )


@scheme.lesson
def plain_and_naive_intervals_fall_short(k):
    return k.exact_coverages[0] < 0.925 and 1 + (k.n_patients - 1) * k.icc > 1.7


def covers_within(k, limit):
    return stats.f.cdf(limit**2, 1, k.n_clinics - 2)


@scheme.value(
    "a",
    1,
    "The exact coverage of each interval, with `n_clinics` clinics.",
    model="[plain_coverage(n_clinics), 0.95]",
    form=["plain", "corrected"],
)
def exact_coverages(k):
    return [covers_within(k, Z * np.sqrt(1 - 2 / k.n_clinics)), 0.95]


exact_coverages.mistake(NORMAL_REFERENCE, lambda k: [k.exact_coverages[0], covers_within(k, Z)])


@scheme.value(
    "a",
    1,
    "For `normal_trial` in the set-up, the treatment coefficient and its two sandwich standard "
    "errors.",
    model='[fit.coef["treated"], *by_formula.values()]',
    form=["estimate", "plain", "corrected"],
)
def confirmation(k):
    control, treated = k.normal_trial["y"].to_numpy().reshape(2, -1, k.n_patients).mean(axis=2)
    plain = np.sqrt((control.var() + treated.var()) / len(control))
    corrected = np.hypot(stats.sem(control), stats.sem(treated))
    return Near([treated.mean() - control.mean(), plain, corrected], 0.0005)


@scheme.value("b", 1, "The value that the intervals should cover.", model="TRUTH")
def true_coefficient(k):
    return special.logit(k.treated_mean) - special.logit(k.control_mean)


def mean_log_odds_ratio(k):
    means, total = np.array([k.control_mean, k.treated_mean]), 1 / k.icc - 1
    return np.diff(special.digamma(total * means) - special.digamma(total * (1 - means))).item()


true_coefficient.mistake("Testing coverage against a conditional coefficient", mean_log_odds_ratio)


def trials(k, m, n_treated, sizes, exchangeable):
    """The GEE in terms of clinic means, with a column for each trial: error, errors and df."""
    rng, arm = np.random.default_rng(m), 1 * (np.arange(m) < n_treated)
    members = 1.0 * (arm == [[0], [1]])  # sums over each arm's clinics
    n = rng.choice(sizes, (m, KEY_REPLICATES))
    mean, total = np.array([[k.control_mean], [k.treated_mean]])[arm], 1 / k.icc - 1
    y = rng.binomial(n, rng.beta(total * mean, total * (1 - mean), n.shape)) / n
    has_estimate = (members @ y > 0).all(axis=0) & (members @ (1 - y) > 0).all(axis=0)
    n, y, alpha = n[:, has_estimate], y[:, has_estimate], 0
    for _ in range(5 if exchangeable else 1):
        effective = n / (1 + (n - 1) * alpha)
        leverage = effective / (members @ effective)[arm]
        mu = members @ (leverage * y)
        v, residual = mu * (1 - mu), y - mu[arm]
        squares = n * (y * (1 - y) + residual**2) / v[arm]
        scale = squares.sum(axis=0) / n.sum(axis=0)
        products = ((n * residual) ** 2 / v[arm] - squares).sum(axis=0)
        alpha = products / (n * (n - 1)).sum(axis=0) / scale
        safe = 4 * (1 + (n.max(axis=0) - 1) * alpha) > np.maximum(
            1 + (n.mean(axis=0) - 1) * alpha, 0
        )
        alpha = np.where(safe, alpha, 0)  # as `dd.gee` replaces it
    by_arm, terms = scale / (v * (members @ effective)), (leverage * residual / v[arm]) ** 2
    errors = np.sqrt([x.sum(axis=0) for x in (by_arm, terms, terms / (1 - leverage))])
    h = leverage**2 / (1 - leverage)
    spread = members @ (leverage**2 - h**2) + (members @ h) ** 2
    df = by_arm.sum(axis=0) ** 2 / (by_arm**2 * spread).sum(axis=0)
    return np.abs(np.diff(special.logit(mu), axis=0)[0] - k.true_coefficient), errors, df


def coverages(shares, replicates):
    shares = np.array(shares).T
    error = np.sqrt(shares * (1 - shares) * (1 / replicates + 1 / KEY_REPLICATES))
    return Near(shares, 4.5 * error + 0.005)  # the last term allows either rule for the df


@scheme.value(
    "b",
    2,
    "The coverages, from at least 2,000 replicates each. Rows are the naive, plain and corrected "
    "intervals, and columns are the numbers of clinics in increasing order.",
    model="covered.mean().T",
    form=(3, 5),
    slow=True,
)
def balanced_coverages(k):
    shares = []
    for m in (6, 10, 20, 40, 100):
        miss, errors, _ = trials(k, m, m // 2, [k.n_patients], exchangeable=False)
        shares.append((miss < errors * [[Z], [Z], [stats.t.ppf(0.975, m - 2)]]).mean(axis=1))
    return coverages(shares, 2000)


@scheme.value(
    "c",
    2,
    "The coverages, with columns for 8, 16 and 40 clinics. The six rows are naive; plain; plain "
    "with t on m - 2; plain with t on `df`; corrected with a normal reference; and corrected.",
    model="hits.mean().T",
    form=(6, 3),
    slow=True,
)
def unbalanced_coverages(k):
    shares = []
    for m in (8, 16, 40):
        miss, (naive, plain, corrected), df = trials(k, m, m // 4, k.clinic_sizes, True)
        usual, own = stats.t.ppf(0.975, m - 2), stats.t.ppf(0.975, df)
        halves = [Z * naive, Z * plain, usual * plain, own * plain, Z * corrected, own * corrected]
        shares.append((miss < halves).mean(axis=1))
    return coverages(shares, 400)


def normal_in_last_row(k):
    return coverages(k.unbalanced_coverages[[0, 1, 2, 3, 4, 4]].T, 400)


unbalanced_coverages.mistake(NORMAL_REFERENCE, normal_in_last_row)
