"""Play with a page's charts as a reader would, by keyboard and by touch."""

from playwright.sync_api import expect

from tools.site.browser import PHONE_WIDTH, visit

FINGER = 44  # pixels
# The marks and the axes, apart, and without the readout, whose change alone would prove little.
MARKS = """chart => [...chart.querySelectorAll('.role-mark:not(.mark-text) > *')]
  .map((mark) => mark.outerHTML).join('')"""
AXES = "chart => [...chart.querySelectorAll('.role-axis')].map((axis) => axis.outerHTML).join('')"
CHANGED = f"([chart, before]) => ({MARKS})(chart) !== before"


def play_with_charts(browser, site, docname):
    """Move every control of every chart on the page, and return the number of charts."""
    errors = []
    with browser.new_context(
        viewport={"width": PHONE_WIDTH, "height": 800}, has_touch=True
    ) as phone:
        tab = phone.new_page()
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda m: m.type in ("error", "warning") and errors.append(m.text))
        visit(tab, f"{site}{docname}.html")
        figures = tab.locator("figure:has(.chart)").all()
        for figure in figures:
            _play(figure)
        tab.emulate_media(media="print")
        for figure in figures:
            expect(figure.locator("img")).to_be_visible()
            expect(figure.locator(".chart")).to_be_hidden()
        assert tab.locator("script[src*='vega.js']").count() == bool(figures)
    assert not errors, errors
    return len(figures)


def _play(figure):
    chart, still = figure.locator(".chart"), figure.locator("img")
    expect(chart.get_by_role("img", name=still.get_attribute("alt"))).to_be_visible()
    expect(still).to_be_hidden()
    figure.page.wait_for_function(
        "chart => chart.querySelector('svg').width.baseVal.value === chart.clientWidth",
        arg=chart.element_handle(),
    )
    controls = chart.locator(".vega-bind").all()
    assert controls
    axes = chart.evaluate(AXES)
    for control in controls:
        name = control.locator(".vega-bind-name").inner_text()
        moves = _slide if control.get_by_role("slider").count() else _choose
        before = chart.evaluate(MARKS)
        for _ in moves(control, name):
            chart.page.wait_for_function(CHANGED, arg=[chart.element_handle(), before])
            before = chart.evaluate(MARKS)
            assert chart.evaluate(AXES) == axes, f"{name} moves the axes"
            # A setting that matches no row leaves the readout with nothing to say.
            assert chart.locator(".role-mark.mark-text").last.text_content(), f"{name} finds no row"
            assert "NaN" not in before


def _slide(control, name):
    """Pause after each move: to one end by keyboard, one step back, and a tap in the middle."""
    slider = control.get_by_role("slider", name=name)
    at_top = slider.input_value() == slider.get_attribute("max")
    for key in ("Home", "ArrowRight") if at_top else ("End", "ArrowLeft"):
        slider.press(key)
        yield
    box = slider.bounding_box()
    assert box["height"] >= FINGER
    slider.tap(position={"x": box["width"] / 2, "y": box["height"] / 2})
    yield
    expect(control.locator("input + span")).to_have_text(slider.input_value())


def _choose(control, name):
    """Pause after each move: to the next button by keyboard, and to another by a tap."""
    buttons = control.get_by_role("radiogroup", name=name)
    buttons.locator("input:checked").press("ArrowRight")
    yield
    other = buttons.locator("label:has(input:not(:checked))").first
    assert other.bounding_box()["height"] >= FINGER
    other.tap()
    yield
