"""The likelihood of y ~ N(X beta, sigma^2 R(theta)), and its maximum in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..errors import ConvergenceError
from ..families import Model
from ..glm import orthonormal_basis
from . import satterthwaite, search
from .gls_structures import Structure
from .parameters import Point

MAX_ITER = 200  # most fits take under ten, and those with correlations near one over a hundred
EXACT = 1e-13  # residuals this small, beside the response, are rounding error
UNDETERMINED = 1e-3  # less information is a standard error over 30, in a logarithm or the like
NUDGE = 1e-5  # the share of a standard error over which a change in beta's covariance is measured


@dataclass(frozen=True)
class GLSLikelihood:
    """A function of x = (log sigma, theta), with beta at its best value."""

    structure: Structure
    n: int
    p: int
    reml: bool

    @property
    def df(self) -> int:
        return self.n - self.p if self.reml else self.n

    @staticmethod
    def unpack(x: Array) -> tuple[float, Array]:
        return np.exp(x[0]), x[1:]

    def __call__(self, x: Array, near: Point | None = None) -> Point:
        sigma, theta = self.unpack(x)
        try:
            products, log_det, slope = self.structure.terms(theta)
            beta, root = least_squares(products / sigma**2)
        except np.linalg.LinAlgError:
            return Point.impossible(x)
        r = np.append(-beta, 1) / sigma  # C r holds the residuals, over sigma
        squares, G = r @ products @ r, np.outer(r, r)
        if self.reml:  # adds log |X' V^(-1) X|
            log_det -= 2 * np.log(np.diag(root)).sum()
            G[:-1, :-1] += root @ root.T / sigma**2
        value = self.df * np.log(2 * np.pi) + self.n * np.log(sigma**2) + log_det + squares
        return Point(x, -value / 2, np.append(squares - self.df, -slope(G) / 2))

    def solve(self, x: Array) -> tuple[Array, Array]:
        sigma, theta = self.unpack(x)
        return least_squares(self.structure.terms(theta)[0] / sigma**2)

    def with_best_sigma(self, theta: Array) -> tuple[Array, float]:
        """The best x for this theta, and its log-likelihood."""
        at_one = self(np.append(0, theta))
        excess = np.nan_to_num(at_one.gradient[0])  # of the sum of squares over df
        log_sigma = np.log1p(excess / self.df) / 2
        return np.append(log_sigma, theta), at_one.value + excess / 2 - self.df * log_sigma


def least_squares(products: Array) -> tuple[Array, Array]:
    """From [X, y]' V^(-1) [X, y]: beta, and a triangular root of its covariance."""
    root = np.linalg.inv(np.linalg.cholesky(products[:-1, :-1]).T)
    return root @ (root.T @ products[:-1, -1]), root


class GLSEstimates:
    """A fit to the least-squares residuals over their `scale`, so that units cost no digits.

    `likelihood` and `maximum` are on that scale, and everything else is in the user's units.
    """

    def __init__(self, model: Model, lay_out: Callable[[Array], Structure], reml: bool) -> None:
        self.model, self.lay_out, self.reml = model, lay_out, reml
        self.basis, y = orthonormal_basis(model.fixed), model.y - model.rows.offset
        X, (n, p) = model.rows.X @ self.basis, model.rows.X.shape
        ols = np.linalg.solve(X.T @ X, X.T @ y)
        self.scale = np.sqrt(np.mean((y - X @ ols) ** 2))
        if n == p or self.scale <= EXACT * np.abs(y).max():
            raise ValueError(
                f"The formula fits {model.response!r} exactly: there is no error left."
            )
        self.structure = lay_out(np.column_stack([X, (y - X @ ols) / self.scale]))
        self.likelihood = GLSLikelihood(self.structure, n, p, reml)
        self.maximum = _maximize(self.likelihood)

        best = self.maximum.point
        beta, self.root = self.likelihood.solve(best.x)
        self.beta = self.basis @ (ols + self.scale * beta)
        self.errors = self.scale * self.basis @ self.root
        # The restricted likelihood depends on X's units; report it in the user's, as nlme does.
        of_X = np.log(np.diag(model.fixed.R)).sum()
        self.loglik = float(best.value - self.likelihood.df * np.log(self.scale) - reml * of_X)
        self.n_parameters = p + len(best.x)
        sigma, self.theta = self.likelihood.unpack(best.x)
        self.sigma = float(self.scale * sigma)

    def component(self, k: int, x: Array) -> float:
        """The kth of the SDs and correlations at any x."""
        sigma, theta = self.likelihood.unpack(x)
        sds, alphas = self.structure.components(theta)
        return np.append(self.scale * sigma * sds, alphas)[k]

    def degrees_of_freedom(self, L: Array) -> Array:
        rows = L @ self.basis @ self.root
        changes = np.array([(rows @ change * rows).sum(axis=1) for change in self._changes])
        return satterthwaite.degrees_of_freedom((rows**2).sum(1), changes, np.zeros(len(changes)))

    def joint_degrees_of_freedom(self, L: Array) -> float:
        rows = np.linalg.qr((L @ self.basis @ self.root).T).Q.T
        changes = rows @ self._changes @ rows.T
        return satterthwaite.joint_degrees_of_freedom(
            np.eye(len(L)), changes, np.zeros(len(changes))
        )

    @cached_property
    def _changes(self) -> Array:
        """What beta's covariance gains under each error in x, in coordinates where it is I."""
        errors = search.spread(self.maximum.information).T
        errors = errors[(errors**2).sum(axis=1) < 1 / UNDETERMINED]
        roots = [self.likelihood.solve(self.maximum.point.x + NUDGE * e)[1] for e in errors]
        relative = np.linalg.inv(self.root) @ np.array(roots)
        return (relative @ relative.mT - np.eye(len(self.root))) / NUDGE


def _maximize(f: GLSLikelihood) -> search.Maximum:
    structure = f.structure
    starts, values = map(np.array, zip(*map(f.with_best_sigma, structure.starts), strict=True))
    if len(starts) > 1 and values.min() > values.max() - search.SETTLED:
        raise structure.failure()
    rough = np.diag([2.0 * f.n, *structure.information])
    try:
        best = search.maximize(f, f(starts[values.argmax()]), rough, MAX_ITER)
    except ConvergenceError:
        raise structure.failure() from None
    is_flat = np.linalg.eigvalsh(best.information)[0] < UNDETERMINED
    if is_flat and not structure.is_independence(f.unpack(best.point.x)[1]):
        raise structure.failure()
    return best
