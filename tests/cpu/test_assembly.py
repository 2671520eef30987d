"""No Arm board times the AArch64 code, so its convolutions are judged by their assembly."""

import itertools
import re
import struct
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from harness import TYPES, ModelWriter
from harness.assembly import inner_loops
from harness.standalone import compiled

from armnnpy import Network, TensorInfo
from armnnpy.backends.cpu.codegen.gemm import GemmRoutine
from armnnpy.backends.cpu.codegen.narrow_gemm import NarrowGemmRoutine
from armnnpy.backends.cpu.runtime.library import Library, generate
from armnnpy.backends.cpu.targets import TARGETS
from armnnpy.compiler.llvm import F32, I32, PTR, Function
from armnnpy.compiler.llvm.compiler import compile_assembly, compile_object
from armnnpy.compiler.llvm.linker import link
from armnnpy.layers.packed import PackedFullyConnectedDescriptor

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
PRODUCT = re.compile(r"(fmla|sdot|udot|smmla|bfmmla|smlal2?)\s+v")
STACK = re.compile(r"\[sp\b")


def routines_of(target, dtype, layer):
    side, depth, channels, size, stride = layer
    w = ModelWriter(np.random.default_rng(0))
    x, y = w.input((1, side, side, depth), dtype), w.tensor((1, side // stride, side // stride, channels), dtype)
    inputs = [x, *w.parameters(x, (channels, size, size, depth))]
    return planned(w.finish(w.op("CONV_2D", inputs, y, "Conv2DOptions", strideH=stride, strideW=stride)), target)


def planned(content, target):
    """The model's routines, none of them compiled."""
    routines = []

    def collect(library, wanted):
        routines.extend(wanted)
        return dict.fromkeys(routines, b"")

    with mock.patch.object(Library, "images", collect), mock.patch.object(Library, "dispatcher", None):
        compiled(content, target)
    return routines


def product_loops(target, dtype, layer):
    for routine in routines_of(target, dtype, layer):
        if isinstance(routine, GemmRoutine):
            assembly = compile_assembly([generate(routine, target)], target.machine)
            yield from ((routine, loop) for loop in inner_loops(assembly) if share(loop))


def share(loop):
    """An instruction for a block of pixels counts as the two that it replaces."""
    doubled = sum("mmla" in line for line in loop)
    return (sum(bool(PRODUCT.match(line)) for line in loop) + doubled) / (len(loop) + doubled)


@pytest.mark.parametrize(
    ("target", "dtype", "fast_math"),
    [
        *itertools.product(["neon", "neondot"], TYPES, [False]),
        *itertools.product(["neoni8mm"], TYPES, [True]),
        ("neondot", "float32", True),
    ],
)
def test_inner_loops_spill_nothing_and_mostly_multiply(target, dtype, fast_math):
    target = replace(TARGETS[target], fast_math=fast_math)
    for layer in LAYERS:
        if target.int8_block_instruction and dtype != "float32" and layer[1] * layer[3] ** 2 == 32:
            continue  # its depth is one round, so there is no loop over it
        loops = list(product_loops(target, dtype, layer))
        assert loops, layer
        for routine, loop in loops:
            listing = "\n".join([str(layer), *loop])
            assert not any(STACK.search(line) for line in loop), listing
            # With only one vector of channels, each load of a pixel can feed no more than four products.
            assert share(loop) >= (2 / 3 if routine.tile.vectors > 1 else 0.55), listing


def test_a_dense_layer_widens_its_8_bit_weights_in_registers():
    ((_, loop),) = product_loops(TARGETS["neon"], "int8", (1, 64, 32, 1, 1))
    assert not any(map(STACK.search, loop)), "\n".join(loop)


@pytest.mark.parametrize(("target", "dtype", "groups"), [("neon", "float32", [2]), ("neondot", "int8", range(6, 99))])
def test_loads_are_batched_for_the_cortex_a53_and_spread_for_the_a55(target, dtype, groups):
    _, loop = next(product_loops(TARGETS[target], dtype, (8, 64, 8, 1, 1)))
    is_load = [line.startswith("ld") for line in loop if line.startswith("ld") or PRODUCT.match(line)]
    assert sum(loads for loads, _ in itertools.groupby(is_load)) in groups, "\n".join(loop)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("target", [TARGETS["neon"], TARGETS["neondot"], TARGETS["neoni8mm"]], ids=repr)
def test_narrow_weights_are_unpacked_in_registers(rng, target, bits):
    network = Network()
    x, values = network.add_input(TensorInfo((8, 128))), rng.integers(0, 256, (32, 16 * bits), "uint8")
    scales, bias = np.ones((32, 1), "float32"), np.zeros(32, "float32")
    network.add_output(network.add(PackedFullyConnectedDescriptor(bits), x, values, scales, bias))
    routines = [routine for routine in planned(network, target) if isinstance(routine, NarrowGemmRoutine)]
    loops = [loop for r in routines for loop in inner_loops(compile_assembly([generate(r, target)], target.machine))]
    loop = max(loops, key=share)
    assert ("smmla" in str(loop)) == (bits == 8 and target.name == "neoni8mm")
    assert share(loop) >= 0.65 and not any(map(STACK.search, loop)), "\n".join(loop)


def erratum_835769_pairs(routines, machine):
    """Each load, store or prefetch that comes just before a 64-bit multiply-accumulate."""
    for routine in routines:
        assembly = compile_assembly([generate(routine, TARGETS["neon"])], machine)
        lines = [line.strip() for line in assembly.splitlines() if re.match(r"\s+[a-z]", line)]
        for first, second in itertools.pairwise(lines):
            if re.match("ld|st|prfm", first) and re.match(r"[su]?m(add|sub)l?\s+x", second):
                yield first, second


def test_neon_code_avoids_cortex_a53_erratum_835769():
    machine = TARGETS["neon"].machine
    routines = [routine for layer in LAYERS[:6] for routine in routines_of(TARGETS["neon"], "float32", layer)]
    assert any(erratum_835769_pairs(routines, machine._replace(features="+neon")))
    assert list(erratum_835769_pairs(routines, machine)) == []


@pytest.mark.parametrize("place", [0xFF4, 0xFF8, 0xFFC, 0x1000, 0x1FFC])
def test_linked_code_avoids_cortex_a53_erratum_843419(place):
    """No ADRP may lie in the last two words of a page. What replaces it must still find the constant."""
    code, values = Function("fill", [PTR]), [1.1, 2.2, 3.3, 4.4]
    for _ in range(place // 4):
        code.call_void("llvm.aarch64.isb", code.constant(I32, 15))
    code.parameters[0].pointing_to(F32).store(code.constant(F32.vector(4), values))
    image = link(compile_object([code], TARGETS["neon"].machine))
    address, load = struct.unpack_from("<II", image, place)
    assert address & 0x1F00_0000 == 0x1000_0000, "neither ADR nor ADRP"
    is_adrp, distance = address >> 31, (address >> 5 & 0x7FFFF) << 2 | address >> 29 & 3
    distance -= distance >> 20 << 21
    assert is_adrp == (place % 4096 < 0xFF8)
    page = (place & ~0xFFF) + (distance << 12) if is_adrp else place + distance
    assert struct.unpack_from("<4f", image, page + 16 * (load >> 10 & 0xFFF)) == pytest.approx(values)
