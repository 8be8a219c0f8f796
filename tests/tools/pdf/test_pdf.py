"""The PDF and its student edition, mostly from the sample book."""

import re

import pytest
from pypdf import PdfReader
from sample import ROOT, edit, page, set_repository

from tools.pages.book import Book, BookError, write
from tools.pages.exercises import exercises
from tools.pages.refresh import refresh
from tools.pdf.build import build_pdf
from tools.pdf.maths import translate
from tools.site.edition import Edition

MILLIMETRE = 72 / 25.4
RIGHT_MARGIN = 179 * MILLIMETRE
RED, BLUE = (255, 0, 0), (0, 0, 255)

GLOSSARY = """# Glossary

## M

### Mean

The average, $\\mu$.

*Also:* expectation; first moment (physics).

*Taught in:* [The mean](../chapters/birds.ipynb#the-mean).
"""

QUESTIONS = """## Check yourself

**1.** How many owls?

:::{admonition} Answer
:class: dropdown

Seven owls.
:::

## Exercises"""


class Pdf:
    def __init__(self, edition, target):
        self.reader = PdfReader(build_pdf(edition, target))
        self.pages = [" ".join(sheet.extract_text().split()) for sheet in self.reader.pages]
        self.text = " ".join(self.pages)

    def find(self, words):
        """The position of the last page that has these words, which is not one of the contents."""
        return max(position for position, text in enumerate(self.pages) if words in text)

    def folio(self, words):
        return self.reader.page_labels[self.find(words)]

    def links(self, position):
        return [link.get_object() for link in self.reader.pages[position].get("/Annots", [])]

    def destinations(self, position):
        """The positions of the pages to which a page's links lead."""
        places = [link["/Dest"] for link in self.links(position) if "/Dest" in link]
        named = self.reader.named_destinations
        sheets = [named[p].page if isinstance(p, str) else p[0] for p in places]
        return {self.reader.get_page_number(sheet.get_object()) for sheet in sheets}

    def colours(self):
        images = [image for sheet in self.reader.pages for image in sheet.images]
        return [image.image.convert("RGB").getpixel((0, 0)) for image in images]

    def objects(self):
        """Everything but the pages' streams: addresses, bookmarks, alt text and metadata."""
        numbers = range(1, self.reader.trailer["/Size"])
        found = [repr(self.reader.get_object(number)) for number in numbers]
        return " ".join([*found, self.reader.xmp_metadata.stream.get_data().decode()])

    def last_start(self):
        """How far to the right any piece of text starts."""
        starts = []

        def note(words, outer, inner, *_):
            if words.strip():
                starts.append(inner[4] * outer[0] + outer[4])

        for sheet in self.reader.pages:
            sheet.extract_text(visitor_text=note)
        return max(starts)


def bookmarks(outline):
    return [bookmarks(o) if isinstance(o, list) else " ".join(o.title.split()) for o in outline]


def typeset(book):
    return Pdf(Edition(book), book.root / "book.pdf")


def edit_chapter(book, old, new):
    edit(page(book, "birds").md, old, new)
    refresh(book, book.pages, rerun=False)


def add_appendix(book, text, name="extra"):
    write(book.root / f"docs/{name}.md", text)
    last = "{file: docs/references}"
    edit(book.root / "_toc.yml", last, f"{{file: docs/{name}}}, {last}")


@pytest.fixture(scope="module")
def sample(executed_sample, tmp_path_factory):
    return Pdf(Edition(executed_sample), tmp_path_factory.mktemp("pdf") / "book.pdf")


def test_has_the_text_with_its_numbers(sample):
    assert sample.reader.metadata.title == "Models for Dependent Data"
    assert "CC BY 4.0" in sample.pages[1]
    for words in [
        "Counts vary (Liang and Zeger (1986))",
        "total = 2 + 3 total 5",
        "By (1.1),",
        "Exercise 1.2 (Wrens)",
        "Figure S1.1.1 A owlscaption.",
        "Longitudinal data analysis",
    ]:
        assert words in sample.text
    assert "A coloured square." in sample.objects()
    assert sample.colours() == [RED, BLUE]
    assert not re.search("checkword|markword|skeletonword", sample.text)


