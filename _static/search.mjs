// The search page. tools/site/search.py indexes each section as a file PAGE/ANCHOR.html.
import * as pagefind from "../pagefind/pagefind.js";

const PAGE_SIZE = 10;
// Pagefind wants every word, and a section rarely has the question's small ones.
const SMALL_WORDS = /(?<=^|\s)(a|an|the|do|does|i|my|is|are|to|of|in|for|or|and|vs\.?|versus|what|when|which|why|should|need|can)(?=\s|$)/gi;
const [box, status, list, more] = ["search", "search-status", "search-hits", "search-more"].map(
  (id) => document.getElementById(id),
);
let hits = [];

// As the book writes them: without `dd.`, and with British spelling.
const words = () =>
  box.q.value.replace(/\b(dd|depdata|fit)\.(?=\w)/g, "").replace(/center(?=ed|ing)/gi, "centr").replace(/center/gi, "centre");

await pagefind.options({
  baseUrl: "/",
  excerptLength: 100000, // the whole section, from which to choose a sentence
  ranking: { pageLength: 0.4, metaWeights: { terms: 6, title: 5, heading: 0.6, also: 0.6, calls: 0.6, page: 0.3 } },
});

function bestSentence(excerpt) {
  const matches = (text) => new Set(text.toLowerCase().match(/<mark>\w{0,4}/g)).size;
  const sentences = excerpt.split(/(?<=(?<!\bal)[.?](?:<\/mark>)?) |(?<=…) (?=[A-Z])/);
  const score = (text) => matches(text) + (text.length > 50 && text.length < 400 && !text.includes("…")) / 2;
  return sentences.reduce((best, text) => (score(text) > score(best) ? text : best));
}

function item({ url, meta, excerpt }) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const [href, title] = [url.replace(/^\/(.*)\/(.*)\.html$/, "$1.html#$2"), meta.title ?? meta.heading];
  const row = element("li");
  row.append(
    element("a", { href, textContent: title }),
    element("small", { textContent: title === meta.page ? "" : meta.page }),
    element("p", { innerHTML: bestSentence(excerpt) }), // Pagefind has escaped it
  );
  return row;
}

// Pagefind matches the starts of words, so MAR would rank "Markov" beside "missing at random".
function exactness({ meta }, query) {
  const plain = (text) => text.toLowerCase().replace(/[^\p{L}\d]/gu, "");
  const among = (names) => names?.split(";").some((name) => plain(name) === plain(query));
  return among(meta.terms) ? 3 : among(meta.title) ? 2 : among(meta.heading) || among(meta.also) ? 1 : 0;
}

async function show(found, count) {
  const read = await Promise.all(found.slice(0, Math.max(count, 40)).map((hit) => hit.data()));
  if (found !== hits) return; // more has been typed since
  read.sort((a, b) => exactness(b, words()) - exactness(a, words()));
  list.replaceChildren(...read.slice(0, count).map(item));
  more.hidden = count >= found.length;
}

async function search() {
  const typed = box.q.value.trim();
  history.replaceState(null, "", typed ? `?${new URLSearchParams({ q: typed })}` : location.pathname);
  const found = await pagefind.debouncedSearch(words().replace(SMALL_WORDS, " ").trim() || typed, {}, 100);
  if (!found) return;
  await show((hits = found.results), PAGE_SIZE);
  const count = `${hits.length || "No"} section${hits.length === 1 ? "" : "s"} for “${typed}”.`;
  status.textContent = typed ? count : "Type a term, an abbreviation or the name of a function.";
}

box.oninput = search;
box.onsubmit = (event) => event.preventDefault();
more.onclick = () => show(hits, list.children.length + PAGE_SIZE);
box.q.value = new URLSearchParams(location.search).get("q") ?? "";
status.textContent = "";
search();
