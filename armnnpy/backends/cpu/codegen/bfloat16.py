"""Bfloat16, the upper half of a float32, which `fast_math` multiplies in. Its bits are held as int16."""

import numpy as np

from armnnpy.backends.cpu.codegen.calls import target_of
from armnnpy.compiler.llvm import BF16, F32, I16, I32, Value, concatenate
from armnnpy.tensor import Array

_NAN = 0x7FC0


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


def widen_lanes(bits: Value) -> Value:
    """The float32 value of each lane."""
    return (bits.convert(I32, signed=False) << 16).reinterpret(F32)
