import numpy as np
from scipy import stats

import depdata as dd
from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme()
PILOTS = 4000
SCHOOLS = 4  # the normal approximation and rounding move a plan by up to this many
SIZES = "for pilots of 5, 10, 20 and 40 schools"


@scheme.vary
def another_pilot_and_gain(rng):
    # In a sample of the schools, many students would still have the same ten lowest identifiers.
    gain, last_line = round(rng.uniform(1.8, 2.7), 2), "len(rows) >= n)"
    renumbering = (
        f"new_ids = 1 + np.random.RandomState({new_seed(rng)}).permutation(158)\n"
        'scores["School"] = new_ids[pd.factorize(scores["School"])[0]]'
    )
    return Variant(
        setup={"2, 20, 10": f"{gain}, 20, 10", last_line: f"{last_line}\n{renumbering}"},
        statement={"2 points": f"{gain} points"},
        note="Your schools have been given new identifiers at random, so your pilot is your own. "
        "Work from the data frame in the set-up of your notebook, and do not load it again.",
    )


@scheme.lesson
def pilot_misses_and_catholic_schools_are_more_alike(k):
    means, _, catholic = k.population
    return (
        k.pilot_estimates[2] > 0.05
        and abs(k.schools_planned / k.schools_really_needed - 1) > 0.15
        and means[catholic].var() < 0.88 * means.var()
    )


def one_way(rows):
    return dd.glmm("MathAch ~ 1 + (1 | School)", rows)


def power(k, m, v):
    return stats.t.cdf(k.effect * np.sqrt(m / (4 * v)) - stats.t.isf(0.025, m - 2), m - 2)


def needed(k, v):
    """The normal formula, with its usual allowance for t, rounded up to two equal arms."""
    z = stats.norm.ppf([0.975, 0.8])
    return 2 * np.ceil(2 * v * (z.sum() / k.effect) ** 2 + z[0] ** 2 / 4)


@scheme.step
def pilot_fit(k):
    return one_way(k.scores[k.scores["School"].isin(np.unique(k.scores["School"])[:10])])


@scheme.step
def true_variances(k):
    fit = one_way(k.scores)
    return np.array([fit.re_sd.iloc[0] ** 2, fit.sigma**2 / k.n])


@scheme.step
def population(k):
    """Each school's mean, the SD of a class's mean about it, and whether it is Catholic."""
    by_school = k.scores.groupby("School")
    maths = by_school["MathAch"]
    spread = np.sqrt(maths.var() * (1 / k.n - 1 / maths.size()))
    catholic = by_school["Sector"].first() == "Catholic"
    return maths.mean().to_numpy(), spread.to_numpy(), catholic.to_numpy()


def pilot_variances(k, size, *, only_catholic=False):
    """A class's mean is taken as normal about its school's, which saves drawing pupils."""
    (means, spread, catholic), rng = k.population, np.random.default_rng(size)
    chosen = rng.choice(np.flatnonzero(catholic | (not only_catholic)), (5 * PILOTS, size))
    return rng.normal(means[chosen], spread[chosen]).var(axis=1, ddof=1)


def true_power(k, planned, v):
    sizes, size_of = np.unique(planned, return_inverse=True)
    return power(k, sizes, v)[size_of]


def share(events, plans):
    """The normal approximation plans two schools fewer, and our normal class means add 0.01."""
    shares, with_fewer = (np.mean(events(m), axis=1) for m in (plans, np.maximum(plans - 2, 4)))
    method = abs(shares - with_fewer) + 0.01
    return Near(shares, 4.5 * np.sqrt(1.2 * shares * (1 - shares) / PILOTS) + method)


@scheme.value(
    "a",
    1,
    "The pilot's variances between and within schools, and its intraclass correlation, by REML.",
    model='[pilot_between, pilot_within, plans.loc["estimate", "ICC"]]',
    form=["between", "within", "icc"],
)
def pilot_estimates(k):
    between, within = k.pilot_fit.re_sd.iloc[0] ** 2, k.pilot_fit.sigma**2
    return Near([between, within, between / (between + within)], 0.006)


@scheme.value(
    "a",
    2,
    "The number of schools, in both arms together, that the pilot asks for.",
    model='plans.loc["estimate", "schools"]',
)
def schools_planned(k):
    between, within, _ = k.pilot_estimates
    return Near(needed(k, between + within / k.n), SCHOOLS)


