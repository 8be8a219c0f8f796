"""Generated formulas over awkward columns give R's model matrices (see tests/reference)."""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference_fits import REFERENCE

from depdata.design import build_design

DEFAULT = REFERENCE / "formulas.json.gz"
STORED = json.loads(gzip.decompress(Path(os.environ.get("R_FORMULAS", DEFAULT)).read_bytes()))
COLUMNS = np.array(STORED["columns"], dtype=float)
DATA = pd.DataFrame(STORED["data"]).astype({"class": pd.CategoricalDtype(STORED["class_levels"])})


def assert_is_rs_model(design, case):
    kept = ~np.isnan(COLUMNS[case["y"]])
    assert list(design.rows.kept) == list(kept)
    assert_allclose(design.y, COLUMNS[case["y"], kept], rtol=1e-8, atol=1e-9)
    assert_allclose(design.rows.offset, COLUMNS[case["offset"], kept], atol=1e-8)
    ours, theirs = design.rows.X, COLUMNS[case["X"]][:, kept].T
    scale = np.abs(theirs).max(axis=0) + 1e-300
    if case["full_rank"]:
        # R orders an interaction's variables by the rest of the formula, so match the columns up.
        distance = (np.abs(ours[:, :, None] - theirs[:, None, :]) / scale).max(axis=0)
        assert ours.shape == theirs.shape
        assert distance.min(axis=0).max() < 1e-8
    else:
        assert ours.shape[1] == theirs.shape[1] - 1
        assert_allclose(ours @ np.linalg.lstsq(ours, theirs / scale)[0], theirs / scale, atol=1e-7)


def assert_new_rows_are_coded_alike(design):
    for chosen in (
        np.flatnonzero(design.rows.kept)[[7, 0, 30]],
        np.flatnonzero(design.rows.kept)[:1],
    ):
        new = design.new_rows(DATA.iloc[chosen], slopes=False, clusters=False)
        assert_allclose(new.X, design.rows.aligned(design.rows.X)[chosen], atol=1e-10)
        assert_allclose(new.offset, design.rows.aligned(design.rows.offset)[chosen])


@pytest.mark.parametrize("part", range(6))
def test_no_formula_differs_from_r_and_nearly_all_are_fitted(part):
    cases, refused = STORED["cases"][part::6], []
    for case in cases:
        try:
            design = build_design(case["formula"], DATA, cluster="id")
        except ValueError as error:
            refused.append((case["formula"], str(error)))
            continue
        try:
            assert_is_rs_model(design, case)
            assert_new_rows_are_coded_alike(design)
        except Exception as error:
            error.add_note(case["formula"])
            raise
    assert len(refused) <= 0.02 * len(cases), refused
