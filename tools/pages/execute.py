"""Run a notebook and keep the outputs worth storing."""

import re
import subprocess
import sys
from collections.abc import Iterable

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from .book import BookError, Page
from .pairs import code_cells, fingerprints, run_fingerprint
from .stills import add_stills
from .visibility import is_check

SAMPLES = re.compile(r"\b(bayes_glmm|fit_oneway_anova|fit_beta|cmdstanpy)\b|\bdd\.\w*stan\w*")
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
CELL_SECONDS = 900


def needs_stan(notebook: NotebookNode) -> bool:
    return any(SAMPLES.search(cell.source) for cell in code_cells(notebook))


def prepare_stan() -> None:
    """Install and compile first, so that no notebook's output records either."""
    for command in ("install-stan", "compile-stan"):
        if subprocess.run([sys.executable, "-m", "depdata", command]).returncode:
            raise BookError(f"`python -m depdata {command}` failed: see its message above.")


def without_widgets(outputs: Iterable[NotebookNode]) -> list[NotebookNode]:
    """Drop progress bars, which mean nothing once the kernel has gone."""
    widget = "application/vnd.jupyter.widget-view+json"
    return [output for output in outputs if widget not in output.get("data", {})]


def execute(page: Page, notebook: NotebookNode) -> None:
    """Fill in the notebook's outputs, in memory."""
    client = NotebookClient(
        notebook,
        timeout=CELL_SECONDS,
        record_timing=False,
        coalesce_streams=True,
        extra_arguments=["--log-level=ERROR"],
        resources={"metadata": {"path": page.md.parent}},
    )
    try:
        client.execute()
    except CellExecutionError as error:
        raise BookError(_describe_failure(page, notebook)) from error
    except (CellTimeoutError, DeadKernelError) as error:
        raise BookError(f"{page.docname}.md: {error}") from error
    for cell in code_cells(notebook):
        cell.outputs = without_widgets(cell.outputs)
        add_stills(cell.outputs)
    fingerprints(notebook)["run"] = run_fingerprint(notebook)


def _describe_failure(page: Page, notebook: NotebookNode) -> str:
    cell = [cell for cell in code_cells(notebook) if cell.execution_count][-1]
    error = next(output for output in cell.outputs if output.output_type == "error")
    frames = [COLOUR_CODE.sub("", frame).rstrip() for frame in error.traceback]
    ours = [frame for frame in frames if frame.lstrip().startswith("Cell In")]
    return "\n".join(
        [
            f"{page.docname}.md failed in code cell {cell.execution_count}; "
            "its stored outputs are unchanged.",
            *(ours or [cell.source]),
            f"{error.ename}: {error.evalue}",
            *([_advice(page)] if is_check(cell) else []),
        ]
    )


def _advice(page: Page) -> str:
    return (
        "That cell checks the numbers in the text beside it, and the arrow marks the check that "
        "failed. If you meant to change the results, update that text and the check. If you were "
        f"experimenting, `git restore {page.docname}.md {page.docname}.ipynb` discards your edits."
    )
