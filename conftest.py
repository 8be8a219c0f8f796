"""The order of the tests, and which of them skip on a computer that lacks the data."""

import functools
import os
import re
import runpy

import nbval.plugin
import pytest

import depdata as dd
from depdata.datasets import DOWNLOADED
from tools.pages.execute import needs_stan, without_widgets

SLOW_FILES = ("test_schemes.py", "test_site.py", "test_editions.py", "test_pdf.py", "test_grade.py")

# nbval has no setting for ignoring progress bars, but passes all outputs through this function.
coalesce_streams = nbval.plugin.coalesce_streams
nbval.plugin.coalesce_streams = lambda outputs: coalesce_streams(without_widgets(outputs))


def pytest_configure(config):
    """Run the file that shifts Stan's seeds here, and have each notebook's kernel run it too."""
    if os.environ.get("STAN_SEED_SHIFT"):
        folder = config.rootpath / "tests" / "other_seeds"
        os.environ["IPYTHONDIR"] = str(folder)
        runpy.run_path(str(folder / "profile_default" / "startup" / "shift_stan_seeds.py"))


def pytest_collection_modifyitems(items):
    items.sort(key=slow_files_first)
    if os.environ.get("CI") != "true":  # in CI, such tests run and fail
        for item in items:
            for reason in filter(None, map(why_unavailable, data_needed(item))):
                item.add_marker(pytest.mark.skip(reason=reason))


def slow_files_first(item):
    """So that no worker is left with a long file at the end. The sort keeps a file's order."""
    if isinstance(item, nbval.plugin.IPyNbCell):
        return 1 if needs_stan(item.parent.nb) else 2
    return 0 if item.path.name in SLOW_FILES else 3


def data_needed(item):
    if isinstance(item, nbval.plugin.IPyNbCell):
        code = [cell.source for cell in item.parent.nb.cells if cell.cell_type == "code"]
    elif isinstance(item, pytest.DoctestItem):
        code = [example.source for example in item.dtest.examples]
    else:
        return [name for mark in item.iter_markers("needs_data") for name in mark.args]
    return sorted(set(re.findall(r"""load\(["'](\w+)""", "\n".join(code))) & set(DOWNLOADED))


@functools.cache
def why_unavailable(name):
    try:
        dd.load(name)
    except FileNotFoundError as error:
        return str(error)
    return None