@scheme.value(
    "a",
    1,
    "The same at each end of the interval that the fit's `icc()` gives.",
    model='plans["schools"]',
    form=["lower", "upper"],
    slow=True,
)
def schools_at_ends(k):
    icc = k.pilot_fit.icc()[["lower", "upper"]].to_numpy()[0]
    ends = needed(k, k.pilot_estimates[1] * (icc / (1 - icc) + 1 / k.n))
    return Near(ends, SCHOOLS + 0.02 * ends)


@scheme.value("b", 1, "The number of schools that the trial really needs.", model="true_need")
def schools_really_needed(k):
    return Near(needed(k, k.true_variances.sum()), SCHOOLS)


schools_really_needed.mistake(
    r"Using $\sigma_u^2$ alone",
    lambda k: needed(k, k.true_variances[0]),
    says="Using the variance between schools alone",
)


@scheme.value("b", 1, "The power that your plan from (a) would have had.", model="pilot_power")
def power_of_plan(k):
    sizes = k.schools_planned - np.array([0, SCHOOLS])
    ours, smaller = power(k, sizes, k.true_variances.sum())
    return Near(ours, ours - smaller + 0.006)


power_of_plan.mistake(
    "Judging each plan by its own pilot's variance",
    lambda k: power(k, k.schools_planned, k.pilot_estimates[0] + k.pilot_estimates[1] / k.n),
)


def outcomes(k, estimates):
    def events(plans):
        achieved = true_power(k, plans, k.true_variances.sum())
        return [achieved >= 0.8, achieved < 0.7]

    return share(events, needed(k, estimates))


@scheme.value(
    "c",
    2,
    "The shares of the pilots whose trial has a true power of at least 80%, and of below 70%.",
    model="at_face_value",
    form=["reach 80%", "below 70%"],
    slow=True,
)
def trial_outcomes(k):
    return outcomes(k, pilot_variances(k, 10))


def ignoring_schools(k):
    pupils = np.random.default_rng(1).choice(k.scores["MathAch"], (PILOTS, 10, k.n))
    return outcomes(k, pupils.mean(axis=2).var(axis=1, ddof=1))


trial_outcomes.mistake("Judging each plan by its own pilot's variance", lambda k: [1, 0])
trial_outcomes.mistake(
    "Drawing 200 pupils at random and calling them ten schools", ignoring_schools
)


def limit_factor(size, percentile=0.2):
    return (size - 1) / stats.chi2.ppf(percentile, size - 1)


def cautious_plans(k, **pilots):
    limits = [limit_factor(size) * pilot_variances(k, size, **pilots) for size in k.pilot_sizes]
    return needed(k, np.array(limits))


@scheme.step
def random_plans(k):
    return cautious_plans(k)


@scheme.value(
    "d",
    1,
    "Your upper limit divided by the estimated variance, for a pilot of ten schools.",
    model='random_pilots.loc[10, "factor"]',
)
def limit_over_estimate(k):
    return limit_factor(10)


limit_over_estimate.mistake(
    "Taking the 80th percentile of the chi-square in (d)", lambda k: limit_factor(10, 0.8)
)


def reaching(part, table):
    asks = f"The share of the trials that reach 80% power, {SIZES}. Draw {PILOTS:,} of each size."
    return scheme.value(part, 1, asks, model=f'{table}["reach 80%"]', form=(4,), slow=True)


@reaching("d", "random_pilots")
def reach_with_limit(k):
    return share(lambda m: m >= k.schools_really_needed, k.random_plans)


@scheme.value(
    "d",
    1,
    "The average number of schools in the pilot and the trial together, for the same four sizes.",
    model='random_pilots["schools in all"]',
    form=(4,),
    slow=True,
)
def schools_in_all(k):
    error = k.random_plans.std(axis=1) * np.sqrt(1.2 / PILOTS)
    return Near(k.pilot_sizes + k.random_plans.mean(axis=1), 4.5 * error + SCHOOLS)


@reaching("e", "catholic_pilots")
def reach_from_catholic(k):
    return share(lambda m: m >= k.schools_really_needed, cautious_plans(k, only_catholic=True))
