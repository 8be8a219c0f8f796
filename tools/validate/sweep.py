"""Fit awkward but valid simulated problems, and check each answer by an independent route."""

import argparse
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import depdata as dd

from . import dense

FAMILIES = [
    ("gaussian", None),
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("poisson", None),
    ("negbin", None),
]
# What a refusal means, by a phrase in its message.
REFUSALS = {
    "SD grows past": "SD grows without limit",
    "did not converge": "did not converge",
    "separation": "no finite estimate",
    "rests on a single cluster": "rests on one cluster",
}


@dataclass
class Problem:
    data: pd.DataFrame
    family: str
    link: str | None
    model: str  # a working correlation, "intercept" or "slope"
    beta: Any
    root: Any


def make_problem(rng: np.random.Generator) -> Problem:
    family, link = FAMILIES[rng.integers(len(FAMILIES))]
    models = ["independence", "exchangeable", "ar1", "unstructured", "intercept", "slope"]
    model = str(rng.choice(models, p=[0.1, 0.15, 0.15, 0.1, 0.35, 0.15]))
    m = rng.choice([10, 25, 60]) if model != "unstructured" else 100
    sizes = [
        np.full(m, rng.integers(3, 9)),
        np.where(np.arange(m) % 3, 1, 6),  # mostly singletons
        np.where(np.arange(m), rng.integers(1, 6, m), 120),  # one giant
        np.ceil(rng.lognormal(1.2, 0.8, m)).astype(int),
    ][rng.integers(4)]
    sizes = np.minimum(sizes, 4) if model == "unstructured" else sizes
    ids = np.repeat(np.arange(m), sizes)
    data = pd.DataFrame({"id": ids, "x": rng.normal(size=len(ids)), "arm": ids % 2})
    data["time"] = data.groupby("id").cumcount()

    sd, rho = rng.choice([0, 0.1, 0.5, 1, 2, 3, 5]), rng.choice([-0.99, -0.5, 0, 0.5, 0.99])
    root = sd * np.array([[1, 0], [rho / 2, np.sqrt(1 - rho**2) / 2]])
    root = root if model == "slope" else root[:1, :1]
    level = {"binomial": [0, -1.5, -3], "gaussian": [0, 1e4]}.get(family, [-2.5, 1, 8])
    beta = np.array([rng.choice(level) / (1.7 if link == "probit" else 1), 0.5, -0.5])
    X = np.column_stack([np.ones(len(ids)), data["x"], data["arm"]])
    u = rng.normal(size=(m, len(root))) @ root.T
    eta = X @ beta + (X[:, : len(root)] * u[ids]).sum(axis=1)
    mu = dense.mean_function(family, link, eta)[0]
    if family == "gaussian":
        data["y"] = rng.normal(mu)
    elif family == "binomial":
        data["y"] = rng.binomial(1, mu)
    else:
        spread = rng.gamma(2, 1 / 2, len(mu)) if family == "negbin" else 1
        data["y"] = rng.poisson(np.minimum(mu * spread, 1e9))
    return Problem(data.sample(frac=1, random_state=rng), family, link, model, beta, root)


def _arrays(problem: Problem) -> tuple[Any, Any, Any]:
    data = problem.data
    X = np.column_stack([np.ones(len(data)), data["x"], data["arm"]])
    return X, data["y"].to_numpy(dtype=float), data["id"].to_numpy()


def _gee_is_solved(problem: Problem) -> bool:
    """The equation holds at the reported alpha, whose Cholesky factors show that it is valid."""
    options: Any = {"family": problem.family, "link": problem.link, "correlation": problem.model}
    fit = dd.gee("y ~ x + arm", problem.data, cluster="id", time="time", **options)
    clusters = dense.gee_clusters(fit, *_arrays(problem), problem.data["time"].to_numpy(), options)
    finite = np.isfinite(fit.summary().to_numpy()).all()
    return bool(finite and dense.distance_to_root(clusters) < 5e-3)


