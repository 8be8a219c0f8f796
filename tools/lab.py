"""JupyterLab's hook for saving a paired page."""

from typing import Any

import nbformat

from .pairs import text_fingerprint


def record_agreement(model: dict[str, Any], **_: Any) -> None:
    """Jupytext is about to save both halves, so a later edit to just one is no conflict."""
    if model["type"] == "notebook":
        metadata = model["content"]["metadata"]
        if "fingerprints" in metadata and metadata.get("jupytext", {}).get("formats"):
            notebook = nbformat.from_dict(model["content"])
            metadata["fingerprints"]["text"] = text_fingerprint(notebook)
