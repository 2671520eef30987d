"""Bfloat16, the upper half of a float32, which `fast_math` multiplies in. Its bits are held as int16."""

import numpy as np

from armnnpy.backends.cpu.codegen.calls import target_of
from armnnpy.backends.cpu.isa.base import FMA, MatrixInstruction
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.kernels import Convolution
from armnnpy.compiler.llvm import BF16, I16, Value, concatenate
from armnnpy.tensor import Array

_FEWEST_TAPS, _FEWEST_CHANNELS = 16, 8
"""With fewer products in a sum, or fewer sums for a pixel, rounding the source takes about the time that is saved."""
_NAN = 0x7FC0


def float_instruction(kernel: Convolution, target: Target) -> MatrixInstruction:
    """The instruction for a float convolution: bfloat16's, where that is allowed and pays."""
    instruction, (count, height, width, depth) = target.bfloat16_instruction, kernel.weights.shape
    # A partial word would multiply whatever follows it by zero, and that may be a NaN.
    if not target.fast_math or instruction is None or depth % instruction.group:
        return FMA
    return instruction if height * width * depth >= _FEWEST_TAPS and count >= _FEWEST_CHANNELS else FMA


def round_array(values: Array) -> Array:
    """The bits of the nearest bfloat16 to each value, with ties to even."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    rounded = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
    return np.where(np.isnan(values), _NAN, rounded).astype(np.int16)


def round_lanes(value: Value) -> Value:
    """`round_array` in generated code, with one instruction for each register."""
    lanes, width = value.type.lanes, target_of(value).lanes
    if not lanes:
        return round_lanes(value.splat(width)).lane(0)
    whole, kind = value.resize(max(lanes, width)), BF16.vector(width)
    registers = [whole.slice(start, width) for start in range(0, lanes, width)]
    halves = [value.function.emit(kind, f"fptrunc {each} to {kind}").reinterpret(I16) for each in registers]
    return concatenate(halves).resize(lanes)
