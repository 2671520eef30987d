"""What an archive holds of a compiled model: a head, and the plans of each entry. They are pickles.

A pickle can run code, but so can the machine code beside it: an archive is only ever opened as a trusted program.
"""

import io
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armnnpy.runtime.origin import Interface
from armnnpy.runtime.storage.archive import Archive
from armnnpy.tensor import Array, Shapes, Variable

PROGRAM_FORMAT = 1
"""Raise it whenever a release could misread what an earlier one stored: any class in these pickles, or the words that
Python shares with the dispatcher. A package of another format is compiled again from the model that it holds."""

_NUMPY_NUMERIC = "numpy.core.numeric" if np.__version__.startswith("1.") else "numpy._core.numeric"
"""The module that rebuilds arrays. numpy 2 renamed it, and a package may be written under either."""

Pickled: TypeAlias = tuple[int, list[tuple[int, int]]]
"""A pickle's section, and the section and size of each of its arrays."""
VariableKey: TypeAlias = tuple[str, int]
"""A variable's name, and how many variables before it have that name. It is the same in every parse of a model."""


class Head(NamedTuple):
    interface: Interface
    variables: dict[VariableKey, Variable]
    initial: dict[VariableKey, Array]
    """The values that initializers give."""
    target: str
    uses_reference: bool
    """Whether any layer is on CpuRef, so that CpuAcc alone would refuse the model."""
    plans: dict[int, tuple[Shapes, Pickled]]
    """For an entry, one `StoredPlan` at fixed shapes."""
    open_plans: dict[int, list[Pickled]]
    """For an entry, pairs of `OpenShapes` and a `StoredPlan` with run-time sizes."""


def unpickle(archive: Archive, pickled: Pickled, variables: Mapping[VariableKey, Variable]) -> Any:
    """Arrays are views of the archive, and variables are those given."""

    class Unpickler(pickle.Unpickler):
        persistent_load = staticmethod(variables.__getitem__)

        def find_class(self, module: str, name: str) -> Any:
            if module in ("numpy.core.numeric", "numpy._core.numeric"):
                module = _NUMPY_NUMERIC
            return super().find_class(module, name)

    section, arrays = pickled
    buffers = [archive.section(number)[:size] for number, size in arrays]
    return Unpickler(io.BytesIO(archive.section(section).data), buffers=buffers).load()
