"""The residual covariances of `gls`, V = sigma^2 R(theta), where theta may be any real vector.

Each is laid over the columns C = [X, y]. All that the likelihood needs of it is C' R^(-1) C,
log |R|, and the gradient in theta of log |R| + tr(G C' R^(-1) C) for a given matrix G.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import qr, solve_banded

from ..arrays import Array
from ..errors import ConvergenceError, listing
from ..glm import rows_by_cluster, times
from ..results.mixed import sds_and_correlations

Terms = tuple[Array, float, Callable[[Array], Array]]  # the three things above
SINGULAR = 1e-12  # a smaller share of a variance is lost in rounding
NEGLIGIBLE = 1e-4  # the search stops about this near to a correlation that it cannot reach
EM_SETTLED = 1e-3  # a relative change in R that is small enough for a start
EM_STEPS = 1_000  # enough for R to become singular if that is where the likelihood leads


class Structure(ABC):
    starts: Array  # a row for each theta that is worth trying
    information: Array  # rough, for each entry of theta
    causes: str  # why the likelihood might have no maximum

    @abstractmethod
    def terms(self, theta: Array) -> Terms:
        """Raises `LinAlgError` if R is singular."""

    @abstractmethod
    def matrix(self, theta: Array, occasions: pd.Index) -> Array:
        """R for a cluster seen on these occasions."""

    @abstractmethod
    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        """A normal error for each row, with covariance R."""

    @abstractmethod
    def reported(self, theta: Array) -> tuple[float | pd.Series, float | pd.Series]:
        """The SDs, as multiples of sigma, and alpha."""

    def components(self, theta: Array) -> tuple[Any, Any]:
        """The same without labels, which is quicker."""
        return self.reported(theta)

    def is_independence(self, theta: Array) -> bool:
        """Whether theta has run off towards R = I, where the likelihood is rightly flat."""
        return False

    def failure(self) -> ConvergenceError:
        return ConvergenceError(f"The likelihood has no single maximum: {self.causes}.")


def _require_regular(shares: Array | float) -> None:
    if not np.all(shares > SINGULAR):
        raise np.linalg.LinAlgError


class Independence(Structure):
    """R = I."""

    starts, information, causes = np.zeros((1, 0)), np.zeros(0), "the formula has too many terms"

    def __init__(self, C: Array) -> None:
        self.n, self.products = len(C), C.T @ C

    def terms(self, theta: Array) -> Terms:
        return self.products, 0.0, lambda G: np.zeros(0)

    def matrix(self, theta: Array, occasions: pd.Index) -> Array:
        return np.eye(len(occasions))

    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.normal(size=self.n)

    def reported(self, theta: Array) -> tuple[float, float]:
        return 1.0, 0.0


class Exchangeable(Structure):
    """R = I + tau 1 1'. In a cluster of n, the mean has the eigenvalue 1 + n tau, the rest 1.

    Theta is the log of that eigenvalue in the largest cluster, so tau can be negative.
    """

    causes = (
        "alpha runs to 1, or to its lower limit, or the formula leaves no variation between "
        "clusters. Check that the response varies both within and between clusters, remove terms "
        "that single clusters out, or use correlation='independence'"
    )

    def __init__(self, C: Array, cluster: Array) -> None:
        self.cluster, self.n = cluster, np.bincount(cluster)
        self.means = np.column_stack([np.bincount(cluster, c) / self.n for c in C.T])
        deviations = C - self.means[cluster]
        self.within, self.share = deviations.T @ deviations, self.n / self.n.max()
        self.starts = np.arange(np.log(self.n.max()) + 6)[:, None]  # alpha from 0 to over 0.99
        self.information = np.array([len(self.n) / 2])

    def _eigenvalues(self, theta: Array) -> Array:
        return 1 - self.share + self.share * np.exp(theta)

    def terms(self, theta: Array) -> Terms:
        values = self._eigenvalues(theta)
        _require_regular(np.minimum(values, self.n / values))
        between = self.means * np.sqrt(self.n / values)[:, None]

        def slope(G: Array) -> Array:
            squares = (between @ G * between).sum(axis=1)
            return np.exp(theta) * (self.share / values @ (1 - squares))

        return self.within + between.T @ between, np.log(values).sum(), slope

    def matrix(self, theta: Array, occasions: pd.Index) -> Array:
        return np.eye(len(occasions)) + np.expm1(theta) / self.n.max()

    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        z = rng.normal(size=len(self.cluster))
        means = np.bincount(self.cluster, z) / self.n
        return z + (means * (np.sqrt(self._eigenvalues(theta)) - 1))[self.cluster]

    def reported(self, theta: Array) -> tuple[float, float]:
        tau = np.expm1(theta[0]) / self.n.max()
        return float(np.sqrt(1 + tau)), float(tau / (1 + tau))


class Autoregressive(Structure):
    """R = alpha ** lag. An error carries on a share of the one before it, and the rest is new.

    Over a typical gap that share is tanh(theta) or, if it cannot be negative, exp(-exp(theta)).
    """

    causes = (
        "alpha runs to 1 or -1, or the formula leaves nothing to estimate it from. Check that the "
        "response varies within clusters, or remove terms that single clusters out"
    )

    def __init__(self, C: Array, cluster: Array, time: Array) -> None:
        self.order = rows_by_cluster(cluster, time)
        self.C, self.follows = C[self.order], np.diff(cluster[self.order]) == 0
        gaps = np.diff(time[self.order])
        self.unit, self.signed = times.typical_gap(gaps[self.follows])
        self.gaps = np.where(self.follows, gaps / self.unit, 1)
        self.starts = np.arange(-2.0, 4)[:, None] if self.signed else np.arange(-6.0, 4)[:, None]
        self.information = np.array([self.follows.sum() / 2])

    def _carried(self, theta: Array, lags: Array) -> tuple[Array, Array]:
        """The correlation at lags counted in typical gaps, and its derivative."""
        if self.signed:
            alpha, lags = np.tanh(theta), np.round(lags)
            return alpha**lags, lags * alpha ** np.maximum(lags - 1, 0) * (1 - alpha**2)
        decay = np.exp(theta) * lags
        return np.exp(-decay), -decay * np.exp(-decay)

    def terms(self, theta: Array) -> Terms:
        carried, change = self.follows * np.array(self._carried(theta, self.gaps))
        _require_regular(1 - carried**2)
        sd, first, before = np.sqrt(1 - carried**2), self.C[0], self.C[:-1]
        new = (self.C[1:] - carried[:, None] * before) / sd[:, None]

        def slope(G: Array) -> Array:
            newG = new @ G
            squares, products = (newG * new).sum(axis=1), (newG * before).sum(axis=1)
            return np.array([2 * change @ (carried * (squares - 1) / sd**2 - products / sd)])

        return np.outer(first, first) + new.T @ new, 2 * np.log(sd).sum(), slope

    def matrix(self, theta: Array, occasions: pd.Index) -> Array:
        time = occasions.to_numpy(dtype=float)
        lags = np.abs(time[:, None] - time) / self.unit
        if self.signed and not np.allclose(lags, np.round(lags)):
            alpha = np.tanh(
                theta
            )  # Clusters start out of step: a negative alpha has no such power.
            return np.where(alpha < 0, np.nan, np.abs(alpha) ** lags)
        return self._carried(theta, lags)[0]

    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        carried = self.follows * self._carried(theta, self.gaps)[0]
        new = rng.normal(size=len(self.C)) * np.sqrt(1 - np.append(0, carried) ** 2)
        recursion = np.array([np.ones_like(new), np.append(-carried, 0)])
        return solve_banded((1, 0), recursion, new)[np.argsort(self.order)]

    def reported(self, theta: Array) -> tuple[float, float]:
        if self.signed:
            return 1.0, float(np.sign(theta[0]) * np.tanh(abs(theta[0])) ** (1 / self.unit))
        return 1.0, 0.0 if self.is_independence(theta) else np.exp(-np.exp(theta[0]) / self.unit)

    def is_independence(self, theta: Array) -> bool:
        largest = self._carried(theta, self.gaps[self.follows].min())[0][0]
        return not self.signed and largest < NEGLIGIBLE


class Unstructured(Structure):
    """R = L L' over all T occasions, of which each cluster has the part for its own visits.

    L = L0 A, where L0 is a first estimate, which frees theta of each occasion's units. Theta is
    A's lower triangle, with logs on the diagonal, less its first entry, for which sigma stands.
    """

    causes = (
        "there are too few clusters for so many occasions and terms, or the responses on some "
        "occasions determine those on another. Drop or merge the sparsest occasions, or use "
        "correlation='ar1' or 'exchangeable'"
    )

    def __init__(self, C: Array, cluster: Array, occasions: pd.Categorical) -> None:
        self.cells, self.occasions = (cluster, occasions.codes), occasions.categories
        m, T = self.shape = cluster.max() + 1, len(self.occasions)
        wide, seen = np.zeros((m, T, C.shape[1])), np.zeros((m, T), dtype=bool)
        wide[self.cells], seen[self.cells] = C, True
        variances = (wide[:, :, -1] ** 2).sum(axis=0) / seen.sum(axis=0)
        self._check_estimable(seen, variances, totals=wide[:, :, -1].sum(axis=1))

        as_bits = seen @ (1 << np.arange(T))
        _, first, pattern, self.counts = np.unique(as_bits, True, True, True)
        self.pairs = seen[first, :, None] & seen[first, None, :]  # in each pattern of visits
        self.C, self.pattern = _condensed(wide, pattern, self.counts)

        try:
            self.L0 = self._first_estimate(np.diag(np.sqrt(variances)))
        except np.linalg.LinAlgError:
            raise self.failure() from None
        self.free = np.tri(T, dtype=bool)
        self.free[0, 0] = False
        self.starts = np.zeros((1, self.free.sum()))
        self.information = (seen.sum(axis=0)[:, None] * (1 + np.eye(T)))[self.free]

    def _check_estimable(self, seen: Array, variances: Array, totals: Array) -> None:
        (m, T), names = seen.shape, self.occasions
        if apart := [
            f"{names[j]} and {names[k]}" for j, k in np.argwhere(np.triu(~(seen.T @ seen)))
        ]:
            cause = f"no cluster was seen on both occasions of a pair: {listing(apart)}"
        elif m <= T:
            cause = f"{m} clusters are too few for {T} occasions"
        elif (exact := variances < SINGULAR).any():
            cause = f"the formula fits the response exactly on occasion {listing(names[exact])}"
        elif (totals**2 < SINGULAR).all():
            cause = "the formula leaves no variation between clusters"
        else:
            return
        raise ValueError(
            f"An unstructured covariance cannot be estimated, because {cause}. Drop or merge "
            "occasions, or use correlation='ar1' or 'exchangeable'."
        )

    def _first_estimate(self, L: Array) -> Array:
        """By the EM algorithm on the residuals, whose steps cost far less than the search's."""
        for _ in range(EM_STEPS):
            in_R = self._terms(L @ L.T, self.C[:, :, -1:])[2](np.ones((1, 1)))
            change = -L.T @ in_R @ L / self.shape[0]
            L = L @ np.linalg.cholesky(np.eye(len(L)) + change)
            if np.abs(change).max() < EM_SETTLED:
                break
        return L

    def _A(self, theta: Array) -> Array:
        A = np.zeros(self.free.shape)
        A[self.free] = theta
        np.fill_diagonal(A, np.exp(np.diag(A)))
        return A

    def _terms(self, R: Array, C: Array) -> Terms:
        """With the gradient in R. A missed visit has variance one here, and C is zero there."""
        parts = np.where(self.pairs, R, np.eye(len(R)))
        new_variances = np.linalg.cholesky(parts).diagonal(axis1=1, axis2=2) ** 2
        _require_regular(new_variances / parts.diagonal(axis1=1, axis2=2))
        inverses = np.linalg.inv(parts) * self.pairs
        B = inverses[self.pattern] @ C  # R^(-1) C in each cluster
        rows = B.reshape(-1, C.shape[2])

        def slope(G: Array) -> Array:
            BGB = (rows @ G).reshape(B.shape) @ B.mT
            return np.tensordot(self.counts, inverses, 1) - BGB.sum(axis=0)

        return C.reshape(rows.shape).T @ rows, self.counts @ np.log(new_variances).sum(1), slope

    def terms(self, theta: Array) -> Terms:
        A = self._A(theta)
        L, of_logs = self.L0 @ A, np.where(np.eye(len(A)), A, 1)
        products, log_det, in_R = self._terms(L @ L.T, self.C)
        return products, log_det, lambda G: (2 * self.L0.T @ in_R(G) @ L * of_logs)[self.free]

    def matrix(self, theta: Array, occasions: pd.Index) -> Array:
        L = self.L0 @ self._A(theta)
        return L @ L.T

    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        return (rng.normal(size=self.shape) @ (self.L0 @ self._A(theta)).T)[self.cells]

    def components(self, theta: Array) -> tuple[Array, Array]:
        sd, correlation = sds_and_correlations(self.L0 @ self._A(theta))
        return sd, correlation[np.tri(len(sd), k=-1, dtype=bool).T]

    def reported(self, theta: Array) -> tuple[pd.Series, pd.Series]:
        sd, correlation = sds_and_correlations(self.L0 @ self._A(theta))
        return pd.Series(sd, self.occasions, name="sigma"), times.by_pair(
            correlation, self.occasions
        )


def _condensed(wide: Array, pattern: Array, counts: Array) -> tuple[Array, Array]:
    """Replace the clusters of each common pattern by fewer, with the same sums of products."""
    enough = wide[0].size
    rare = counts[pattern] <= enough
    clusters, patterns = [wide[rare]], [pattern[rare]]
    for k in np.flatnonzero(counts > enough):
        root = qr(wide[pattern == k].reshape(-1, enough), mode="r")[0][:enough]
        clusters.append(root.reshape(enough, *wide[0].shape))
        patterns.append(np.full(enough, k))
    return np.concatenate(clusters), np.concatenate(patterns)
