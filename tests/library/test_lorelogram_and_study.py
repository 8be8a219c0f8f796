import numpy as np
import pandas as pd
import pytest
from pytest import approx

import depdata as dd


def test_the_lorelogram_is_a_logistic_regression_on_pairs():
    toenail = dd.load("toenail").sample(frac=1, random_state=1)
    bins = [0, 1.5, 3.5, 7]
    table = dd.lorelogram("outcome", toenail, cluster="patientID", time="time", bins=bins)
    pairs = toenail.merge(toenail, on="patientID", suffixes=("", "_later"))
    groups = pairs.groupby(pd.cut(pairs["time_later"] - pairs["time"], bins), observed=True)
    for (_, group), row in zip(groups, table.itertuples(), strict=True):
        fit = dd.gee(
            "outcome_later ~ outcome", group, cluster="patientID", family="binomial", se="robust"
        )
        assert (row.pairs, row.estimate, row.se) == approx(
            (len(group), fit.coef.iloc[1], fit.se.iloc[1])
        )


def test_the_lorelogram_marks_empty_cells_and_limits_the_lags(small):
    table = dd.lorelogram("event", small.assign(event=small["id"] % 2), cluster="id", time="visit")
    assert table["estimate"].isna().all()
    with pytest.raises(ValueError, match="'time' gives .* distinct lags.*bins="):
        dd.lorelogram("outcome", dd.load("toenail"), cluster="patientID", time="time")


def test_a_replicate_does_not_depend_on_the_others_or_on_the_processes():
    def one(rng, n):
        return [{"draw": rng.normal(size=n).mean()}]

    settings = {"n": [2, 9]}
    study = dd.run_study(one, 6, seed=4, settings=settings)
    assert study["draw"].nunique() == 12
    pd.testing.assert_frame_equal(study, dd.run_study(one, 6, seed=4, settings=settings, n_jobs=2))
    shorter = dd.run_study(one, 3, seed=4, settings=settings)
    assert np.array_equal(shorter, study[study["replicate"] < 3])


def test_a_failing_replicate_is_named():
    with pytest.raises(ZeroDivisionError, match="replicate 0 of the setting {'n': 0}"):
        dd.run_study(lambda rng, n: {"x": 1 / n}, 2, seed=1, settings={"n": [1, 0]})
