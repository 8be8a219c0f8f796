import numpy as np

import depdata as dd
from tools.marking.scheme import Near, Scheme
from tools.marking.variant import sampled

scheme = Scheme(read_by_hand=["Stopping at (a)"])
BOTH = ["within", "between"]
SLOPES = ["average effect", "its se", "SD of effects"]


@scheme.vary
def some_men(rng):
    return sampled(rng, 'dd.load("males")', "nr", 0.8)


@scheme.lesson
def time_hides_a_difference(k):
    z_before, z_after = (gap / se for gap, se in [k.split_difference, k.difference_with_year])
    own, se = k.own_trend_effect
    return abs(z_before) < 1.7 and z_after > 2.2 and own / se > 1.5


@scheme.step
def panel(k):
    rows = k.males.sort_values(["nr", "year"])[["nr", "year", "wage", "married"]]
    x = (rows["married"] == "yes").to_numpy(float)
    between = x.reshape(-1, 8).mean(axis=1).repeat(8)
    return rows.assign(x=x, between=between, within=x - between, time=rows["year"] - 1983.5)


@scheme.step
def split_fit(k):
    return dd.glmm("wage ~ within + between + (1 | nr)", k.panel)


@scheme.step
def year_fit(k):
    return dd.glmm("wage ~ within + between + C(year) + (1 | nr)", k.panel)


def difference(fit):
    weights = np.array([-1, 1])
    return [weights @ fit.coef[BOTH], np.sqrt(weights @ fit.cov.loc[BOTH, BOTH] @ weights)]


def residuals(k, name, degree):
    """A row for each man, less the yearly means and then his own polynomial in time."""
    wide, powers = k.panel[name].to_numpy().reshape(-1, 8), np.vander(np.arange(8), degree + 1)
    return (wide - wide.mean(axis=0)) @ (np.eye(8) - powers @ np.linalg.pinv(powers))


def slope_and_sandwich(x, y):
    slope = np.sum(x * y) / np.sum(x**2)
    return np.array([slope, np.linalg.norm((x * (y - slope * x)).sum(axis=1)) / np.sum(x**2)])


def with_slopes(k, terms):
    fit = dd.glmm(f"wage ~ within + between + C(year) + (1 + {terms} | nr)", k.panel)
    return Near(
        [fit.coef["within"], fit.se["within"], fit.re_sd["within | nr"]], [5e-4, 3e-4, 3e-3]
    )


@scheme.value(
    "a",
    1,
    "The three numbers of men.",
    model="[never, len(share) - never - always, always]",
    form=["never", "sometimes", "always"],
)
def marriage_counts(k):
    share = k.panel["between"].to_numpy()[::8]
    return [np.sum(share == 0), np.sum((share > 0) & (share < 1)), np.sum(share == 1)]


@scheme.value(
    "a",
    0.5,
    "The two coefficients, with the indicator equal to 1 for a married man.",
    model="split.coef",
    form=BOTH,
)
def split_coefficients(k):
    return k.split_fit.coef[BOTH].to_numpy()


split_coefficients.mistake(
    "Misnaming the coefficient of the mean",
    lambda k: [k.split_coefficients[0], k.split_difference[0]],
)


@scheme.value(
    "a",
    0.5,
    "Between minus within, and the mixed model's standard error for that.",
    model='split.contrast(comparisons).loc["Difference"]',
    form=["estimate", "se"],
)
def split_difference(k):
    return Near(difference(k.split_fit), 0.001)  # allows for subtracting rounded coefficients


@scheme.value("b", 1, "The least-squares coefficient of marriage.", model="by_indicators")
def indicator_coefficient(k):
    return k.panel["within"] @ k.panel["wage"] / np.sum(k.panel["within"] ** 2)


@scheme.value(
    "c", 0.5, "The two coefficients, with the year added.", model="with_year.coef", form=BOTH
)
def coefficients_with_year(k):
    return k.year_fit.coef[BOTH].to_numpy()


coefficients_with_year.mistake(
    "Trusting the random intercept to control for the man",
    lambda k: [k.unsplit_coefficient, k.coefficients_with_year[1]],
)


@scheme.value(
    "c",
    0.5,
    "Between minus within, and its standard error, in that model.",
    model='with_year.contrast(comparisons).loc["Difference"]',
    form=["estimate", "se"],
)
def difference_with_year(k):
    return Near(difference(k.year_fit), 0.001)


@scheme.value("c", 0.5, "The coefficient of marriage without the split.", model='blended.coef["x"]')
def unsplit_coefficient(k):
    return dd.glmm("wage ~ x + C(year) + (1 | nr)", k.panel).coef["x"]


@scheme.value(
    "d",
    0.5,
    "From the split model of (c), with a random slope on the departure from the man's mean. Use "
    "REML, and let the random effects be correlated.",
    model='slopes.loc["And marriage"].values[:3]',
    form=SLOPES,
    slow=True,
)
def effects_vary(k):
    return with_slopes(k, "within")


@scheme.value(
    "d",
    0.5,
    "The same, with a random linear trend in the year as well.",
    model='slopes.loc["And time"].values[:3]',
    form=SLOPES,
    slow=True,
)
def trends_vary_too(k):
    return with_slopes(k, "within + time")


@scheme.value(
    "d",
    0.5,
    "The sandwich standard error of the within coefficient of (c).",
    model='sandwich.se["within"]',
)
def sandwich_error(k):
    se = slope_and_sandwich(residuals(k, "x", 0), residuals(k, "wage", 0))[1]
    return Near(se, 0.02 * se)  # with or without a small-sample correction


@scheme.value(
    "e",
    1,
    "The effect from what is left, with the year still in the model as a factor, and its sandwich "
    "standard error.",
    model='own_trends.summary().loc["x_left"]',
    form=["estimate", "se"],
)
def own_trend_effect(k):
    found = slope_and_sandwich(residuals(k, "x", 1), residuals(k, "wage", 1))
    return Near(found, [0, 0.05 * found[1]])


own_trend_effect.mistake(
    "Removing the line from the wage alone in (e)",
    lambda k: slope_and_sandwich(residuals(k, "x", 0), residuals(k, "wage", 1)),
)
