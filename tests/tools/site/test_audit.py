"""The browser's audit notices each kind of fault."""

import shutil
from importlib.resources import files

import pytest
from audit import audit

from tools.classroom.sheet import MATHJAX
from tools.site.browser import serve

MATHS = '<script src="mathjax.js"></script>'


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        (MATHS + r"\(\frac{1}\)", "maths error"),
        (MATHS + r"\(\Var(Y)\)", "maths error"),
        (r"the $\alpha$", "raw markup"),
        ('<a href="gone.html">x</a>', "broken link"),
        ('<a href="#gone">x</a>', "broken link"),
        ('<img src="gone.png" alt="A plot.">', "broken image"),
        ('<img src="plot.png" alt="plot.png">', "no alt text"),
        ("<script>undefinedFunction()</script>", "console error"),
        ('<script src="../outside.js"></script>', "outside request"),
        ('<p style="width: 500px">x</p>', "scrolls sideways"),
    ],
)
def test_fault_is_found(browser, tmp_path, html, fault):
    folder = tmp_path / "site"
    folder.mkdir()
    shutil.copy(files("sphinx-mathjax-offline") / MATHJAX, folder / "mathjax.js")
    (folder / "page.html").write_text(f'<link rel="icon" href="data:,"><article>{html}</article>')
    with serve(tmp_path) as address:
        faults = audit(browser, f"{address}site/", folder, "page.html")
    assert any(found.startswith(fault) for found in faults), faults
