import numpy as np
from scipy import stats

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme(
    read_by_hand=[
        "Offering a list of possible faults",
        "Adjusting for `Feed`",  # its estimate can coincide with a sound, unstructured model's
        "Replacing one overstatement by another",
    ]
)
GROWTH, LEVEL = "Time:Evit[T.Evit200]", "Evit[T.Evit200]"
SHARE = 0.93
RESULT = ["estimate", "se"]


def authors(pigs, copper, **options):
    return dd.glmm(f"Weight ~ Time * Evit {'+ Cu' * copper} + (1 | Pig)", pigs, **options)


def copper_test(without, with_copper):
    statistic = 2 * (with_copper.loglik - without.loglik)
    return statistic, stats.chi2.sf(statistic, 2)


def printed(p):
    return f"{p:.2f}" if p >= 0.01 else np.format_float_positional(p, 1, fractional=False)


def sample_with_slower_growth(rng):
    """A third of the samples lack the first finding, and it is cheapest to turn them away here."""
    everyone = dd.load("dietox")
    for _ in range(20):
        seed = new_seed(rng)
        pigs = dd.sample_clusters(everyone, "Pig", SHARE, seed=seed)
        fit = authors(pigs, copper=True)
        if fit.coef[GROWTH] < -2 * fit.se[GROWTH]:
            break
    return seed, pigs, fit


@scheme.vary
def some_pigs_and_their_manuscript(rng):
    seed, pigs, fit = sample_with_slower_growth(rng)
    without = authors(pigs, copper=False)
    b, se, p = fit.coef, fit.se, fit.summary()["p_value"]
    statistic, p_copper = copper_test(without, fit)
    numbers = {
        "0.18 kg": f"{-b[GROWTH]:.2f} kg",
        "SE 0.08, P = 0.03": f"SE {se[GROWTH]:.2f}, P = {printed(p[GROWTH])}",
        "0.03 kg, SE 1.92, P = 0.99": f"{b[LEVEL]:.2f} kg, SE {se[LEVEL]:.2f}, P = {p[LEVEL]:.2f}",
        "−2396.95 to −2393.01": f"{without.loglik:.2f} to {fit.loglik:.2f}",
        "7.9": f"{statistic:.1f}",
        "P = 0.02": f"P = {printed(p_copper)}",
    }
    return Variant(
        setup={
            'dd.load("dietox")': f'dd.sample_clusters(dd.load("dietox"), "Pig", {SHARE}, {seed=})'
        },
        statement={old: new.replace("-", "−") for old, new in numbers.items()},
        note=f"Your data are a random {pigs['Pig'].nunique()} of the pigs, and the manuscript's "
        "numbers come from those. Work from the data frame in the set-up of your notebook, and do "
        "not load it again.",
    )


@scheme.lesson
def each_finding_is_there_and_is_false(k):
    growth, growth_se, level, level_se = k.vitamin_e_numbers
    return (
        growth < -2 * growth_se
        and abs(level) < 0.6 * level_se
        and k.copper_p_claimed < 0.045
        and abs(float(printed(k.copper_p_claimed)) / k.copper_p_claimed - 1) > 0.01  # no copying
        and k.authors_fits[1].wald_test("Cu").p_value > 0.1
        and abs(growth) < 1.6 * k.slope_fit.se[GROWTH]
    )


@scheme.step
def authors_fits(k):
    return [authors(k.pigs, copper) for copper in (False, True)]


@scheme.step
def slope_fit(k):
    return dd.glmm("Weight ~ Time * Evit + Cu + (Time | Pig)", k.pigs)


def on_growth(fit):
    return [fit.coef[GROWTH], fit.se[GROWTH]]


@scheme.step
def sound_analyses(k):
    """The range of results from models that let the pigs' growth differ, with a margin."""
    mean = "Weight ~ Time * (Evit + Cu) + I(Time^2)"
    litters = ["", "+ (Time | Litter)", "+ Time * Litter"]
    fits = [k.slope_fit, *(dd.glmm(f"{mean} + (Time | Pig) {term}", k.pigs) for term in litters)]
    for pattern in ("ar1", "unstructured"):
        fits.append(dd.gls(mean, k.pigs, cluster="Pig", time="Time", correlation=pattern))
    low, high = np.quantile([on_growth(fit) for fit in fits], [0, 1], axis=0)
    return Near((low + high) / 2, (high - low) / 2 + [0.04, 0.02])


@scheme.value(
    "a",
    1,
    "The two estimates for vitamin E, 200 mg/kg minus none, and their standard errors, to at "
    "least three significant figures.",
    model='with_copper.summary().loc[[growth, level], ["estimate", "se"]].to_numpy().ravel()',
    form=["growth", "growth se", "weight", "weight se"],
)
def vitamin_e_numbers(k):
    fit = k.authors_fits[1]
    return [*on_growth(fit), fit.coef[LEVEL], fit.se[LEVEL]]


@scheme.value(
    "a",
    1,
    "The authors' P-value for copper, to at least three significant figures.",
    model="stats.chi2.sf(claimed, 2)",
)
def copper_p_claimed(k):
    return copper_test(*k.authors_fits)[1]


@scheme.value(
    "b",
    1,
    "The first finding, 200 mg/kg minus none, once its mistake is put right.",
    model="slopes.summary().loc[growth]",
    form=RESULT,
    slow=True,
)
def growth_corrected(k):
    return k["sound_analyses"]


growth_corrected.mistake(
    "Naming the litters as one of the three",
    lambda k: on_growth(dd.glmm("Weight ~ Time * Evit + Cu + (1 | Pig) + (1 | Litter)", k.pigs)),
)


@scheme.value(
    "b",
    1,
    "The same for the second finding. Put right its own mistake, and keep the rest of the authors' "
    "analysis as it is.",
    model="against_none(with_copper, [12]).iloc[0]",
    form=RESULT,
)
def weight_corrected(k):
    fit, terms, in_week_12 = k.authors_fits[1], [LEVEL, GROWTH], np.array([1, 12])
    variance = in_week_12 @ fit.cov.loc[terms, terms] @ in_week_12
    return [in_week_12 @ fit.coef[terms], np.sqrt(variance)]


@scheme.value(
    "b",
    1,
    "The P-value in the third finding, once its mistake and no other is put right.",
    model='stats.chi2.sf(by_unit.loc["kilograms", "maximum likelihood"], 2)',
    slow=True,
)
def copper_p_corrected(k):
    by_ratio = copper_test(*(authors(k.pigs, copper, reml=False) for copper in (False, True)))[1]
    return Either(Near(by_ratio, 0.006), Near(k.authors_fits[1].wald_test("Cu").p_value, 0.006))


@scheme.value(
    "c",
    1,
    "From your own model, the effect of 200 mg/kg of vitamin E against none on average growth, in "
    "kg a week, and its standard error.",
    model="effects.loc[growth]",
    form=RESULT,
    slow=True,
)
def growth_reanalysed(k):
    return k["sound_analyses"]
