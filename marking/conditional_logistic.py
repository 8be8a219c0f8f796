import itertools

import numpy as np
import pandas as pd
from scipy import optimize, special

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(read_by_hand=["Including an intercept", "Reading"])
REPLICATES, COPIES = 100, 40
TABLE = (
    "The rows are for the two values of r, and the columns for the three estimators, in the order "
    "of the question."
)
IN_ORDER = '.unstack()[["Conditional", "GLMM", "With mean"]]'


@scheme.vary
def constants_and_men(rng):
    beta, r = round(rng.uniform(0.3, 1), 2), round(rng.uniform(0.7, 0.9), 2)
    constants = Variant(
        setup={"4, 0.5": f"4, {beta}", "[0, 0.8]": f"[0, {r}]"},
        statement={r"\beta = 0.5": rf"\beta = {beta}", "r = 0.8": f"r = {r}"},
    )
    return constants | sampled(rng, 'dd.load("males")', "nr", 0.8)


@scheme.lesson
def wage_matters_and_the_model_is_too_sure(k):
    wage = k.conditional_fit.iloc[0]
    return wage["estimate"] > 3 * wage["se"] and wage["sandwich"] > 1.2 * wage["se"]


def maximize(y, x, *, same_total=True):
    """By a general optimizer, with the clusters of each total taken together."""
    patterns = np.array(list(itertools.product([0, 1], repeat=y.shape[1])))
    totals, observed = y.sum(axis=1), np.einsum("ij,ijk->ik", y, x)
    gaps = [
        patterns[(patterns.sum(axis=1) == total) | (not same_total)] @ x[totals == total]
        - observed[totals == total, None]
        for total in np.unique(totals)
    ]

    def scores(beta):
        return np.vstack([np.einsum("id,idk->ik", special.softmax(g @ beta, 1), g) for g in gaps])

    beta = optimize.root(lambda b: scores(b).sum(axis=0), np.zeros(x.shape[2])).x
    cov = np.linalg.inv(
        np.atleast_2d(optimize.approx_fprime(beta, lambda b: scores(b).sum(axis=0)))
    )
    sandwich = np.linalg.norm(scores(beta) @ cov, axis=0)
    return pd.DataFrame({"estimate": beta, "se": np.sqrt(np.diag(cov)), "sandwich": sandwich})


@scheme.function(
    "b",
    3,
    "Your function. It returns a data frame with a row for each predictor, and columns `estimate` "
    "and `se`.",
    call="conditional_logistic(np.array([[0, 1], [0, 1], [1, 0]]), "
    "np.array(3 * [[[0.0], [1.0]]]))[['estimate', 'se']]",
    form=(1, 2),
)
def conditional_logistic(k, f):
    rng = np.random.default_rng(1)
    for m, n, p in [(80, 2, 1), (60, 5, 3), (40, 8, 2)]:
        x = rng.normal(size=(m, n, p))
        y = rng.binomial(1, special.expit(0.7 * x.sum(axis=2) + rng.normal(size=(m, 1))))
        y[0], y[1] = 0, 1  # clusters that contribute nothing
        right, found = maximize(y, x), f(y, x)
        assert np.allclose(found["estimate"], right["estimate"], atol=0.003)
        assert np.allclose(found["se"], right["se"], rtol=0.05)  # allows an optimizer's Hessian


conditional_logistic.mistake(
    "Summing over all",
    lambda k: lambda y, x: maximize(y, x, same_total=False),
    says="Summing over every pattern, whatever its total",
)


@scheme.step
def large_sample(k):
    """The mean and SD of each estimator, from one data set as large as many replications."""
    rng, m, means, sds = np.random.default_rng(1), COPIES * k.m, [], []
    for r in k.correlations:
        a, v = rng.normal(size=(2, m, 1))
        x = a + rng.normal(size=(m, k.n))
        u = k.sd_u * (r * a + np.sqrt(1 - r**2) * v)
        y = rng.binomial(1, special.expit(k.true_beta * x + u))
        rows = pd.DataFrame({"y": y.ravel(), "x": x.ravel(), "id": np.arange(m).repeat(k.n)})
        plain = dd.glmm("y ~ x + (1 | id)", rows, family="binomial", nodes=7)
        within = maximize(y, x[:, :, None])["se"][0]
        means.append([k.true_beta, plain.coef["x"] if r else k.true_beta, k.true_beta])
        sds.append([within, plain.se["x"], within])
    return np.array(means), np.sqrt(COPIES) * np.array(sds)


