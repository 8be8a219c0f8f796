"""The pages that marking writes. Whatever came from a student is escaped."""

from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from ..classroom.typeset import MATHJAX, to_html
from .gradebook import Script

TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent / "pages"), autoescape=True)
TEMPLATES.filters |= {
    "markdown": lambda text: Markup(to_html(text)),  # which takes no HTML
    "g": "{:g}".format,
    "file_name": lambda student: quote(f"{student}.html"),
}


def report_files(scripts: list[Script]) -> dict[str, bytes]:
    pages = {"report.html": TEMPLATES.get_template("report.html").render(scripts=scripts)}
    for script, following in zip(scripts, [*scripts[1:], None], strict=True):
        for kind in ("feedback", "marker"):
            page = TEMPLATES.get_template(f"{kind}.html").render(script=script, following=following)
            pages[f"{kind}/{script.student}.html"] = page
    files = {name: page.encode(errors="replace") for name, page in pages.items()}
    return files | {"marker/mathjax.js": MATHJAX.read_bytes()}
