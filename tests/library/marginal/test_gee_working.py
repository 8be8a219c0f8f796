"""A working correlation is always valid, and is geepack's wherever that is safe."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import depdata as dd
from depdata.marginal import estimating
from tools.validate import dense, working


def clustered(sizes, effects, noise):
    rng, ids = np.random.default_rng(1), np.repeat(range(len(sizes)), sizes)
    data = pd.DataFrame({"id": ids, "x": rng.normal(size=len(ids))})
    errors = pd.Series(noise * rng.normal(size=len(ids)))
    errors -= errors.groupby(ids).transform("mean")
    return data.assign(t=data.groupby("id").cumcount(), y=np.array(effects)[ids] + errors)


def renamed(name, *columns):
    data = dd.load(name)
    return pd.DataFrame(
        {"y": data[columns[0]], "t": data[columns[1]], "x": data[columns[1]]}
    ).assign(id=data[columns[2]].cat.codes)


def spread_by_size(noise):
    return clustered([8] * 4 + [2] * 30, [4, -4, 3, -3] + [0] * 30, noise)


UNSAFE = {
    "too negative": (
        lambda: clustered([60] + [5] * 30, [0] * 31, 1),
        "exchangeable",
        "raised to 0",
    ),
    "past one": (lambda: spread_by_size(1.2), "exchangeable", "their own mean square"),
    "far past one": (lambda: spread_by_size(0.1), "exchangeable", "capped at 0.95"),
    "ar1 at one": (lambda: spread_by_size(0.1), "ar1", "capped at 0.95"),
    "ar1 at minus one": (
        lambda: spread_by_size(0.1).assign(y=lambda d: d["y"] * (-1) ** d["t"]),
        "ar1",
        "raised to -0.95",
    ),
    "sleepstudy": (
        lambda: renamed("sleepstudy", "Reaction", "Days", "Subject"),
        "unstructured",
        "own scale",
    ),
    "dietox, with missed visits": (
        lambda: renamed("dietox", "Weight", "Time", "Pig").sample(frac=0.7, random_state=1),
        "unstructured",
        "own scale",
    ),
}


def fit(data, correlation, **options):
    return dd.gee("y ~ x", data, cluster="id", time="t", correlation=correlation, **options)


@pytest.mark.parametrize("case", UNSAFE)
def test_the_substitute_is_valid_reported_and_the_one_used(case):
    make, correlation, how = UNSAFE[case]
    data = make()
    result = fit(data, correlation)
    assert how in result.alpha_note and result.alpha_note in repr(result)
    X = np.column_stack([np.ones(len(data)), data["x"]])
    arrays = (data[name].to_numpy() for name in ("y", "id", "t"))
    options = {"family": "gaussian", "correlation": correlation}
    clusters = dense.gee_clusters(result, X, *arrays, options)
    assert min(np.linalg.eigvalsh(c.V / result.scale)[0] for c in clusters) > 0.02
    assert dense.distance_to_root(clusters) < 1e-6

    moved = data.sample(frac=1, random_state=2).eval("y = 1000 * y + 5").eval("x = x / 10")
    other = fit(moved.assign(w=7.0), correlation, weights="w")
    assert_allclose(other.alpha, result.alpha, atol=1e-8)
    assert other.coef["x"] == approx(1e4 * result.coef["x"])
    assert other.se["x"] == approx(1e4 * result.se["x"])


def test_the_unstructured_substitute_is_a_shrunken_correlation_of_residuals():
    data = renamed("sleepstudy", "Reaction", "Days", "Subject")
    data["r"] = fit(data, "independence").residuals()
    r = data.pivot(index="id", columns="t", values="r").to_numpy()
    r = r / np.linalg.norm(r, axis=0)
    expected = (r.T @ r)[np.triu_indices(10, 1)] * 18 / (18 + 4 * 10)
    assert_allclose(fit(data, "unstructured").alpha, expected)


@pytest.mark.parametrize(("effect", "noise", "alpha"), [(0.3, 1, -0.7), (10, 0.5, 0.998)])
def test_a_strong_but_safe_correlation_is_kept(effect, noise, alpha):
    data = clustered([2] * 200, [effect, -effect] * 100, noise)
    result = fit(data, "exchangeable")
    r = result.residuals().to_numpy()
    assert result.alpha_note is None
    assert result.alpha == approx(np.mean(r[::2] * r[1::2]) / np.mean(r**2))
    assert 1 - abs(result.alpha) == approx(1 - abs(alpha), rel=0.4)


def test_a_fit_that_cannot_converge_is_weakened_until_it_does(small, monkeypatch):
    solve, tried = estimating.solve, []

    def only_at_zero(design, structure, theta, family, max_iter, tol, held=None):
        if held:
            tried.append(held.value)
        if structure.name == "independence" or (held and held.value == 0):
            return solve(design, structure, theta, family, max_iter, tol, held)
        return None

    monkeypatch.setattr(estimating, "solve", only_at_zero)
    result = dd.gee("y ~ x", small, cluster="id", correlation="exchangeable")
    assert tried == [tried[0], tried[0] / 2, 0] and result.alpha == 0
    assert "did not settle, so it was set to 0" in repr(result)
    assert_allclose(result.summary(), dd.gee("y ~ x", small, cluster="id").summary(), atol=1e-9)


@pytest.mark.parametrize("correlation", ["exchangeable", "unstructured"])
def test_hard_designs_are_fitted_and_covered(correlation):
    study = working.study(correlation, 40, seed=1)
    assert not study["refused"].any() and study["substituted"].mean() > 0.1
    assert study[["arm", "x"]].mean().between(0.92, 0.98).all()  # 95%, within three errors
