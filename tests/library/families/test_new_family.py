"""A family is one class: the solvers need nothing else, and Stan never guesses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import depdata as dd
from depdata.families import model
from depdata.families.counts import Counts
from tools.validate import dense


class Geometric(Counts):
    name = "geometric"

    def variance(self, mu):
        return mu + mu**2

    def kernel(self, y, n, eta):
        return y * eta - (y + 1) * np.logaddexp(0, eta), self.derivatives(y, n, eta)[0]

    def constant(self, y, n):
        return np.zeros_like(y)

    def derivatives(self, y, n, eta):
        p = 1 / (1 + np.exp(-eta))
        return y - (y + 1) * p, (y + 1) * p * (1 - p), (y + 1) * p * (1 - p) * (1 - 2 * p)

    def draw(self, rng, mu, n, dispersion):
        return rng.geometric(1 / (1 + mu)) - 1


def test_a_new_family_is_fitted_by_gee_and_glmm_and_refused_by_stan(small, monkeypatch):
    monkeypatch.setattr(model, "FAMILIES", [*model.FAMILIES, Geometric()])
    X, y = np.c_[np.ones(120), small["x"]], small["count"].to_numpy()
    mu = dd.gee("count ~ x", small, cluster="id", family="geometric").fitted()
    assert_allclose(X.T @ ((y - mu) / (1 + mu)), 0, atol=1e-6)

    fit = dd.glmm("count ~ x + (1 | id)", small, family="geometric")
    loglik = dense.integrated_loglik(
        lambda eta: stats.geom.logpmf(y + 1, 1 / (1 + np.exp(eta))),
        X @ fit.coef.to_numpy(),
        np.full((120, 1), fit.re_sd.iloc[0]),
        small["id"].to_numpy(),
    )
    assert fit.loglik == pytest.approx(loglik, abs=1e-4)
    with pytest.raises(ValueError, match="no branch for family='geometric'"):
        dd.bayes_glmm("count ~ x + (1 | id)", small, family="geometric")
