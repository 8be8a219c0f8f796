"""What a fitted mixed model knows of its random effects, and of its own standard errors.

Both come from the linear model that matches the fit: exactly if the response is Gaussian and
otherwise with each row weighted by its curvature at the modes. Arguments and results are in the
user's units.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Array
from ..families import Model
from ..glm import orthonormal_basis
from . import satterthwaite, search
from .clusters import Clusters
from .gaussian import GaussianLikelihood
from .linear import LinearFit, LinearModel
from .parameters import Point
from .quadrature import QuadratureLikelihood

NUDGE = 1e-6  # the share of a standard deviation over which a change is measured
# A variance of zero is as uncertain as a small one, but cannot be nudged both ways. So it is
# raised by this share of what the best-informed cluster could detect.
LIFT = 1e-3


@dataclass(frozen=True)
class Uncertainty:
    X_basis: Array
    clusters: Clusters
    modes: Array  # of u, (q, m)
    variance: float  # sigma^2, or one
    fit: LinearFit
    # Refits with the variance parameters nudged, each with the relative change in sigma^2.
    centre: LinearFit
    nudged: list[tuple[LinearFit, float]]
    allow_for_bias: bool = False  # lmerTest does not, so Gaussian fits do not

    @classmethod
    def gaussian(
        cls,
        model: Model,
        clusters: Clusters,
        likelihood: GaussianLikelihood,
        fit: LinearFit,
        information: Array,
    ) -> "Uncertainty":
        """From the observed information, as in lmerTest, which leaves out flat directions."""
        errors = search.spread(information)
        errors = errors[:, (errors**2).sum(axis=0) < 0.1 / search.FLAT]
        refits = [
            likelihood.linear.solve(fit.Lambda + NUDGE * likelihood.Lambda(e)) for e in errors.T
        ]
        nudged = [(refit, refit.squares / fit.squares - 1) for refit in refits]
        nudged.append((fit, NUDGE * np.sqrt(2 / likelihood.residual_df)))  # sigma^2, given Lambda
        modes = fit.predicted_effects()
        return cls(
            orthonormal_basis(model.fixed),
            clusters,
            modes,
            likelihood.variance(fit),
            fit,
            fit,
            nudged,
        )

    @classmethod
    def discrete(cls, model: Model, likelihood: QuadratureLikelihood, best: Point) -> "Uncertainty":
        """From the expected information of the linear model's restricted likelihood.

        That one counts the clusters used up by the coefficients, and stays finite at zero.
        """
        clusters, at = likelihood.clusters, likelihood.layout.unpack(best.x)
        peaks = [peak for _, peak in likelihood.peaks(at, best) or ()]
        roots = [np.sqrt(np.abs(peak.weight)) for peak in peaks]
        linear = LinearModel.of(
            (np.concatenate([block.X, [block.y]]) * root, Z * root)
            for block, Z, root in zip(clusters.blocks, clusters.Z, roots, strict=True)
        )
        modes = at.Lambda @ np.concatenate([peak.mode for peak in peaks], axis=1)
        lift = LIFT / (linear.R**2).sum(axis=(0, 1)).max() * np.eye(clusters.q)
        centre = linear.solve(np.linalg.qr(np.vstack([at.Lambda.T, np.sqrt(lift)])).R.T)
        # A shape is counted as a residual variance, which is what it is when counts are large.
        residual_df = len(model.y) - len(at.beta) if likelihood.family.has_shape else None
        nudged = _expected_errors(linear, centre, clusters.free, residual_df)
        return cls(
            orthonormal_basis(model.fixed),
            clusters,
            modes,
            1.0,
            linear.solve(at.Lambda),
            centre,
            nudged,
            True,
        )

    def effects(self) -> tuple[Array, Array]:
        """The modes of the random effects and their SDs, each (m, q)."""
        basis, in_order = self.clusters.Z_basis, self.clusters.in_order
        sds = np.linalg.norm(np.tensordot(basis, self.fit.effects_root, 1), axis=1)
        return in_order(basis @ self.modes), np.sqrt(self.variance) * in_order(sds)

    def degrees_of_freedom(self, L: Array) -> Array:
        """For each row of weights on the coefficients."""
        rows = L @ self.X_basis
        return satterthwaite.degrees_of_freedom(*self._changes(lambda f: _quadratic(rows, f.cov)))

    def joint_degrees_of_freedom(self, L: Array) -> float:
        rows = np.linalg.qr((L @ self.X_basis).T).Q.T
        return satterthwaite.joint_degrees_of_freedom(
            *self._changes(lambda fit: rows @ fit.cov @ rows.T)
        )

    def of_predictions(self, X: Array, Z: Array, codes: list[Array]) -> tuple[Array, Array, Array]:
        """The error of x' beta + z' u in each row: the variance that it would have with beta
        known, its weights on the error of beta, and its degrees of freedom."""
        position = self.clusters.in_order(np.arange(self.clusters.m))[codes[-1]]
        parts = partial(_prediction_error, X @ self.X_basis, Z @ self.clusters.Z_basis, position)

        def total(fit: LinearFit) -> Array:
            own, net = parts(fit)
            return own + _quadratic(net, fit.cov)

        own, net = parts(self.fit)
        df = satterthwaite.degrees_of_freedom(*self._changes(total))
        return self.variance * own, np.linalg.solve(self.X_basis.T, net.T).T, df

    def _changes(self, variance: Callable[[LinearFit], Array]) -> tuple[Array, Array, Array]:
        """The arguments of the functions in `satterthwaite`."""
        v, cov = variance(self.centre), self.centre.cov
        changes = np.array([variance(fit) * (1 + rise) - v for fit, rise in self.nudged])
        # The restricted likelihood has the extra term log |cov| / 2.
        logs = np.linalg.slogdet([fit.cov * (1 + rise) for fit, rise in self.nudged])[1]
        pulls = (logs - np.linalg.slogdet(cov)[1]) / 2 * self.allow_for_bias
        return v, changes / NUDGE, pulls / NUDGE


def _quadratic(rows: Array, cov: Array) -> Array:
    return np.einsum("ja,ja->j", rows @ cov, rows)


def _prediction_error(X: Array, Z: Array, position: Array, fit: LinearFit) -> tuple[Array, Array]:
    own = sum(z * root[:, position] for z, root in zip(Z.T, fit.effects_root, strict=True))
    lost = sum(
        z * by_beta[:, position] for z, by_beta in zip(Z.T, fit.effects_by_beta, strict=True)
    )
    return np.sum(own**2, axis=0), X - np.transpose(lost)


def _expected_errors(
    linear: LinearModel, fit: LinearFit, free: Array, residual_df: int | None
) -> list[tuple[LinearFit, float]]:
    """The expected information is minus half the second derivative of the log determinant."""
    Lambda = fit.Lambda
    steps = [Lambda @ unit for unit in np.eye(free.size)[free.ravel()].reshape(-1, *free.shape)]
    of_Sigma = np.array([step @ Lambda.T + Lambda @ step.T for step in steps])
    slope, h = fit.log_det_slope(reml=True), 1e-4
    bends = [
        (linear.solve(Lambda + h * step).log_det_slope(reml=True) - slope) / h for step in steps
    ]
    information = -np.tensordot(bends, of_Sigma, ((1, 2), (1, 2))) / 2
    with_variance = np.tensordot(of_Sigma, slope) / 2
    if residual_df:  # Estimating sigma^2 as well takes some of the information.
        information -= np.outer(with_variance, with_variance) / (residual_df / 2)
    scale = 1 / np.sqrt(np.abs(np.diag(information)) + np.finfo(float).tiny)
    errors = scale[:, None] * search.spread(
        scale[:, None] * (information + information.T) / 2 * scale
    )

    nudged = []
    for error in errors.T:
        rise = -NUDGE * (with_variance @ error) / (residual_df / 2) if residual_df else 0.0
        nudged.append((linear.solve(Lambda + NUDGE * np.tensordot(error, steps, 1)), rise))
    return nudged + ([(fit, NUDGE * np.sqrt(2 / residual_df))] if residual_df else [])
