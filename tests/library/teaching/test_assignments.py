import numpy as np
import pandas as pd
import pytest

import depdata as dd


def test_sample_keeps_whole_clusters_and_each_arms_share():
    pups = dd.load("ratpups")
    kept = dd.sample_clusters(pups, "Litter", 0.6, seed=3, within="Treatment")
    arms = kept.groupby("Treatment", observed=True)["Litter"].nunique()
    assert arms[["Control", "Low", "High"]].tolist() == [6, 6, 4]
    assert kept["weight"].tolist() == pups["weight"][pups["Litter"].isin(kept["Litter"])].tolist()
    assert kept["Litter"].cat.codes.max() == 15
    assert not kept.equals(dd.sample_clusters(pups, "Litter", 0.6, seed=4, within="Treatment"))


def test_sample_is_the_same_on_every_computer():
    data = pd.DataFrame({"id": np.arange(10).repeat(2)}, index=[0] * 20)
    first_three = np.sort(np.random.RandomState(1).permutation(10)[:3])
    assert dd.sample_clusters(data, "id", 0.3, seed=1)["id"].tolist() == list(first_three.repeat(2))


@pytest.mark.parametrize(
    ("cluster", "share", "within", "message"),
    [
        ("litter", 0.5, None, "no column 'litter'"),
        ("Litter", 50, None, "at most 1"),
        ("Litter", 0.5, "sex", "varies within a cluster"),
    ],
)
def test_bad_sample_is_refused(cluster, share, within, message):
    with pytest.raises(ValueError, match=message):
        dd.sample_clusters(dd.load("ratpups"), cluster, share, seed=1, within=within)


@pytest.mark.parametrize(
    ("value", "form"),
    [
        (np.array([2.0]), ()),
        (pd.Series([1, 2, 3]), (None,)),
        (pd.DataFrame(np.eye(2)), (2, 2)),
        (pd.Series({"b": 1, "a": 2, "other": 3}), ["a", "b"]),
        ((1, 2), ["a", "b"]),
        (" Yes", {"yes", "no"}),
    ],
)
def test_usual_ways_to_give_an_answer_pass(value, form, capsys):
    dd.check_answers({"x": value}, {"x": form})
    assert capsys.readouterr().out == "x has the right form\n"


@pytest.mark.parametrize(
    ("value", "form", "message"),
    [
        ([1, 2], (), r"x must be one number, but has the shape \(2,\)"),
        (None, (), "not this NoneType"),
        ("5%", (), "not this str"),
        (np.eye(3), (2, None), r"shape \(2, any\)"),
        ({"a": 1}, ["a", "b"], r"lacks \['b'\]"),
        ("maybe", {"yes", "no"}, "must be one of"),
    ],
)
def test_wrong_form_is_named(value, form, message):
    with pytest.raises(ValueError, match=message):
        dd.check_answers({"x": value}, {"x": form})
