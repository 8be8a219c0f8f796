"""Compile each Stan program once, and keep the binary in the user's cache folder."""

import hashlib
import re
import shutil
import subprocess
import tempfile
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..environment import cache_folder, is_watched
from ..errors import StanError
from .install import CmdStan, locked, require_cmdstan

if TYPE_CHECKING:
    from cmdstanpy import CmdStanModel

STAN_FOLDER = Path(__file__).parent

STANC_FLAGS = ("--O1",)
# A precompiled header would be written into CmdStan's folder, which other processes share.
MAKE_FLAGS = ("PRECOMPILED_HEADERS=false",)
# The usual switch, STAN_NO_RANGE_CHECKS=true, would also rebuild CmdStan's own main.o.
NO_RANGE_CHECKS = "CXXFLAGS_NO_RANGE_CHECKS=-DSTAN_NO_RANGE_CHECKS"


def compiled(path: Path) -> "CmdStanModel":
    """The Stan program at `path`, ready to sample. Only the first call for a source compiles it."""
    return _model(executable(Path(path)))


def executable(path: Path) -> Path:
    """The binary of the Stan program at `path`, from the cache if it is there."""
    cmdstan = require_cmdstan()
    source = path.read_bytes()
    # Only the library's programs, whose indices are tested, give up range checks for speed.
    is_ours = path.resolve().parent == STAN_FOLDER.resolve()
    flags = (NO_RANGE_CHECKS, *MAKE_FLAGS) if is_ours else MAKE_FLAGS
    # CmdStan's location counts too, since a binary loads libraries from there.
    recipe = (source, cmdstan.version, str(cmdstan.folder), STANC_FLAGS, flags)
    folder = cache_folder() / "programs" / hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    binary = folder / re.sub(r"\W", "_", path.stem, flags=re.ASCII)
    if not binary.exists():
        with (
            _notice(f"Compiling {path.name} (once, about half a minute)"),
            locked(folder / ".lock"),
        ):
            if not binary.exists():  # another process may have finished while we waited
                _build(cmdstan, source, path.name, flags, binary)
    return binary


def _build(
    cmdstan: CmdStan, source: bytes, filename: str, flags: tuple[str, ...], binary: Path
) -> None:
    # make cannot name a target with a space in its path, so it builds in a plain scratch folder.
    plain = re.fullmatch(r"[\w/.-]+", tempfile.gettempdir())
    with tempfile.TemporaryDirectory(prefix="depdata-", dir=None if plain else "/tmp") as scratch:
        target = Path(scratch) / "program"
        Path(scratch, "source.stan").write_bytes(source)
        names = [f"--name=stan_{binary.name}", f"--filename-in-msg={filename}"]
        stanc = subprocess.run(
            [cmdstan.stanc, *STANC_FLAGS, *names, "--o=program.hpp", "source.stan"],
            cwd=scratch,
            capture_output=True,
            text=True,
        )
        if stanc.returncode:
            raise StanError(f"Stan cannot read {filename}:\n{stanc.stderr.strip()}")
        make = cmdstan.make(*flags, str(target))
        if make.returncode:
            raise StanError(
                f"Could not compile {filename} with the CmdStan in {cmdstan.folder}. "
                f"It may have run out of memory. make said:\n{make.stderr.strip()[-2000:]}"
            )
        # Copy, then rename: a half-written binary is never found.
        Path(shutil.copy(target, binary.with_suffix(".partial"))).replace(binary)


def _notice(text: str) -> AbstractContextManager[object]:
    """A line in a terminal, or a widget in Jupyter, that is wiped when its `with` block ends."""
    from tqdm.auto import tqdm

    return tqdm(desc=text, bar_format="{desc}", leave=False, disable=not is_watched())


@cache
def _model(binary: Path) -> "CmdStanModel":
    from cmdstanpy import CmdStanModel

    return CmdStanModel(exe_file=binary)
