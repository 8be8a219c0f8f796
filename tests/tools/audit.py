"""What a reader would find wrong with a page, as a browser sees it."""

import functools
from urllib.parse import unquote, urldefrag

from bs4 import BeautifulSoup

from tools.site.browser import PHONE_WIDTH, visit

FAULTS = r"""() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const prose = (document.querySelector("article") ?? document.body).cloneNode(true);
  prose.querySelectorAll("pre, code, .sig, script, style, mjx-container")
    .forEach((e) => e.remove());
  const raw = /.{0,20}(\\[a-zA-Z(\[]|\$(?!\d)|:::|\{[a-z]+\}|\*\*).{0,20}/g;
  const clipped = (e) => e.scrollWidth > e.clientWidth + 2;
  return [
    // MathJax shows an unknown macro in red, and does not call it an error.
    ...all("merror, mtext[mathcolor=red]").map((e) => `maths error: ${e.textContent}`),
    ...(prose.textContent.match(raw) ?? []).map((text) => `raw markup: ${text}`),
    ...all("article :not(.unbroken) > span.math")
      .filter((e) => /^[,.;:?)]/.test(e.nextSibling?.nodeValue ?? ""))
      .map((e) => `can part from its punctuation: ${e.textContent}`),
    ...all("div.math:has(.eqno) > mjx-container").filter(clipped)
      .map((e) => `clipped: ${e.parentNode.id}`),
    ...all("img").filter((e) => !e.naturalWidth).map((e) => `broken image: ${e.src}`),
    // Sphinx falls back on the file's name.
    ...all("article img").filter((e) => /^\s*$|\.(png|svg|jpg)$/.test(e.alt))
      .map((e) => `no alt text: ${e.src}`),
  ];
}"""


def audit(browser, site, folder, name):
    """The faults of the page `name`, in the `folder` that is served at `site`."""
    faults = []

    def keep_inside(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    with browser.new_context(viewport={"width": PHONE_WIDTH, "height": 800}) as context:
        context.route(lambda url: not url.startswith(site), keep_inside)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(f"console error: {error}"))
        tab.on("console", lambda m: m.type == "error" and faults.append(f"console error: {m.text}"))
        visit(tab, site + name)
        faults += tab.evaluate(FAULTS)
        if (width := tab.evaluate("document.documentElement.scrollWidth")) > PHONE_WIDTH:
            faults.append(f"scrolls sideways: {width} px wide")
        links = tab.evaluate("[...document.links].map((link) => link.href)")

    for link in sorted({link for link in links if link.startswith(site)}):
        path, anchor = map(unquote, urldefrag(link.removeprefix(site)))
        if not (folder / path).is_file() or (anchor and anchor not in anchors(folder / path)):
            faults.append(f"broken link: {link}")
    return faults


@functools.cache
def anchors(path):
    return {tag["id"] for tag in BeautifulSoup(path.read_bytes(), "html.parser").select("[id]")}


def search(tab, query):
    """The first results on the search page, as the sentence shown for each link."""
    tab.fill("#search input", query)
    tab.locator("#search-status", has_text=f"“{query}”").wait_for()
    rows = "all => all.map((li) => [li.firstChild.getAttribute('href'), li.lastChild.textContent])"
    return dict(tab.locator("#search-hits li").evaluate_all(rows))
