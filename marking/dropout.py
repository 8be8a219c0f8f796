import numpy as np
import pandas as pd
from scipy.special import expit

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(read_by_hand=["Claiming to have shown"])
MEAN, EFFECT = "imps79 ~ TxDrug * SqrtWeek", "TxDrug:SqrtWeek"
WEEKS, ARMS = np.array([0, 1, 3, 6]), ["placebo", "drug"]
RETURNING = ["C(Week) + TxDrug * last", "C(Week) * TxDrug + TxDrug * last"]
SLOPES_BY_WEEK = [*(f"{terms} + C(Week):last" for terms in RETURNING), "C(Week) * TxDrug * last"]
KEY_PATIENTS = 100_000


@scheme.vary
def constants_and_some_patients(rng):
    selection, m = rng.integers(50, 71) / 100, 50 * rng.integers(6, 17)
    high, low = rng.integers(80, 96) / 100, rng.integers(25, 46) / 100
    return Variant(
        setup={
            "selection = 0.6": f"selection = {selection}",
            "400, np.array([0.9, 0.4])": f"{m}, np.array([{high}, {low}])",
        },
        statement={
            "1.5 - 0.6": f"1.5 - {selection}",
            "probability 0.9": f"probability {high}",
            "and 0.4 if": f"and {low} if",
            "400 patients": f"{m} patients",
        },
        note="For (d) and (e):",
    ) | sampled(rng, 'dd.load("schizophrenia")', "id", 0.85, within="TxDrug")


@scheme.lesson
def arms_lose_opposite_patients(k):
    first_leavers = k.visits.query("Week == 1 and seen == 0")["TxDrug"]
    if np.bincount(first_leavers, minlength=2).min() < 2:
        return False  # a model for returning might have no estimate
    placebo, drug = k.return_slopes
    differ = k.returning[0].coef["TxDrug:last"] > 2 * k.returning[0].se["TxDrug:last"]
    understated = k.weighted_effect < weighted_fit(k, 1.0)[3] - 0.03
    return placebo < 0 < drug and differ and understated


@scheme.value(
    "a",
    1,
    "The control arm's mean observed response at time 3 under each mechanism, in a trial of at "
    "least 100,000 patients.",
    model="[means[0, 3] for means in observed_means.values()]",
    form=["nothing", "arm", "last response"],
    slow=True,
)
def final_means(k):
    z, w = np.polynomial.hermite_e.hermegauss(20)
    w = w / w.sum()
    lines = z[:, None, None] + 0.5 * z[:, None] * np.arange(4)  # by intercept, slope and time
    returns = expit(1.5 - k.selection * (lines[..., :3, None] + 0.7 * z)) @ w
    stayed = np.outer(w, w) * returns.prod(axis=2)
    seen = 50_000 * np.array([expit(1.5) ** 3, expit(1) ** 3, stayed.sum()])
    variance = 1 + (3 * 0.5) ** 2 + 0.7**2
    return Near([0, 0, np.average(lines[..., 3], weights=stayed)], 4.5 * np.sqrt(variance / seen))


@scheme.value(
    "b",
    2,
    "Each method's bias for the control arm's slope, when dropout depends on the last response.",
    model='results.loc["last response", "bias"]',
    form=["independence", "exchangeable", "weighted", "mixed model"],
    slow=True,
)
def slope_biases(k):
    """One huge control arm gives the limits, and its standard errors scale to the SDs."""
    rng, m = np.random.default_rng(1), KEY_PATIENTS
    y = rng.normal(0, 1, (m, 1)) + rng.normal(0, 0.5, (m, 1)) * np.arange(4)
    y += rng.normal(0, 0.7, (m, 4))
    staying = np.c_[np.ones(m), expit(1.5 - k.selection * y[:, :-1])].cumprod(axis=1)
    patient, time = np.nonzero(seen := rng.random((m, 1)) < staying)
    data = pd.DataFrame({"id": patient, "time": time, "y": y[seen], "weight": 1 / staying[seen]})
    fits = [
        dd.gee("y ~ time", data, cluster="id", se="robust", **method)
        for method in ({}, {"correlation": "exchangeable"}, {"weights": "weight"})
    ]
    errors = np.array([fit.se["time"] for fit in fits])[[0, 1, 2, 1]]  # the last is no worse
    within = 4.5 * errors * np.sqrt(1 + m / (100 * 150))
    return Near([fits[0].coef["time"], fits[1].coef["time"], 0, 0], within)


@scheme.value(
    "c",
    2,
    "The SD of the weighted mean with each kind of probability, and the average sandwich standard "
    "error with the estimated ones. The mean divides by the sum of the weights. Use at least 5,000 "
    "replicates.",
    model='[*spread["sd"], spread.loc["estimated", "sandwich_se"]]',
    form=["true", "estimated", "sandwich"],
)
def two_visit_errors(k):
    inverse = (1 / k.chance_seen).mean()
    limits = np.sqrt(np.array([2 * inverse, 1 + inverse, 2 * inverse]) / k.n_two_visits)
    noise = 4.5 / np.sqrt(2 * 5000)
    return Near(limits, limits * (np.array([noise, noise, 0.005]) + 0.015))  # they are only limits


