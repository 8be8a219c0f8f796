"""Run a problem in another package, in a process of its own so that it can be stopped."""

import importlib.util
import json
import multiprocessing
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import formulaic
import numpy as np
import pandas as pd

from .problems import Problem, seconds

TIME_LIMIT, LONG_TIME_LIMIT = 15, 600


@dataclass(frozen=True)
class Answer:
    seconds: float
    coef: Any
    se: Any
    ess: float | None = None


def _statsmodels(problem: Problem, data: pd.DataFrame) -> tuple[Any, Any]:
    sm = importlib.import_module("statsmodels.api")
    options = problem.options
    structure = {
        "exchangeable": sm.cov_struct.Exchangeable(),
        "ar1": sm.cov_struct.Autoregressive(grid=True),
        "unstructured": sm.cov_struct.Unstructured(),
    }[options["correlation"]]
    family = getattr(sm.families, options["family"].title())()
    time = data["t"].to_numpy() - 1 if options["correlation"] == "unstructured" else None
    fit = sm.GEE.from_formula(
        problem.formula, options["cluster"], data, time=time, family=family, cov_struct=structure
    ).fit()
    return fit.params, fit.bse


def _glmm(problem: Problem, data: pd.DataFrame) -> tuple[Any, Any]:
    glmm, options = importlib.import_module("glmm"), problem.options
    fit = glmm.fit(
        data, problem.formula, options.get("family", "gaussian"), nagq=options.get("nodes", 1)
    )
    return fit.beta, fit.se


def _gpboost(problem: Problem, data: pd.DataFrame) -> tuple[Any, Any]:
    gpboost = importlib.import_module("gpboost")
    groups = re.findall(r"\| (\w+)", problem.formula)
    y, X = formulaic.model_matrix(problem.formula.split(" + (")[0], data)
    model = gpboost.GPModel(group_data=data[groups].to_numpy(), likelihood="bernoulli_logit")
    model.fit(y=y.to_numpy().ravel(), X=X.to_numpy())
    coef, se = model.get_coef(std_err=True).to_numpy()
    return coef, se


def _mixedlm(problem: Problem, data: pd.DataFrame) -> tuple[Any, Any]:
    mixedlm = importlib.import_module("mixedlm")
    fit = (mixedlm.glmer if problem.options else mixedlm.lmer)(problem.formula, data)
    return list(fit.fixef().values()), np.sqrt(np.diag(fit.vcov()))


def _mixedlm_rs(problem: Problem, data: pd.DataFrame) -> tuple[Any, Any]:
    ((fixed, effects, group),) = re.findall(r"(.*) \+ \((.*) \| (.*)\)", problem.formula)
    mixedlm = importlib.import_module("mixedlm_rs").mixedlm
    fit = mixedlm(fixed, data, groups=data[group], re_formula=f"~{effects}").fit()
    return fit.fe_params, fit.bse_fe


IN_PYTHON = {"statsmodels": _statsmodels, "glmm": _glmm, "gpboost": _gpboost}
IN_PYTHON |= {"mixedlm": _mixedlm, "mixedlm_rs": _mixedlm_rs}


def _timed(peer: str, problem: Problem, data: pd.DataFrame) -> Answer:
    importlib.import_module("statsmodels.api" if peer == "statsmodels" else peer)
    elapsed, (coef, se) = seconds(lambda: IN_PYTHON[peer](problem, data))
    return Answer(elapsed, np.asarray(coef), np.asarray(se))


def is_installed(peer: str) -> bool:
    if peer in IN_PYTHON:
        return importlib.util.find_spec(peer) is not None
    probe = ["Rscript", "-e", f"stopifnot(nzchar(system.file(package = '{peer}')))"]
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(probe, capture_output=True).returncode
    )


def run(peer: str, problem: Problem, data: pd.DataFrame) -> Answer | None:
    """None if the peer is still working at the time limit."""
    if peer in IN_PYTHON:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            try:
                return pool.apply_async(_timed, (peer, problem, data)).get(TIME_LIMIT + 5)
            except multiprocessing.TimeoutError:
                return None
    limit = LONG_TIME_LIMIT if peer == "rstanarm" or problem.profile else TIME_LIMIT + 5
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "data.csv"), index=False)
        request = {"peer": peer, "formula": problem.formula, "profile": problem.profile}
        request |= {"family": "gaussian", **problem.options}
        Path(folder, "request.json").write_text(json.dumps(request))
        command = ["Rscript", str(Path(__file__).with_name("peers.R").resolve())]
        try:
            subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return None
        return Answer(**json.loads(Path(folder, "answer.json").read_text()))
