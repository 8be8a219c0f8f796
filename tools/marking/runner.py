"""Run a student's notebook under nbgrader, so that no cell can spoil the others."""

import copy
import logging
import os
import tempfile
from pathlib import Path
from typing import Any

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook, new_output
from nbgrader.preprocessors import Execute, LimitOutput
from nbgrader.utils import is_grade
from traitlets.config import Config

from ..pages.plain import KERNEL

MOST_RUNS = 3
KEY_SECONDS = 30  # a hidden check also has to compute the right answer
MOST_OUTPUT = 5_000_000  # characters from one cell
PREAMBLE = "from sys import exit, exit as quit"  # IPython's own would end the kernel
# Every core is in use already, and one student's `pip install` must not change the next's packages.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PIP_NO_INDEX": "1"}


class Runner(Execute):
    current = 0  # the cell that is running
    printed = 0

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> Any:
        self.current, self.printed = index, 0
        return super().preprocess_cell(cell, resources, index)

    def output(self, outs: list[Any], msg: dict[str, Any], *args: Any) -> Any:
        self.printed += len(str(msg["content"])) + 1000
        if self.printed < MOST_OUTPUT or msg["msg_type"] == "error":
            return super().output(outs, msg, *args)
        return None


def run(cells: list[NotebookNode], folder: Path, seconds: int) -> list[NotebookNode]:
    """The cells with outputs. One that ends the kernel gets an error, and the rest run again."""
    os.environ.update(ENVIRONMENT)
    fatal: dict[int, str] = {}
    while True:
        notebook = new_notebook(metadata={"kernelspec": KERNEL})
        notebook.cells = [new_code_cell(PREAMBLE), *copy.deepcopy(cells)]
        for index in fatal:
            notebook.cells[index].source = ""
        if not (ending := _attempt(notebook, folder, seconds)):
            break
        fatal.update([ending])
        if len(fatal) == MOST_RUNS or ending[0] == 0:
            break
    for index, reason in fatal.items():
        notebook.cells[index].source = cells[index - 1].source
        notebook.cells[index].outputs = [new_output("error", ename=reason, evalue="", traceback=[])]
    return LimitOutput(max_lines=200).preprocess(notebook, {})[0].cells[1:]


def _attempt(notebook: NotebookNode, folder: Path, seconds: int) -> tuple[int, str] | None:
    """The cell that ended the run, if one did, and how."""
    log = logging.getLogger(__name__)
    log.disabled = True  # the report says what went wrong
    with tempfile.TemporaryDirectory() as sockets:
        # Kernels that start together can pick the same port.
        kernel = {"transport": "ipc", "ip": f"{sockets}/kernel"}
        runner = Runner(
            timeout_func=lambda cell: seconds + KEY_SECONDS * is_grade(cell),
            kernel_name=KERNEL["name"],
            shutdown_kernel="immediate",
            extra_arguments=["--log-level=CRITICAL", "--HistoryManager.enabled=False"],
            config=Config({"KernelManager": kernel}),
            log=log,
        )
        try:
            runner.preprocess(notebook, {"metadata": {"path": str(folder)}})
        except CellTimeoutError:
            return runner.current, "CellTimeoutError"
        except DeadKernelError:
            return runner.current, "DeadKernelError"
    return None
