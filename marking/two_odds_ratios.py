import numpy as np
from scipy import special

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme()
NODES, WEIGHTS = special.roots_hermitenorm(60)
ARMS = ["placebo", "drug"]


@scheme.vary
def some_tests(rng):
    # Many children have the same record, so samples of whole children too often give the same fit.
    later = '.query("week > 0")'
    return Variant(
        setup={later: f"{later}.sample(frac=0.85, random_state={new_seed(rng)})"},
        note="Your data are a random 85% of the tests after week 0. Work from the data frame in "
        "the set-up of your notebook, and do not load it again.",
    )


@scheme.lesson
def ratios_differ_and_evidence_is_weak(k):
    z = k.trial.coef["drug"] / k.trial.se["drug"]
    return -2.1 < z < -1.2 and k.marginal_ratio > 1.15 * k.conditional_ratio


@scheme.step
def trial(k):
    return dd.glmm("found ~ drug + week + (1 | ID)", k.tests, family="binomial")


@scheme.step
def children_sd(k):
    return k.trial.re_sd.iloc[0]


@scheme.step
def marginal_table(k):
    return k.trial.marginal_coef()


def attenuation(sd):
    return np.sqrt(1 + 0.346 * sd**2)


def rule(k, sd):
    return Near(k.conditional_ratio ** (1 / attenuation(sd)), 0.003)


def shares(k, week, sd):
    """In the placebo arm and the drug arm, when the children have this SD."""
    intercept, drug, trend = k.trial.coef[["Intercept", "drug", "week"]]
    log_odds = intercept + trend * week + np.array([[0], [drug]]) + sd * NODES
    return np.average(special.expit(log_odds), axis=1, weights=WEIGHTS)


@scheme.value(
    "a",
    3,
    "The conditional odds ratio of finding the bacterium, for the drug against the placebo. Leave "
    "the number of nodes to `dd.glmm`.",
    model='ratios.loc["conditional", "estimate"]',
)
def conditional_ratio(k):
    return np.exp(k.trial.coef["drug"])


conditional_ratio.mistake("Getting the ratio upside down", lambda k: 1 / k.conditional_ratio)


@scheme.value("a", 2, "The marginal odds ratio by the rule of thumb.", model="by_rule(sd)")
def ratio_by_rule(k):
    return rule(k, k.children_sd)


ratio_by_rule.mistake(
    "Applying the rule to the odds ratio",
    lambda k: k.conditional_ratio / attenuation(k.children_sd),
)


@scheme.value(
    "a",
    1,
    "The marginal odds ratio from `marginal_coef`.",
    model='ratios.loc["marginal", "estimate"]',
)
def marginal_ratio(k):
    return np.exp(k.marginal_table.loc["drug", "estimate"])


@scheme.value(
    "a",
    0.5,
    "The odds ratio of the raw shares, with each arm's tests pooled over the weeks.",
    model="np.exp(logit(shares[1]) - logit(shares[0]))",
)
def raw_ratio(k):
    cells = np.bincount(2 * k.tests["drug"] + k.tests["found"])
    return cells[0] * cells[3] / (cells[1] * cells[2])


@scheme.value(
    "a",
    0.5,
    "The two-sided Wald P-value for each of the model's odds ratios.",
    model='ratios["p_value"]',
    form=["conditional", "marginal"],
)
def drug_p_values(k):
    tables = [k.trial.summary(), k.marginal_table]
    return Near([table.loc["drug", "p_value"] for table in tables], 0.001)


@scheme.value("b", 2, "The draft's A and B.", model='at_week_6["typical"].values', form=["A", "B"])
def draft_numbers(k):
    return shares(k, 6, 0)


@scheme.value(
    "b", 2, "The shares that the model really gives.", model='at_week_6["marginal"]', form=ARMS
)
def model_shares(k):
    # The risks' SD is at most 0.3, so this is 4.5 standard errors with 10,000 simulated children.
    return Near(shares(k, 6, k.children_sd), 0.014)


@scheme.value(
    "c", 2, "The marginal odds ratio there, for the drug against the placebo.", model="elsewhere"
)
def ratio_elsewhere(k):
    sd = 2 * k.children_sd
    # An integral's answer depends a little on the week, or on whether the weeks are pooled.
    weekly = [shares(k, week, sd) for week in (2, 4, 6, 11)]
    ratios = np.exp(np.diff(special.logit([*weekly, np.mean(weekly, axis=0)])))
    return Either(rule(k, sd), Near((ratios.min() + ratios.max()) / 2, np.ptp(ratios) / 2 + 0.006))


ratio_elsewhere.mistake(
    "Doubling the variance in (c)", lambda k: rule(k, np.sqrt(2) * k.children_sd)
)
