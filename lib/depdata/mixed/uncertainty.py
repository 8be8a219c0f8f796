"""What a fitted mixed model knows of its random effects, and of its own standard errors.

Both come from the linear model that matches the fit: exactly if the response is Gaussian and
otherwise with each row weighted by its curvature at the modes. Arguments and results are in the
user's units.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..design import Rows
from ..environment import one_thread
from ..families import Model
from ..glm import orthonormal_basis
from . import satterthwaite, search
from .gaussian import GaussianLikelihood, changes_in_Sigma
from .laplace import LaplaceLikelihood
from .linear import LinearFit, LinearModel
from .parameters import Layout, Parameters, Point
from .sparsity import find_links

# A variance of zero is as uncertain as a small one, but cannot be nudged both ways. So it is
# raised by this share of what the best-informed cluster could detect.
LIFT = 1e-2
BEND = 1e-4  # the relative step in Lambda for a second derivative


@dataclass(frozen=True)
class Errors:
    """Independent errors of one standard deviation in the variance parameters."""

    centre: LinearFit
    nearby: list[LinearFit]
    weights: Array  # (errors, nearby): each error's Lambda, as a sum of the steps to those fits
    rises: Array  # each error's relative change in sigma^2

    def changes(self, variance: Callable[[LinearFit], Array]) -> tuple[Array, Array]:
        """A variance, and what each error adds to it."""
        v = variance(self.centre)
        through_Lambda = np.tensordot(self.weights, [variance(fit) - v for fit in self.nearby], 1)
        return v, through_Lambda + np.multiply.outer(self.rises, v)


@dataclass(frozen=True)
class Uncertainty(ABC):
    model: Model
    fit: LinearFit
    v: Array  # the modes
    variance: float  # sigma^2, or one

    @property
    @abstractmethod
    def _errors(self) -> Errors: ...

    def _pulls(self) -> Array:
        """See `satterthwaite`. lmerTest makes no allowance for bias."""
        return np.zeros(len(self._errors.rises))

    def effects(self) -> list[Array]:
        """For each term, the modes of its effects, (m, q)."""
        Lambda = self.fit.random.basis @ self.fit.Lambda
        return self._by_term(self.fit.random.split(self.fit.random.times(Lambda, self.v)))

    def effect_sds(self) -> list[Array]:
        """Their SDs, given the data and the parameters."""
        random, sds = self.fit.random, []
        for factor, cov in zip(random.factors, self.fit.H.covariances, strict=True):
            Lambda = (random.basis @ self.fit.Lambda)[factor.block]
            variances = np.einsum("ab,abi->ai", Lambda, np.tensordot(Lambda, cov, 1))
            sds.append(np.sqrt(self.variance * np.abs(variances)))
        return self._by_term(sds)

    def degrees_of_freedom(self, L: Array) -> Array:
        """For each row of weights on the coefficients."""
        rows = L @ orthonormal_basis(self.model.fixed)
        return satterthwaite.degrees_of_freedom(*self._changes(lambda f: _quadratic(rows, f.cov)))

    def joint_degrees_of_freedom(self, L: Array) -> float:
        rows = np.linalg.qr((L @ orthonormal_basis(self.model.fixed)).T).Q.T
        changes = self._changes(lambda fit: rows @ fit.cov @ rows.T)
        return satterthwaite.joint_degrees_of_freedom(*changes)

    @one_thread
    def of_predictions(self, rows: Rows) -> tuple[Array, Array, Array]:
        """The error of x' beta + z' u in each row: the variance that it would have with beta
        known, its weights on the error of beta, and its degrees of freedom."""
        X, Z, codes = self._by_factor(rows)
        links = find_links(self.fit.random, codes)
        return self._with_df(lambda fit: fit.prediction_error(X, Z, links))

    def total_row(self, rows: Rows, weights: Array) -> Array:
        """A weighted sum of the rows of [X, Z], where Z has a column for each cluster's effect."""
        X, Z, codes = self._by_factor(rows)
        totals = [
            np.bincount(own, weights * z, factor.m)
            for factor, columns, own in zip(self.fit.random.factors, Z, codes, strict=True)
            for z in columns
        ]
        return np.concatenate([weights @ X, *totals])

    @one_thread
    def of_totals(self, totals: Array) -> tuple[Array, Array, Array]:
        """As `of_predictions`, for rows like those of `total_row`."""
        X, Z = np.hsplit(totals, [len(self.fit.beta)])
        return self._with_df(lambda fit: fit.total_error(X, Z))

    def _by_factor(self, rows: Rows) -> tuple[Array, list[Array], list[Array]]:
        """X, and each factor's Z and codes, in the solver's units."""
        random, terms = self.fit.random, self.model.effects
        Z = (np.hstack(rows.Z) @ random.basis).T
        codes = {id(term.grouping): own for term, own in zip(terms, rows.codes, strict=True)}
        return (
            rows.X @ orthonormal_basis(self.model.fixed),
            [Z[factor.columns] for factor in random.factors],
            [codes[id(factor.grouping)] for factor in random.factors],
        )

    def _with_df(
        self, error: Callable[[LinearFit], tuple[Array, Array]]
    ) -> tuple[Array, Array, Array]:
        def total(fit: LinearFit) -> Array:
            own, net = error(fit)
            return own + _quadratic(net, fit.cov)

        own, net = error(self.fit)
        df = satterthwaite.degrees_of_freedom(*self._changes(total))
        return self.variance * np.abs(own), net @ self.model.fixed.R, df

    def _changes(self, variance: Callable[[LinearFit], Array]) -> tuple[Array, Array, Array]:
        """The arguments of the functions in `satterthwaite`."""
        return *self._errors.changes(variance), self._pulls()

    def _by_term(self, by_factor: list[Array]) -> list[Array]:
        pairs = zip(self.fit.random.factors, by_factor, strict=True)
        rows = {a: row for factor, own in pairs for a, row in zip(factor.columns, own, strict=True)}
        in_order = (rows[a] for a in sorted(rows))
        return [np.stack([next(in_order) for _ in t.names], axis=1) for t in self.model.effects]


