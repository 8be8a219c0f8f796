import numpy as np
from scipy.special import expit, ndtr

import depdata as dd
from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(read_by_hand=["Reporting the version with the smallest P-value"])
EYE = np.eye(5)


@scheme.vary
def some_children(rng):
    whole = Variant(note="The whole trial had fifty children, and you have forty.")
    return sampled(rng, 'dd.load("bacteria")', "ID", 0.8, within="ap") | whole


@scheme.lesson
def inconclusive_and_the_sandwich_too_small(k):
    negatives = np.bincount(2 * k.visit + k.tests["treated"], 1 - k.y).reshape(5, 2)
    if negatives.sum(axis=1).min() < 3 or not negatives[1:].all():
        return False  # some refit would have an infinite log odds
    (estimate, se), R = k.own_estimate, k.solved[2]
    if not (-2.1 < estimate / se < -0.5 and np.linalg.eigvalsh(R).min() > 0.25):
        return False
    unstructured, independence = k.jackknife_errors
    _, plain = drug(fit(*k.arrays, inverse=no_correlation))
    return unstructured / se > independence / plain > 1 and abs(k.with_bug[0] - estimate) > 0.03


def correlations(r, seen, kept, *, count_all=False):
    """Phi and R for each row of `kept`, which says which children to use."""
    r, seen = r * kept[..., None], seen * kept[..., None]
    phi = (r**2).sum(axis=(1, 2)) / seen.sum(axis=(1, 2))
    pairs = kept.shape[1] if count_all else seen.mT @ seen
    return phi, np.where(EYE, 1, r.mT @ r / pairs / phi[:, None, None])


def attended(R, seen):
    """Each pattern's inverse of R_i. A missed visit gets a row of the identity, and no data."""
    return np.linalg.inv(np.where(seen[:, :, None] * seen[:, None], R, EYE))


def corner(R, seen):
    place = np.maximum(seen.cumsum(axis=1).astype(int) - 1, 0)
    return attended(R[:, 0, place[:, :, None], place[:, None]], seen)


def inverted_first(R, seen):
    return np.linalg.inv(R).repeat(len(seen), axis=1)


def no_correlation(R, seen):
    return np.broadcast_to(EYE, (len(R), len(seen), 5, 5))


def by_child(values, child, visit):
    table = np.zeros((child.max() + 1, 5, *np.shape(values)[1:]))
    table[child, visit] = values
    return table


def refits(X, y, child, visit, kept, beta, inverse, tolerance):
    """One GEE for each row of `kept`, all at once, so that a class's jackknives are quick."""
    X, y, seen = (by_child(values, child, visit) for values in (X, y, np.ones(len(y))))
    patterns, pattern = np.unique(seen, axis=0, return_inverse=True)
    beta = np.tile(beta, (len(kept), 1))
    for _ in range(round(-5 * np.log10(tolerance))):  # five steps for each digit
        mu = expit(np.moveaxis(X @ beta.T, 2, 0))
        sd = np.sqrt(mu * (1 - mu))
        r, Z = seen * (y - mu) / sd, (sd * kept[..., None])[..., None] * X
        R = correlations(r, seen, kept)[1]
        weights = inverse(R[:, None], patterns)[:, pattern] @ Z
        U = (r[:, :, None] @ weights)[:, :, 0]
        stacked = (len(kept), -1, X.shape[2])
        bread = np.linalg.inv(weights.reshape(stacked).mT @ Z.reshape(stacked))
        step = (bread @ U.sum(axis=1)[..., None])[..., 0]
        beta += np.clip(step, -2, 2)
        if np.abs(step).max() < tolerance:
            return beta, bread @ U.mT @ U @ bread, R
    return beta * np.nan, bread * np.nan, R  # a student's solver might fail, so draw again


def fit(X, y, child, visit, inverse=attended):
    data, everyone = (X, y, child, visit), np.ones((1, child.max() + 1))
    start = refits(*data, everyone, np.zeros(X.shape[1]), no_correlation, 0.01)[0][0]
    return [part[0] for part in refits(*data, everyone, start, inverse, 1e-7)]


def drug(result):
    return [result[0][-1], np.sqrt(result[1][-1, -1])]


def with_gaps():
    """Another trial, in which a fifth of the tests are missed."""
    rng = np.random.default_rng(1)
    child, visit = np.nonzero(rng.random((90, 5)) < 0.8)
    X = np.c_[np.ones(len(child)), EYE[visit, 1:], rng.normal(size=len(child))]
    y = rng.binomial(1, expit(0.5 + 0.5 * X[:, -1] + rng.normal(0, 1.5, 90)[child]))
    return X, y, child, visit


