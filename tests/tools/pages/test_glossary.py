"""The glossary keeps the form from which the index is made, and its links lead to its terms."""

import re
from functools import cache

import pytest
from myst_parser.mdit_to_docutils.base import default_slugify
from sample import ROOT

from tools.pages import myst
from tools.pages.book import read

GLOSSARY = read(ROOT / "docs/glossary.md")
ENTRIES = dict(re.findall(r"^### (.+)\n\n((?:(?!#).*\n)+)", GLOSSARY, re.MULTILINE))
LINK = re.compile(
    r"\[([^]]+)\]\(\.\./chapters/(\w+)\.ipynb#([\w-]+)\) "
    r"\(\[Chapter \d+\]\(\.\./chapters/\2\.ipynb\)\)"
)
each_term = pytest.mark.parametrize("term", ENTRIES)


def words(text):
    return re.findall(r"[a-z0-9]+", text.lower().replace("'", ""))


def stems(text):
    """The words without their endings, so that "Zero inflation" finds "zero-inflated"."""
    text = text.replace(r"\hat R", "R-hat")
    return {word.removesuffix("s")[:6] for word in words(text)}


def names(term):
    """The term and its other names, without their fields."""
    also = re.search(r"^\*Also:\* (.+)\.$", ENTRIES[term], re.MULTILINE)
    return [term, *re.sub(r" \([^)]*\)", "", also[1]).split("; ")] if also else [term]


@cache
def sections(chapter):
    """The title and text of each section, with its subsections, by anchor."""
    text = read(ROOT / f"chapters/{chapter}.md")
    lines, headings = text.split("\n"), myst.headings(text)
    starts = [token.map[0] for token in myst.PARSER.parse(text) if token.type == "heading_open"]
    found = {}
    for i, (level, title) in enumerate(headings):
        ends = (starts[k] for k in range(i + 1, len(starts)) if headings[k][0] <= level)
        found[default_slugify(title)] = title, "\n".join(lines[starts[i] : next(ends, None)])
    return found


def test_terms_are_in_order_under_their_letters():
    expected = [(1, "Glossary")]
    for term in sorted(ENTRIES, key=words):
        if (2, term[0]) not in expected:
            expected.append((2, term[0]))
        expected.append((3, term))
    assert myst.headings(GLOSSARY) == expected


@each_term
def test_entry_has_a_definition_and_links(term):
    definition, *also, taught = ENTRIES[term].strip().split("\n\n")
    assert not set(term) & set("$`")
    assert re.fullmatch(r"[A-Z].+\.", definition, re.DOTALL)
    assert re.fullmatch(r"(\*Also:\* .+\.)?", "\n".join(also))
    assert re.fullmatch(r"\*Taught in:\* link(;\slink){0,2}\.", LINK.sub("link", taught))


@each_term
def test_links_name_their_sections(term):
    for title, chapter, anchor in LINK.findall(ENTRIES[term]):
        assert sections(chapter)[anchor][0] == title


@each_term
def test_first_section_uses_the_term(term):
    _, chapter, anchor = LINK.findall(ENTRIES[term])[0]
    _, text = sections(chapter)[anchor]
    assert any(stems(name) <= stems(text) for name in names(term))
