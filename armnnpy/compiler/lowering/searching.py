"""Layers that find elements by their values."""

from collections.abc import Iterator

from armnnpy.compiler.ir.expr import Type, accumulator, load
from armnnpy.compiler.ir.kernels import Kernel, Map, TopK
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import TopKDescriptor
from armnnpy.network import Tensor

_LARGEST_K = 2048
"""The winners are put in order by comparing every pair."""


@lowers(TopKDescriptor)
def top_k(descriptor: TopKDescriptor, outputs: list[Tensor], x: Tensor) -> Iterator[Kernel]:
    need(descriptor.k <= _LARGEST_K, f"it finds at most {_LARGEST_K:,} values")
    need(x.dtype.itemsize <= 4, "it ranks values of at most 32 bits")
    length = x.shape[-1]
    shape = x.info.size // length, descriptor.k
    values, indices = (View.of(tensor, shape) for tensor in outputs)
    need(indices.dtype == "int32" or length <= 1 << 15, "its index type is too narrow")
    yield TopK(indices, accumulator(Type.INT), View.of(x, (shape[0], length)))
    yield Map(values, load(View(x, shape, (length, 0)), load(indices).cast(Type.INT)))
