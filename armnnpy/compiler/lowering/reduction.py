"""Reductions."""

import dataclasses
import math
from collections.abc import Iterator

from armnnpy.compiler.ir.arithmetic import bounded, divide_by_power, requantized, rescale, stored, wrapped
from armnnpy.compiler.ir.expr import Expr, Op, Operand, Type, accumulator, load, load_size, select
from armnnpy.compiler.ir.kernels import Fold, Kernel, Reduce, Scan, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import (
    ArgMinMaxDescriptor,
    ArgMinMaxFunction,
    CumulativeSumDescriptor,
    MeanDescriptor,
    ReduceDescriptor,
    ReduceOperation,
)
from armnnpy.layers.common import normalize_axes
from armnnpy.layers.reduction import reduced_count, reduced_shape
from armnnpy.network import Tensor
from armnnpy.quantization.multipliers import limits_of, mean_multiplier
from armnnpy.sizes import is_fixed
from armnnpy.tensor import Shape


@dataclasses.dataclass
class _Reduction:
    """Collects the stages of one kernel."""

    output: Tensor
    x: Tensor
    axes: Shape
    stages: list[Stage] = dataclasses.field(default_factory=list)

    @property
    def count(self) -> int:
        return reduced_count(self.x.shape, self.axes)

    @property
    def kept(self) -> Shape:
        return reduced_shape(self.x.shape, self.axes, True)

    @property
    def first(self) -> View:
        """The first element that each result folds."""
        return dataclasses.replace(View.of(self.x), shape=self.kept)

    def fold(self, fold: Fold, term: Expr) -> Expr:
        self.stages.append(Stage(fold, term))
        return accumulator(self.stages[-1].type, len(self.stages) - 1)

    def kernel(self, epilogue: Expr) -> Reduce:
        return Reduce(View.of(self.output, self.kept), epilogue, self.x.shape, self.axes, tuple(self.stages))


