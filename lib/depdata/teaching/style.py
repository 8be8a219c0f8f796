"""The book's figure style."""

# Okabe and Ito's colour-blind safe palette.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, GREY, BLACK = "#E69F00", "#56B4E9", "#8C8C8C", "#222222"

COLORS = {
    "data": GREY,
    "truth": BLACK,
    "gee": BLUE,
    "glmm": VERMILION,
    "bayes": GREEN,
    "glm": PURPLE,
    "marginal": BLUE,
    "conditional": VERMILION,
    "typical": ORANGE,
    "independence": PURPLE,
    "exchangeable": BLUE,
    "ar1": SKY,
    "unstructured": ORANGE,
    "naive": PURPLE,
    "robust": SKY,
    "corrected": BLUE,
    "no pooling": GREY,
    "partial pooling": GREEN,
    "complete pooling": PURPLE,
}
"""The colour of each method, the same in every figure."""

# The same look in Vega-Lite. Fixed margins keep the axes still while a control moves.
CHART_STYLE = {
    "width": 560,
    "height": 350,
    "padding": {"left": 66, "right": 14, "top": 54, "bottom": 46},
    "autosize": {"type": "none", "contains": "padding"},
    "background": "white",
    "usermeta": {"embedOptions": {"actions": False, "renderer": "svg"}},
    "config": {
        "font": "Liberation Sans, Arial, sans-serif",
        "view": {"stroke": None},
        "axis": {
            "grid": False,
            "domainColor": "#555555",
            "tickColor": "#555555",
            "tickCount": 5,
            "labelFlush": False,
            "labelColor": BLACK,  # JupyterLab's dark theme would make these white
            "titleColor": BLACK,
            "labelFontSize": 13,
            "titleFontSize": 14,
            "titleFontWeight": "normal",
        },
        "legend": {"labelColor": BLACK, "titleColor": BLACK},
        "line": {"strokeWidth": 2.5},
        "point": {"size": 70, "opacity": 1},
        "text": {"fontSize": 14, "color": BLACK},
        "style": {"readout": {"align": "left", "baseline": "top", "dy": -46, "lineHeight": 18}},
    },
}


def use_style() -> None:
    """Draw all later Matplotlib figures in the book's style."""
    import matplotlib.pyplot as plt
    from cycler import cycler

    plt.style.use(
        {
            "figure.figsize": (6.4, 3.8),
            "figure.dpi": 120,
            "figure.constrained_layout.use": True,
            # An opaque background keeps the labels legible on a dark page.
            "figure.facecolor": "white",
            "font.size": 11.5,
            "axes.titlesize": 11.5,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": "#555555",
            "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY]),
            "lines.linewidth": 2,
            "lines.markersize": 5,
            "legend.frameon": False,
            "legend.fontsize": 10.5,
        }
    )
