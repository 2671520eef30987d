"""No Arm board times the AArch64 code, so its convolutions are judged by their assembly."""

import re
from unittest import mock

import numpy as np
import pytest
from harness import TYPES, ModelWriter
from harness.standalone import compiled

from armnnpy.backends.cpu.codegen.gemm import GemmRoutine
from armnnpy.backends.cpu.runtime.library import Library, generate
from armnnpy.backends.cpu.targets import TARGETS
from armnnpy.compiler.llvm.compiler import compile_assembly

# The input's side and channels, the output's channels, the window's side, and the stride.
LAYERS = [
    (224, 3, 32, 3, 2),
    (56, 32, 192, 1, 1),
    (56, 144, 24, 1, 1),
    (14, 512, 512, 1, 1),
    (7, 960, 320, 1, 1),
    (28, 128, 128, 3, 1),
    (28, 96, 64, 3, 2),
    (28, 64, 4, 1, 1),
    (64, 3, 24, 5, 2),
    (224, 3, 64, 7, 2),
]
PRODUCT = re.compile(r"(fmla|sdot|udot|smlal2?)\s+v")
STACK = re.compile(r"\[sp\b")


def routines_of(target, dtype, layer):
    side, depth, channels, size, stride = layer
    w = ModelWriter(np.random.default_rng(0))
    x, y = w.input((1, side, side, depth), dtype), w.tensor((1, side // stride, side // stride, channels), dtype)
    inputs = [x, *w.parameters(x, (channels, size, size, depth))]
    content = w.finish(w.op("CONV_2D", inputs, y, "Conv2DOptions", strideH=stride, strideW=stride))
    routines = []

    def collect(library, wanted):
        routines.extend(wanted)
        return dict.fromkeys(routines, b"")

    with (
        mock.patch.object(Library, "images", collect),
        mock.patch("armnnpy.backends.cpu.runtime.program_cache._MOST_BYTES", -1),
    ):
        compiled(content, target)
    return routines


def inner_loops(assembly):
    """The instructions of each block that branches back to its own start."""
    for label, body in re.findall(r"^(\.LBB\w+):(.*?)(?=^\.L)", assembly, re.MULTILINE | re.DOTALL):
        lines = [line.strip() for line in body.splitlines() if re.match(r"\s+[a-z]", line)]
        ends = [number for number, line in enumerate(lines) if line.endswith(label)]
        if ends:
            yield lines[: ends[0] + 1]


def product_loops(target, dtype, layer):
    for routine in routines_of(target, dtype, layer):
        if isinstance(routine, GemmRoutine):
            assembly = compile_assembly([generate(routine, target)], target.machine)
            yield from ((routine, loop) for loop in inner_loops(assembly) if share(loop))


def share(loop):
    return sum(bool(PRODUCT.match(line)) for line in loop) / len(loop)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("target", ["neon", "neondot"])
def test_inner_loops_spill_nothing_and_mostly_multiply(target, dtype):
    for layer in LAYERS:
        loops = list(product_loops(TARGETS[target], dtype, layer))
        assert loops, layer
        for routine, loop in loops:
            listing = "\n".join([str(layer), *loop])
            assert not any(STACK.search(line) for line in loop), listing
            # With only one vector of channels, each load of a pixel can feed no more than four products.
            assert share(loop) >= (0.7 if routine.tile.vectors > 1 else 0.6), listing
