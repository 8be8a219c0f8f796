import numpy as np
from scipy import optimize, stats

import depdata as dd
from depdata.teaching.assignments import read_answer
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(read_by_hand=["Treating the tipping point as an estimate"])
POOLED, TIPS = ["estimate", "se", "lower", "upper"], ["benefit vanishes", "interval shows benefit"]
KEY_DRAWS = 6000
B_OVER_K = {
    "heading": "Dividing $B$ by $K$",
    "says": "Dividing the variance between data sets by K",
}


@scheme.vary
def some_patients(rng):
    return Variant(
        statement={"all 100 patients": "all 85 patients in your sample"},
        note="The whole trial had 100 patients.",
    ) | sampled(rng, 'dd.load("btheb")', "id", 0.85, within="treatment")


@scheme.lesson
def a_benefit_is_estimated_but_not_shown(k):
    some_never_returned = np.isnan(k.arrays[1][:, 0]).any()  # or the weights have no estimate
    return some_never_returned and -3.3 < k.unweighted_estimates[1] < -0.7  # its SE is over 2


@scheme.step
def arrays(k):
    rows = k.btheb.sort_values(["id", "month"])
    base = np.c_[np.ones(len(rows)), rows["treatment"] == "BtheB", rows["bdi_pre"]][::4]
    return base, rows["bdi"].to_numpy().reshape(-1, 4)


def regressions(base, scores):
    """For each visit: who was seen, the coefficients, S, d and inv(X'X)."""
    for j, y in enumerate(scores.T):
        seen = ~np.isnan(y)
        X = np.c_[base, scores[:, :j]][seen]
        beta, (S,), *_ = np.linalg.lstsq(X, y[seen])
        yield seen, beta, S, len(X) - X.shape[1], np.linalg.inv(X.T @ X)


def complete(base, scores, method="proper", shift=0):
    """Month 8 in many completed data sets, or in one that has no noise ("mean")."""
    rng, draws, filled = np.random.default_rng(len(base)), 1 if method == "mean" else KEY_DRAWS, []
    for y, (seen, beta, S, d, inverse) in zip(scores.T, regressions(base, scores), strict=True):
        divisor = {
            "proper": rng.chisquare(d, (draws, 1)),
            "fixed": d,
            "ML": seen.sum(),
            "mean": np.inf,
        }
        sigma, p = np.sqrt(S / divisor[method]), base.shape[1]
        noise = rng.normal(size=(draws, len(beta))) @ np.linalg.cholesky(inverse).T
        beta = beta + sigma * noise * (method == "proper")
        mean = beta[:, :p] @ base.T + sum(beta[:, [p + j]] * f for j, f in enumerate(filled))
        filled.append(np.where(seen, y, mean + shift + sigma * rng.normal(size=mean.shape)))
    return filled[-1]


def analyse(k, final):
    base = k.arrays[0]
    solver = np.linalg.pinv(base)
    beta = final @ solver.T
    scale = ((final - beta @ base.T) ** 2).sum(axis=1) / (len(base) - 3)
    return beta[:, 1], scale * (solver[1] @ solver[1]), len(base) - 3


def rubin(estimates, variances, d0, divided=False):
    K, mean, B = estimates.shape[-1], estimates.mean(axis=-1), estimates.var(axis=-1, ddof=1)
    between, W = B / K + (0 if divided else B), variances.mean(axis=-1)
    gamma, se = between / (W + between), np.sqrt(W + between)
    half = se * stats.t.ppf(
        0.975, 1 / (gamma**2 / (K - 1) + (d0 + 3) / (d0 + 1) / d0 / (1 - gamma))
    )
    found = dict(zip(POOLED, [mean, se, mean - half, mean + half], strict=True))
    return found | {"gamma": gamma, "mcse": np.sqrt(B / K), "single": np.sqrt(W)}


def noisy(k, *wanted, divided=False):
    """For each pair of data sets and a result, what K of them give, within Monte Carlo error."""
    picks, runs = np.random.default_rng(2).integers(KEY_DRAWS, size=(400, k.K)), []
    for final, name in wanted:
        estimates, variances, d0 = analyse(k, final)
        runs.append(rubin(estimates[picks], variances[picks], d0, divided)[name])
    return Near(np.mean(runs, axis=1), 4.5 * np.std(runs, axis=1) * np.sqrt(1 + k.K / KEY_DRAWS))


