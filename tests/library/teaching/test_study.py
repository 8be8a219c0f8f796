"""Simulation studies."""

import numpy as np
import pandas as pd
import pytest

import depdata as dd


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


def test_a_string_or_a_number_is_one_setting():
    settings = {"family": "poisson", "n": 5, "k": iter([1, 2])}
    study = dd.run_study(lambda rng, family, n, k: {"n": n, "x": k}, 1, seed=1, settings=settings)
    assert study.to_numpy().tolist() == [["poisson", 5, 1, 0, 1], ["poisson", 5, 2, 0, 2]]


@pytest.mark.parametrize(
    ("result", "options", "message"),
    [
        ({"n": 4}, {"settings": {"n": [5]}}, "returned 'n', which would overwrite"),
        ({"replicate": 7}, {}, "returned 'replicate'"),
        ({}, {"settings": {"replicate": [1]}}, "Rename that setting"),
        ({}, {"settings": {"n": []}}, "'n' has no values"),
        ({}, {"settings": {"n": {"a", "b"}}}, "'n' is a set"),
        ({}, {"settings": [{"n": 1}]}, "settings must map"),
        ({}, {"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_studies_that_would_mislabel_or_lose_rows(result, options, message):
    with pytest.raises(ValueError, match=message):
        dd.run_study(lambda rng, **setting: result, 2, seed=1, **options)
