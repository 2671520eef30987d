"""Operators that slice, reorder or repeat elements."""

import tflite

from armnnpy.layers import (
    BroadcastToDescriptor,
    DepthToSpaceDescriptor,
    ReverseV2Descriptor,
    SliceDescriptor,
    SpaceToDepthDescriptor,
    StridedSliceDescriptor,
    TileDescriptor,
    TransposeDescriptor,
)
from armnnpy.parsers.tflite.operator import IMAGE, Operator, operator, plain

plain("TRANSPOSE", TransposeDescriptor((0, 3, 1, 2)), permutation=1)
plain("SLICE", SliceDescriptor((0, 1, 1, 0), (1, 4, 4, -1)), begin=1, size=2)
plain("REVERSE_V2", ReverseV2Descriptor((1,)), axis=1)
plain("TILE", TileDescriptor((1, 2, 2, 1)), multiples=1)
plain("BROADCAST_TO", BroadcastToDescriptor((2, *IMAGE)), shape=1)


@operator("STRIDED_SLICE", StridedSliceDescriptor((0, 0), (1, 8), (1, 2)))
def _strided_slice(op: Operator) -> None:
    options = op.options(tflite.StridedSliceOptions)
    masks = options.BeginMask(), options.EndMask(), options.ShrinkAxisMask(), options.EllipsisMask()
    descriptor = StridedSliceDescriptor((), (), (), *masks, options.NewAxisMask(), options.Offset())
    op.emit(descriptor, begin=1, end=2, stride=3)


@operator("SPACE_TO_DEPTH", SpaceToDepthDescriptor(2))
def _space_to_depth(op: Operator) -> None:
    op.emit(SpaceToDepthDescriptor(op.options(tflite.SpaceToDepthOptions).BlockSize()))


@operator("DEPTH_TO_SPACE", DepthToSpaceDescriptor(2))
def _depth_to_space(op: Operator) -> None:
    op.emit(DepthToSpaceDescriptor(op.options(tflite.DepthToSpaceOptions).BlockSize()))
