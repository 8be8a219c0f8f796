"""Slow, literal versions of the estimators, sharing no code with the library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, special, stats

Array = Any


def mean_function(family: str, link: str | None, eta: Array) -> tuple[Array, Array]:
    """The mean and its derivative."""
    if family == "gaussian":
        return eta, np.ones_like(eta)
    if link == "probit":
        return stats.norm.cdf(eta), stats.norm.pdf(eta)
    if family == "binomial":
        return special.expit(eta), special.expit(eta) * special.expit(-eta)
    return np.exp(eta), np.exp(eta)


@dataclass
class Cluster:
    D: Array
    V: Array
    residual: Array
    pearson: Array
    time: Array


def gee_clusters(
    fit: Any, X: Array, y: Array, ids: Array, time: Array, options: dict[str, Any]
) -> list[Cluster]:
    """D_i, V_i and the residuals at a GEE's estimates, one cluster at a time."""
    family, correlation = options["family"], options["correlation"]
    eta = X @ fit.coef.to_numpy()
    mu, slope = mean_function(family, options.get("link"), eta)
    variance = {
        "gaussian": np.ones_like(mu),
        "binomial": mu * mean_function("binomial", options.get("link"), -eta)[0],
        "poisson": mu,
        "negbin": mu + mu**2 / (fit.shape or 1),
    }[family]
    variance = np.maximum(variance, 1e-300)
    clusters = []
    for rows in (np.flatnonzero(ids == i) for i in np.unique(ids)):
        t, sd = time[rows], np.sqrt(variance[rows])
        if correlation == "unstructured":
            R = np.array([[fit.alpha.get((min(a, b), max(a, b)), 1) for a in t] for b in t])
        elif correlation == "ar1":
            R = fit.alpha ** np.abs(t[:, None] - t)
        else:
            R = np.where(np.eye(len(t)), 1, fit.alpha)
        V, residual = fit.scale * np.outer(sd, sd) * R, (y - mu)[rows]
        clusters.append(Cluster(slope[rows, None] * X[rows], V, residual, residual / sd, t))
    return clusters


def whitened(cluster: Cluster) -> tuple[Array, Array]:
    root = np.linalg.cholesky(cluster.V)
    both = linalg.solve_triangular(root, np.column_stack([cluster.D, cluster.residual]), lower=True)
    return both[:, :-1], both[:, -1]


def distance_to_root(clusters: list[Cluster]) -> float:
    """The length of one more scoring step, in model-based standard errors."""
    D, residual = (np.concatenate(part) for part in zip(*map(whitened, clusters), strict=True))
    return float(np.linalg.norm(np.linalg.qr(D).Q.T @ residual))


def log_density(family: str, link: str | None, y: Array, eta: Array, shape: float | None) -> Array:
    if family == "binomial":
        return (special.log_ndtr if link == "probit" else special.log_expit)((2 * y - 1) * eta)
    mu = np.exp(np.clip(eta, -300, 300))
    if shape is None or np.isinf(shape):
        return y * eta - mu - special.gammaln(y + 1)
    ways = special.gammaln(y + shape) - special.gammaln(shape) - special.gammaln(y + 1)
    return ways - shape * np.log1p(mu / shape) - y * np.log1p(shape / mu)


def gaussian_loglik(y: Array, mean: Array, ZL: Array, ids: Array, sigma: float) -> float:
    total = 0.0
    for rows in (ids == i for i in np.unique(ids)):
        root = np.linalg.cholesky(ZL[rows] @ ZL[rows].T + sigma**2 * np.eye(rows.sum()))
        z = linalg.solve_triangular(root, (y - mean)[rows], lower=True)
        total += stats.norm.logpdf(z).sum() - np.log(np.diag(root)).sum()
    return total


def integrated_loglik(
    density: Callable[[Array], Array], eta: Array, ZL: Array, ids: Array
) -> float:
    """Integrate over standard normal effects by the trapezoid rule, on a grid about each mode.

    `density` maps linear predictors (..., rows) to log densities; ids run from 0 to m - 1.
    """
    member, q = np.eye(ids.max() + 1)[ids], ZL.shape[1]

    def integrand(v: Array) -> Array:
        return density(eta + (v[..., ids, :] * ZL).sum(-1)) @ member - (v**2).sum(-1) / 2

    v, h = np.zeros((member.shape[1], q)), 1e-2
    lengths = 0.5 ** np.arange(16)[:, None, None]
    for _ in range(100):
        low, mid, high = density(eta + (v[ids] * ZL).sum(-1) + h * np.array([[-1], [0], [1]]))
        weight = np.maximum((2 * mid - low - high) / h**2, 0)
        curvature = np.einsum("ji,j,ja,jb->iab", member, weight, ZL, ZL) + np.eye(q)
        # For a Poisson count the weight is also the third derivative, which biases the difference.
        slope = (high - low) / (2 * h) + weight * h**2 / 6
        step = np.linalg.solve(curvature, (member.T @ (slope[:, None] * ZL) - v)[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        tries = np.concatenate([[v], v + lengths * step])
        values = integrand(tries)
        v = tries[values.argmax(axis=0), np.arange(len(v))]
        if (values.max(axis=0) - values[0]).max() < 1e-4:
            break
    t = np.linspace(-3.4, 3.4, 201 if q == 1 else 49)
    grid = np.stack(np.meshgrid(*[t] * q), axis=-1).reshape(-1, q)
    log_weights = np.log(2 * np.cosh(grid) * (t[1] - t[0]) / np.sqrt(2 * np.pi)).sum(axis=1)
    root = np.linalg.cholesky(np.linalg.inv(curvature))
    nodes = v + np.einsum("iab,kb->kia", root, 2 * np.sinh(grid))
    logs = special.logsumexp(integrand(nodes) + log_weights[:, None], axis=0)
    return float(logs.sum() + np.linalg.slogdet(root)[1].sum())
