"""A Sphinx extension that puts each chart beside its still picture, for `charts.js` to draw."""

import json
from pathlib import Path
from typing import Any

import nbformat
import vl_convert
from docutils import nodes
from sphinx.application import Sphinx

from depdata.teaching.charts import VEGA_LITE

from ..pages.book import write
from ..pages.pairs import code_cells
from ..pages.stills import VEGA_LITE_VERSION

STILL = "chart-still"
SCRIPT = "vega.js"


def set_charts_aside(app: Sphinx, docname: str, source: list[str]) -> None:
    """MyST-NB knows no charts, so it is given only their stills, marked to be found again."""
    specs = app.env.temp_data["charts"] = []
    if VEGA_LITE not in source[0] or not app.env.doc2path(docname).endswith(".ipynb"):
        return
    notebook = nbformat.reads(source[0], 4)
    for cell in code_cells(notebook):
        for output in cell.outputs:
            if spec := output.get("data", {}).pop(VEGA_LITE, None):
                specs.append(spec)
                cell.metadata.setdefault("mystnb", {}).setdefault("image", {})["classes"] = STILL
    source[0] = nbformat.writes(notebook)


def put_charts_back(app: Sphinx, doctree: nodes.document) -> None:
    for still, spec in zip(_stills(doctree), app.env.temp_data.get("charts", []), strict=True):
        text = json.dumps(spec, separators=(",", ":")).replace("<", r"\u003c")
        html = f'<div class="chart"><script type="application/json">{text}</script></div>'
        still.parent.append(nodes.raw("", html, format="html"))


def add_script(
    app: Sphinx,
    docname: str,
    template: str,
    context: dict[str, Any],
    doctree: nodes.document | None,
) -> None:
    """Vega is large, so only a page with a chart loads it."""
    if not (doctree and _stills(doctree)):
        return
    path = Path(app.outdir) / "_static" / SCRIPT
    if not path.exists():
        # In a function, so that its names cannot clash with those of the page's other scripts.
        bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", VEGA_LITE_VERSION)
        write(path, f"(() => {{\n{bundle}\n}})();\n")
    app.add_js_file(SCRIPT, loading_method="defer")


def _stills(doctree: nodes.document) -> list[nodes.image]:
    return [image for image in doctree.findall(nodes.image) if STILL in image["classes"]]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", set_charts_aside)
    app.connect("doctree-read", put_charts_back)
    app.connect("html-page-context", add_script)
    return {"parallel_read_safe": True}
