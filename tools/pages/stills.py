"""The still picture of a figure with controls, for print, slides and plain viewers."""

from base64 import b64encode
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import vl_convert
from nbformat import NotebookNode

from depdata.teaching.charts import VEGA_LITE, Spec

VEGA_LITE_VERSION = "6.4"
SETTINGS_STYLE = {"orient": "bottom", "offset": 10, "fontWeight": "normal", "color": "#555555"}


def still(spec: Spec) -> bytes:
    """A PNG of the chart as it starts, with its settings written where the controls would be."""
    import matplotlib  # slow to import
    from PIL import Image

    controls = [param for param in spec["params"] if "bind" in param]
    settings = "; ".join(f"{param['bind']['name']}: {param['value']}" for param in controls)
    # Matplotlib's font matches the other figures, and is the same on every computer.
    vl_convert.register_font_directory(str(Path(matplotlib.get_data_path(), "fonts", "ttf")))
    for_print = {
        "title": {"text": settings, **SETTINGS_STYLE},
        "autosize": "fit",
        "padding": 8,
        "config": spec["config"] | {"font": "DejaVu Sans"},
    }
    png = vl_convert.vegalite_to_png(spec | for_print, VEGA_LITE_VERSION, scale=2)
    smaller = BytesIO()  # a palette cuts the file to a third
    Image.open(BytesIO(png)).convert("RGB").quantize().save(smaller, "PNG")
    return smaller.getvalue()


def add_stills(outputs: Iterable[NotebookNode]) -> None:
    for output in outputs:
        if spec := output.get("data", {}).get(VEGA_LITE):
            output.data["image/png"] = b64encode(still(spec)).decode()