@lowers(MeanDescriptor)
def mean(descriptor: MeanDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    job, value = _Reduction(output, x, normalize_axes(descriptor.axis, x.info.rank)), load(View.of(x))
    if x.info.is_quantized:
        yield job.kernel(_quantized_sum(job, value, job.count))
    else:
        total = job.fold(Fold.SUM, value if value.type is Type.FLOAT else value.cast(Type.LONG))
        yield job.kernel((total / load_size(job.count, total.type, job.kept)).cast(value.type))


@lowers(ReduceDescriptor)
def reduce(descriptor: ReduceDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    job, value = _Reduction(output, x, normalize_axes(descriptor.axis, x.info.rank)), load(View.of(x))
    match descriptor.operation:
        case ReduceOperation.SUM | ReduceOperation.PROD if value.type is Type.BOOL:
            epilogue = _extreme(job, Fold.MAX if descriptor.operation is ReduceOperation.SUM else Fold.MIN, value)
        case ReduceOperation.SUM if x.info.is_quantized:
            epilogue = _quantized_sum(job, value, 1)
        case ReduceOperation.SUM:
            epilogue = wrapped(job.fold(Fold.SUM, value), x.dtype)
        case ReduceOperation.PROD:
            need(not x.info.is_quantized, "a quantized product rounds after each factor, so it runs in sequence")
            epilogue = wrapped(job.fold(Fold.PROD, value), x.dtype)
        case ReduceOperation.MAX | ReduceOperation.ANY:
            epilogue = _extreme(job, Fold.MAX, value, descriptor.from_infinity)
        case ReduceOperation.MIN | ReduceOperation.ALL:
            epilogue = _extreme(job, Fold.MIN, value, descriptor.from_infinity)
        case ReduceOperation.VARIANCE:
            epilogue = _variance(job, value)
        case ReduceOperation.STD:
            epilogue = _variance(job, value).apply(Op.SQRT)
        case ReduceOperation.EUCLIDEAN_NORM:
            epilogue = job.fold(Fold.SUM, value * value).apply(Op.SQRT)
        case ReduceOperation.LOGSUMEXP:
            largest = job.fold(Fold.MAX, value)
            shift = select(abs(largest) < math.inf, largest, 0)
            epilogue = job.fold(Fold.SUM, (value - shift).apply(Op.EXP)).apply(Op.LOG) + shift
    yield job.kernel(epilogue)


@lowers(ArgMinMaxDescriptor)
def arg_min_max(descriptor: ArgMinMaxDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    job, value = _Reduction(output, x, (descriptor.axis % x.info.rank,)), load(View.of(x))
    largest = descriptor.function is ArgMinMaxFunction.MAX
    if value.type is Type.FLOAT:
        value = select(value.equals(value), value, -math.inf if largest else math.inf)
    position = job.fold(Fold.ARG_MAX if largest else Fold.ARG_MIN, _number(value))
    yield job.kernel(position.cast(Type.holding(output.dtype)))


@lowers(CumulativeSumDescriptor)
def cumulative_sum(descriptor: CumulativeSumDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    axis = descriptor.axis % x.info.rank
    shape = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    total = accumulator(Type.holding(x.dtype))
    yield Scan(View.of(output, shape), total, View.of(x, shape), descriptor.exclusive, descriptor.reverse)


def _number(value: Expr) -> Expr:
    return value.cast(Type.INT) if value.type is Type.BOOL else value


def _extreme(job: _Reduction, fold: Fold, value: Expr, from_infinity: bool = False) -> Expr:
    source, target = job.x.info, job.output.info
    if value.type is not Type.FLOAT:
        result = job.fold(fold, _number(value)).cast(value.type)
        if source.quantization == target.quantization:
            return result
        need(source.dtype.itemsize <= 2, "it requantizes only 8 and 16 bits")
        return bounded(requantized(result, source, target, source.scale / target.scale), target)
    # The reference skips NaN. It starts from the type's finite limit, or over every axis from the first element.
    whole = len(job.axes) == source.rank
    limit = math.inf if whole or from_infinity else limits_of(source.dtype)[1]
    term = select(value > -limit, value, -limit) if fold is Fold.MAX else select(value < limit, value, limit)
    result, first = job.fold(fold, term), load(job.first)
    return select(first.equals(first), result, first) if whole else result


def _variance(job: _Reduction, value: Expr) -> Expr:
    # Counting from the first element keeps the mean exact enough for data far from zero.
    shifted = value - load(job.first.broadcast(job.x.shape))
    deviation = shifted - job.fold(Fold.SUM, shifted) / load_size(job.count, Type.FLOAT, job.x.shape)
    return job.fold(Fold.SUM, deviation * deviation) / load_size(job.count, Type.FLOAT, job.kept)


def _quantized_sum(job: _Reduction, value: Expr, divisor: int) -> Expr:
    source, target = job.x.info, job.output.info
    need(source.dtype.itemsize <= 2, "it sums quantized values of 8 and 16 bits")
    if not is_fixed(job.count):
        return _open_quantized_sum(job, value, divisor)
    multiplier, exponent = map(int, mean_multiplier(source.scale / target.scale, divisor))
    if job.count << (8 * source.dtype.itemsize + max(exponent, 0)) <= 2**31:
        return stored(rescale(job.fold(Fold.SUM, value) - job.count * source.zero_point, multiplier, exponent), target)
    total = job.fold(Fold.SUM, value.cast(Type.LONG)) - job.count * source.zero_point
    if exponent > 0:  # the steps of `fixed_point.rescale_sum`
        total = total.clamp(-(2**30), 2**30) << min(exponent, 31)
    steps = _wide_high_product(total, multiplier)
    steps = divide_by_power(steps, -exponent) if exponent < 0 else steps
    return stored(steps.clamp(-(2**30), 2**30).cast(Type.INT), target)


def _open_quantized_sum(job: _Reduction, value: Expr, divisor: int) -> Expr:
    """`_quantized_sum` of a run-time count of values, whose multiplier and shifts are then known only in the run."""
    source, target = job.x.info, job.output.info
    table = View.computed(
        _mean_constants, (job.count, divisor, source.scale / target.scale, source.zero_point), (5,), "int64"
    )
    offset, multiplier, bound, left, right = (load(table.slice(0, at, 1).broadcast(job.kept)) for at in range(5))
    total = (job.fold(Fold.SUM, value.cast(Type.LONG)) - offset).apply(Op.MAX, -bound).apply(Op.MIN, bound) << left
    steps = divide_by_power(_wide_high_product(total, multiplier) << 1, right + 1)
    return stored(steps.clamp(-(2**30), 2**30).cast(Type.INT), target)


def _mean_constants(count: int, divisor: int, scale: float, zero_point: int) -> list[int]:
    multiplier, exponent = map(int, mean_multiplier(scale, divisor))
    bound = 2**30 if exponent > 0 else 2**62
    return [count * zero_point, multiplier, bound, min(max(exponent, 0), 31), max(-exponent, 0)]


def _wide_high_product(total: Expr, multiplier: Operand) -> Expr:
    """`(total * multiplier + 2^30) >> 31`, in two halves so that a LONG of any size does not overflow."""
    return (total >> 31) * multiplier + (((total & (2**31 - 1)) * multiplier + 2**30) >> 31)