@scheme.step
def visits(k):
    """Four rows for each patient seen at week 0, with no score from the first gap onwards."""
    wide = k.schizophrenia.pivot(index=["id", "TxDrug"], columns="Week", values="imps79")
    wide = wide.loc[wide[0].notna(), WEEKS]
    y = np.where(np.isnan(wide.to_numpy().cumsum(axis=1)), np.nan, wide)
    columns = {"imps79": y, "seen": 1 * ~np.isnan(y), "last": np.c_[y[:, 0] * np.nan, y[:, :-1]]}
    rows = wide.index.repeat(4).to_frame(index=False)
    weeks = np.tile(WEEKS, len(y))
    flat = {name: values.ravel() for name, values in columns.items()}
    return rows.assign(Week=weeks, SqrtWeek=np.sqrt(weeks), **flat)


def logistic(terms, data):
    return dd.gee(f"seen ~ {terms}", data, cluster="id", family="binomial", se="robust")


@scheme.step
def returning(k):
    return [logistic(terms, k.visits) for terms in RETURNING]


@scheme.step
def common_slope(k):
    return logistic("C(Week) + TxDrug + last", k.visits)


def slopes(fit):
    return Near(np.cumsum([fit.coef["last"], fit.coef.get("TxDrug:last", 0)]), 0.002)


def after_leaving_too(k):
    last = k.visits["last"].ffill().where(k.visits["Week"] > 0)
    return slopes(logistic(RETURNING[0], k.visits.assign(last=last)))


@scheme.value(
    "d",
    1,
    "Of each arm's patients seen at week 0, the share who count as having left by week 6.",
    model="list(1 - remaining[6] / remaining[0])",
    form=ARMS,
)
def share_lost(k):
    final = k.visits.iloc[3::4]
    return 1 - np.bincount(final["TxDrug"], final["seen"]) / np.bincount(final["TxDrug"])


@scheme.value(
    "d",
    1,
    "In each arm, the change in the log odds of returning for one more point of the last score. "
    "Use the week as a factor, and let it change only the intercept.",
    model='list(slopes["estimate"].iloc[:2])',
    form=ARMS,
)
def return_slopes(k):
    return Either(*map(slopes, k.returning))


return_slopes.mistake("Fitting the model for returning to the wrong rows", after_leaving_too)
return_slopes.mistake("Leaving out the interaction in (d)", lambda k: slopes(k.common_slope))


def weights(fit, cumulative=True):
    chances = fit.fitted().fillna(1).to_numpy().reshape(-1, 4)
    return 1 / (chances.cumprod(axis=1) if cumulative else chances).ravel()


def weighted_fit(k, weight):
    drug, time, y = k.visits[["TxDrug", "SqrtWeek", "imps79"]].to_numpy().T
    X = np.column_stack([np.ones(len(y)), drug, time, drug * time])
    weighted = X.T * weight * ~np.isnan(y)
    return np.linalg.solve(weighted @ X, weighted @ np.nan_to_num(y))


def exchangeable(data, **options):
    fit = dd.gee(MEAN, data, cluster="id", correlation="exchangeable", se="robust", **options)
    return fit.coef[EFFECT]


@scheme.value(
    "e",
    0.5,
    "The coefficient of `TxDrug:SqrtWeek` from each fit that has no weights.",
    model='effects["estimate"]',
    form=["independence", "exchangeable", "mixed model"],
    slow=True,
)
def unweighted_effects(k):
    mixed = dd.glmm(f"{MEAN} + (1 + SqrtWeek | id)", k.visits)
    return [weighted_fit(k, 1.0)[3], exchangeable(k.visits), mixed.coef[EFFECT]]


@scheme.value(
    "e",
    0.5,
    "The same from the weighted GEE. Build the model for returning from the week as a factor, the "
    "arm and the last score, with any interactions that you need.",
    model='effects.loc["weighted", "estimate"]',
)
def weighted_effect(k):
    fits = [*k.returning, *(logistic(terms, k.visits) for terms in SLOPES_BY_WEEK)]
    return Either(*(Near(weighted_fit(k, weights(fit))[3], 0.005) for fit in fits))


weighted_effect.mistake(
    "Weighting by one visit's probability",
    lambda k: weighted_fit(k, weights(k.returning[0], cumulative=False))[3],
)
weighted_effect.mistake(
    "Using the weights with an exchangeable correlation",
    lambda k: exchangeable(k.visits.assign(weight=weights(k.returning[0])), weights="weight"),
)
weighted_effect.mistake(
    "Leaving out the interaction in (d)", lambda k: weighted_fit(k, weights(k.common_slope))[3]
)


@scheme.value(
    "e",
    1,
    "The shift, in points, in the drug arm's missing scores alone that would erase the weighted "
    "fit's difference at week 6.",
    model="benefit / missing[1]",
)
def erasing_shift(k):
    difference = weighted_fit(k, weights(k.returning[0])) @ [0, 1, 0, np.sqrt(6)]
    shift = -difference / k.share_lost[1]
    return Near(shift, 0.08 * shift)  # the statement asks only for a rough figure
