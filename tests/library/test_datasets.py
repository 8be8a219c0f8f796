"""The data sets hold what their sources publish, and the two downloads fail helpfully."""

import functools
import hashlib
import http.server
import logging
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pooch
import pytest

from depdata import datasets
from depdata.datasets import DOWNLOADED, SHIPPED, load

ROOT = Path(__file__).parents[2]
README = (ROOT / "data" / "README.md").read_text(encoding="utf-8")

# Stands in for polls.csv, so that the download is tested without the real file or its host.
STAND_IN = b"org,state,edu,age,bush\nx,TX,Bacc,65plus,NA\nx,CT,NoHS,18to29,1\n"


def check_against_readme(name):
    frame = load(name)
    rows = re.search(rf"^\| `{name}` \| ([\d,]+) \|", README, re.MULTILINE)[1]
    section = README.split(f"### {name}\n")[1].split("\n#")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    assert len(frame) == int(rows.replace(",", ""))
    assert set(frame) == set(re.findall(r"`(\w+)`", first_cells))
    labels = frame.select_dtypes("category")
    assert set(labels) == set(re.findall(r"`(\w+)`†", first_cells))
    assert set(frame) - set(labels) == set(frame.select_dtypes("number"))
    for _, column in labels.items():
        assert column.notna().all()
        assert column.nunique() == len(column.cat.categories)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_data_match_their_description(name):
    check_against_readme(name)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.needs_data(name)) for name in DOWNLOADED]
)
def test_downloaded_data_match_their_description(name):
    check_against_readme(name)


def test_the_folder_holds_exactly_the_shipped_data():
    assert {path.stem for path in (ROOT / "data").glob("*.csv")} == set(SHIPPED)


@pytest.mark.parametrize(
    ("name", "column", "levels"),
    [
        ("ticks", "YEAR", [95, 96, 97]),
        ("cbpp", "herd", list(range(1, 16))),
        ("toenail", "outcome", ["none or mild", "moderate or severe"]),
        ("salamanders", "mined", ["yes", "no"]),
        ("btheb", "treatment", ["TAU", "BtheB"]),
        ("contraception", "livch", ["0", "1", "2", "3+"]),
    ],
)
def test_levels_keep_their_order_from_r(name, column, levels):
    assert load(name)[column].cat.categories.tolist() == levels


@pytest.mark.parametrize(
    ("name", "cluster", "time", "clusters", "visits"),
    [
        ("seizure", "id", "period", 59, 5),
        ("respiratory", "id", "visit", 111, 4),
        ("btheb", "id", "month", 100, 4),
    ],
)
def test_rearranged_data_have_one_row_for_each_visit(name, cluster, time, clusters, visits):
    frame = load(name)
    table = pd.crosstab(frame[cluster], frame[time])
    assert table.shape == (clusters, visits)
    assert (table == 1).all(axis=None)


def test_seizure_baseline_is_period_zero():
    seizure = load("seizure")
    assert seizure.query("id == 49")["y"].tolist() == [151, 102, 65, 72, 63]
    assert (seizure["weeks"] == 8).equals(seizure["period"] == 0)
    assert seizure.query("post == 0").eval("y == base").all()


def test_btheb_keeps_its_dropouts():
    missing = load("btheb").pivot(index="id", columns="month", values="bdi").isna()
    assert missing.sum().tolist() == [3, 27, 42, 48]


def test_baseball_is_the_table_of_efron_and_morris():
    baseball = load("baseball").set_index("name")
    assert baseball.loc["Billy Williams", "p"] == 0.256
    assert baseball.eval("(r / 45 - p) ** 2").mean() == pytest.approx(0.00418, abs=5e-6)


def test_each_load_is_a_fresh_copy():
    changed = load("ticks")
    changed.loc[0, "TICKS"] = -1
    assert load("ticks")["TICKS"].min() == 0


def test_unknown_name_lists_the_valid_ones():
    with pytest.raises(ValueError, match=r"'tick'.*baseball.*polls.*ticks"):
        load("tick")


def test_loads_from_the_layout_of_a_wheel_without_pooch(tmp_path):
    package = shutil.copytree(ROOT / "lib" / "depdata", tmp_path / "depdata")
    shutil.copytree(ROOT / "data", package / "data")
    code = (
        "import sys, depdata as d; print(len(d.load('ticks')), 'pooch' in sys.modules, d.__file__)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output.split() == ["403", "False", str(package / "__init__.py")]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """An empty folder that a loopback server publishes in place of the real host."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

    folder = tmp_path / "served"
    folder.mkdir()
    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(datasets, "_ORIGIN", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setitem(datasets._SHA256, "polls", hashlib.sha256(STAND_IN).hexdigest())
    monkeypatch.setenv("DEPDATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("DEPDATA_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def test_downloads_once_and_says_nothing(served, caplog, monkeypatch):
    logger = pooch.get_logger()
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    (served / "polls.csv").write_bytes(STAND_IN)
    first = load("polls")
    (served / "polls.csv").unlink()
    pd.testing.assert_frame_equal(load("polls"), first)
    assert first["edu"].cat.codes.tolist() == [3, 0]
    assert (served.parent / "cache" / "polls.csv").exists()
    assert not caplog.records
    assert logger.level < logging.WARNING


def test_local_folder_comes_first(served, tmp_path, monkeypatch):
    (tmp_path / "polls.csv").write_bytes(STAND_IN)
    monkeypatch.setenv("DEPDATA_DATA", str(tmp_path))
    assert load("polls")["state"].tolist() == ["TX", "CT"]
    assert not (tmp_path / "cache").exists()


def test_folder_without_the_file_leads_to_the_download(served, tmp_path, monkeypatch):
    (served / "polls.csv").write_bytes(STAND_IN)
    monkeypatch.setenv("DEPDATA_DATA", str(tmp_path))
    assert len(load("polls")) == 2


def test_edited_local_copy_is_refused(served, tmp_path, monkeypatch):
    (tmp_path / "polls.csv").write_bytes(STAND_IN.replace(b"NA", b"0"))
    monkeypatch.setenv("DEPDATA_DATA", str(tmp_path))
    (served / "polls.csv").write_bytes(STAND_IN)
    with pytest.raises(ValueError, match="differs from the published file"):
        load("polls")
    assert (tmp_path / "polls.csv").read_bytes() != STAND_IN


@pytest.mark.parametrize("content", [None, b"<html>Please sign in</html>"])
def test_failed_download_says_where_to_get_and_put_the_file(served, tmp_path, content):
    if content:
        (served / "polls.csv").write_bytes(content)
    with pytest.raises(FileNotFoundError, match=r"Get http://\S+/polls\.csv .*DEPDATA_DATA"):
        load("polls")
    assert not (tmp_path / "cache" / "polls.csv").exists()
