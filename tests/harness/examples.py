"""A typical layer of each descriptor that has a lowering, but is the example of no TFLite operator."""

import armnnpy as nn
from armnnpy.layers import any_rank
from armnnpy.layers.control import SetItemDescriptor
from armnnpy.layers.conversion import DynamicQuantizationDescriptor
from armnnpy.layers.gathering import EmbeddingLookupDescriptor
from armnnpy.layers.interpolation import InterpolateDescriptor
from armnnpy.layers.narrow_formats import BlockQuantizationDescriptor, NarrowDescriptor
from armnnpy.layers.packed import PackedEmbeddingLookupDescriptor, PackedFullyConnectedDescriptor
from armnnpy.layers.rearranging import StridedCopyDescriptor

IMAGE, CHANNELS = (2, 5, 3, 6), (6,)
PACKED = nn.TensorInfo((5, 16), "uint8"), nn.TensorInfo((5, 2), "float32")

EXAMPLES = [
    (any_rank.AxisSliceDescriptor((1, -1), (4, 0), (1, 3), (2, -2)), [IMAGE]),
    (any_rank.CopyingReshapeDescriptor((0, -1, 9)), [IMAGE]),
    (any_rank.ExpandDescriptor((2, 1, 4, 1)), [(5, 1, 6)]),
    (any_rank.FlattenDescriptor(2), [IMAGE]),
    (any_rank.UnsqueezeDescriptor((1, -1)), [(5, 6)]),
    (nn.AttentionDescriptor(), [IMAGE, IMAGE, IMAGE]),
    (nn.BatchNormalizationDescriptor(5.0), [IMAGE, CHANNELS, CHANNELS, CHANNELS, CHANNELS]),
    (BlockQuantizationDescriptor(6, 7.0), [IMAGE]),
    (nn.ChannelShuffleDescriptor(2), [IMAGE]),
    (DynamicQuantizationDescriptor(6), [IMAGE]),
    (EmbeddingLookupDescriptor(), [(5, 6), nn.TensorInfo((7,), "int32")]),
    (nn.InstanceNormalizationDescriptor(1.5, 0.25, 0.01), [IMAGE]),
    (InterpolateDescriptor("cubic", (7, 2), axes=(1, 2)), [IMAGE]),
    (nn.LayerNormalizationDescriptor(epsilon=0.01), [IMAGE, CHANNELS, CHANNELS]),
    (NarrowDescriptor("int4"), [IMAGE]),
    (PackedEmbeddingLookupDescriptor(4), [*PACKED, nn.TensorInfo((7,), "int32")]),
    (PackedFullyConnectedDescriptor(4), [(3, 32), *PACKED]),
    (nn.PermuteDescriptor((0, 3, 1, 2)), [IMAGE]),
    (nn.Pooling3dDescriptor("max", 2), [(1, 3, 4, 3, 5)]),
    (nn.RotaryEmbeddingDescriptor(), [IMAGE, CHANNELS, CHANNELS]),
    (SetItemDescriptor(), [(4, 6), nn.TensorInfo((), "int32"), (1, 6)]),
    (StridedCopyDescriptor("Transpose", (3, 5), (1, 6), 2, (15,)), [(5, 6)]),
]
"""A bare shape is tried in each element type, and a descriptor with each member of its operation's enum."""
