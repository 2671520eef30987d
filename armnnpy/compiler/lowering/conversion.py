"""Changes of how values are stored."""

from collections.abc import Iterator

import numpy as np

from armnnpy.compiler.ir.arithmetic import bounded, dequantize, quantize, requantized, round_away, wrapped
from armnnpy.compiler.ir.expr import Expr, Op, Type, load, select
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import need_per_tensor
from armnnpy.compiler.lowering.hybrid import quantize_by_range
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import (
    CastDescriptor,
    DequantizeDescriptor,
    DynamicQuantizationDescriptor,
    FakeQuantizationDescriptor,
    QuantizeDescriptor,
)
from armnnpy.network import Tensor
from armnnpy.quantization.multipliers import ratio32


@lowers(QuantizeDescriptor)
def quantization(descriptor: QuantizeDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    need_per_tensor(x, output)
    need(output.dtype.itemsize <= 2, "it quantizes only to 8 and 16 bits")
    value = load(View.of(x))
    if x.dtype.kind == "f":
        yield Map(View.of(output), quantize(value, output.info, descriptor.ties_to_even))
    else:
        value = requantized(value, x.info, output.info, x.info.scale / output.info.scale)
        yield Map(View.of(output), bounded(value, output.info))


@lowers(DequantizeDescriptor)
def dequantization(descriptor: DequantizeDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    need_per_tensor(x)
    need(x.dtype.kind == "f" or x.dtype.itemsize <= 2, "it dequantizes only 8 and 16 bits")
    value = load(View.of(x))
    yield Map(View.of(output), dequantize(value, x.info) if x.info.is_quantized else value)


@lowers(CastDescriptor)
def cast(descriptor: CastDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    value, kind = load(View.of(x)), Type.holding(output.dtype)
    if output.dtype.kind not in "iu" or np.can_cast(x.dtype, output.dtype):
        yield Map(View.of(output), value.cast(kind))
    elif value.type is Type.FLOAT:
        yield Map(View.of(output), _truncated(value, output.dtype))
    else:
        yield Map(View.of(output), wrapped(value.cast(kind), output.dtype))


@lowers(FakeQuantizationDescriptor)
def fake_quantization(descriptor: FakeQuantizationDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    low, high, step = descriptor.levels()
    level = round_away((load(View.of(x)).clamp(low, high) - low) * ratio32(1, step))
    yield Map(View.of(output), level * step + low)


@lowers(DynamicQuantizationDescriptor)
def dynamic_quantization(descriptor: DynamicQuantizationDescriptor, output: Tensor, x: Tensor) -> Iterator[Kernel]:
    shape = x.info.size // descriptor.depth, descriptor.depth
    steps, scale, _ = yield from quantize_by_range(View.of(x, shape), (1,), asymmetric=True, centred=True)
    yield Map(View.of(output, shape), load(steps).cast(Type.FLOAT) * load(scale.broadcast(shape)))


def _truncated(x: Expr, dtype: np.dtype[np.integer]) -> Expr:
    limits, kind = np.iinfo(dtype), Type.holding(dtype)
    below_top = float(np.nextafter(np.float32(limits.max + 1), np.float32(0)))
    fits = x <= below_top
    whole = select(fits, x, below_top).apply(Op.MAX, limits.min).cast(kind)
    return whole if dtype.itemsize <= 2 else select(fits, whole, limits.max)
