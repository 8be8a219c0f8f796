import numpy as np
import pandas as pd
from scipy import special

import depdata as dd
from tools.marking.scheme import Near, Scheme
from tools.marking.variant import sampled

scheme = Scheme(
    derivations="e",  # optional, and has no marks
    read_by_hand=["Reporting the P", "Drawing the likelihood without", "Judging the area"],
)
INTERACTION = "treatment[T.terbinafine]:time"
FIT = ["intercept", "treatment", "time", "interaction", "SD"]
KINDS = ["never", "sometimes", "always"]


@scheme.vary
def some_patients(rng):
    return sampled(rng, 'dd.load("toenail")', "patientID", 0.88)


@scheme.lesson
def laplace_misleads_and_the_drugs_stay_in_doubt(k):
    if not {1, 9} <= set(k.toenail["patientID"]):  # part (b) draws them
        return False
    # The sandwich stands in for the fits with random slopes, which are too slow to use here.
    robust = dd.gee("outcome ~ treatment * time", k.toenail, cluster="patientID", family="binomial")
    return robust.summary().loc[INTERACTION, "p_value"] > 0.15 and k.one_node[0] < -2.2


def fitted(k, nodes, formula=None):
    return dd.glmm(formula or k.formula, k.toenail, family="binomial", nodes=nodes)


def estimates(fit):
    """Optimizers differ a little along the ridge between the intercept and the SD."""
    found = [*fit.coef, fit.re_sd.iloc[0]]
    return Near(found, [0.02, 0.01, 0, 0.002, 0])


@scheme.step
def laplace_fit(k):
    return fitted(k, 1)


@scheme.step
def accurate_fit(k):
    return fitted(k, 100)


def log_areas(k, fit):
    """For each patient: Laplace's log area, the true one, and which outcomes they had."""
    patient, names = pd.factorize(k.toenail["patientID"])
    member = np.eye(len(names))[:, patient]
    y = (k.toenail["outcome"] == "moderate or severe").to_numpy(float)
    fixed, sd = special.logit(fit.predict(kind="typical")["estimate"].to_numpy()), fit.re_sd.iloc[0]

    def psi(u):
        eta = fixed[:, None] + u[patient]
        prior = -((u / sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd)
        return member @ (y[:, None] * eta - np.logaddexp(0, eta)) + prior

    grid, step = np.linspace(-7 * sd, 7 * sd, 281, retstep=True)
    on_grid = psi(np.tile(grid, (len(names), 1)))
    mode = grid[on_grid.argmax(axis=1)]
    for _ in range(5):
        risk = special.expit(fixed + mode[patient])
        curvature = member @ (risk * (1 - risk)) + 1 / sd**2
        mode = mode + (member @ (y - risk) - mode / sd**2) / curvature
    share = member @ y / member.sum(axis=1)
    columns = {
        "laplace": psi(mode[:, None])[:, 0] + np.log(2 * np.pi / curvature) / 2,
        "exact": special.logsumexp(on_grid, axis=1, b=step),
        "kind": np.select([share == 0, share == 1], ["never", "always"], "sometimes"),
    }
    return pd.DataFrame(columns, index=list(names))


def total_errors(k, fit):
    logs = log_areas(k, fit)
    return Near((logs["laplace"] - logs["exact"]).groupby(logs["kind"]).sum()[KINDS].values, 0.06)


@scheme.value(
    "a",
    1,
    "The estimates with one node. Model a moderate or severe outcome, with itraconazole as the "
    "reference, as the formula does.",
    model="by_nodes.loc[1].values[:5]",
    form=FIT,
)
def one_node(k):
    return estimates(k.laplace_fit)


@scheme.value(
    "a",
    1,
    "The estimates with a number of nodes that you judge to be enough.",
    model="by_nodes.loc[30].values[:5]",
    form=FIT,
    slow=True,
)
def enough_nodes(k):
    return Near(estimates(k.accurate_fit).value, [0.02, 0.01, 0, 0.002, 0.03])


@scheme.step
def few_node_fits(k):
    return [k.laplace_fit, *(fitted(k, nodes) for nodes in (2, 3, 4, 5))]


enough_nodes.mistake("Stopping when two fits agree", lambda k: estimates(k.few_node_fits[2]))
enough_nodes.mistake(
    "Choosing the number of nodes by log-likelihood or AIC",
    lambda k: estimates(max(k.few_node_fits, key=lambda fit: fit.loglik)),
)


@scheme.value(
    "b",
    1,
    "The areas, not their logarithms. The rows are for patients 1 and 9, and the columns for the "
    "integrand and for Laplace's curve.",
    model="areas",
    form=(2, 2),
    slow=True,
)
def patient_areas(k):
    return np.exp(log_areas(k, k.accurate_fit).loc[[1, 9], ["exact", "laplace"]].to_numpy())


@scheme.value(
    "c",
    1.5,
    "Each group's total error at the 100-node estimates, as Laplace's log-likelihood less the "
    "accurate one.",
    model='totals["100-node fit"].values[:3]',
    form=KINDS,
    slow=True,
)
def errors_at_100_nodes(k):
    return total_errors(k, k.accurate_fit)


@scheme.value(
    "c",
    1.5,
    "The same at the one-node estimates.",
    model='totals["One-node fit"].values[:3]',
    form=KINDS,
    slow=True,
)
def errors_at_one_node(k):
    return total_errors(k, k.laplace_fit)


@scheme.value(
    "d",
    2,
    "The interaction with 21 nodes, when the two random effects may be correlated.",
    model="slopes[21].summary().loc[interaction]",
    form=["estimate", "se"],
    slow=True,
)
def interaction_with_slopes(k):
    fit = fitted(k, 21, "outcome ~ treatment * time + (1 + time | patientID)")
    return Near([fit.coef[INTERACTION], fit.se[INTERACTION]], 0.005)
