import numpy as np

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(
    read_by_hand=["Reading the tie", "Concluding that", "Judging efficiency", "Generalizing from"]
)
STRUCTURES = ["independence", "exchangeable", "ar1", "unstructured"]
LAG = np.abs(np.subtract.outer(np.arange(4), np.arange(4)))
POWERS = {"exchangeable": np.sign(LAG), "ar1": LAG}
CLUSTERS, REPLICATES, KEY_REPLICATES = 100, 300, 2000
# Sixteen clusters whose columns (1, group, time, x) have the design's second moments exactly.
DESIGN = np.array(
    [
        np.column_stack([np.ones(4), np.full(4, group), np.arange(4), x])
        for group in (0, 1)
        for x in np.vstack([2 * np.eye(4), -2 * np.eye(4)])
    ]
)


@scheme.vary
def some_children_and_a_correlation(rng):
    alpha = rng.integers(50, 71) / 100
    return Variant(
        setup={"true_alpha = 0.6": f"true_alpha = {alpha}"},
        statement={"parameter 0.6": f"parameter {alpha}"},
        note="The whole study had 537 children.",
    ) | sampled(rng, 'dd.load("ohio")', "id", 0.75, within="smoke")


@scheme.lesson
def association_lasts_and_criteria_tie(k):
    R, estimates, errors = k.age_correlations, k.smoke_estimates, k.sandwich_errors
    lasts = R[0, 3] > np.diag(R, 1).mean() ** 3 + 0.15
    tied = abs(k.qic_values[0] - k.qic_values[1]) < 0.1 and np.ptp(k.qic_values) < 2
    return lasts and tied and 0 < estimates[1] < 1.96 * errors[1]


def ohio_fits(k, se):
    options = {"cluster": "id", "family": "binomial", "time": "age", "se": se}
    return [dd.gee("resp ~ age + smoke", k.ohio, correlation=c, **options) for c in STRUCTURES]


@scheme.step
def robust_fits(k):
    return ohio_fits(k, "robust")


def by_child(k, values):
    return np.asarray(values)[np.lexsort([k.ohio["age"], k.ohio["id"]])].reshape(-1, 4)


@scheme.value(
    "a", 1, "The lorelogram's estimates at lags 1, 2 and 3.", model='pooled["estimate"]', form=(3,)
)
def log_odds_ratios(k):
    y = by_child(k, k.ohio["resp"])
    tables = [np.bincount((2 * y[:, :-lag] + y[:, lag:]).ravel()) for lag in (1, 2, 3)]
    return np.log(tables) @ [1, -1, -1, 1]


@scheme.value(
    "a",
    1,
    "The ordinary correlation matrix of the residuals, for ages 7 to 10.",
    model="correlations",
    form=(4, 4),
)
def age_correlations(k):
    return Near(np.corrcoef(by_child(k, k.robust_fits[0].residuals("pearson")).T), 0.005)


def of_each_fit(part, marks, asks, model, slow=False):
    return scheme.value(part, marks, asks, model=model, form=STRUCTURES, slow=slow)


@of_each_fit("b", 1, "The coefficient of `smoke` in each fit.", 'smoke["estimate"]')
def smoke_estimates(k):
    return [fit.coef["smoke"] for fit in k.robust_fits]


@of_each_fit("b", 0.5, "Its naive standard error.", 'smoke["naive se"]', slow=True)
def naive_errors(k):
    return [fit.se["smoke"] for fit in ohio_fits(k, "naive")]


@of_each_fit("b", 0.5, "Its plain sandwich standard error.", 'smoke["sandwich se"]')
def sandwich_errors(k):
    return [fit.se["smoke"] for fit in k.robust_fits]


@of_each_fit("c", 0.5, "Each fit's QIC.", 'criteria["QIC"]')
def qic_values(k):
    return [fit.qic for fit in k.robust_fits]


@of_each_fit("c", 0.5, "Each fit's CIC.", 'criteria["CIC"]')
def cic_values(k):
    return [fit.cic for fit in k.robust_fits]


def nearest(structure, R):
    """The matrix of this structure that is closest to each R, by least squares."""
    if structure not in POWERS:
        return np.where(LAG == 0, 1, R * (structure == "unstructured"))
    candidates = np.linspace(0, 1, 501)[:, None, None] ** POWERS[structure]
    loss = (candidates**2).sum(axis=(1, 2)) - 2 * np.tensordot(R, candidates, [(-2, -1), (1, 2)])
    return candidates[loss.argmin(axis=-1)]


