import ast
import importlib
from pathlib import Path

import pytest

import armnnpy

ROOT = Path(armnnpy.__file__).parents[1]
LAZY = [path for path in (ROOT / "armnnpy").rglob("__init__.py") if "lazy.exports" in path.read_text()]


def test_importing_it_loads_next_to_nothing(python):
    modules = python("-c", "import sys, armnnpy; print(*sys.modules)").split()
    assert {name for name in modules if name.startswith("armnnpy")} == {
        "armnnpy",
        "armnnpy.utils",
        "armnnpy.utils.lazy",
    }


def test_names_and_submodules_are_there_on_first_use(python):
    program = """
import armnnpy
assert {"load", "MeanDescriptor", "__version__"} <= set(dir(armnnpy))
assert armnnpy.layers.reduction.MeanDescriptor is armnnpy.MeanDescriptor
assert not hasattr(armnnpy, "absent") and not hasattr(armnnpy, "unknown_name")
from armnnpy import *
print(load.__name__, MeanDescriptor.__name__)"""
    assert python("-c", program).split() == ["load", "MeanDescriptor"]


@pytest.mark.parametrize("path", LAZY, ids=lambda path: path.parent.name)
def test_type_checkers_see_the_names_that_a_package_serves(path):
    package = importlib.import_module(".".join(path.parent.relative_to(ROOT).parts))
    [block] = [node for node in ast.parse(path.read_text()).body if isinstance(node, ast.If)]
    declared = {}
    for statement in block.body:
        home = importlib.import_module(statement.module)
        for alias in statement.names:
            declared |= {name: getattr(home, name) for name in (home.__all__ if alias.name == "*" else [alias.asname])}
    assert set(package.__all__) == declared.keys() - {"__version__"}
    assert all(getattr(package, name) is value for name, value in declared.items())
