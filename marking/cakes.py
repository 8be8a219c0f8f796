import itertools

import numpy as np
from scipy import stats

from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme(read_by_hand=["Writing `(1 | recipe/replicate)`", "Choosing the reading"])
MODELS = ["arbitrary", "blocks", "replicate only"]


@scheme.vary
def some_replicates_with_noise(rng):
    # The design must stay balanced and keep its first three replicates, which leaves few samples.
    count = rng.integers(11, 15)
    kept = [1, 2, 3, *sorted(rng.choice(range(4, 16), count - 3, replace=False).tolist())]
    lines = [
        'cake = dd.load("cake")',
        f'cake = cake[cake["replicate"].isin({kept})].reset_index(drop=True)',
        'cake["replicate"] = pd.Categorical(pd.factorize(cake["replicate"])[0] + 1)',
        f'cake["angle"] += np.random.RandomState({new_seed(rng)}).randint(-3, 4, len(cake))',
    ]
    return Variant(
        setup={lines[0]: "\n".join(lines)},
        statement={
            "the mixes from 1 to 15": f"your mixes from 1 to {count}",
            "45 mixes": f"{3 * count} mixes",
        },
        note=f"Your data are {count} of the 15 replicates, renumbered in order, and are partly "
        "simulated: a random error of up to 3 degrees has been added to each real angle. Work from "
        "the data frame in the set-up of your notebook, and do not load it again.",
    )


@scheme.lesson
def blocks_help_and_the_first_three_show_it(k):
    _, mixes, cakes = mean_squares(k.angles)
    _, later_mixes, later_cakes = mean_squares(k.angles[3:])
    return (
        mixes > 1.3 * cakes
        and later_mixes > later_cakes  # so that the mean squares give REML's estimates
        and k.se_recipes[1] < 0.6 * k.se_recipes[0]
        and min(k.p_recipes[:2]) > 0.1
        and k.mix_correlation > max(0.7, k.mix_correlation_later + 0.3)
    )


@scheme.step
def angles(k):
    """By replicate, recipe and temperature."""
    return k.cake.sort_values(["replicate", "recipe", "temp"])["angle"].to_numpy().reshape(-1, 3, 6)


def mean_squares(angles):
    """For replicates, mixes within them, and cakes, from the split plot's analysis of variance."""
    left = angles - angles.mean(axis=0)
    replicate, mix = left.mean(axis=(1, 2), keepdims=True), left.mean(axis=2, keepdims=True)
    squares = [18 * (replicate**2).sum(), 6 * ((mix - replicate) ** 2).sum()]
    return np.array([*squares, ((left - mix) ** 2).sum()]) / strata_df(len(angles))


def strata_df(count):
    return (count - 1) * np.array([1, 2, 15])


def errors(k, *strata):
    """Each model's error mean square and degrees of freedom, given the strata that it pools."""
    df, squares = strata_df(len(k.angles)), mean_squares(k.angles)
    return np.transpose([[np.average(squares[s], weights=df[s]), df[s].sum()] for s in strata])


@scheme.step
def recipe_errors(k):
    return errors(k, [0, 1], [1], [1, 2])


@scheme.step
def temperature_errors(k):
    return errors(k, [2], [2], [1, 2])


@scheme.value(
    "a",
    2,
    "The error degrees of freedom for each treatment under each reading.",
    model='[round(dd.glmm(f"angle ~ recipe * factor(temp) + (1 | replicate{join}recipe)", cake)'
    '.wald_test(term).df_denominator) for term in ["recipe", "factor(temp)"] for join in ":/"]',
    form=[f"{term}, {reading}" for term in ("recipe", "temp") for reading in MODELS[:2]],
)
def error_df(k):
    return np.concatenate([k.recipe_errors[1, :2], k.temperature_errors[1, :2]]).astype(int)


def column(name, marks, asks):
    return scheme.value("b", marks, asks, model=f'results["{name}"].tolist()', form=MODELS)


@column(
    "SE, recipes",
    1,
    "The standard error of a difference between two recipes, in each model, by REML.",
)
def se_recipes(k):
    return np.sqrt(2 * k.recipe_errors[0] / (6 * len(k.angles)))


def at_one_temperature(k):
    return np.sqrt(2 * (k.recipe_errors[0] + 5 * k.temperature_errors[0]) / (6 * len(k.angles)))


se_recipes.mistake("Taking `replicate` for the mix", lambda k: k.se_recipes[[2, 1, 2]])
se_recipes.mistake("Testing recipes by their coefficients", at_one_temperature)


@column("SE, temperatures", 0.5, "The same for two temperatures.")
def se_temperatures(k):
    return np.sqrt(2 * k.temperature_errors[0] / (3 * len(k.angles)))


@column("P, recipes", 0.5, "The P-value of the F test of the recipes, in each model.")
def p_recipes(k):
    among = 6 * len(k.angles) * k.angles.mean(axis=(0, 2)).var(ddof=1)
    return Near(stats.f.sf(among / k.recipe_errors[0], 2, k.recipe_errors[1]), 0.006)


def correlation(angles):
    """From a model with the recipes or without them, or from the pairs of recipes."""
    (replicates, mixes, _), means = mean_squares(angles), angles.mean(axis=2)
    found = []
    for within in (mixes, 6 * means.var(axis=1, ddof=1).mean()):
        by_moments = (replicates - within) / (replicates + 2 * within)
        found += [max(by_moments, 0), by_moments]  # a fitted variance is never negative
    found.append(np.corrcoef(means.T)[np.triu_indices(3, 1)].mean())
    for pairs in (itertools.combinations, itertools.permutations):
        first, second = np.transpose(list(pairs(range(3), 2)))
        found.append(np.corrcoef(means[:, first].ravel(), means[:, second].ravel())[0, 1])
    return Either(*(Near(value, 0.006) for value in found))


@scheme.value(
    "c",
    1,
    "The correlation between the means of two mixes with the same number, using all three recipes.",
    model='evidence["correlation"].iloc[0]',
)
def mix_correlation(k):
    return correlation(k.angles)


@scheme.value(
    "c", 1, "The same without the first three replicates.", model='evidence["correlation"].iloc[1]'
)
def mix_correlation_later(k):
    return correlation(k.angles[3:])


@scheme.value("d", 1, "The standard error that you derived, for your data.", model="se_one_temp")
def se_at_one_temperature(k):
    return at_one_temperature(k)[1]


@scheme.value(
    "e",
    1,
    "The slope of one straight line for all recipes, in degrees of angle for each 10 °F.",
    model='checks.loc["line", "slope"]',
)
def slope_per_ten(k):
    return 10 * np.polyfit(k.cake["temp"], k.cake["angle"], 1)[0]
