import functools

import numpy as np
from scipy import special

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme(read_by_hand=["Concluding that the regions are alike"])
MEAN = "total_fruits ~ fed * clipped + reg + rack + status"
INTERACTION, SPAIN = "fed:clipped", "reg[T.SP]"
LIMITS = ["estimate", "lower", "upper"]
SHARE = 0.85


@functools.cache
def all_plants():
    plants = dd.load("arabidopsis")
    return plants.assign(
        fed=1 * (plants["nutrient"] == 8), clipped=1 * (plants["amd"] == "clipped")
    )


def gee(plants, cluster="popu", **options):
    return dd.gee(MEAN, plants, cluster=cluster, family="poisson", **options)


def ratio(fit, term):
    half_width = special.stdtrit(fit.df[term], 0.975) * fit.se[term]
    return np.exp(fit.coef[term] + np.array([0, -half_width, half_width]))


@scheme.vary
def some_plants(rng):
    """Nine populations are too few to sample. The flawed report is rerun on the plants drawn."""
    while True:
        seed = new_seed(rng)
        plants = all_plants().sample(frac=SHARE, random_state=seed)
        marginal = gee(plants, se="robust")
        z = marginal.coef[SPAIN] / marginal.se[SPAIN]
        if 2.02 < z < 2.7 and np.exp(marginal.coef[INTERACTION]) > 1.3:  # the report's two claims
            break
    mixed = dd.glmm(f"{MEAN} + (1 | popu)", plants, family="poisson")
    spain = [*ratio(marginal, SPAIN), 2 * special.ndtr(-z)]
    quoted = ["1.53", "1.43", "1.64", "1.49", "1.51", "1.02", "2.22", "0.04"]
    ours = [*ratio(mixed, INTERACTION), np.exp(marginal.coef[INTERACTION]), *spain]
    load = 'dd.load("arabidopsis")'
    return Variant(
        setup={load: f"{load}.sample(frac={SHARE}, random_state={seed}).sort_index()"},
        statement={old: f"{new:.2f}" for old, new in zip(quoted, ours, strict=True)}
        | {
            "101,439": f"{-marginal.qic:,.0f}",
            "18,666": f"{mixed.aic:,.0f}",
            "sample of 625": f"sample of {len(plants)}",
        },
        note=f"Your data are a random {len(plants)} of the 625 plants, and the analysis above was "
        "run on those. Work from `plants` in your set-up, and do not load it again.",
    )


@scheme.lesson
def repairs_remove_the_certainty(k):
    return k.spain_ratio[1] < 0.9 and k.gee_interaction[1] < 1.2


@scheme.step
def corrected_fits(k):
    return [gee(k.plants, correlation=c) for c in ("independence", "exchangeable")]


# The questions do not say what to repair, since finding that is the exercise.
@scheme.value(
    "a",
    1,
    "Spanish over Dutch plants' fruits, with its 95% interval, from a GEE that you would "
    "defend. Keep the authors' formula and family, and change other arguments only if you need to.",
    model='sandwiches.loc["Corrected"]',
    form=LIMITS,
)
def spain_ratio(k):
    return Either(*(ratio(fit, SPAIN) for fit in k.corrected_fits))


spain_ratio.mistake(
    "Clustering on genotype to get more clusters",
    lambda k: ratio(gee(k.plants, "gen", se="robust"), SPAIN),
)


def glmm(k, terms, family):
    plants = k.plants.assign(plant=np.arange(len(k.plants)))
    found = ratio(dd.glmm(f"{MEAN} + {terms}", plants, family=family, nodes=1), INTERACTION)
    return Near(found, 0.04 * found)  # for any number of nodes, and similar random terms


@scheme.value(
    "c",
    2,
    "The interaction as a ratio, with its 95% interval, from a GLMM that you would defend. "
    "Keep the authors' fixed effects, and give it random intercepts but no random slopes.",
    model='interaction.loc["NB GLMM"]',
    form=LIMITS,
    slow=True,
)
def glmm_interaction(k):
    levels = ["(1 | popu/gen)", "(1 | popu)"]
    negbin = [glmm(k, terms, "negbin") for terms in levels]
    return Either(*negbin, *(glmm(k, f"{terms} + (1 | plant)", "poisson") for terms in levels))


glmm_interaction.mistake(
    "Adding genotypes and keeping the Poisson", lambda k: glmm(k, "(1 | popu/gen)", "poisson")
)


@scheme.value(
    "c",
    1,
    "The same from the GEE that you defended in (a).",
    model='interaction.loc["GEE, corrected"]',
    form=LIMITS,
)
def gee_interaction(k):
    return Either(*(ratio(fit, INTERACTION) for fit in k.corrected_fits))
