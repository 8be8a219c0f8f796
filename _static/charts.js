// Draw each chart in place of its still picture, at the width of the page's column.
document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll(".chart").forEach(async (chart) => {
    const spec = JSON.parse(chart.querySelector("script").textContent);
    delete spec.$schema; // it names the older version that JupyterLab has
    const still = chart.parentElement.querySelector(".chart-still");
    const { view } = await vegaEmbed(chart, spec, { mode: "vega-lite", defaultStyle: false });

    // Vega calls the whole chart a picture, which would hide the controls from a screen reader.
    ["role", "aria-roledescription", "aria-label"].forEach((name) => chart.removeAttribute(name));
    const drawing = chart.querySelector("svg");
    drawing.setAttribute("role", "img");
    drawing.setAttribute("aria-label", still.alt);
    chart.querySelectorAll(".vega-bind-radio").forEach((buttons) => {
      buttons.setAttribute("role", "radiogroup");
      buttons.setAttribute("aria-label", buttons.previousSibling.textContent);
    });

    chart.parentElement.classList.add("chart-drawn");
    const fit = () => chart.clientWidth && view.width(chart.clientWidth).runAsync();
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(chart);
  });
});
