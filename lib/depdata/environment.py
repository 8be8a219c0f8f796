"""The library and its surroundings: the cache, the screen and the threads."""

import os
import sys
import threading
from contextlib import ContextDecorator
from functools import cached_property
from pathlib import Path

import platformdirs
from threadpoolctl import ThreadpoolController


def cache_folder() -> Path:
    """Where Stan, compiled programs and downloads are kept."""
    folder = os.environ.get("DEPDATA_CACHE") or platformdirs.user_cache_dir("depdata")
    return Path(folder).expanduser().resolve()


def is_watched() -> bool:
    """Whether a person is likely to see a progress bar: in a terminal, or in Jupyter."""
    ipython = sys.modules.get("IPython")
    return sys.stderr.isatty() or hasattr(ipython and ipython.get_ipython(), "kernel")


class _OneThread(ContextDecorator):
    """Keeps BLAS to one thread while any call that uses it runs, in any of Python's threads.

    On these matrices a second thread gains nothing, and NumPy's and SciPy's pools, which spin
    while they wait, slow each other several times over.
    """

    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._limit = self._pools.limit(limits=1, user_api="blas")
            self._calls += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._limit.restore_original_limits()


one_thread = _OneThread()
