"""The type and rank of a layer's result, for when the shapes of its inputs are not known.

ONNX files need not declare their inner tensors, and many of their operators mean different layers for different ranks.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from armnnpy import layers
from armnnpy.descriptor import Descriptor
from armnnpy.layers.any_rank import ExpandDescriptor, FlattenDescriptor, UnsqueezeDescriptor
from armnnpy.layers.elementwise import ElementwiseDescriptor
from armnnpy.layers.sampling import RandomDescriptor


def result_type(descriptor: Descriptor, types: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    match descriptor:
        case layers.ComparisonDescriptor():
            return np.dtype(bool)
        case layers.DequantizeDescriptor():
            return np.dtype("float32")
        case layers.WhereDescriptor():
            return np.dtype("int64")
        case layers.SelectDescriptor() | layers.OneHotDescriptor() | layers.ScatterNdDescriptor():
            return types[1]
    named = getattr(descriptor, "dtype", None) or getattr(descriptor, "output_type", None)
    return np.dtype(str(named)) if named else types[0]


def result_rank(descriptor: Descriptor, ranks: Sequence[int | None], lengths: Mapping[str, int | None]) -> int | None:
    """None if it cannot be told. `lengths` has the number of values in each field that the network computes."""

    def length(field: str) -> int | None:
        values = getattr(descriptor, field)
        return lengths.get(field, None if values is None else len(values))

    match descriptor:
        case layers.ShapeDescriptor() | layers.RangeDescriptor():
            return 1
        case FlattenDescriptor() | layers.WhereDescriptor():
            return 2
        case layers.ReshapeDescriptor() | layers.FillDescriptor() | layers.ScatterNdDescriptor():
            return length("shape")
        case RandomDescriptor():
            return length("shape")
        case layers.TransposeDescriptor():
            return length("permutation")
        case layers.ConcatDescriptor():
            return next((rank for rank in ranks if rank is not None), None)
        case ExpandDescriptor():
            return _largest(ranks[0], length("shape"))
        case UnsqueezeDescriptor():
            return _sum(ranks[0], length("axes"))
        case layers.OneHotDescriptor() | layers.StackDescriptor():
            return _sum(ranks[0], 1)
        case layers.GatherDescriptor():
            return _sum(*ranks, -1)
        case layers.GatherNdDescriptor():
            return None
        case layers.ArgMinMaxDescriptor() if not descriptor.keep_dims:
            return _sum(ranks[0], -1)
        case layers.MeanDescriptor() | layers.ReduceDescriptor() if not descriptor.keep_dims:
            is_every_axis = descriptor.axis is None and "axis" not in lengths
            return 0 if is_every_axis else _difference(ranks[0], length("axis"))
        case layers.SqueezeDescriptor():
            return _difference(ranks[0], length("axis"))
        case ElementwiseDescriptor() | layers.BatchMatMulDescriptor():
            return _largest(*ranks)
    return ranks[0]


def _sum(*terms: int | None) -> int | None:
    return None if None in terms else max(sum(filter(None, terms)), 0)


def _difference(rank: int | None, dropped: int | None) -> int | None:
    return None if dropped is None else _sum(rank, -dropped)


def _largest(*ranks: int | None) -> int | None:
    return None if None in ranks else max(filter(None, ranks), default=0)
