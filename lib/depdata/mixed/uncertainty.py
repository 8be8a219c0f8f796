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
from ..families import Model
from ..glm import orthonormal_basis
from . import satterthwaite, search
from .gaussian import GaussianLikelihood, changes_in_Sigma
from .laplace import LaplaceLikelihood
from .linear import LinearFit, LinearModel
from .parameters import Layout, Parameters
from .sparsity import find_links

NUDGE = 1e-5  # the share of a standard deviation over which a change is measured
# A variance of zero is as uncertain as a small one, but cannot be nudged both ways. So it is
# raised by this share of what the best-informed cluster could detect.
LIFT = 1e-2
BEND = 1e-4  # the relative step in Lambda for a second derivative

Nudged = list[tuple[LinearFit, float]]  # refits, each with the relative change in sigma^2


@dataclass(frozen=True)
class Uncertainty(ABC):
    model: Model
    fit: LinearFit
    v: Array  # the modes
    variance: float  # sigma^2, or one

    @property
    @abstractmethod
    def _nudged(self) -> tuple[LinearFit, Nudged]:
        """A fit, and refits with the variance parameters moved by independent errors."""

    def _pulls(self) -> Array:
        """See `satterthwaite`. lmerTest makes no allowance for bias."""
        return np.zeros(len(self._nudged[1]))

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

    def of_predictions(self, rows: Rows) -> tuple[Array, Array, Array]:
        """The error of x' beta + z' u in each row: the variance that it would have with beta
        known, its weights on the error of beta, and its degrees of freedom."""
        random, terms = self.fit.random, self.model.effects
        X, all_Z = rows.X @ orthonormal_basis(self.model.fixed), np.hstack(rows.Z) @ random.basis
        Z = [all_Z.T[factor.columns] for factor in random.factors]
        codes = {id(term.grouping): own for term, own in zip(terms, rows.codes, strict=True)}
        links = find_links(random, [codes[id(factor.grouping)] for factor in random.factors])

        def total(fit: LinearFit) -> Array:
            own, net = fit.prediction_error(X, Z, links)
            return own + _quadratic(net, fit.cov)

        own, net = self.fit.prediction_error(X, Z, links)
        df = satterthwaite.degrees_of_freedom(*self._changes(total))
        return self.variance * np.abs(own), net @ self.model.fixed.R, df

    def _changes(self, variance: Callable[[LinearFit], Array]) -> tuple[Array, Array, Array]:
        """The arguments of the functions in `satterthwaite`."""
        centre, nudged = self._nudged
        v = variance(centre)
        changes = np.array([variance(fit) * (1 + rise) - v for fit, rise in nudged])
        return v, changes / NUDGE, self._pulls()

    def _by_term(self, by_factor: list[Array]) -> list[Array]:
        pairs = zip(self.fit.random.factors, by_factor, strict=True)
        rows = {a: row for factor, own in pairs for a, row in zip(factor.columns, own, strict=True)}
        in_order = (rows[a] for a in sorted(rows))
        return [np.stack([next(in_order) for _ in t.names], axis=1) for t in self.model.effects]


@dataclass(frozen=True)
class GaussianUncertainty(Uncertainty):
    """From the observed information, as in lmerTest, which leaves out flat directions."""

    likelihood: GaussianLikelihood
    x: Array
    rough_information: Array

    @cached_property
    def _nudged(self) -> tuple[LinearFit, Nudged]:
        f, fit = self.likelihood, self.fit
        errors = search.spread(search.true_information(f, f(self.x), self.rough_information))
        errors = errors[:, (errors**2).sum(axis=0) < 0.1 / search.FLAT]
        refits = [f.linear.solve(fit.Lambda + NUDGE * f.Lambda(error)) for error in errors.T]
        of_sigma = (fit, NUDGE * np.sqrt(2 / f.residual_df))  # with Lambda held
        return fit, [*((refit, refit.squares / fit.squares - 1) for refit in refits), of_sigma]


@dataclass(frozen=True)
class DiscreteUncertainty(Uncertainty):
    """From the expected information of the linear model's restricted likelihood.

    That one counts the clusters used up by the coefficients, and stays finite at a zero variance.
    """

    linear: LinearModel

    @classmethod
    def at(cls, laplace: LaplaceLikelihood, at: Parameters) -> "DiscreteUncertainty":
        mode = laplace.mode(at)
        assert mode is not None
        linear = laplace.linearized(mode)
        return cls(laplace.model, linear.solve(mode.Lambda, mode.H), mode.v, 1.0, linear)

    @cached_property
    def _nudged(self) -> tuple[LinearFit, Nudged]:
        linear, random = self.linear, self.fit.random
        most = [
            np.trace(linear.ZWZ[f, f]).max() * np.eye(x.q) for f, x in enumerate(random.factors)
        ]
        lift = np.sqrt(LIFT * np.linalg.inv(random.joined(most)))
        Lambda = np.linalg.qr(np.vstack([self.fit.Lambda.T, lift])).R.T * random.free
        centre, steps = linear.solve(Lambda), Lambda @ Layout(0, random.free).unit_steps()
        changes, slope = changes_in_Sigma(Lambda, steps), centre.log_det_slope(reml=True)

        # The expected information is minus half the second derivative of the log determinant.
        bends = [linear.solve(Lambda + BEND * s).log_det_slope(reml=True) - slope for s in steps]
        information = -np.tensordot(bends, changes, ((1, 2), (1, 2))) / (2 * BEND)
        # A shape is counted as a residual variance, which is what it is when counts are large.
        n, p = self.model.rows.X.shape
        of_sigma = 2 / max(n - p, 1) if self.model.family.has_shape else 0.0
        with_sigma = np.tensordot(changes, slope) / 2
        information = (information + information.T) / 2 - of_sigma * np.outer(
            with_sigma, with_sigma
        )

        scale = 1 / np.sqrt(np.abs(np.diag(information)) + np.finfo(float).tiny)
        errors = NUDGE * scale * search.spread(information * np.outer(scale, scale)).T
        refits = [linear.solve(Lambda + step) for step in np.tensordot(errors, steps, 1)]
        nudged = list(zip(refits, -of_sigma * errors @ with_sigma, strict=True))
        return centre, [*nudged, (centre, NUDGE * np.sqrt(of_sigma))]

    def _pulls(self) -> Array:
        """The restricted likelihood has the extra term log |cov| / 2."""
        centre, nudged = self._nudged
        logs = np.linalg.slogdet([fit.cov * (1 + rise) for fit, rise in nudged])[1]
        return (logs - np.linalg.slogdet(centre.cov)[1]) / (2 * NUDGE)


def _quadratic(rows: Array, cov: Array) -> Array:
    return np.einsum("ja,ja->j", rows @ cov, rows)
