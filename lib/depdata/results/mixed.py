"""What likelihood and Bayesian fits of a mixed model have in common."""

from abc import abstractmethod

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, solve_triangular

from ..arrays import Array
from ..checks import check_choice, check_count
from ..design import Rows
from ..families import Model
from .fit import Fit
from .means import KINDS


def require_random_terms(model: Model) -> None:
    if not model.effects:
        raise ValueError("The formula has no random term. Add one, as in 'y ~ x + (1 | id)'.")


class MixedFit(Fit):
    """A fitted mixed model. `re_sd` and `re_corr` describe the random effects' distribution."""

    re_sd: pd.Series
    re_corr: pd.DataFrame
    sigma: float | None
    shape: float | None

    @abstractmethod
    def _predict(self, rows: Rows, kind: str, level: float) -> pd.DataFrame: ...

    @abstractmethod
    def _parameters(
        self, rng: np.random.Generator
    ) -> tuple[Array, list[Array], list[Array], float]:
        """To simulate with: beta, each term's Lambda and effects, and sigma or the shape."""

    def predict(
        self, newdata: pd.DataFrame | None = None, *, kind: str, level: float = 0.95
    ) -> pd.DataFrame:
        """The mean response for each row, with its interval.

        Parameters
        ----------
        newdata
            The rows to predict, with their own offsets; by default, the fitted data.
        kind
            `"marginal"` averages over the random effects: the population mean. `"conditional"` uses
            each cluster's own effects. `"typical"` sets them to zero.
        """
        return self._predict(self._rows_to_predict(newdata, kind), kind, level)

    def _rows_to_predict(self, newdata: pd.DataFrame | None, kind: str) -> Rows:
        check_choice("kind", kind, KINDS)
        slopes, clusters = kind != "typical", kind == "conditional"
        return self._model.new_rows(newdata, slopes=slopes, clusters=clusters)

    def simulate(
        self, n: int = 1, *, kind: str = "marginal", seed: int | np.random.Generator | None = None
    ) -> pd.DataFrame:
        """`n` new responses for each of the data's rows, one column for each simulation.

        `"marginal"` draws new clusters, and `"conditional"` keeps the fitted ones. A Bayesian fit
        uses a new posterior draw for each column.
        """
        check_count("n", n)
        check_choice("kind", kind, KINDS[:2])
        rng, model, rows = np.random.default_rng(seed), self._model, self._model.rows
        simulated = []
        for _ in range(n):
            beta, roots, effects, dispersion = self._parameters(rng)
            if kind == "marginal":
                pairs = zip(effects, roots, strict=True)
                effects = [rng.normal(size=fitted.shape) @ root.T for fitted, root in pairs]
            mu = self._family.link.inverse(rows.eta(beta, effects))
            simulated.append(self._family.draw(rng, mu, model.trials, np.asarray(dispersion)))
        return pd.DataFrame(rows.aligned(np.column_stack(simulated)), index=rows.index)

    def _response_dispersion(self) -> float | Array:
        return self.sigma or self.shape or 1.0

    def _describe_effects(self, sd: Array, correlations: list[Array]) -> None:
        names = pd.Index([name for term in self._model.effects for name in term.names])
        self.re_sd = pd.Series(sd, index=names, name="sd")
        self.re_corr = pd.DataFrame(block_diag(*correlations), index=names, columns=names)

    def _effects_index(self) -> pd.DataFrame:
        """The group, level and term of each random effect, level by level within each term."""
        parts = [
            pd.MultiIndex.from_product(
                [[term.grouping.name], term.grouping.levels, term.Z.names],
                names=["group", "level", "term"],
            ).to_frame(index=False)
            for term in self._model.effects
        ]
        return pd.concat(parts, ignore_index=True)

    def _marginal_projection(self) -> Array:
        """The matrix that regresses a value for each row on X, counting each trial once."""
        root_trials = np.sqrt(self._model.trials)
        Q, R = np.linalg.qr(self._model.rows.X * root_trials[:, None])
        return solve_triangular(R, Q.T * root_trials)

    def _variance_lines(self) -> list[str]:
        lines = []
        for term in self._model.effects:
            sds = zip(term.Z.names, self.re_sd[term.names], strict=True)
            line = f"SD by {term.grouping.name}: " + ", ".join(f"{k} {sd:.4g}" for k, sd in sds)
            if 1 < len(term.names) <= 3:
                pairs = self.re_corr.loc[term.names, term.names].to_numpy()
                values = pairs[np.triu_indices(len(pairs), 1)]
                line += "; correlation " + ", ".join(f"{value:.2f}" for value in values)
            lines.append(line)
        if self.sigma is not None:
            lines.append(f"Residual SD: {self.sigma:.4g}")
        if self.shape is not None:
            lines.append(f"Shape: {self.shape:.4g}")
        return lines


def sds_and_correlations(roots: Array) -> tuple[Array, Array]:
    """From Lambda, or a stack of them. An effect with no variance is uncorrelated with the rest."""
    sd = np.linalg.norm(roots, axis=-1)
    unit = roots / np.where(sd > 0, sd, 1)[..., None]
    return sd, np.where(np.eye(sd.shape[-1]), 1.0, unit @ unit.mT)
