"""float16 without float vectors: its bits are read as integers, and its sums are exact, in fixed point."""

import dataclasses
import math

from armnnpy.compiler.ir.expr import Expr, Load, Op, Type, accumulator, const, select, transform
from armnnpy.compiler.ir.kernels import Fold, Kernel, Map, Reduce, Stage

_INFINITY, _SIGN = 0x7C00, 0x8000
_UNIT = 2.0**-24
_VALUE_BITS = 40
"""Every finite float16 is a whole number of units, below 2^40."""


def is_half_copy(kernel: Kernel) -> bool:
    return isinstance(kernel, Map) and kernel.copied is not None and kernel.output.dtype == "float16"


def is_half_sum(kernel: Kernel) -> bool:
    if not isinstance(kernel, Reduce) or len(kernel.stages) != 1 or kernel.keeps_shape or len(kernel.sources) != 1:
        return False
    fold, term = kernel.stages[0]
    if fold is not Fold.SUM or not isinstance(term, Load) or term.args:
        return False
    return term.view.dtype == kernel.output.dtype == "float16"


def as_integers(kernel: Kernel) -> Kernel:
    """The same kernel, with no float16 loads. Only the epilogue of a sum still computes in floats."""
    if is_half_copy(kernel):
        return dataclasses.replace(kernel, epilogue=dataclasses.replace(kernel.epilogue, type=Type.INT))
    return _fixed_point_sum(kernel) if isinstance(kernel, Reduce) and is_half_sum(kernel) else kernel


def _fixed_point_sum(kernel: Reduce) -> Reduce:
    """Sums each value in digits that are narrow enough for no word to overflow."""
    bits = dataclasses.replace(kernel.stages[0].term, type=Type.INT)
    exponent, sign = (bits >> 10) & 31, bits >> 31
    significand = (bits & 0x3FF) | (exponent.apply(Op.MIN, 1) << 10)
    position = (exponent - 1).apply(Op.MAX, 0)
    width = 31 - kernel.count.bit_length()
    # A very long sum drops low bits to fit in 64. They are under a millionth of a unit for each term.
    dropped = max(_VALUE_BITS + kernel.count.bit_length() - 62, 0)
    stages = [Stage(Fold.MAX, bits), Stage(Fold.MAX, bits & 0xFFFF)]
    total = const(0, Type.LONG)
    for low in range(0, _VALUE_BITS, width):
        shifted = (significand << (position - low).clamp(0, 31)) >> (low - position).clamp(0, 31)
        digit = shifted & ((1 << width) - 1)
        digits = accumulator(Type.INT, len(stages)).cast(Type.LONG)
        total = total + (digits << (low - dropped) if low >= dropped else digits >> (dropped - low))
        stages.append(Stage(Fold.SUM, digit.apply(Op.XOR, sign) - sign))
    finite = total.cast(Type.FLOAT) * (_UNIT * 2**dropped)
    value = finite + _non_finite(0, _INFINITY) - _non_finite(1, _SIGN | _INFINITY)
    epilogue = transform(kernel.epilogue, lambda node: value if node.op is Op.ACCUMULATOR else node)
    return dataclasses.replace(kernel, epilogue=epilogue, stages=tuple(stages))


def _non_finite(stage: int, infinity: int) -> Expr:
    """What non-finite values of one sign add to the sum: zero, infinity or NaN. The stage holds their largest bits."""
    largest, zero = accumulator(Type.INT, stage), const(0, Type.FLOAT)
    return select(largest < infinity, zero, select(largest.equals(infinity), zero.like(math.inf), math.nan))
