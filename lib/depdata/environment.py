"""What the library reads from its surroundings."""

import os
import sys
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Where Stan, compiled programs and downloads are kept."""
    folder = os.environ.get("DEPDATA_CACHE") or platformdirs.user_cache_dir("depdata")
    return Path(folder).expanduser().resolve()


def is_watched() -> bool:
    """Whether a person is likely to see a progress bar: in a terminal, or in Jupyter."""
    ipython = sys.modules.get("IPython")
    return sys.stderr.isatty() or hasattr(ipython and ipython.get_ipython(), "kernel")
