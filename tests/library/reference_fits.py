"""Read the fits stored from R (see tests/reference/README.md)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import depdata as dd
from depdata.datasets import DOWNLOADED

REFERENCE = Path(__file__).parents[1] / "reference"


def load(name):
    """One of the book's data sets, or one that is kept only for the tests."""
    path = REFERENCE / "data" / f"{name}.csv"
    return pd.read_csv(path) if path.exists() else dd.load(name)


def cases(file, key="cases"):
    stored = json.loads((REFERENCE / f"{file}.json").read_text())
    return [
        pytest.param(
            case,
            id=case["name"],
            marks=[pytest.mark.needs_data(case["data"])] if case["data"] in DOWNLOADED else [],
        )
        for case in stored[key]
    ]


def case_data(case):
    data = pd.DataFrame(case["table"]) if "table" in case else load(case["data"])
    data = data.query(case["query"]) if "query" in case else data
    return data.eval(case["eval"]) if "eval" in case else data


def fit_case(fitter, case, **options):
    data = case_data(case)
    names = (
        "family",
        "link",
        "trials",
        "weights",
        "cluster",
        "time",
        "correlation",
        "nodes",
        "reml",
    )
    return fitter(case["formula"], data, **{n: case[n] for n in names if n in case} | options)


def values(named, field=None):
    return np.array([value if field is None else value[field] for value in named.values()])


def r_names(fit):
    plain = (name.replace("[T.", "").replace("]", "") for name in fit.coef.index)
    return ["(Intercept)" if name == "Intercept" else name for name in plain]
