"""The set-up commands: `python -m depdata install-stan`, `compile-stan` and `fetch-data`."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from .stan.compile import STAN_FOLDER, compiled
from .stan.install import CHANNEL, install_cmdstan, require_cmdstan
from .stan.processes import kill_descendants


def install_stan(channel: str) -> None:
    """install CmdStan and a C++ compiler, unless there is a CmdStan already"""
    cmdstan = install_cmdstan(channel)
    print(f"CmdStan {'.'.join(map(str, cmdstan.version))} is in {cmdstan.folder}")


def compile_stan(jobs: int = 2) -> None:
    """compile the library's Stan programs now, rather than at first use"""
    require_cmdstan()
    paths = sorted(STAN_FOLDER.glob("*.stan"))
    with ThreadPoolExecutor(max_workers=jobs) as pool:
        try:
            for path, _ in zip(paths, pool.map(compiled, paths), strict=True):
                print(f"{path.name} is compiled", flush=True)
        except KeyboardInterrupt:  # which the pool's threads do not see
            pool.shutdown(wait=False, cancel_futures=True)
            kill_descendants(os.getpid())
            raise


def fetch_data() -> None:
    """download the data sets that are not shipped with the library"""
    from . import datasets

    for name in datasets.DOWNLOADED:
        print(f"{name}: {len(datasets.load(name)):,} rows")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m depdata", description="Set depdata up.")
    commands = parser.add_subparsers(required=True)
    for command in (install_stan, compile_stan, fetch_data):
        name = command.__name__.replace("_", "-")
        commands.add_parser(name, help=command.__doc__).set_defaults(run=command)
    commands.choices["install-stan"].add_argument(
        "--channel", default=CHANNEL, help="the address of a conda-forge mirror"
    )
    commands.choices["compile-stan"].add_argument(
        "--jobs",
        type=int,
        choices=range(1, 5),
        default=2,
        help="compilers at once; each needs a lot of memory",
    )
    options = vars(parser.parse_args())
    try:
        options.pop("run")(**options)
    except (RuntimeError, OSError, ValueError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command again to finish.")


if __name__ == "__main__":
    main()
