"""The result of `bayes_glmm`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..checks import tail_area
from ..design import Rows
from ..families import Model
from ..families.links import Link
from ..results import MixedFit
from ..results.fit import on_scale
from ..results.means import Grid
from ..stan import Draws
from ..stan.summaries import mean_and_sd, median_and_mad, posterior_table, with_convergence


class BayesFit(MixedFit):
    """A mixed model sampled by `bayes_glmm`.

    Coefficients, their contrasts, random effects and correlations are posterior means. Every other
    estimate is a posterior median, as in `Draws.summary`, because its mean may be infinite.

    Attributes
    ----------
    coef, se, cov
        Posterior means, SDs and covariance of the conditional coefficients, in the user's units.
    n_obs, n_clusters, n_dropped
        The numbers of rows used, of clusters in the first grouping factor, and of rows dropped.
    re_sd, re_corr
        The random effects' SDs (medians) and correlations, named like `"Days | Subject"`.
    sigma, shape
        Medians of the Gaussian residual SD and the negative binomial shape, or None.
    diagnostics
        `max_rhat`, `min_ess` and `divergences`, over all of these and the random effects.
    draws
        A DataFrame with a row for each draw and a column for each coefficient, then
        `"sd(Days | Subject)"`, `"corr(Intercept, Days | Subject)"`, and `"sigma"` or `"shape"`.
    posterior
        The same as `Draws`, with the random effects under `"effects"`.
    """

    def __init__(self, model: Model, posterior: Draws) -> None:
        self.posterior, self.diagnostics = posterior, posterior.diagnostics
        self._draws = posterior["coef"]
        mean, n_draws = self._draws.mean(axis=0), len(self._draws)
        super().__init__(model, model.family, mean, (self._draws - mean).T / np.sqrt(n_draws - 1))

        wrappers = {"coef": "{}", "re_sd": "sd({})", "re_corr": "corr({})"}
        tables = [
            pd.DataFrame(posterior[name], columns=posterior.labels[name].map(wrapper.format))
            for name, wrapper in wrappers.items()
            if name in posterior
        ]
        extra = {name: posterior[name] for name in ("sigma", "shape") if name in posterior}
        self.draws = pd.concat([*tables, pd.DataFrame(extra, index=tables[0].index)], axis=1)
        self.sigma, self.shape = (
            float(np.median(extra[name])) if name in extra else None for name in ("sigma", "shape")
        )
        self._dispersion = next(iter(extra.values()), np.ones(len(self._draws)))
        self._covs, self._effects, correlations = [], [], []
        for sd, correlation, effects in self._by_term():
            self._covs.append(correlation * sd[:, :, None] * sd[:, None, :])
            self._effects.append(effects)
            correlations.append(correlation.mean(axis=0))
        self._describe_effects(np.median(posterior["re_sd"], axis=0), correlations)

    def _by_term(self) -> Iterator[tuple[Array, Array, Array]]:
        """Draws of each term's SDs (q), correlation matrix (q, q) and effects (m, q)."""
        sds, pairs = self.posterior["re_sd"], self.posterior.get("re_corr", self._draws[:, :0])
        effects = self.posterior["effects"]
        for term in self._model.effects:
            q, m = len(term.names), len(term.grouping.levels)
            (sd, sds), (own, effects) = np.hsplit(sds, [q]), np.hsplit(effects, [q * m])
            upper, pairs = np.hsplit(pairs, [q * (q - 1) // 2])
            correlation = np.zeros((len(sd), q, q))
            correlation[:, *np.triu_indices(q, 1)] = upper
            yield sd, correlation + correlation.mT + np.eye(q), own.reshape(-1, m, q)

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each cluster's effects: posterior means, SDs and central intervals.

        The columns are `group`, `level`, `term`, `estimate`, `se`, `lower` and `upper`.
        """
        index, effects = self._effects_index(), self.posterior.by_chain["effects"]
        return index.join(posterior_table(effects, level, index.index, mean_and_sd))

    def marginal_coef(self, level: float = 0.95, *, exponentiate: bool = False) -> pd.DataFrame:
        """Population-averaged coefficients, as in `GLMMFit.marginal_coef`: medians of draws."""
        rows, projection = self._model.rows, self._marginal_projection()
        distinct, of_row = _distinct(rows, "marginal")
        pooled = np.array([np.bincount(of_row, weights) for weights in projection])
        beta = sum(
            (eta - rows.offset[distinct[part]]) @ pooled[:, part].T
            for part, eta in self._eta_in_parts(rows, distinct, "marginal")
        )
        table = with_convergence(
            self._by_chain(np.asarray(beta)), level, self.coef.index, median_and_mad
        )
        return self._exponentiated(table, exponentiate)

    def predict_draws(self, newdata: pd.DataFrame | None = None, *, kind: str) -> Array:
        """The draws behind `predict`: a row for each draw and a column for each row of the data."""
        rows = self._rows_to_predict(newdata, kind)
        distinct, of_row = _distinct(rows, kind)
        eta = np.hstack([eta for _, eta in self._eta_in_parts(rows, distinct, kind)])
        return rows.aligned(self._family.link.inverse(eta).T[of_row]).T

    def to_arviz(self) -> Any:
        """The draws, for whichever ArviZ is installed: see `Draws.to_arviz`."""
        return self.posterior.to_arviz()

    def _by_chain(self, draws: Array) -> Array:
        return draws.reshape(*self.posterior.by_chain["coef"].shape[:2], -1)

    def _combinations(self, weights: pd.DataFrame, level: float) -> pd.DataFrame:
        return with_convergence(
            self._by_chain(self._draws @ weights.to_numpy().T), level, weights.index, mean_and_sd
        )

    def _of_means(
        self,
        grid: Grid,
        weights: pd.DataFrame,
        links: tuple[Link, Link],
        level: float,
        adjust: str | None = "none",
    ) -> pd.DataFrame:
        if adjust not in (None, "none"):
            raise ValueError(f"adjust={adjust!r} does not apply to posterior intervals. Omit it.")
        means = np.column_stack([self._average(*cell, grid.kind) for cell in grid.cells()])
        draws = links[1].inverse(on_scale(links[0], means) @ weights.to_numpy().T)
        return with_convergence(self._by_chain(draws), level, weights.index, median_and_mad)

    def _average(self, rows: Rows, shares: Array, kind: str) -> Array:
        """Draws of the rows' average mean."""
        if self._family.is_linear and kind != "conditional":
            return self._draws @ (shares @ rows.X) + shares @ rows.offset
        parts = self._eta_in_parts(rows, np.arange(len(shares)), kind)
        return np.asarray(sum(self._family.link.inverse(eta) @ shares[j] for j, eta in parts))

    def _eta_in_parts(self, rows: Rows, chosen: Array, kind: str) -> Iterator[tuple[slice, Array]]:
        """Draws of the chosen rows' linear predictors, a few rows at a time to bound the memory."""
        for first in range(0, max(len(chosen), 1), 16):
            part = slice(first, first + 16)
            j = chosen[part]
            eta = self._draws @ rows.X[j].T + rows.offset[j]
            if kind == "conditional":
                for Z, codes, u in zip(rows.Z, rows.codes, self._effects, strict=True):
                    eta += np.einsum("ja,dja->dj", Z[j], u[:, codes[j]])
            elif kind == "marginal":
                variance = np.zeros_like(eta)
                for Z, cov in zip(rows.Z, self._covs, strict=True):
                    variance += np.tensordot(cov, Z[j, :, None] * Z[j, None, :], ((1, 2), (1, 2)))
                eta = self._family.link.marginal(eta, np.abs(variance))
            yield part, eta

    def _predict(self, rows: Rows, kind: str, level: float) -> pd.DataFrame:
        distinct, of_row = _distinct(rows, kind)
        table, tail = np.empty((len(distinct), 3)), tail_area(level)
        for part, eta in self._eta_in_parts(rows, distinct, kind):
            mu = np.sort(self._family.link.inverse(eta).T)  # quantiles of sorted draws are quicker
            table[part] = np.quantile(mu, [0.5, tail, 1 - tail], axis=1).T
        return self._prediction_table(rows, table[of_row])

    def _fitted_eta(self) -> Array:
        rows = self._model.rows
        distinct, of_row = _distinct(rows, "conditional")
        parts = self._eta_in_parts(rows, distinct, "conditional")
        return np.concatenate([np.median(eta, axis=0) for _, eta in parts])[of_row]

    def _parameters(
        self, rng: np.random.Generator
    ) -> tuple[Array, list[Array], list[Array], float]:
        d = rng.integers(len(self._draws))
        spectra = (np.linalg.eigh(cov[d]) for cov in self._covs)
        roots = [vectors * np.sqrt(np.abs(values)) for values, vectors in spectra]
        return self._draws[d], roots, [u[d] for u in self._effects], self._dispersion[d]

    def _header(self) -> list[str]:
        return [*self._describe("Bayesian GLMM"), *self._variance_lines(), repr(self.diagnostics)]


def _distinct(rows: Rows, kind: str) -> tuple[Array, Array]:
    """One row for each distinct prediction, and which of them each row equals."""
    codes = rows.codes if kind == "conditional" else []
    key = np.column_stack([rows.X, rows.offset, *rows.Z, *codes])
    return np.unique(key, axis=0, return_index=True, return_inverse=True)[1:]
