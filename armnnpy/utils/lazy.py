"""Packages that import a module only when one of its names is first used, so that a process starts quickly."""

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

EVERYTHING = "*"
"""Stands for the names in a module's own `__all__`."""


def exports(package: str, homes: Mapping[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. They also serve its `__all__`, and its submodules.

    `homes` maps each module, below the package, to its names with spaces between them. The package repeats these
    imports under TYPE_CHECKING, for type checkers and editors.
    """
    namespace = vars(sys.modules[package])

    def submodule(name: str) -> Any:
        return importlib.import_module(f"{package}.{name}")

    def names_in(home: str) -> list[str]:
        return submodule(home).__all__ if homes[home] == EVERYTHING else homes[home].split()

    def find(name: str) -> Any:
        if name == "__all__":
            return [each for home in homes for each in names_in(home) if not each.startswith("_")]
        for home, names in homes.items():
            if name in names.split():
                return getattr(submodule(home), name)
        if name.isidentifier() and not name.startswith("_"):
            if name.islower() and _has_submodule(package, name):
                return submodule(name)
            for home in homes:
                if name in names_in(home):
                    return getattr(submodule(home), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def attribute(name: str) -> Any:
        namespace[name] = value = find(name)
        return value

    def directory() -> list[str]:
        names = [name for home in homes for name in names_in(home)]
        return sorted({*namespace, *names} - {"TYPE_CHECKING", "lazy"})

    return attribute, directory


def _has_submodule(package: str, name: str) -> bool:
    from importlib.util import find_spec

    return find_spec(f"{package}.{name}") is not None