@dataclass(frozen=True)
class GaussianUncertainty(Uncertainty):
    """From the observed information, as in lmerTest, which leaves out flat directions."""

    likelihood: GaussianLikelihood
    best: search.Maximum

    @cached_property
    @one_thread
    def _errors(self) -> Errors:
        here, points = self.best.point, list[Point]()

        def recorded(x: Array, near: Point | None = None) -> Point:
            """The fits that give the curvature also show how each variance changes."""
            points.append(self.likelihood(x, near))
            return points[-1]

        errors = search.spread(search.probed(recorded, here, self.best.information))
        errors = errors[:, (errors**2).sum(axis=0) < 0.1 / search.FLAT]
        weights = np.linalg.solve(np.transpose([point.x - here.x for point in points]), errors).T
        rises = weights @ [point.state.squares / self.fit.squares - 1 for point in points]
        # The last error is that of sigma^2, with Lambda held.
        rises = np.append(rises, np.sqrt(2 / self.likelihood.residual_df))
        return Errors(self.fit, [p.state for p in points], np.pad(weights, ((0, 1), (0, 0))), rises)


@dataclass(frozen=True)
class DiscreteUncertainty(Uncertainty):
    """From the expected information of the linear model's restricted likelihood.

    That one counts the clusters used up by the coefficients, and stays finite at a zero variance.
    """

    linear: LinearModel

    @classmethod
    @one_thread
    def at(cls, laplace: LaplaceLikelihood, at: Parameters) -> "DiscreteUncertainty":
        mode = laplace.mode(at)
        assert mode is not None
        linear = laplace.linearized(mode)
        return cls(laplace.model, linear.solve(mode.Lambda, mode.H), mode.v, 1.0, linear)

    @cached_property
    @one_thread
    def _errors(self) -> Errors:
        linear, random = self.linear, self.fit.random
        most = [
            np.trace(linear.ZWZ[f, f]).max() * np.eye(x.q) for f, x in enumerate(random.factors)
        ]
        lift = np.sqrt(LIFT * np.linalg.inv(random.joined(most)))
        Lambda = np.linalg.qr(np.vstack([self.fit.Lambda.T, lift])).R.T * random.free
        centre, steps = linear.solve(Lambda), Lambda @ Layout(0, random.free).unit_steps()
        changes, slope = changes_in_Sigma(Lambda, steps), centre.log_det_slope(reml=True)

        # The expected information is minus half the second derivative of the log determinant.
        nearby = [linear.solve(Lambda + BEND * step) for step in steps]
        bends = [fit.log_det_slope(reml=True) - slope for fit in nearby]
        information = -np.tensordot(bends, changes, ((1, 2), (1, 2))) / (2 * BEND)
        # A shape is counted as a residual variance, which is what it is when counts are large.
        n, p = self.model.rows.X.shape
        of_sigma = 2 / max(n - p, 1) if self.model.family.has_shape else 0.0
        with_sigma = np.tensordot(changes, slope) / 2
        information = (information + information.T) / 2 - of_sigma * np.outer(
            with_sigma, with_sigma
        )

        scale = 1 / np.sqrt(np.abs(np.diag(information)) + np.finfo(float).tiny)
        errors = scale * search.spread(information * np.outer(scale, scale)).T
        rises = np.append(-of_sigma * errors @ with_sigma, np.sqrt(of_sigma))
        return Errors(centre, nearby, np.pad(errors / BEND, ((0, 1), (0, 0))), rises)

    def _pulls(self) -> Array:
        """The restricted likelihood has the extra term log |cov| / 2."""
        cov, changes = self._errors.changes(lambda fit: fit.cov)
        return np.tensordot(changes, np.linalg.inv(cov)) / 2


def _quadratic(rows: Array, cov: Array) -> Array:
    return np.einsum("ja,ja->j", rows @ cov, rows)
