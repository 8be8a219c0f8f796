// What the book's pages need and CSS alone cannot do.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const SCROLLERS = ".pst-scrollable-table-container, .output.text_html, div.math > mjx-container";

function showOverflow(box) {
  box.classList.toggle("scrolls", box.scrollWidth > box.clientWidth + 2);
  box.classList.toggle("hides-more", box.scrollLeft + box.clientWidth < box.scrollWidth - 2);
}

// A table's row names stay in view, and take at most half of it.
function pinRowNames(box) {
  for (const cell of all(".row-name", box)) cell.classList.remove("row-name");
  for (const table of box.classList.contains("scrolls") ? all("table", box) : []) {
    const values = table.querySelector("tbody td:not(:first-child)");
    if (!values) continue;
    const excess = Math.max(0, values.offsetLeft - box.clientWidth / 2);
    const names = all("th, td", table).filter((cell) => cell.offsetLeft < values.offsetLeft - 1);
    for (const cell of names) cell.style.left = `${cell.offsetLeft - excess}px`;
    for (const cell of names) cell.classList.add("row-name");
  }
}

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  const sizes = new ResizeObserver((changes) => {
    for (const { target } of changes) showOverflow(target), pinRowNames(target);
  });
  for (const box of all(SCROLLERS)) {
    sizes.observe(box);
    box.addEventListener("scroll", () => showOverflow(box));
  }
});

addEventListener("click", ({ target }) => {
  target.closest("dialog a[href]")?.closest("dialog").close(); // the drawers on a phone
  // Some servers send a notebook as text, which the browser would show.
  target.closest("a.btn-download-source-button")?.setAttribute("download", "");
});

// Paper is white, whatever the theme.
let themeOnScreen;
addEventListener("beforeprint", () => {
  themeOnScreen = document.documentElement.dataset.theme;
  document.documentElement.dataset.theme = "light";
});
addEventListener("afterprint", () => (document.documentElement.dataset.theme = themeOnScreen));
