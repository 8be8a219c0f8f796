import numpy as np
from scipy import stats

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(read_by_hand=["Assuming that ignoring correlation", "Concluding that the drug"])
MEAN = "y ~ trt * post + offset(log(weeks))"
DRUG = "trt:post"
MIXED = ["Poisson, no slope", "Poisson, slope", "negbin, no slope", "negbin, slope"]


@scheme.vary
def some_patients(rng):
    patients = sampled(rng, 'dd.load("seizure")', "id", 0.8, within="trt")
    return Variant(note="The whole trial had 59 patients.") | patients


@scheme.lesson
def one_patient_matters_and_the_effect_is_unclear(k):
    poisson, quasi = k.glm_errors
    errors_in_order = 2 * poisson < k.main_fit.se[DRUG] < 0.9 * quasi
    unclear = k.drug_ratio[1] < 1 < k.drug_ratio[2] and k.p_single_effect > 0.05
    return errors_in_order and unclear and k.left_out[0] == 49


def gee(data):
    options = {"family": "poisson", "correlation": "exchangeable", "se": "robust"}
    return dd.gee(MEAN, data, cluster="id", **options)


def ratio(k, term):
    return np.exp(k.main_fit.coef[term] + np.array([0, -1.96, 1.96]) * k.main_fit.se[term])


@scheme.step
def main_fit(k):
    return gee(k.seizure)


@scheme.step
def arms(k):
    """For placebo and then progabide, the counts by patient and period."""
    wide = k.seizure.pivot(index=["trt", "id"], columns="period", values="y")
    return [wide.loc[arm] for arm in (0, 1)]


@scheme.step
def totals(k):
    return np.array([arm.to_numpy().sum(axis=0) for arm in k.arms])


@scheme.step
def before_after(k):
    return np.column_stack([k.totals[:, 0], k.totals[:, 1:].sum(axis=1)])


@scheme.step
def left_out(k):
    """The patient whose removal moves the effect most, and the ratio without that patient."""
    moves = {}
    for sign, arm, (before, after) in zip((-1, 1), k.arms, k.before_after, strict=True):
        y = arm.to_numpy()
        change = np.log((1 - y[:, 1:].sum(axis=1) / after) / (1 - y[:, 0] / before))
        moves |= dict(zip(arm.index, sign * change, strict=True))
    patient = max(moves, key=lambda i: abs(moves[i]))
    return [patient, k.drug_ratio[0] * np.exp(moves[patient])]


def p_value(k, contrasts):
    """A Wald test about the four periods' log ratios, with the sandwich from the delta method."""
    shares = np.vstack([arm / total for arm, total in zip(k.arms, k.totals, strict=True)])
    scores = (shares[:, 1:] - shares[:, :1]) @ contrasts.T
    gaps = contrasts @ np.log(k.ratios_by_period)
    return Near(stats.chi2.sf(gaps @ np.linalg.solve(scores.T @ scores, gaps), len(gaps)), 0.001)


@scheme.value(
    "a",
    1,
    "Seizures per patient per week.",
    model='rates[["before", "after"]].to_numpy().ravel()',
    form=["placebo before", "placebo after", "progabide before", "progabide after"],
)
def weekly_rates(k):
    return (k.before_after / [[8 * len(arm)] for arm in k.arms]).ravel()


@scheme.value(
    "b",
    1,
    "The coefficients of the model for the rate per week, on the log scale.",
    model="fit.coef",
    form=["Intercept", "trt", "post", DRUG],
)
def rate_coefficients(k):
    a, b, c, d = np.log(k.weekly_rates)
    return Near([a, c - a, b - a, d - c - b + a], 0.001)


@scheme.value(
    "b",
    1,
    "The drug's effect as a ratio, progabide relative to placebo, with its 95% interval.",
    model='as_ratios(fit.summary()).loc["trt:post"]',
    form=["estimate", "lower", "upper"],
)
def drug_ratio(k):
    return ratio(k, DRUG)


drug_ratio.mistake("Reporting `trt` as the effect of the drug", lambda k: ratio(k, "trt"))


@scheme.value(
    "c",
    1,
    "The drug's ratio in periods 1 to 4, when each arm has its own rate in every period.",
    model='period_ratios["estimate"]',
    form=(4,),
)
def ratios_by_period(k):
    between = k.totals[1] / k.totals[0]
    return between[1:] / between[0]


@scheme.value(
    "c",
    1,
    "From that model, the P-value of a Wald test of whether a single effect is enough.",
    model='by_period.wald_test("trt:later").p_value',
)
def p_single_effect(k):
    return p_value(k, np.diff(np.eye(4), axis=0))


p_single_effect.mistake("Testing the wrong hypothesis in (c)", lambda k: p_value(k, np.eye(4)))


@scheme.value("d", 1, "The estimated scale of the model in (b).", model="fit.scale")
def overdispersion(k):
    squares = k.main_fit.residuals("pearson") ** 2
    return Either(squares.mean(), squares.sum() / (len(squares) - 4))


@scheme.value(
    "d",
    1,
    "The standard error of the drug's effect, on the log scale, from each GLM.",
    model="errors.iloc[:2].to_list()",
    form=["Poisson", "quasi-Poisson"],
)
def glm_errors(k):
    variance = (1 / k.before_after).sum()
    return Either(*(np.sqrt([variance, phi * variance]) for phi in k["overdispersion"].options))


@scheme.value(
    "e",
    1,
    "The ordinary correlation matrix of the Pearson residuals from (b), for periods 0 to 4.",
    model="residuals.corr()",
    form=(5, 5),
)
def period_correlations(k):
    means = k.weekly_rates.reshape(2, 2)[:, [0, 1, 1, 1, 1]] * [8, 2, 2, 2, 2]
    residuals = [(arm.to_numpy() - mu) / np.sqrt(mu) for arm, mu in zip(k.arms, means, strict=True)]
    return np.corrcoef(np.vstack(residuals).T)


@scheme.value(
    "f",
    1,
    "The `id` of the patient who moves the drug's effect most, and its ratio without that patient.",
    model="[extremes[0], without[extremes[0]]]",
    form=["id", "ratio"],
    slow=True,
)
def most_influential(k):
    return k.left_out


def without_one_row(k):
    rows = k.seizure.index[k.seizure["id"] == k.left_out[0]]
    effects = np.array([gee(k.seizure.drop(row)).coef[DRUG] for row in rows])
    return [k.left_out[0], np.exp(effects[np.abs(effects - k.main_fit.coef[DRUG]).argmax()])]


most_influential.mistake("Deleting rows", without_one_row)


@scheme.value(
    "g",
    1,
    "The standard error of the drug's effect, on the log scale, from each mixed model. All have a "
    "random intercept, and a slope is correlated with it.",
    model='comparison["se"].to_list()',
    form=MIXED,
    slow=True,
)
def mixed_errors(k):
    models = [(f"{MEAN} + ({t} | id)", f) for f in ("poisson", "negbin") for t in ("1", "post")]
    errors = np.array([dd.glmm(formula, k.seizure, family=f).se[DRUG] for formula, f in models])
    return Near(errors, 0.02 * errors)  # any number of nodes
