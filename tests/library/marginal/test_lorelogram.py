"""The lorelogram."""

import sys
import tracemalloc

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


@pytest.mark.parametrize("bins", [None, [0.5, 2, 5]])
def test_the_lorelogram_does_not_depend_on_its_chunks(monkeypatch, bins):
    options = {"cluster": "patientID", "time": "visit", "bins": bins}
    whole = dd.lorelogram("outcome", dd.load("toenail"), **options)
    monkeypatch.setattr(sys.modules["depdata.marginal.lorelogram"], "CHUNK_PAIRS", 50)
    pd.testing.assert_frame_equal(dd.lorelogram("outcome", dd.load("toenail"), **options), whole)


def test_the_lorelogram_does_not_hold_all_its_pairs():
    ids, time = np.divmod(np.arange(40_000), 200)
    data = pd.DataFrame({"id": ids, "t": time, "y": np.random.default_rng(1).random(40_000) < 0.4})
    tracemalloc.start()
    table = dd.lorelogram("y", data, cluster="id", time="t")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table["pairs"].tolist() == [200 * (200 - lag) for lag in range(1, 200)]
    assert peak < 100e6


@pytest.mark.parametrize("scale", [1, 0.1])
def test_a_number_of_bins_divides_the_lags_equally(scale):
    toenail = dd.load("toenail").assign(t=lambda d: scale * d["visit"])
    counted = dd.lorelogram("outcome", toenail, cluster="patientID", time="t", bins=3)
    listed = dd.lorelogram("outcome", toenail, cluster="patientID", time="visit", bins=[0, 2, 4, 6])
    pd.testing.assert_frame_equal(counted, listed.assign(lag=scale * listed["lag"]))


@pytest.mark.parametrize(
    "bins", [0, True, 2.5, 10**9, "123", [], [1], [2, 1], [0, np.nan], ["a", "b"], [50, 60]]
)
def test_bins_that_make_no_intervals(small, bins):
    with pytest.raises(ValueError, match="bins"):
        dd.lorelogram("event", small, cluster="id", time="visit", bins=bins)
