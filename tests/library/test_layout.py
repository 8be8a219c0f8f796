"""The folder listing is the library's map: each part imports only from those before it."""

import ast
import re
from pathlib import Path

import pytest

import depdata

ROOT = Path(depdata.__file__).parent
ORDER = ["arrays", "errors", "checks", "environment", "datasets", "design", "families", "glm"]
ORDER += ["results", "marginal", "mixed", "stan", "programs", "bayesian", "shrinkage", "teaching"]
ORDER += ["__init__", "__main__"]
MODULES = sorted(path.relative_to(ROOT) for path in ROOT.rglob("*.py"))
SOLVERS = {"glm", "marginal", "mixed", "bayesian"}


def part(module):
    return module.parts[0].removesuffix(".py")


def imports(module):
    """The full dotted name of everything imported, anywhere in the module."""
    package = ["depdata", *module.parts[:-1]]
    for node in ast.walk(ast.parse((ROOT / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else []
            start += node.module.split(".") if node.module else []
            yield from ([*start, alias.name] for alias in node.names)


def test_every_part_has_its_place():
    assert {part(module) for module in MODULES} == set(ORDER)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_run_one_way_and_use_public_names(module):
    for name in imports(module):
        assert name[0] != "tools"
        assert not any(piece.startswith("_") for piece in name), name
        if name[0] == "depdata":
            assert ORDER.index(name[1]) <= ORDER.index(part(module)), name


def mentions(pattern):
    return {m for m in MODULES if re.search(pattern, (ROOT / m).read_text(encoding="utf-8"))}


def test_only_the_families_know_their_names():
    branches = mentions(r"family(\.name)? (==|!=|in) |\b(Gaussian|Poisson|NegativeBinomial)[(,)]")
    assert {part(module) for module in branches} <= {"families"}


def test_the_solvers_coordinates_stay_inside_them():
    users = mentions(r"basis\b")
    assert {part(module) for module in users} <= SOLVERS
    assert not any(module.name == "fit.py" for module in users)
