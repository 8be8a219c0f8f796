"""Child processes that do not outlive the call that started them."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil


@contextmanager
def running(command: Sequence[Any], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Start a command. Leaving the block, as an interrupt does, ends it and all that it started."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_descendants(process.pid)
                process.kill()
                process.wait()


def kill_descendants(pid: int) -> None:
    for descendant in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            descendant.kill()
