"""Figures with controls. Python computes every value, and a control only chooses among rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .style import CHART_STYLE

if TYPE_CHECKING:
    import altair as alt

# Altair writes version 6, but JupyterLab's own renderer, which needs no network, takes only 5.
VEGA_LITE = "application/vnd.vegalite.v5+json"
SCHEMA = "https://vega.github.io/schema/vega-lite/v5.json"
DIGITS = "%.4g"

Spec = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    spec: Spec

    def __repr__(self) -> str:
        return "<A figure with controls, which JupyterLab can draw>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, Spec]:
        return {VEGA_LITE: self.spec}


def show_chart(
    chart: "alt.Chart | alt.LayerChart",
    readout: pd.DataFrame | None = None,
    **controls: tuple[str, float | str],
) -> Chart:
    """An Altair chart in the book's style, with controls that choose the rows it draws.

    Each keyword names a column, and gives its control's label and starting value. A column of
    evenly spaced numbers gets a slider, and one of text gets buttons. A layer whose data lack
    the column is left alone. The chosen row of `readout` has its `text`, of one or two short
    lines, written above the plot. Numbers are kept to four significant digits.

    JupyterLab shows a stored chart as a still picture until you run its cell or trust the
    notebook. It keeps the arrow keys for itself, so move a control with Shift and an arrow.

    Examples
    --------
    >>> import altair as alt
    >>> import pandas as pd
    >>> import depdata as dd
    >>> rows = pd.DataFrame([{"k": k, "x": x, "y": x**k} for k in (1, 2, 3) for x in range(5)])
    >>> dd.show_chart(alt.Chart(rows).mark_line().encode(x="x", y="y"), k=("Power", 2))
    <A figure with controls, which JupyterLab can draw>
    """
    import altair as alt  # slow to import

    layers = [chart]
    if readout is not None:
        words = alt.Chart(readout).mark_text(style="readout", x=0, y=0, lineBreak="\n")
        layers.append(words.encode(text="text:N"))
    with alt.data_transformers.enable("default", max_rows=None):
        spec = alt.layer(*layers).to_dict()
    frames = {name: pd.DataFrame(rows) for name, rows in spec.pop("datasets", {}).items()}
    # Altair names a table by a hash of all its digits, which differ between computers.
    names = {name: f"table_{number}" for number, name in enumerate(frames)}
    for view in _views_with_data(spec):
        name = view["data"]["name"]
        view["data"] = {"name": names[name], "format": {"type": "csv"}}
        view["transform"] = _chosen_rows(frames[name], controls) + view.get("transform", [])
    spec["datasets"] = {
        names[name]: frame.to_csv(index=False, float_format=DIGITS, lineterminator="\n")
        for name, frame in frames.items()
    }
    spec["params"] = spec.get("params", []) + [
        _control(key, label, start, [frame[key] for frame in frames.values() if key in frame])
        for key, (label, start) in controls.items()
    ]
    return Chart(spec | CHART_STYLE | {"$schema": SCHEMA})


def _views_with_data(view: Spec) -> Iterator[Spec]:
    if "name" in view.get("data", {}):
        yield view
    for layer in view.get("layer", []):
        yield from _views_with_data(layer)


def _chosen_rows(frame: pd.DataFrame, controls: Iterable[str]) -> list[Spec]:
    # Vega-Lite can drop the `parse` of a table's format, and would then sort 10 before 2.
    numbers = frame.select_dtypes("number")
    return [
        *({"calculate": f"toNumber(datum[{name!r}])", "as": name} for name in numbers),
        *({"filter": f"datum.{name} === {name}"} for name in controls if name in frame),
    ]


def _control(name: str, label: str, start: float | str, columns: list[pd.Series]) -> Spec:
    if not columns:
        raise ValueError(f"The control `{name}` must be named after a column of the chart's data.")
    values = pd.concat(columns).unique().tolist()
    if isinstance(values[0], str):
        bind = {"input": "radio", "options": values}
    else:
        values = sorted({_rounded(value) for value in values})
        steps = np.diff(values)
        if len(values) < 2 or not np.allclose(steps, steps[0]):
            raise ValueError(f"A slider needs two or more evenly spaced values of `{name}`.")
        bind = {"input": "range", "min": values[0], "max": values[-1], "step": _rounded(steps[0])}
    if start not in values:
        raise ValueError(f"`{name}` cannot start at {start!r}. Its values are {values}.")
    return {"name": name, "value": start, "bind": bind | {"name": label}}


def _rounded(value: float) -> float:
    return float(DIGITS % value)