def _glmm_is_maximal(problem: Problem) -> bool:
    """No neighbour of the estimates is more likely, nor is the truth, nor the model without u."""
    formula = f"y ~ x + arm + ({'1 + x' if problem.model == 'slope' else '1'} | id)"
    fit = dd.glmm(formula, problem.data, family=problem.family, link=problem.link, reml=False)
    (X, y, ids), q = _arrays(problem), len(problem.root)

    def loglik(beta: Any, root: Any, dispersion: Any) -> float:
        if problem.family == "gaussian":
            return dense.gaussian_loglik(y, X @ beta, X[:, :q] @ root, ids, dispersion)
        density = partial(dense.log_density, problem.family, problem.link, y, shape=dispersion)
        return dense.integrated_loglik(density, X @ beta, X[:, :q] @ root, ids)

    sd = fit.re_sd.to_numpy()
    values, vectors = np.linalg.eigh(fit.re_corr.to_numpy() * np.outer(sd, sd))
    beta, root, dispersion = (
        fit.coef.to_numpy(),
        vectors * np.abs(values) ** 0.5,
        fit.sigma or fit.shape,
    )
    rivals: list[Any] = [
        (problem.beta, problem.root, {"gaussian": 1, "negbin": 2}.get(problem.family))
    ]
    rivals.append((beta, 0 * root, dispersion))
    for sign in (1, -1):
        steps = 0.1 * sign * np.linalg.cholesky(fit.cov).T
        rivals += [(beta + step, root, dispersion) for step in steps]
        nudges = sign * 0.02 * (0.2 + sd.max()) * np.eye(q * q).reshape(-1, q, q)
        rivals += [(beta, root + nudge, dispersion) for nudge in nudges]
        if dispersion:
            rivals.append((beta, root, min(dispersion, 1e3 * max(y.mean(), 10)) * 1.03**sign))
    own = loglik(beta, root, dispersion)
    tables = [fit.summary(), fit.marginal_coef(), fit.predict(kind="conditional")]
    return bool(
        all(np.isfinite(table.to_numpy()).all() for table in tables)
        and abs(own - fit.loglik) < 0.05
        and max(loglik(*rival) for rival in rivals) < own + 0.005
    )


def _has_no_finite_estimate(problem: Problem) -> bool:
    """Whether no cluster's outcomes vary, or a GLM's coefficients grow as a ridge is taken away."""
    X, y, ids = _arrays(problem)
    binary = problem.family == "binomial"
    unanimous = (pd.Series(y).groupby(ids).nunique() == 1).all()
    if binary and unanimous and problem.model in ("intercept", "slope"):
        return True
    beta, sizes = np.zeros(3), []
    for ridge in (1, 1e-3, 1e-6, 1e-9):
        for _ in range(60):
            mu, weight = dense.mean_function("binomial" if binary else "poisson", None, X @ beta)
            step = np.linalg.solve(
                X.T * weight @ X + ridge * np.eye(3), X.T @ (y - mu) - ridge * beta
            )
            beta = beta + step / max(np.abs(step).max() / 5, 1)
        sizes.append(np.linalg.norm(beta))
    return bool(sizes[-1] > sizes[-2] + 2)


def one_problem(rng: np.random.Generator) -> dict[str, str]:
    problem = make_problem(rng)
    is_mixed = problem.model in ("intercept", "slope")
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            outcome = (
                "fitted" if (_glmm_is_maximal if is_mixed else _gee_is_solved)(problem) else "WRONG"
            )
        except Exception as error:
            known = [name for phrase, name in REFUSALS.items() if phrase in str(error)]
            outcome = known[0] if known else f"CRASH {error!r}"
    if outcome == "no finite estimate" and not _has_no_finite_estimate(problem):
        outcome = "WRONG refusal"
    return {"model": problem.model, "family": problem.family, "outcome": outcome}


def sweep(n_problems: int, seed: int, n_jobs: int = 1) -> pd.DataFrame:
    return dd.run_study(one_problem, n_problems, seed=seed, n_jobs=n_jobs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    results = sweep(arguments.problems, arguments.seed, n_jobs=-1)
    print(pd.crosstab(results["outcome"], results["model"], margins=True).to_string())
    failed = results[results["outcome"].str.match("WRONG|CRASH")]
    raise SystemExit(failed.to_string() if len(failed) else 0)
