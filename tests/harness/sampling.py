"""Which cases run on the accelerated backends: each that covers something new, and a random share of the rest."""

import enum
import random
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np

from harness.claims import operation_of, takes

SHARE_OF_TESTS = {"GpuAcc": 1 / 6, "Hexagon": 1 / 2}
SHARE_OF_OPERATOR_TESTS = {"CpuAcc": 1 / 4, "GpuAcc": 1 / 24, "Hexagon": 1 / 10}
"""Hundreds of operators and types lower to the same few kernels."""
CASES_PER_TEST = {"CpuAcc": 3, "GpuAcc": 1, "Hexagon": 1}
"""How many of its first cases a test that was drawn gives each backend."""


def commit_seed():
    """A seed for each commit, and 0 outside a repository."""
    if not shutil.which("git"):
        return 0
    return zlib.crc32(
        subprocess.run(["git", "rev-parse", "HEAD"], cwd=Path(__file__).parent, capture_output=True).stdout
    )


def is_drawn(test, backend, seed, is_operator_test):
    shares = SHARE_OF_OPERATOR_TESTS if is_operator_test else SHARE_OF_TESTS
    return random.Random(f"{test} {backend} {seed}").random() < shares.get(backend, 1)


def is_revealing(runs):
    """Whether a wrong kernel would show in one output's arrays, which come from several runs."""
    return any(map(_is_varied, [*runs, np.concatenate([array.ravel() for array in runs])]))


def _is_varied(values):
    """Whether they differ, and enough of them are not saturated."""
    if values.dtype.kind == "O":  # strings
        return len(set(values.flat)) > 1
    if values.dtype.kind == "b":
        return values.any() and not values.all()
    if values.dtype.kind in "iu":
        limits = np.iinfo(values.dtype)
        inside = values[(values > limits.min) & (values < limits.max)]
    else:
        inside = values[np.isfinite(values)]
    return np.unique(inside).size >= (2 if 2 * inside.size >= values.size else 16)


class Coverage:
    """The kinds of layer that a backend has run in this process, in cases with revealing results."""

    def __init__(self, backend):
        self._backend, self._covered = backend, set()

    def extend(self, plan):
        """Notes the layers that the backend takes, and returns whether any is of a new kind.

        `plan` is CpuRef's, so layers that were folded or fused away are not in it.
        """
        before = len(self._covered)
        for layer, _ in plan.assigned:
            is_last = any(tensor in plan.outputs for tensor in layer.outputs)
            kind = is_last, _kind_of(layer, self._backend)
            if kind not in self._covered and takes(self._backend, layer):
                self._covered.add(kind)
        return len(self._covered) > before


def _kind_of(layer, backend):
    """The backends share their lowering, so only CpuAcc, which compiles fastest, takes each way through it."""
    operation = operation_of(layer.descriptor)
    if backend != "CpuAcc":
        return operation
    switches = [value if isinstance(value, enum.Enum) else bool(value) for value in vars(layer.descriptor).values()]
    tensors = [*layer.inputs, *layer.outputs]
    scalings = {tensor.info.quantization for tensor in tensors if tensor}
    return operation, *switches, len(scalings) > 1, *(tensor and _form_of(tensor) for tensor in tensors)


def _form_of(tensor):
    quantization = tensor.info.quantization
    return tensor.dtype, tensor.is_constant, quantization and quantization.axis is None