def test_bookmarks_follow_the_book(sample):
    assert bookmarks(sample.reader.outline) == [
        *["Contents", "Sample", "I Chapters", ["1 Birds", ["1.1 The mean", "1.2 Exercises"]]],
        "Solutions",
        ["1.1 The owls", ["(a) The mean", "(b) The function"], "1.2 The wrens", ["The count"]],
        *["Appendices", ["A For instructors"], "References"],
    ]


def test_links_lead_to_the_pages_that_they_name(sample):
    chapter, owls = sample.find("Counts vary"), sample.find("owlsanswer")
    assert {owls, sample.find("Biometrika")} <= sample.destinations(chapter)
    assert chapter in sample.destinations(owls)
    assert f"the owls (p. {sample.folio('owlsanswer')})" in sample.pages[chapter]
    assert f"Solution (p. {sample.folio('owlsanswer')})" in sample.pages[chapter]
    assert f"Exercise 1.1 (p. {sample.folio('Counts vary')})" in sample.pages[owls]
    assert f"1 Birds {sample.folio('Counts vary')}" in sample.pages[2]


def test_student_edition_holds_only_what_is_released_now(book):
    set_repository(book, "https://github.com/OWNER/NAME")
    full = typeset(book)
    assert all(word in full.text + full.objects() for word in ["owlsansw", "OWNER/NAME"])

    pdf = Pdf(Edition.for_students(book, ["wrens"]), book.root / "book.pdf")
    assert "wrensansw" in pdf.text and pdf.text.count("Solution (p.") == 1
    assert pdf.colours() == [BLUE]
    everything = pdf.text + pdf.objects()
    secrets = ["owlsansw", "owlscapt", "solutions/owls", "checkword", "markword", "skeletonword"]
    secrets += ["The owls", "docs/instructors", "For instructors"]
    for word in [*secrets, "OWNER/NAME", "owner.github.io", "mybinder.org/v2"]:
        assert word not in everything, word


def test_library_reference_leaves_out_what_answers_an_exercise(book):
    entry = "```{{eval-rst}}\n.. autofunction:: depdata.{}\n```\n".format
    answer = f"<!-- answers: owls -->\n{entry('fit_beta')}<!-- end -->\n"
    add_appendix(book, f"# Library\n\n{entry('load')}\n{answer}")
    assert "depdata.fit_beta(" in typeset(book).text
    students = Pdf(Edition.for_students(book, []), book.root / "book.pdf")
    assert "depdata.load(name" in students.text
    assert "fit_beta" not in students.text + students.objects()
    assert "Solutions" not in students.text and students.colours() == []


def test_answers_wait_until_the_end_and_folded_code_is_left_out(book):
    edit(page(book, "birds").md, ":tags: [setup]", ":tags: [setup, hide-input]")
    edit_chapter(book, "## Exercises", QUESTIONS)
    text = typeset(book).text
    assert (
        text.index("How many owls?") < text.index("Count the wrens") < text.index("1. Seven owls")
    )
    assert "total = 2 + 3" not in text


def test_index_comes_from_the_glossary(book):
    add_appendix(book, GLOSSARY, "glossary")
    pdf = typeset(book)
    taught, defined = pdf.folio("A remark"), pdf.folio("The average")
    assert f"Taught on p. {taught}." in pdf.text
    entries = (
        f"E expectation, see Mean F first moment (physics), see Mean M Mean, {taught}, {defined}"
    )
    assert entries.replace(" ", "") in pdf.pages[-1].replace(" ", "")


def test_text_stays_text(book):
    odd = '#panic() @a <b> $5 a_b_ *c ~d // e /* [f] = \\g "h" `i'
    typed = re.sub(r"[^\w\s]", r"\\\g<0>", odd)
    shown = odd.replace('"h"', "“h”")
    edit(book.root / "_config.yml", "title: Models for Dependent Data", f"title: '{odd}'")
    add_appendix(book, f"# {typed}\n\n1\\. {typed} *a*(b) *c*.d\n\n| x |\n|---|\n| {typed} |\n")
    edit_chapter(book, "total = 2 + 3\n", f"total = 2 + 3\nprint({odd!r})\n")
    pdf = typeset(book)
    assert pdf.reader.metadata.title == odd
    assert odd in pdf.pages[pdf.find("Counts vary")]
    assert pdf.pages[pdf.find("a(b) c.d")].count(shown) == 3


