"""How JupyterLab opens and saves a paired page."""

from typing import Any

import nbformat
from jupytext import AsyncTextFileContentsManager
from nbformat import NotebookNode

from .pairs import caption, tags, text_fingerprint

FOLDED = {"remove-cell", "hide-input"}
# Running a Markdown cell would unfold it, so it goes in a box that opens on a click.
OPEN, CLOSE = "::::{dropdown} For instructors\n", "\n::::"
CAPTION = {"copy_of_caption": True, "editable": False, "deletable": False}


class Pages(AsyncTextFileContentsManager):
    """Show captions, and fold what the site hides. Neither change reaches the files."""

    async def get(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        model = await super().get(*args, **kwargs)
        if model["type"] == "notebook" and model["content"]:
            model["content"]["cells"] = _as_shown(nbformat.from_dict(model["content"]).cells)
        return model

    async def save(self, model: dict[str, Any], path: str = "") -> dict[str, Any]:
        if model["type"] == "notebook":
            model["content"]["cells"] = _as_stored(nbformat.from_dict(model["content"]).cells)
            record_agreement(model)
        return await super().save(model, path)


def _as_shown(cells: list[NotebookNode]) -> list[NotebookNode]:
    shown = []
    for cell in cells:
        if FOLDED.intersection(tags(cell)) and cell.cell_type == "markdown":
            cell.source = OPEN + cell.source + CLOSE
        elif FOLDED.intersection(tags(cell)):
            cell.metadata.jupyter = {**cell.metadata.get("jupyter", {}), "source_hidden": True}
        shown.append(cell)
        if text := caption(cell):
            shown.append(nbformat.v4.new_markdown_cell(f"**Figure.** {text}", metadata=CAPTION))
    return shown


def _as_stored(cells: list[NotebookNode]) -> list[NotebookNode]:
    for cell in cells:
        if FOLDED.intersection(tags(cell)):
            cell.metadata.pop("jupyter", None)
        if cell.source.startswith(OPEN):
            cell.source = cell.source.removeprefix(OPEN).removesuffix(CLOSE)
    return [cell for cell in cells if "copy_of_caption" not in cell.metadata]


def record_agreement(model: dict[str, Any]) -> None:
    """Jupytext is about to save both halves, so a later edit to just one is no conflict."""
    metadata = model["content"]["metadata"]
    if "fingerprints" in metadata and metadata.get("jupytext", {}).get("formats"):
        metadata["fingerprints"]["text"] = text_fingerprint(nbformat.from_dict(model["content"]))