def variances(k, truth, fitted=True):
    """In large samples, with a row for each slope and a column for each working structure."""
    R0, found = k.true_alpha ** POWERS[truth], []
    for name in STRUCTURES:
        R = nearest(name, R0) if fitted or name not in POWERS else k.true_alpha ** POWERS[name]
        weighted = np.linalg.solve(R, DESIGN)
        bread = np.linalg.inv((DESIGN.mT @ weighted).mean(axis=0))
        found.append(np.diag(bread @ (weighted.mT @ R0 @ weighted).mean(axis=0) @ bread)[1:])
    return np.transpose(found) / CLUSTERS


def simulated_sds(k, truth):
    sd = np.sqrt(variances(k, truth))
    return Near(sd, sd * (4.5 / np.sqrt(2 * REPLICATES) + 0.03))  # estimating alpha adds up to 3%


@scheme.value(
    "d",
    1,
    "The SDs when the truth is exchangeable. Rows are `group`, `time` and `x`, and columns are the "
    "working structures: independence, exchangeable, AR(1) and unstructured.",
    model='results.loc["exchangeable", "sd"].unstack().loc[TERMS, STRUCTURES]',
    form=(3, 4),
    slow=True,
)
def sds_exchangeable(k):
    return simulated_sds(k, "exchangeable")


@scheme.value(
    "d",
    1,
    "The same when the truth is AR(1).",
    model='results.loc["ar1", "sd"].unstack().loc[TERMS, STRUCTURES]',
    form=(3, 4),
    slow=True,
)
def sds_ar1(k):
    return simulated_sds(k, "ar1")


@of_each_fit(
    "d",
    1,
    "The share of replicates in which CIC picks each of the four, when the truth is AR(1).",
    'chosen.loc[("all four", "ar1")]',
    slow=True,
)
def cic_choices(k):
    """Fits all the replicates at once, from sums of products of the columns X and the errors."""
    rng, shape = np.random.default_rng(1), (KEY_REPLICATES, CLUSTERS, 4)
    errors = rng.normal(size=shape) @ np.linalg.cholesky(k.true_alpha**LAG).T
    group = np.arange(CLUSTERS)[:, None] % 2
    Z = np.stack(np.broadcast_arrays(1, group, np.arange(4), rng.normal(size=shape), errors), -1)
    flat = Z.reshape(*shape[:2], 20)
    S = (flat.mT @ flat).reshape(-1, 4, 5, 4, 5)
    XX, cic = np.einsum("rjajb->rab", S)[:, :4, :4], []
    for name in STRUCTURES:
        R = np.tile(np.eye(4), (KEY_REPLICATES, 1, 1))
        for _ in range(4):
            W = np.linalg.inv(R)
            H = np.einsum("rjk,rjakb->rab", W, S)
            bread = np.linalg.inv(H[:, :4, :4])
            to_residual = np.c_[-np.matvec(bread, H[:, :4, 4]), np.ones(KEY_REPLICATES)]
            products = np.einsum("ra,rjakb,rb->rjk", to_residual, S, to_residual)
            scale = np.einsum("rjj->r", products) / 4
            R = nearest(name, products / scale[:, None, None])
        residuals = np.einsum("rija,ra->rij", Z, to_residual)
        U = np.einsum("rija,rij->ria", Z[..., :4], residuals @ W) @ bread
        cic.append(np.einsum("rab,rab->r", XX, U.mT @ U) / scale)
    share = np.bincount(np.argmin(cic, axis=0), minlength=4) / KEY_REPLICATES
    error = np.sqrt(share * (1 - share) * (1 / REPLICATES + 1 / KEY_REPLICATES))
    return Near(share, 4.5 * error + 0.015)  # a rare choice is not normal


def efficiencies(k, truth):
    """With the true alpha in the wrong structure too, and room for a simulated design."""
    both = [variances(k, truth, fitted) for fitted in (True, False)]
    return Either(*(Near(v[:, 3:] / v[:, :3], 0.015) for v in both))


@scheme.value(
    "e",
    1,
    "The efficiencies, as ratios of variances, when the truth is exchangeable. Rows and columns "
    "are as in (d), without the last column.",
    model='exact["exchangeable"].unstack().loc[TERMS, STRUCTURES[:3]]',
    form=(3, 3),
)
def efficiencies_exchangeable(k):
    return efficiencies(k, "exchangeable")


@scheme.value(
    "e",
    1,
    "The same when the truth is AR(1).",
    model='exact["ar1"].unstack().loc[TERMS, STRUCTURES[:3]]',
    form=(3, 3),
)
def efficiencies_ar1(k):
    return efficiencies(k, "ar1")