def test_wide_things_stay_on_the_page_and_lose_nothing(book):
    word = "".join(f"w{n}" for n in range(90))
    rows = [[f"column{n}" for n in range(16)], ["---"] * 16]
    rows += [[f"{row}.{n:04}" for n in range(16)] for row in range(150)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    terms = " + ".join(f"x_{{{n}}}" for n in range(40))
    code = f"```python\n{word} = '{'many words ' * 30}'\n```"
    add_appendix(book, f"# Wide\n\n{code}\n\n$$ {terms} $$ (wide)\n\n{table}\n")
    pdf = typeset(book)
    assert f"{word}='{'manywords' * 30}'" in pdf.text.replace(" ", "")
    assert all(cell in pdf.text for row in rows[2:] for cell in row)
    assert (
        pdf.find("149.0015") > pdf.find("(B.1)") and "column15" in pdf.pages[pdf.find("149.0015")]
    )
    assert pdf.last_start() < RIGHT_MARGIN


def test_data_frame_is_a_table(book):
    frame = "pd.DataFrame({'a': [-1.5, 20.25, 3], 'g': list('xxy'), 'h': list('pqp')})"
    edit_chapter(book, "3\ntotal\n", f"3\nimport pandas as pd\n{frame}.set_index(['g', 'h'])\n")
    pdf = typeset(book)
    assert "g h a" in pdf.text and "−1.50" in pdf.text and "y p 3.00" in pdf.text
    assert "'/Table'" in pdf.objects()


@pytest.mark.parametrize(
    ("tex", "expected"),
    [
        (r"\operatorname{E} Y", 'op("E") Y'),
        (r"a \; b \! c", "a thick b #h(-1em / 6) c"),
        (r"\Big( x \Big\rangle", '#tall(180%, "(") x #tall(180%, sym.chevron.r)'),
        (r"\text{parallel} \|", 'upright("parallel") class("normal", bar.v.double)'),
        (r"\begin{array}{cc} 1 & 2 \\ 3 & 4 \end{array}", "mat(delim: #none, 1, 2; 3, 4)"),
        ("1{,}000", '1 class("normal", comma) 000'),
    ],
)
def test_repairs_to_the_maths_still_fit_what_pandoc_writes(executed_sample, tex, expected):
    assert translate(executed_sample.chapters[0], [tex]) == {tex: expected}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (r"$\nosuchthing{x}$", "nosuchthing"),
        ("[gone](../chapters/birds.ipynb#the-median)", "the-median leads nowhere"),
        ("[Who (1987)](references.md#liang1987)", "liang1987 leads nowhere"),
        ("{eq}`birds-mean`", "birds-mean is not on this page"),
        ("![A bird](images/bird.png)", "images/bird.png"),
        (":::{mermaid}\n:::", "mermaid"),
        ("A bird: 鳥", "鳥"),
    ],
)
def test_what_cannot_be_typeset_stops_the_build_and_names_its_page(book, text, message):
    add_appendix(book, f"# Extra\n\n{text}\n")
    write(book.root / "book.pdf", "an earlier, fuller edition")
    with pytest.raises(BookError, match=f"(?s)docs/extra.md.*{message}"):
        typeset(book)
    assert not (book.root / "book.pdf").exists()


def test_real_book_typesets_without_a_warning(tmp_path):
    book = Book(ROOT)
    outline = bookmarks(PdfReader(build_pdf(Edition(book), tmp_path / "book.pdf")).outline)
    solutions = outline[outline.index("Solutions") + 1]
    numbers = [title.split()[0] for title in solutions if isinstance(title, str)]
    assert numbers == [exercise.number for exercise in exercises(book).values()]
    assert outline[-3:] == ["Glossary", "References", "Index"]
