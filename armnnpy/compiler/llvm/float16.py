"""Conversions of float16 in integer steps, for processors that have no instruction for them."""

from armnnpy.compiler.llvm.builder import Value
from armnnpy.compiler.llvm.types import F32, I32

_INFINITY, _NAN, _SMALLEST_NORMAL = 0x7C00, 0x7E00, 0x400
_REBIAS = (127 - 15) << 23
"""The difference between the biases of the two exponents, in a float32's exponent field."""


def float16_bits(x: Value) -> Value:
    """The nearest float16, ties to even, in the low half of an i32."""
    bits = x.reinterpret(I32)
    size = bits & 0x7FFF_FFFF
    normal = ((size - _REBIAS + 0xFFF + (size >> 13 & 1)) >> 13).min(_INFINITY)
    # Floats just above 0.5 are spaced as float16's subnormal numbers are, so the addition rounds.
    subnormal = (size.reinterpret(F32) + 0.5).reinterpret(I32) & 0x7FF
    finite = (size < _REBIAS + (_SMALLEST_NORMAL << 13)).select(subnormal, normal)
    return (size <= 0x7F80_0000).select(finite, _NAN) | (bits >> 16 & 0x8000)


def from_float16_bits(bits: Value) -> Value:
    """The float32 value of a float16 whose bits are sign-extended to an i32."""
    size = (bits & 0x7FFF) << 13
    normal = (size + (size < _INFINITY << 13).select(size.like(_REBIAS), 2 * _REBIAS)).reinterpret(F32)
    subnormal = (bits & 0x3FF).convert(F32) * 2.0**-24
    return (size < _SMALLEST_NORMAL << 13).select(subnormal, normal).intrinsic("copysign", bits.reinterpret(F32))
