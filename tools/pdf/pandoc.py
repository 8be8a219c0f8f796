"""Run the pandoc that comes with pypandoc."""

import subprocess
from pathlib import Path

import pypandoc

from ..pages.book import BookError, Page

# By its path, since pypandoc would prefer a newer pandoc on the system.
PANDOC = Path(pypandoc.__file__).with_name("files") / "pandoc"


def convert(page: Page, source: str, *options: str) -> str:
    command = [str(PANDOC), "--sandbox", "--fail-if-warnings", "--wrap=none", *options]
    result = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise BookError(f"{page.docname}.md cannot be typeset:\n{result.stderr.strip()}")
    return result.stdout
