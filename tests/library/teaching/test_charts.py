"""Figures with controls, judged by what Vega draws from them."""

import altair as alt
import numpy as np
import pandas as pd
import pytest
import vl_convert

import depdata as dd
from depdata.teaching.charts import VEGA_LITE

# Steps of 0.1 are inexact in binary, and must still match the slider's values.
ROWS = pd.DataFrame(
    {"k": k, "side": side, "label": f"row {side} {k:.1f}"}
    for k in np.arange(0, 0.45, 0.1)
    for side in ("left", "right")
)
CONTROLS = {"k": ("Size", 0.3), "side": ("Side", "right")}


def labels(rows):
    return alt.Chart(rows).mark_text().encode(text="label")


def drawn(chart):
    """The words in the drawing."""

    def words(item):
        own = [item["text"]] if "text" in item else []
        return own + [word for child in item.get("items", []) for word in words(child)]

    spec = chart._repr_mimebundle_()[VEGA_LITE]
    return words(vl_convert.vegalite_to_scenegraph(spec, "5.8")["scenegraph"])


def test_controls_choose_the_rows_of_layers_that_have_their_columns():
    by_side = pd.DataFrame({"side": ["left", "right"], "label": ["west", "east"]})
    fixed = pd.DataFrame({"label": ["always"]})
    readout = ROWS.assign(text="Chosen,\n" + ROWS["label"])
    chart = dd.show_chart(labels(ROWS) + labels(by_side) + labels(fixed), readout, **CONTROLS)
    assert drawn(chart) == ["row right 0.3", "east", "always", "Chosen,\nrow right 0.3"]


def test_layers_may_share_their_data():
    assert drawn(dd.show_chart(labels(ROWS) + labels(ROWS), **CONTROLS)) == 2 * ["row right 0.3"]


def test_controls_offer_the_values_in_the_data():
    slider, buttons = (p["bind"] for p in dd.show_chart(labels(ROWS), **CONTROLS).spec["params"])
    assert slider == {"input": "range", "min": 0, "max": 0.4, "step": 0.1, "name": "Size"}
    assert buttons == {"input": "radio", "options": ["left", "right"], "name": "Side"}


def test_rounding_error_leaves_the_output_unchanged():
    first, second = (dd.show_chart(labels(ROWS.assign(y=np.pi + e)), **CONTROLS) for e in (0, 1e-9))
    assert first == second


@pytest.mark.parametrize(
    ("rows", "controls", "message"),
    [
        (ROWS, {"size": ("Size", 0.3)}, "named after a column"),
        (ROWS, {"k": ("Size", 0.35)}, "cannot start at 0.35"),
        (ROWS, {"side": ("Side", "up")}, "cannot start at 'up'"),
        (ROWS.query("k != 0.2"), {"k": ("Size", 0.3)}, "evenly spaced"),
        (ROWS.query("k == 0.2"), {"k": ("Size", 0.2)}, "two or more"),
    ],
)
def test_refuses_a_control_that_could_choose_no_row(rows, controls, message):
    with pytest.raises(ValueError, match=message):
        dd.show_chart(labels(rows), **controls)


def test_lines_join_their_points_in_numerical_order():
    rows = pd.DataFrame({"k": k, "x": x, "y": k * x} for k in (1, 2) for x in (2, 10, 30))
    moving = alt.Chart(rows).encode(x="x", y="y")
    fixed = alt.Chart(rows.query("k == 1").drop(columns="k")).encode(x="x", y="y")
    # With these layers, Vega-Lite 5 drops the `parse` of the last one's table.
    layers = fixed.mark_line() + fixed.transform_filter("datum.x == 2").mark_point()
    chart = dd.show_chart(layers + moving.mark_line(), rows.assign(text="Words"), k=("Slope", 2))
    marks = vl_convert.vegalite_to_scenegraph(chart.spec, "5.8")["scenegraph"]["items"][0]["items"]
    first, second = ([p["x"] for p in m["items"]] for m in marks if m["marktype"] == "line")
    assert first == second == sorted(first)
