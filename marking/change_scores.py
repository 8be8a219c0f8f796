import numpy as np
from scipy import stats

from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(read_by_hand=["Calling the change score biased", "Naming a winner"])
TRIALS, DESIGN_TRIALS = 20_000, 2000
BOTH = ["change", "ANCOVA"]


@scheme.vary
def constants_and_some_children(rng):
    n, sigma = rng.integers(40, 81), rng.integers(7, 16)
    rho, gap = round(rng.uniform(0.35, 0.75), 2), round(sigma * rng.uniform(0.8, 1.5))
    constants = Variant(
        setup={"50, 10, 0.6, 10": f"{n}, {sigma}, {rho}, {gap}"},
        statement={
            "n = 50": f"n = {n}",
            r"\sigma = 10": rf"\sigma = {sigma}",
            r"\rho = 0.6": rf"\rho = {rho}",
            "with 100": f"with {2 * n}",
            "differ by 10": f"differ by {gap}",
        },
    )
    return constants | sampled(rng, 'dd.load("orthodont")', "Subject", 0.8, within="Sex")


@scheme.lesson
def ancova_favours_boys_more(k):
    change, ancova = k.boys_minus_girls
    return change > 0.5 and ancova > change + 0.3


def variance(k, b):
    return 2 * k.sigma**2 / k.n * (1 - k.rho**2 + (b - k.rho) ** 2)


@scheme.value(
    "a",
    1,
    "The variance of the change score's estimate of the effect, for your numbers.",
    model='theory.loc["Change", "SD"] ** 2',
)
def variance_change_score(k):
    return variance(k, 1)


variance_change_score.mistake(
    "Adding the variances of",
    lambda k: 2 * variance(k, 0),
    says="Adding the variances of the two differences, as if they were independent",
)


@scheme.value(
    "a",
    1,
    "The number of people, in both groups together, that each method needs to match ANCOVA.",
    model='theory["people"].iloc[:2].tolist()',
    form=["follow-up", "change"],
)
def people_needed(k):
    return Near(2 * k.n * variance(k, np.array([0, 1])) / variance(k, k.rho), 2)


@scheme.value(
    "b",
    2,
    "The share of the unbalanced trials in which each method's t test rejects. Pick those trials "
    "by the true standard error of the difference at baseline.",
    model="rejects[unbalanced].mean().tolist()",
    form=["follow-up", *BOTH],
)
def rejections_unbalanced(k):
    """Averaged over the baseline difference and the estimated SD. ANCOVA's test is exact."""
    tail, df, grid = stats.norm.sf(1.5), 2 * k.n - 2, (np.arange(100) + 0.5) / 100
    baseline = np.sqrt(variance(k, 0)) * stats.norm.isf(tail * grid)
    critical = stats.t.isf(0.025, df) * np.sqrt(stats.chi2.ppf(grid, df) / df)[:, None]

    def rate(b):
        limit, bias = critical * np.sqrt(variance(k, b)), (k.rho - b) * baseline
        beyond = stats.norm.sf([limit - bias, limit + bias], scale=np.sqrt(variance(k, k.rho)))
        return beyond.sum(axis=0).mean()

    rates = np.array([rate(0), rate(1), 0.05])
    return Near(rates, 4.5 * np.sqrt(rates * (1 - rates) / (2 * tail * TRIALS)))


def design(part, model):
    return scheme.value(
        part,
        1,
        "What each method estimates, second group minus first. If you take it from a simulation, "
        f"use at least {DESIGN_TRIALS:,} trials.",
        model=model,
        form=BOTH,
    )


def or_simulated(k, values, apart):
    """Groups that are `apart` within-group SDs apart at baseline make ANCOVA less precise."""
    variances = np.array([variance(k, 1), variance(k, k.rho) * (1 + apart**2 / 4)])
    return Near(values, 4.5 * np.sqrt(variances / DESIGN_TRIALS))


@design("c", '(gap - b[["Change", "ANCOVA"]] * gap).tolist()')
def estimates_two_populations(k):
    return or_simulated(k, [0, (1 - k.rho) * k.gap], k.gap / k.sigma)


def with_pooled_slope(k):
    between = k.gap**2 / 4
    return [0, k.gap * (1 - (k.rho * k.sigma**2 + between) / (k.sigma**2 + between))]


estimates_two_populations.mistake(
    "Fitting ANCOVA's slope with the groups pooled", with_pooled_slope
)


@design("d", 'simulated["One, cut in two"].mean().tolist()')
def estimates_one_population(k):
    apart, spread = 2 * stats.halfnorm.mean(), stats.halfnorm.std()
    return or_simulated(k, [(k.rho - 1) * k.sigma * apart, 0], apart / spread)


@scheme.value(
    "e",
    1,
    "Boys minus girls, in mm, by each method.",
    model='sexes["estimate"].iloc[1:].tolist()',
    form=BOTH,
)
def boys_minus_girls(k):
    first, last = (k.children[k.children["age"] == age] for age in (8, 14))
    before, after = first["distance"].to_numpy(), last["distance"].to_numpy()
    boy = (first["Sex"] == "Male").to_numpy()
    columns = np.column_stack([boy, before, np.ones(len(boy))])
    growth = after - before
    return [growth[boy].mean() - growth[~boy].mean(), np.linalg.lstsq(columns, after)[0][0]]
