"""Arithmetic, comparisons and logic on matching elements."""

import functools
import operator
from collections.abc import Callable, Iterator

from armnnpy.compiler.ir.arithmetic import bounded, divide_by_power, rescale_by, stored, wrapped
from armnnpy.compiler.ir.expr import Const, Expr, Op, Type, const, load, select
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.activation import softplus
from armnnpy.compiler.lowering.common import checked, reference_table, spread, tabulated
from armnnpy.compiler.lowering.lower import Reference, lowers, need
from armnnpy.compiler.lowering.quantized_add import Plane, fit_plane
from armnnpy.layers import (
    AddNDescriptor,
    BinaryOperation,
    BucketizeDescriptor,
    ComparisonDescriptor,
    ComparisonOperation,
    ElementwiseBinaryDescriptor,
    LogicalBinaryDescriptor,
    LogicalBinaryOperation,
    SelectDescriptor,
)
from armnnpy.network import Tensor
from armnnpy.quantization.multipliers import shift_between, stored_bounds
from armnnpy.quantization.tables import every_value
from armnnpy.sizes import typical
from armnnpy.tensor import TensorInfo

_MOST_TERMS = 16
_FEWEST_FOR_A_PLANE = 1024
"""The fewest elements for which a quantized add searches for a cheaper formula. The search slows loading."""


def _extreme(op: Op, a: Expr, b: Expr) -> Expr:
    if a.type is Type.BOOL:
        return a | b if op is Op.MAX else a & b
    may_be_nan = b.type is Type.FLOAT and (not isinstance(b, Const) or b.value != b.value)
    return select(b.equals(b), a.apply(op, b), b) if may_be_nan else a.apply(op, b)


def _divide(a: Expr, b: Expr) -> Expr:
    if a.type is Type.FLOAT or (isinstance(b, Const) and b.value > 0):
        return a / b
    # Processors trap on a zero divisor, and on the lowest integer over -1.
    zero, minus_one = b.equals(0), b.equals(-1)
    quotient = select(minus_one, -a, a / select(zero | minus_one, b.like(1), b))
    return quotient + checked(zero.cast(Type.INT), 1).cast(a.type)  # adds 0, or fails the run


def _floor_divide(a: Expr, b: Expr) -> Expr:
    need(a.type is not Type.FLOAT, "it floors only integer quotients")
    whole = _divide(a, b)
    return whole - (~(whole * b).equals(a) & (a < 0).apply(Op.XOR, b < 0)).cast(a.type)


def _power(a: Expr, b: Expr) -> Expr:
    if isinstance(b, Const) and b.value in (1, 2, 3, 4):
        return functools.reduce(operator.mul, [a] * int(b.value))
    need(a.type is Type.FLOAT, "it raises integers only to small constant powers")
    return a.apply(Op.POW, b)


def _log_add_exp(a: Expr, b: Expr) -> Expr:
    distance = select(a.equals(b), a.like(0), abs(a - b))  # equal infinities would give NaN
    return a.apply(Op.MAX, b) + softplus(-distance)


def _shift_left(a: Expr, b: Expr) -> Expr:
    """A bit shift, in which a count out of range shifts every bit out."""
    count = b.clamp(0, 63 if a.type is Type.LONG else 31)
    return select(count.equals(b), a << count, 0)


def _square(x: Expr) -> Expr:
    return x * x


_BINARY: dict[BinaryOperation, Callable[[Expr, Expr], Expr]] = {
    BinaryOperation.ADD: operator.add,
    BinaryOperation.SUB: operator.sub,
    BinaryOperation.MUL: operator.mul,
    BinaryOperation.DIV: _divide,
    BinaryOperation.MAXIMUM: functools.partial(_extreme, Op.MAX),
    BinaryOperation.MINIMUM: functools.partial(_extreme, Op.MIN),
    BinaryOperation.POWER: _power,
    BinaryOperation.SQUARED_DIFFERENCE: lambda a, b: _square(a - b),
    BinaryOperation.FLOOR_DIV: _floor_divide,
    BinaryOperation.FLOOR_MOD: lambda a, b: a - _floor_divide(a, b) * b,
    BinaryOperation.LOG_ADD_EXP: _log_add_exp,
    BinaryOperation.BITWISE_AND: operator.and_,
    BinaryOperation.BITWISE_XOR: lambda a, b: a.apply(Op.XOR, b),
    BinaryOperation.LEFT_SHIFT: _shift_left,
    BinaryOperation.RIGHT_SHIFT: operator.rshift,
}
_ON_BOOLS = {BinaryOperation.ADD: BinaryOperation.MAXIMUM, BinaryOperation.MUL: BinaryOperation.MINIMUM}

_COMPARISONS: dict[ComparisonOperation, Callable[[Expr, Expr], Expr]] = {
    ComparisonOperation.EQUAL: Expr.equals,
    ComparisonOperation.NOT_EQUAL: lambda a, b: ~a.equals(b),
    ComparisonOperation.LESS: operator.lt,
    ComparisonOperation.LESS_OR_EQUAL: operator.le,
    ComparisonOperation.GREATER: operator.gt,
    ComparisonOperation.GREATER_OR_EQUAL: operator.ge,
}


