"""Activations and other functions of one tensor."""

import math
from collections.abc import Callable, Iterator

from armnnpy.compiler.ir.arithmetic import bounded, requantized, rescale_by, stored
from armnnpy.compiler.ir.expr import Expr, Op, Type, load, select
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import spread, tabulated
from armnnpy.compiler.lowering.lower import Reference, lowers, need
from armnnpy.layers import (
    ActivationDescriptor,
    ActivationFunction,
    ElementwiseUnaryDescriptor,
    PreluDescriptor,
    UnaryOperation,
)
from armnnpy.network import Tensor

_ACTIVATIONS: dict[ActivationFunction, Callable[[Expr, float, float], Expr]] = {
    ActivationFunction.SIGMOID: lambda x, a, b: 1 / ((-x).apply(Op.EXP) + 1),
    ActivationFunction.TANH: lambda x, a, b: (x * b).apply(Op.TANH) * a,
    ActivationFunction.LINEAR: lambda x, a, b: x * a + b,
    ActivationFunction.SOFT_RELU: lambda x, a, b: softplus(x),
    ActivationFunction.LOG_SIGMOID: lambda x, a, b: -softplus(-x),
    ActivationFunction.LEAKY_RELU: lambda x, a, b: select(x > 0, x, x * a),
    ActivationFunction.ELU: lambda x, a, b: select(x < 0, _expm1(x) * a, x),
    ActivationFunction.HARD_SWISH: lambda x, a, b: x * (x + 3).clamp(0, 6) * (1 / 6),
    ActivationFunction.GELU: lambda x, a, b: x.apply(Op.GELU),
    ActivationFunction.GELU_TANH: lambda x, a, b: (
        x / ((x * (x * x * 0.044715 + 1) * -math.sqrt(8 / math.pi)).apply(Op.EXP) + 1)
    ),
}

_UNARY: dict[UnaryOperation, Op | Callable[[Expr], Expr]] = {
    UnaryOperation.ABS: Op.ABS,
    UnaryOperation.NEG: Op.NEG,
    UnaryOperation.SIGN: lambda x: select(x > 0, x.like(1), select(x < 0, x.like(-1), x)),
    UnaryOperation.SQUARE: lambda x: x * x,
    UnaryOperation.SQRT: Op.SQRT,
    UnaryOperation.RSQRT: lambda x: 1 / x.apply(Op.SQRT),
    UnaryOperation.EXP: Op.EXP,
    UnaryOperation.LOG: Op.LOG,
    UnaryOperation.ERF: Op.ERF,
    UnaryOperation.SIN: Op.SIN,
    UnaryOperation.COS: Op.COS,
    UnaryOperation.FLOOR: Op.FLOOR,
    UnaryOperation.CEIL: Op.CEIL,
    UnaryOperation.ROUND: Op.ROUND_EVEN,
    UnaryOperation.LOGICAL_NOT: lambda x: ~x,
}


@lowers(ActivationDescriptor, uses_reference=True)
def activation(
    descriptor: ActivationDescriptor, output: Tensor, x: Tensor, *, reference: Reference
) -> Iterator[Kernel]:
    value, bounds = load(View.of(x)), descriptor.clamp
    if bounds is not None:
        if x.info.is_quantized:
            value = requantized(value, x.info, output.info, x.info.scale / output.info.scale)
        yield Map(View.of(output), bounded(value, output.info, bounds))
    elif value.type is Type.FLOAT:
        yield Map(View.of(output), _ACTIVATIONS[descriptor.function](value, *descriptor.coefficients))
    else:
        yield tabulated(reference, descriptor, output, x)


@lowers(ElementwiseUnaryDescriptor, uses_reference=True)
def unary(
    descriptor: ElementwiseUnaryDescriptor, output: Tensor, x: Tensor, *, reference: Reference
) -> Iterator[Kernel]:
    if x.dtype.kind in "iu" and x.dtype.itemsize <= 2:
        yield tabulated(reference, descriptor, output, x)
        return
    need(descriptor.operation in _UNARY, f"it has no {descriptor.operation} kernel")
    value, function = load(View.of(x)), _UNARY[descriptor.operation]
    yield Map(View.of(output), value.apply(function) if isinstance(function, Op) else function(value))


@lowers(PreluDescriptor)
def prelu(descriptor: PreluDescriptor, output: Tensor, x: Tensor, alpha: Tensor) -> Iterator[Kernel]:
    value, slope = (spread(tensor, output) - tensor.info.zero_point for tensor in (x, alpha))
    if value.type is Type.FLOAT:
        yield Map(View.of(output), select(value < 0, value * slope, value))
        return
    below = rescale_by(value * slope, x.info.scale * alpha.info.scale / output.info.scale)
    above = rescale_by(value, x.info.scale / output.info.scale)
    yield Map(View.of(output), stored(select(value < 0, below, above), output.info))


def softplus(x: Expr) -> Expr:
    """`log(exp(x) + 1)`, in a form that neither overflows nor loses a tiny result in the sum with 1."""
    small = (-abs(x)).apply(Op.EXP)
    series = small * (small * (small * (small * -0.25 + 1 / 3) - 0.5) + 1)
    return x.apply(Op.MAX, 0) + select(small < 0.04, series, (small + 1).apply(Op.LOG))


def _expm1(x: Expr) -> Expr:
    """`exp(x) - 1` for negative `x`. Near zero, subtracting 1 from the exponential would leave few digits."""
    series = x * (x * (x * (x * (1 / 24) + 1 / 6) + 0.5) + 1)
    return select(x < -0.06, x.apply(Op.EXP) - 1, series)
