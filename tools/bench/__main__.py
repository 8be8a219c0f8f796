"""Print the benchmark's tables. Exits with an error if a peer's answer disagrees with ours."""

import argparse
from functools import partial
from typing import Any

import numpy as np

from depdata.errors import StanError

from . import alone, peers
from .problems import PROBLEMS, Problem, seconds

# The largest gaps allowed: in estimates, as a share of a standard error, and between errors.
AGREEMENT = {"gee": (0.1, 0.02), "glmm": (0.1, 0.05), "gls": (0.1, 0.02), "bayes_glmm": (0.3, 0.15)}
ROUGH_ERRORS = {"gpboost"}  # whose errors, with crossed factors, are a stochastic estimate
CORRECTED_TARGET = 10


def cost(elapsed: float, ess: float | None) -> str:
    return f"{elapsed:.3g} s" + (f", {ess / elapsed:.0f} effective draws a second" if ess else "")


def compare(problem: Problem) -> bool:
    """Time one problem beside its peers, and return whether all the answers agree."""
    print(f"\n{problem.name}", flush=True)
    try:
        data = problem.make_data()
        problem.fit(data)  # imports and compilation are not timed
    except (FileNotFoundError, StanError) as error:
        print(f"  skipped: {error}")
        return True
    elapsed, fit = seconds(partial(problem.fit, data))
    ess: Any = fit.diagnostics.min_ess if problem.fitter == "bayes_glmm" else None
    print(f"  depdata      {cost(elapsed, ess)}")
    agreed, ratios = True, []
    for peer in problem.peers:
        if not peers.is_installed(peer):
            print(f"  {peer:12} skipped: not installed")
        elif (answer := peers.run(peer, problem, data)) is None:
            print(f"  {peer:12} stopped at the time limit")
        else:
            gaps = np.abs([(fit.coef - answer.coef) / fit.se, fit.se / answer.se - 1]).max(axis=1)
            within = gaps < AGREEMENT[problem.fitter]
            agrees = within[0] and (within[1] or peer in ROUGH_ERRORS)
            verdict = f"estimates within {gaps[0]:.1g} SE, errors within {gaps[1]:.2%}"
            print(f"  {peer:12} {cost(answer.seconds, answer.ess)}; {verdict}", end="")
            print("" if agrees else ": DISAGREES")
            agreed &= bool(agrees)
            ratios.append(answer.seconds / elapsed * (ess / answer.ess if ess else 1))
    if ratios:
        print(f"  ratio to the fastest peer: {min(ratios):.1f} (target {problem.target:g})")
    if ratios and problem.fitter == "gee":
        corrected = seconds(partial(problem.fit, data, se="corrected"))[0]
        target = f" (target {CORRECTED_TARGET})" if problem.target > CORRECTED_TARGET else ""
        ratio = min(ratios) * elapsed / corrected
        print(f"  with the corrected sandwich: {corrected:.3g} s, ratio {ratio:.1f}{target}")
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="part of a name, 'growth' or 'rest'")
    only = parser.parse_args().only.lower()
    agreed = [compare(problem) for problem in PROBLEMS if only in problem.name.lower()]
    if only in ("", "growth"):
        print("", alone.growth().round(2).to_string(), sep="\n", flush=True)
    if only in ("", "rest"):
        print("", alone.the_rest().round(1).to_string(), "", alone.imports(), sep="\n")
    raise SystemExit(0 if all(agreed) else "Some answers disagree.")


if __name__ == "__main__":
    main()