@lowers(ElementwiseBinaryDescriptor, uses_reference=True)
def binary(
    descriptor: ElementwiseBinaryDescriptor, output: Tensor, left: Tensor, right: Tensor, *, reference: Reference
) -> Iterator[Kernel]:
    operation, activation, info = descriptor.operation, descriptor.activation, output.info
    operation = _ON_BOOLS.get(operation, operation) if info.dtype == "bool" else operation
    need(operation in _BINARY, f"it has no {operation} kernel")
    a = spread(left, output)
    b = a if right is left else spread(right, output)
    if left.info.is_quantized and left.dtype.itemsize <= 2 and operation.rescales:
        if operation is BinaryOperation.DIV:
            need(left.dtype.itemsize == 1, "its quantized division is 8-bit only")
            yield tabulated(reference, descriptor, output, left, right)
        elif plane := _plane(reference, descriptor, output, left, right):
            yield Map(View.of(output), bounded(plane(a, b), info, activation))
        else:
            steps = _steps(descriptor, a - left.info.zero_point, b - right.info.zero_point, left.info, right.info, info)
            yield Map(View.of(output), stored(steps, info, activation))
        return
    if operation is BinaryOperation.RIGHT_SHIFT:
        b = b.clamp(0, 8 * info.dtype.itemsize - 1)
    value = _BINARY[operation](a, b)
    if operation not in (BinaryOperation.MAXIMUM, BinaryOperation.MINIMUM):
        value = wrapped(value, info.dtype)
    if activation and value.type is not Type.BOOL:
        value = bounded(value, info, activation)
    yield Map(View.of(output), value)


def _plane(
    reference: Reference, descriptor: ElementwiseBinaryDescriptor, output: Tensor, left: Tensor, right: Tensor
) -> Plane | None:
    sign = {BinaryOperation.ADD: 1, BinaryOperation.SUB: -1}.get(descriptor.operation)
    if sign is None or left.dtype.itemsize > 1 or typical(output.info.size) < _FEWEST_FOR_A_PLANE:
        return None
    info, values = output.info, every_value(left.dtype)
    slopes = left.info.scale / info.scale, sign * right.info.scale / info.scale
    offset = info.zero_point - slopes[0] * left.info.zero_point - slopes[1] * right.info.zero_point
    table = reference_table(reference, descriptor, output, (left, right), (values[:, None], values))
    bounds = stored_bounds(descriptor.activation.low, descriptor.activation.high, info)
    return fit_plane(table, values, slopes, offset, bounds)


def _steps(
    descriptor: ElementwiseBinaryDescriptor, a: Expr, b: Expr, first: TensorInfo, second: TensorInfo, result: TensorInfo
) -> Expr:
    operation, pairs = descriptor.operation, ((a, first), (b, second))
    if operation is BinaryOperation.MUL:
        return rescale_by(a * b, first.scale * second.scale / result.scale)
    if descriptor.shift_only:
        a, b = (divide_by_power(x, bits) if (bits := shift_between(info, result)) else x for x, info in pairs)
        return _BINARY[operation](a, b)
    headroom, common = operation.headroom(first), 2 * max(first.scale, second.scale)
    a, b = (
        x << (headroom - 1) if headroom and 2 * info.scale == common else rescale_by(x << headroom, info.scale / common)
        for x, info in pairs
    )
    power = 1 + (operation is BinaryOperation.SQUARED_DIFFERENCE)
    need(headroom, "it has no int16 squared difference")
    return rescale_by(_BINARY[operation](a, b), common**power / (2 ** (headroom * power) * result.scale))


@lowers(ComparisonDescriptor)
def comparison(descriptor: ComparisonDescriptor, output: Tensor, left: Tensor, right: Tensor) -> Iterator[Kernel]:
    def operand(tensor: Tensor) -> Expr:
        value = spread(tensor, output)
        if descriptor.rescales(left.info):
            return rescale_by((value - tensor.info.zero_point) << 8, tensor.info.scale)
        return value.cast(Type.INT) if value.type is Type.BOOL else value

    yield Map(View.of(output), _COMPARISONS[descriptor.operation](operand(left), operand(right)))


@lowers(LogicalBinaryDescriptor)
def logic(descriptor: LogicalBinaryDescriptor, output: Tensor, left: Tensor, right: Tensor) -> Iterator[Kernel]:
    a, b = spread(left, output), spread(right, output)
    yield Map(View.of(output), a & b if descriptor.operation is LogicalBinaryOperation.AND else a | b)


@lowers(AddNDescriptor)
def add_n(descriptor: AddNDescriptor, output: Tensor, *terms: Tensor) -> Iterator[Kernel]:
    total = spread(terms[0], output)
    for count, term in enumerate(terms[1:], 1):
        if count % _MOST_TERMS == 0:  # a device limits the arguments of one kernel
            partial = View.temporary(output.shape, total.type.value)
            yield Map(partial, total)
            total = load(partial)
        total += spread(term, output)
    yield Map(View.of(output), total)


@lowers(SelectDescriptor)
def selection(
    descriptor: SelectDescriptor, output: Tensor, condition: Tensor, chosen: Tensor, otherwise: Tensor
) -> Iterator[Kernel]:
    mask = View.of(condition, descriptor.condition_shape(condition.info, chosen.info)).broadcast(output.shape)
    yield Map(View.of(output), select(load(mask), spread(chosen, output), spread(otherwise, output)))


@lowers(BucketizeDescriptor)
def bucketize(descriptor: BucketizeDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    need(x.dtype.kind == "f" and len(descriptor.boundaries) <= 64, "it takes floats and at most 64 boundaries")
    value, count = load(View.of(x)), const(len(descriptor.boundaries), Type.INT)
    for boundary in descriptor.boundaries:
        count -= (value < boundary).cast(Type.INT)
    yield Map(View.of(output), count)