@scheme.step
def proper(k):
    return complete(*k.arrays)


@scheme.function(
    "a",
    4,
    "It must work for any trial laid out like this one, and leave its arguments unchanged.",
    call="impute(np.random.default_rng(1), np.c_[np.ones(len(btheb)), btheb.treatment == 'BtheB', "
    "btheb.bdi_pre][::4], np.array(btheb.bdi).reshape(-1, 4))",
    form=(None, 4),
)
def impute(k, f):
    """Given the scores before it, a proper draw has the t distribution of a prediction interval."""
    rng, draws = np.random.default_rng(3), 2000
    base = np.c_[np.ones(15), np.arange(15) % 2, rng.normal(20, 5, 15)]
    base[-2:] = [1, 1, 35]  # twins far from the rest, whose errors in beta are large and shared
    scores = base[:, 2:] + rng.normal(0, 4, (15, 4)).cumsum(axis=1)
    scores[np.arange(15)[:, None] >= [13, 12, 10, 9]] = np.nan
    given = scores.copy()
    filled = np.array([np.array(f(rng, base, given)) for _ in range(draws)])
    assert np.array_equal(given, scores, equal_nan=True) and filled.shape == (draws, 15, 4)
    assert np.isfinite(filled).all()
    shares = np.array([0.025, 0.225, 0.25, 0.25, 0.225, 0.025])
    for j, (seen, beta, S, d, inverse) in enumerate(regressions(base, scores)):
        assert np.allclose(filled[:, seen, j], scores[seen, j])
        X = np.concatenate([np.tile(base, (draws, 1, 1)), filled[..., :j]], axis=2)[:, ~seen]
        errors = (filled[:, ~seen, j] - X @ beta) / np.sqrt(S / d)
        ratios = list((errors / np.sqrt(1 + (X @ inverse * X).sum(axis=2))).T)
        ratios += [(errors[:, -1] - errors[:, -2]) / np.sqrt(2)] * (j == 0)
        for t in ratios:
            counts = np.bincount(np.digitize(t, stats.t.ppf(shares.cumsum()[:-1], d)), minlength=6)
            assert stats.chisquare(counts, draws * shares).pvalue > 1e-7


@scheme.function(
    "b",
    2,
    "It takes arrays of any length K, and returns the labels in the skeleton, with any others.",
    call="pool(np.array([4.0, 5.0, 7.0]), np.array([2.0, 3.0, 2.0]), 50)",
    form=POOLED,
)
def pool(k, f):
    rng = np.random.default_rng(4)
    for K, d0 in [(3, 97), (5, 8), (1000, 30)]:
        given = rng.normal(1, 2, K), rng.uniform(1, 5, K), d0
        right = read_answer(rubin(*given), POOLED)
        assert np.allclose(read_answer(f(*given), POOLED), right, atol=0.006)


pool.mistake(wrong=lambda k: lambda *given: rubin(*given, divided=True), **B_OVER_K)


def from_draws(part, asks, model, form):
    return scheme.value(part, 1, asks, model=model, form=form, slow=True)


@from_draws("b", "Therapy minus usual care, and its standard error.", "pooled", POOLED[:2])
def pooled_effect(k):
    return noisy(k, (k.proper, "estimate"), (k.proper, "se"))


def averaged_data(k):
    estimate, variance, _ = analyse(k, k.proper.mean(axis=0, keepdims=True))
    return Near([estimate[0], np.sqrt(variance[0])], k["pooled_effect"].within)


pooled_effect.mistake("Averaging the imputations, and analysing the average", averaged_data)
pooled_effect.mistake(
    wrong=lambda k: noisy(k, (k.proper, "estimate"), (k.proper, "se"), divided=True), **B_OVER_K
)


@from_draws(
    "b", "The share gamma, and the estimate's Monte Carlo error.", "pooled", ["gamma", "mcse"]
)
def imputation_noise(k):
    return noisy(k, (k.proper, "gamma"), (k.proper, "mcse"))