@scheme.value(
    "c",
    1,
    f"The mean of each estimator over your replications. {TABLE}",
    model=f'true_beta + results["Bias"]{IN_ORDER}',
    form=(2, 3),
    slow=True,
)
def simulated_means(k):
    means, sds = k.large_sample
    error = sds * np.sqrt(1 / REPLICATES + (means != k.true_beta) / COPIES)
    return Near(means, 4.5 * error + 0.02 * means)  # 200 clusters leave a little bias


@scheme.value(
    "c",
    0.5,
    "The SD of each estimator, laid out in the same way.",
    model=f'results["SD"]{IN_ORDER}',
    form=(2, 3),
    slow=True,
)
def simulated_sds(k):
    sds = k.large_sample[1]
    return Near(sds, sds * (4.5 / np.sqrt(2 * REPLICATES) + 0.05))


@scheme.step
def union_rows(k):
    mean_wage = k.males.groupby("nr", observed=True)["wage"].transform("mean")
    covered = 1 * (k.males["union"] == "yes")
    return k.males.assign(covered=covered, time=k.males["year"] - 1980, mean_wage=mean_wage)


def conditioned(k, predictors):
    x = k.union_rows[predictors].to_numpy().reshape(-1, 8, len(predictors))
    return maximize(k.union_rows["covered"].to_numpy().reshape(-1, 8), x)


def mixed(k, terms, nodes):
    return dd.glmm(f"covered ~ wage + time + {terms}", k.union_rows, family="binomial", nodes=nodes)


@scheme.step
def conditional_fit(k):
    return conditioned(k, ["wage", "time"])


@scheme.value(
    "d",
    1,
    "From your function: the coefficient of `wage`, its standard error, and the trend for one "
    'year. Model the chance that `union` is `"yes"`.',
    model='[*conditional.loc["wage"].values[:2], conditional.loc["time", "estimate"]]',
    form=["wage", "its se", "trend"],
)
def wage_conditional(k):
    estimate, se, _ = k.conditional_fit.iloc[0]
    return Near([estimate, se, k.conditional_fit["estimate"][1]], [0, 0.05 * se, 0])


wage_conditional.mistake(
    "Leaving out the year", lambda k: [*conditioned(k, ["wage"]).values[0, :2], 0]
)


@scheme.value(
    "d",
    0.5,
    "The number of men who contribute to the conditional likelihood.",
    model="np.sum(y.min(axis=1) < y.max(axis=1))",
)
def men_contributing(k):
    return int(k.union_rows.groupby("nr", observed=True)["covered"].sum().between(1, 7).sum())


@scheme.value(
    "d",
    0.5,
    "The coefficient of `wage` in each GLMM. The second adds the man's mean wage.",
    model='[plain.coef["wage"], with_mean.coef["wage"]]',
    form=["plain", "with mean"],
    slow=True,
)
def wage_in_glmms(k):
    return [mixed(k, terms, 25).coef["wage"] for terms in ("(1 | nr)", "mean_wage + (1 | nr)")]


@scheme.value(
    "e",
    1,
    "A standard error for the coefficient of `wage` that does not rest on shared slopes. Any "
    "sound method is accepted. If yours resamples, do so at least 500 times.",
    model='slopes.se["wage"]',
    slow=True,
)
def wage_error(k):
    sandwich = k.conditional_fit["sandwich"][0]
    slopes = mixed(k, "mean_wage + (1 + wage | nr)", 7).se["wage"]
    # A bootstrap is near the first. The second varies with the nodes and the other random effects.
    return Either(Near(1.05 * sandwich, 0.18 * sandwich), Near(slopes, 0.25 * slopes))