def one_correlation(r, child, visit, **options):
    table, seen = by_child(r, child, visit), by_child(np.ones(len(r)), child, visit)
    phi, R = correlations(table[None], seen, np.ones((1, len(seen))), **options)
    return phi[0], R[0]


@scheme.step
def arrays(k):
    return np.c_[EYE[k.visit], k.tests["treated"]], k.y, k.child, k.visit


@scheme.step
def solved(k):
    return fit(*k.arrays)


@scheme.step
def by_library(k):
    options = {"cluster": "ID", "family": "binomial", "time": "week", "correlation": "unstructured"}
    return dd.gee("found ~ C(week) + treated", k.tests, **options)


@scheme.value(
    "a",
    1,
    "The three counts of children.",
    model='[(pattern == name).sum() for name in ("complete", "left early", "returned")]',
    form=["complete", "left_early", "returned"],
)
def attendance(k):
    tests, last = np.bincount(k.child), k.tests.groupby(k.child)["week"].max()
    returned = (np.searchsorted(k.weeks, last) >= tests).sum()
    return [(tests == 5).sum(), (tests < 5).sum() - returned, returned]


@scheme.function(
    "b",
    2,
    "It is tried on other children, with the same five visits.",
    call="estimate_correlation(y - 0.8, child, visit)[1]",
    form=(5, 5),
)
def estimate_correlation(k, f):
    _, y, child, visit = with_gaps()
    r = (y - 0.4) * (1 + visit / 4)
    for found, value in zip(f(r, child, visit), one_correlation(r, child, visit), strict=True):
        assert np.allclose(found, value)


estimate_correlation.mistake(
    "Dividing every sum of products by",
    lambda k: lambda *data: one_correlation(*data, count_all=True),
    says="Dividing every sum of products by the number of all the children",
)


@scheme.function(
    "c",
    4,
    "It is tried on other data with five visits, and must do all that its docstring says.",
    call='logistic_gee(np.c_[np.eye(5)[visit], tests["treated"]], y, child, visit)[1]',
    form=(6, 6),
)
def logistic_gee(k, f):
    data = with_gaps()
    order = np.random.default_rng(2).permutation(len(data[1]))
    for found, value in zip(f(*(part[order] for part in data)), fit(*data), strict=True):
        assert np.allclose(found, value, rtol=0, atol=1e-5)

    # Each child has two tests. Those at the first two visits mostly disagree, and all others agree,
    # so every R_i is positive definite and R is not.
    pairs = np.transpose(np.triu_indices(5, 1))
    y = np.tile([[1, 1]] * 10 + [[0, 0]] * 8 + [[0, 1], [1, 0]], (len(pairs), 1))
    y[:20, 1] = 1 - y[:20, 1]
    child, visit = np.arange(y.size) // 2, pairs.repeat(20, axis=0).ravel()
    try:
        f(np.c_[np.ones(y.size), EYE[visit, 1:], child % 2], y.ravel(), child, visit)
    except ValueError:
        return
    raise AssertionError("The working correlation was not positive definite.")


@scheme.value(
    "c",
    1,
    "The coefficient of `treated` and its standard error, from your function.",
    model="[beta[-1], se[-1]]",
    form=["estimate", "se"],
)
def own_estimate(k):
    return drug(k.solved)


logistic_gee.mistake(
    "Inverting before selecting", lambda k: lambda *data: fit(*data, inverse=inverted_first)
)
own_estimate.mistake(
    "Comparing with the library's default errors",
    lambda k: [k.by_library.coef["treated"], k.by_library.se["treated"]],
)


@scheme.value(
    "d",
    1,
    "With the bug: the coefficient of `treated`, and its two-sided P-value from the normal "
    "distribution. Leave `estimate_correlation` as it is.",
    model='versions.loc["with the bug"]',
    form=["estimate", "p_value"],
)
def with_bug(k):
    estimate, se = drug(fit(*k.arrays, inverse=corner))
    return Near([estimate, 2 * ndtr(-abs(estimate / se))], 0.001)


@scheme.value(
    "e",
    1,
    "The two jackknife standard errors.",
    model='errors["jackknife"]',
    form=["unstructured", "independence"],
)
def jackknife_errors(k):
    kept = 1 - np.eye(k.child.max() + 1)
    fits = [refits(*k.arrays, kept, k.solved[0], way, 1e-3) for way in (attended, no_correlation)]
    return [np.sqrt(len(kept) - 1) * beta[:, -1].std() for beta, _, _ in fits]


@scheme.value(
    "f",
    1,
    "The drug's odds ratio and 95% interval, with separate weeks and the unstructured correlation.",
    model='ratios.loc["weeks", "unstructured"]',
    form=["estimate", "lower", "upper"],
    slow=True,
)
def odds_ratio(k):
    return k.by_library.summary(exponentiate=True).loc["treated", ["estimate", "lower", "upper"]]
