"""Run the chains of a compiled Stan program, and read their draws.

cmdstanpy's `sample` cannot stop its chains, and writes to the stdout and log that threads share.
"""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import stanio

from ..arrays import Array
from ..environment import is_watched
from ..errors import StanError
from .compile import executable
from .processes import running

POLL_SECONDS = 0.01
MESSAGE_LINES = 5  # enough for Stan's reason, which comes last

Variables = dict[str, Array]  # each is (chains, draws, ...)


def run_chains(
    program: Path, data: Mapping[str, Any], chains: int, arguments: list[str], iterations: int
) -> Variables:
    """Every variable that Stan writes. `arguments` are CmdStan's, and the same for each chain."""
    binary = executable(program)
    with tempfile.TemporaryDirectory(prefix="depdata-") as scratch:
        folder = Path(scratch)
        stanio.write_stan_json(str(folder / "data.json"), data)
        commands = [
            [binary, f"id={k}", "data", "file=data.json", "output", f"file={k}.csv", *arguments]
            for k in range(1, chains + 1)
        ]
        _run_all(program.name, commands, folder, iterations)
        header, flat = stanio.read_csv([str(folder / f"{k + 1}.csv") for k in range(chains)])
    flat = flat.reshape(chains, -1, header.count(",") + 1)
    return {name: v.extract_reshape(flat) for name, v in stanio.parse_header(header).items()}


def _run_all(name: str, commands: list[list[Any]], folder: Path, iterations: int) -> None:
    """Run a chain on each core until all have finished, or one has failed."""
    from tqdm.auto import tqdm

    waiting, done = list(enumerate(commands)), [0] * len(commands)
    active: dict[int, tuple[subprocess.Popen[str], TextIO]] = {}
    with ExitStack() as stack:
        total = iterations * len(commands)
        bar = stack.enter_context(
            tqdm(desc=name, total=total, leave=False, disable=not is_watched())
        )
        while waiting or active:
            if waiting and len(active) < (os.cpu_count() or 1):
                k, command = waiting.pop(0)
                with open(folder / f"{k}.log", "w") as output:
                    chain = running(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
                    process = stack.enter_context(chain)
                active[k] = process, stack.enter_context(open(output.name, errors="replace"))
                continue
            time.sleep(POLL_SECONDS)
            for k, (process, log) in list(active.items()):
                done[k] = max([done[k], *map(int, re.findall(r"Iteration: +(\d+) /", log.read()))])
                if process.poll() == 0:
                    del active[k]
                elif process.returncode:
                    log.seek(0)
                    raise StanError(f"Stan could not run {name}:\n{_reason(log.read(), process)}")
            bar.update(sum(done) - bar.n)


def _reason(log: str, process: subprocess.Popen[str]) -> str:
    """Stan's last words, without its settings, its progress and its repetitions."""
    if process.returncode < 0:
        return f"It was ended by signal {-process.returncode}, as when memory runs out."
    after_settings = re.split(r"^num_threads = .*$", log, maxsplit=1, flags=re.MULTILINE)[-1]
    routine = ("Iteration:", "Gradient evaluation took", "1000 transitions", "Adjust your")
    lines = [line.strip() for line in after_settings.splitlines()]
    latest_first = dict.fromkeys(s for s in reversed(lines) if s and not s.startswith(routine))
    return "\n".join(reversed(list(latest_first)[:MESSAGE_LINES]))
