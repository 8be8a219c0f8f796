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
from ..results.variances import COLUMNS, variance_shares
from ..stan import Draws
from ..stan.summaries import mean_and_sd, median_and_mad, posterior_table, with_convergence

MAX_POINTWISE = 50_000_000  # draws times rows: two such arrays take 800 MB
HIGHEST_PARETO_K = 0.7  # past it, no practical number of draws makes importance sampling reliable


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

    def __init__(self, model: Model, posterior: Draws, prior_only: bool) -> None:
        self._prior_only = prior_only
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

    def variance_components(self, level: float = 0.95) -> pd.DataFrame:
        """`estimate`, `lower` and `upper` for each SD and correlation, and sigma or the shape."""
        draws = self.draws.iloc[:, len(self.coef) :]
        table = posterior_table(draws.to_numpy()[None], level, draws.columns, median_and_mad)
        table["estimate"] = table["estimate"].mask(table.index.str.match("corr"), draws.mean())
        return table[COLUMNS]

    def icc(self, level: float = 0.95) -> pd.DataFrame:
        """Each grouping factor's share of the variance, as in `GLMMFit.icc`: medians of draws."""
        model, names = self._model, pd.Index([g.name for g in self._model.groupings])
        residual = self._family.residual_variance(model.y.mean(), self._dispersion)
        shares = variance_shares(model, self._covs, residual)
        return posterior_table(shares[None], level, names, median_and_mad)[COLUMNS]

    def to_arviz(self, seed: int | np.random.Generator | None = None) -> Any:
        """`Draws.to_arviz`, plus `log_likelihood`, `posterior_predictive` and `observed_data`.

        Each holds `y` for the rows used, labelled by position, and given the clusters' effects.
        """
        model, rng = self._model, np.random.default_rng(seed)
        if len(self._draws) * self.n_obs > MAX_POINTWISE:
            raise ValueError(
                f"{len(self._draws):,} draws for {self.n_obs:,} rows is past the limit of "
                f"{MAX_POINTWISE:,} values. Lower num_save, or take the parameters alone with "
                "fit.posterior.to_arviz(). compare has no such limit."
            )
        loglik, new = np.empty((2, len(self._draws), self.n_obs))
        for part, eta, values in self._pointwise():
            mu, loglik[:, part] = self._family.link.inverse(eta), values
            new[:, part] = self._family.draw(rng, mu, model.trials[part], self._dispersion[:, None])
        groups = {
            "log_likelihood": {"y": self._by_chain(loglik)},
            "posterior_predictive": {"y": self._by_chain(new)},
            "observed_data": {"y": model.y.copy()},
        }
        return self.posterior.arviz_with(groups, {"y": pd.Index(np.flatnonzero(model.rows.kept))})

    def _pointwise(self) -> Iterator[tuple[slice, Array, Array]]:
        """A few rows at a time, draws of their linear predictors and log-likelihoods."""
        model, dispersion = self._model, self._dispersion[:, None]
        for j, eta in self._eta_in_parts(model.rows, np.arange(self.n_obs), "conditional"):
            yield j, eta, self._family.log_likelihood(model.y[j], model.trials[j], eta, dispersion)

    def _leave_one_out(self) -> tuple[Array, Array, Array, float]:
        """Each row's elpd, Pareto k and p_loo, and the highest k that these draws can bear."""
        from arviz_stats.base import array_stats

        if self._prior_only:
            raise ValueError("A fit with prior_only=True has no posterior to compare. Refit it.")
        parts = [array_stats.loo(values.T[:, None]) for _, _, values in self._pointwise()]
        elpd, k, p_loo = np.concatenate(parts, axis=1)
        return elpd, k, p_loo, min(1 - 1 / np.log10(len(self._draws)), HIGHEST_PARETO_K)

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
