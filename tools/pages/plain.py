"""Turn a page into a notebook of plain Markdown, for downloads and handouts."""

from html import escape
from typing import Any
from urllib.parse import urlsplit

from markdown_it.token import Token
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from . import myst
from .book import Book, Page, Repository
from .exercises import exercises
from .links import relink
from .pairs import caption, code_cells, to_json
from .wheel import wheel_name

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
INSTALL = """from importlib.util import find_spec

if not find_spec("depdata"):
    %pip install --quiet {}"""


def plain_cells(
    book: Book, page: Page, cells: list[NotebookNode], repository: Repository | None = None
) -> list[NotebookNode]:
    """The cells with no directive, role or tag, and with captions as text."""
    equations = myst.equation_labels(*(c.source for c in cells if c.cell_type == "markdown"))
    statements, site = exercises(book), book.site or (repository and repository.site)

    def number(label: str) -> int:
        return equations.index(label) + 1

    def replace(token: Token) -> str | None:
        if token.type == "math_block_label":
            return f"$$\n{token.content.strip()}\n\\tag{{{number(token.info)}}}\n$$"
        if token.type == "myst_role" and token.content in equations:
            return f"({number(token.content)})"
        if not (box := myst.directive(token)):
            return None
        if "dropdown" in box.options.get("class", "").split():
            return f"<details><summary>{escape(box.title)}</summary>\n\n{box.body}\n\n</details>\n"
        title = statements[box.options["label"]].heading if box.name == "exercise" else box.title
        # Rules, not a quotation: Jupyter would read a quotation's `>` as part of the maths.
        return f"\n***\n\n**{title}**\n\n{box.body}\n\n***\n"

    def on_site(docname: str, href: str) -> str | None:
        # The published site may be an edition without that solution.
        if not site or docname.startswith("solutions/"):
            return None
        return f"{site}{docname}.html#{urlsplit(href).fragment}".rstrip("#")

    def markdown(text: str) -> list[NotebookNode]:
        text = myst.rewrite(relink(text, page, on_site), replace).strip()
        return [new_markdown_cell(text)] if text else []

    plain = []
    for cell in cells:
        if cell.cell_type != "code":
            plain += markdown(cell.source)
            continue
        plain.append(
            new_code_cell(cell.source, outputs=cell.outputs, execution_count=cell.execution_count)
        )
        if caption(cell):
            plain += markdown(f"**Figure.** {caption(cell)}")
    return plain


def notebook_file(
    book: Book,
    cells: list[NotebookNode],
    repository: Repository | None = None,
    metadata: dict[str, Any] | None = None,
) -> str:
    """An .ipynb of plain cells, which says what it needs in order to run."""
    if book.site:
        install = "The next cell installs it, if it is missing."
    elif repository:
        install = f"Install it with `pip install git+{repository.url}`."
    else:
        install = "The book's page *Setting up your computer* has it, and says how to install it."
    note = (
        f"From *{book.config['title']}*. The code needs the book's library, `depdata`. {install} "
        "Bayesian fits also need `python -m depdata install-stan`, once."
    )
    installer = [new_code_cell(INSTALL.format(f"{book.site}{wheel_name()}"))] if book.site else []
    notebook = new_notebook(
        cells=[cells[0], new_markdown_cell(note), *installer, *cells[1:]],
        metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}, **(metadata or {})},
    )
    # Close the gaps that check cells leave in the numbering.
    for count, cell in enumerate((c for c in code_cells(notebook) if c.execution_count), 1):
        for item in [cell, *cell.outputs]:
            if "execution_count" in item:
                item.execution_count = count
    return to_json(notebook)