@from_draws(
    "c",
    "Each shortcut's standard error. For the first, average it over the 1,000 data sets of (b).",
    'list(shortcuts.loc["se"].iloc[[2, 1]])',
    ["single data set", "parameters not drawn"],
)
def shortcut_errors(k):
    finals = [complete(*k.arrays, method) for method in ("fixed", "ML")]
    found = [noisy(k, (k.proper, "single"), (final, "se")) for final in finals]
    return Either(*(Near(f.value, f.within + 0.01) for f in found))  # averaging SEs or variances


@scheme.value(
    "d",
    1,
    "Therapy minus usual care at month 8. In the MMRM, both predictors interact with the month.",
    model='list(methods.loc[["Completers", "MMRM"], "estimate"])',
    form=["completers", "MMRM"],
)
def unweighted_estimates(k):
    return Near([regression(k, 1.0), analyse(k, complete(*k.arrays, "mean"))[0].item()], 0.005)


def regression(k, weight):
    base, scores = k.arrays
    weighted = base.T * weight * ~np.isnan(scores[:, -1])
    return np.linalg.solve(weighted @ base, weighted @ np.nan_to_num(scores[:, -1]))[1]


@scheme.value(
    "d",
    1,
    "The same from the weighted regression, with the month as a factor in the model for returning.",
    model='methods.loc["Weighted", "estimate"]',
)
def weighted_estimate(k):
    base, scores = k.arrays
    rows = k.btheb.sort_values(["id", "month"]).assign(
        seen=1 * ~np.isnan(scores).ravel(), last=np.c_[base[:, 2], scores[:, :-1]].ravel()
    )
    fit = dd.gee("seen ~ C(month) + treatment * last", rows, cluster="id", family="binomial")
    staying = fit.fitted().fillna(1).to_numpy().reshape(-1, 4).prod(axis=1)
    return Near(regression(k, 1 / staying), 0.005)


@from_draws(
    "d",
    "The same from 1,000 imputations by each model. Take the root of the baseline too when "
    "imputing. Keep a negative root while you impute, and replace it by zero before squaring.",
    'list(methods.loc[["Imputed by arm", "Imputed square roots"], "estimate"])',
    ["by arm", "square roots"],
)
def other_imputations(k):
    (base, scores), by_arm = k.arrays, np.empty_like(k.proper)
    for arm in (base[:, 1] == 0, base[:, 1] == 1):
        by_arm[:, arm] = complete(base[arm][:, [0, 2]], scores[arm])
    roots = complete(np.sqrt(base), np.sqrt(scores)).clip(0) ** 2
    return noisy(k, (by_arm, "estimate"), (roots, "estimate"))


def per_unit(k, shift):
    return complete(*k.arrays, "mean", shift) - complete(*k.arrays, "mean")


def tipping(k, shift):
    """Where each result is nearest to zero, and its Monte Carlo error over its slope there."""
    step, found = per_unit(k, shift), []
    for name in ("estimate", "upper"):

        def result(delta, name=name):
            return rubin(*analyse(k, k.proper + delta * step))[name]

        search = {"bounds": (-30, 30), "options": {"xatol": 0.005}}
        delta = optimize.minimize_scalar(lambda d: result(d) ** 2, **search).x
        slope = abs(result(delta + 0.5) - result(delta - 0.5))
        found.append([delta, noisy(k, (k.proper + delta * step, name)).within[0] / slope + 0.05])
    return Near(*np.transpose(found))


@from_draws(
    "e", "The two values of delta, to one decimal place or better.", 'list(tipping["delta"])', TIPS
)
def tipping_deltas(k):
    return tipping(k, k.arrays[0][:, 1])


tipping_deltas.mistake("Shifting both arms", lambda k: Near(tipping(k, 1).value, 1))


@from_draws(
    "e",
    "The mean change that each makes to the therapy arm's missing scores at month 8.",
    "list(tipping.iloc[:, 1])",
    TIPS,
)
def leavers_shifts(k):
    (base, scores), deltas = k.arrays, k["tipping_deltas"]
    carried = per_unit(k, base[:, 1])[0, (base[:, 1] == 1) & np.isnan(scores[:, -1])].mean()
    return Near(carried * deltas.value, carried * deltas.within)
