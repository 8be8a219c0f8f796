import matplotlib.pyplot as plt
import numpy as np
from numpy.testing import assert_allclose

import depdata as dd


def test_plot_residuals_draws_the_residuals_and_each_random_effect():
    sleep = dd.load("sleepstudy")
    fit = dd.glmm("Reaction ~ Days + (Days | Subject)", sleep)
    against_fitted, quantiles, intercepts, slopes = dd.plot_residuals(fit).axes
    residuals = fit.residuals("quantile")
    assert_allclose(against_fitted.lines[0].get_xydata(), np.c_[fit.fitted(), residuals])
    assert_allclose(quantiles.lines[0].get_ydata(), np.sort(residuals))
    assert slopes.get_ylabel() == "Days | Subject"
    expected = fit.random_effects().query("term == 'Days'")["estimate"]
    assert_allclose(slopes.lines[0].get_ydata(), np.sort(expected))
    assert len(dd.plot_residuals(dd.gee("Reaction ~ Days", sleep, cluster="Subject")).axes) == 2
    plt.close("all")
