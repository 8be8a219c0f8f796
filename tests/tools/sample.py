"""A small book that uses every convention, on the real book's settings."""

import shutil
from pathlib import Path

import yaml

from tools.pages.book import Book, read, write

ROOT = Path(__file__).parents[2]

HEADER = """---
jupytext:
  formats: md:myst,ipynb
  text_representation:
    extension: .md
    format_name: myst
kernelspec:
  display_name: Python 3
  language: python
  name: python3
---
"""

TOC = """
format: jb-book
root: index
parts:
  - caption: Chapters
    numbered: 1
    chapters: [{file: chapters/birds}]
  - caption: Solutions
    chapters: [{file: solutions/owls}, {file: solutions/wrens}]
  - caption: Appendices
    chapters: [{file: docs/instructors}, {file: docs/references}]
"""

CHAPTER = r"""
# Birds

Counts vary ([Liang and
Zeger (1986)](../docs/references.md#liang1986)), as [the owls](../solutions/owls.ipynb#a-the-mean)
show.

$$ \operatorname{E} Y = \mu $$ (birds-mean)

```{code-cell} ipython3
:tags: [setup]

total = 2 + 3
total
```

```{code-cell} ipython3
:tags: [remove-cell]

assert total == 5, "checkword"
```

## The mean

:::{admonition} A remark
By {eq}`birds-mean`, $\mu < \infty$.
:::

## Exercises

+++

:::{exercise} Owls
:label: owls

*Difficulty: easy. Time: 1 hour. Needs: Chapter 1.*

**(a)** Find $\operatorname{E} Y$ when $a_1 < b_1$.

**(b)** Write a function.
:::

[Solution](../solutions/owls.ipynb)

+++

:::{exercise} Wrens
:label: wrens

*Difficulty: hard. Time: 2 hours. Needs: Chapter 1.*

Count the wrens.
:::

[Solution](../solutions/wrens.ipynb)
"""

SOLUTION = """
# The NAME

+++ {"tags": ["statement"]}

(filled in by make refresh)

+++

```{code-cell} ipython3
:tags: [setup]

counts = [1, 2, 3]
```

## FIRST

The answer is NAMEanswer, by [the chapter](../chapters/birds.ipynb#the-mean).

```{code-cell} ipython3
---
mystnb:
  figure:
    caption: A NAMEcaption.
  image:
    alt: A coloured square.
---
import PIL.Image

PIL.Image.new("RGB", (40, 40), "COLOUR")
```

```{code-cell} ipython3
:tags: [remove-cell]

assert sum(counts) == 6, "checkword"
```
SECOND
+++ {"tags": ["remove-cell", "marking"]}

## Marking notes

Full marks for markword.
"""

SECOND_PART = """
## (b) The function

+++ {"tags": ["remove-cell", "skeleton"]}

```python
def skeletonword(counts):
    raise NotImplementedError
```
"""

BIBLIOGRAPHY = """@article{liang1986, author = {Liang, Kung-Yee and Zeger, Scott L.}, year = 1986,
  title = {Longitudinal data analysis using generalized linear models}, journal = {Biometrika}}"""


def write_sample(root):
    def solution(name, first, second, colour):
        text = SOLUTION.replace("NAME", name).replace("FIRST", first).replace("SECOND", second)
        return HEADER + text.replace("COLOUR", colour)

    files = {
        "_toc.yml": TOC,
        "references.bib": BIBLIOGRAPHY,
        "index.md": "# Sample\n\nSee [the page for instructors](docs/instructors.md).\n",
        "chapters/birds.md": HEADER + CHAPTER,
        "solutions/owls.md": solution("owls", "(a) The mean", SECOND_PART, "red"),
        "solutions/wrens.md": solution("wrens", "The count", "", "blue"),
        "docs/instructors.md": "# For instructors\n\n<!-- generated: exercises -->\n",
        "docs/references.md": read(ROOT / "docs/references.md"),
    }
    for name, text in files.items():
        write(root / name, text)
    shutil.copy(ROOT / "_config.yml", root)
    for folder in ("_static", "_templates"):
        shutil.copytree(ROOT / folder, root / folder)
    book = Book(root)
    set_repository(book, "")
    return book


def set_repository(book, url):
    config = book.config
    config["repository"]["url"] = url
    write(book.root / "_config.yml", yaml.safe_dump(config))


def page(book, name):
    return next(page for page in book.pages if page.name == name)


def edit(path, old, new):
    assert old in read(path)
    write(path, read(path).replace(old, new))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
