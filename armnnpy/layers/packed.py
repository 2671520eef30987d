"""Layers that read a matrix of integers as it is stored: several to a byte, or with a scale for each block.

The matrix is two inputs, as in `QuantizedMatrix`: [rows, bytes] uint8 values and [rows, blocks] float scales.
"""

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import NO_CLAMP, Clamp, require_indices
from armnnpy.layers.convolution import FullyConnectedDescriptor
from armnnpy.tensor import TensorInfo


@frozen
class PackedFullyConnectedDescriptor(Descriptor):
    """A dense layer on floats, with packed [out, in] weights. Each row of the input is quantized in the run."""

    weight_inputs = (1, 2, 3)

    bits: int
    keep_dims: bool = False
    activation: Clamp = NO_CLAMP
    asymmetric_inputs: bool = True

    @property
    def layer_type(self) -> str:
        return "FullyConnected"

    def infer(
        self, x: TensorInfo, values: TensorInfo, scales: TensorInfo, bias: TensorInfo | None = None
    ) -> TensorInfo:
        require(x.dtype == "float32", f"packed weights need a float32 input, not {x.dtype}")
        require(bias is None or bias.dtype.kind == "f", "a float input needs a float bias")
        return FullyConnectedDescriptor(self.keep_dims).infer(x, _unpacked(values, scales, self.bits), bias)


@frozen
class PackedEmbeddingLookupDescriptor(Descriptor):
    """Gathers rows of a packed table, and gives their real values."""

    weight_inputs = (0, 1)

    bits: int

    @property
    def layer_type(self) -> str:
        return "EmbeddingLookup"

    def infer(self, values: TensorInfo, scales: TensorInfo, ids: TensorInfo) -> TensorInfo:
        require_indices(ids)
        return TensorInfo(ids.shape + _unpacked(values, scales, self.bits).shape[1:], "float32")


def _unpacked(values: TensorInfo, scales: TensorInfo, bits: int) -> TensorInfo:
    require(bits in (2, 4, 8), f"packed integers have 2, 4 or 8 bits, not {bits}")
    require(values.rank == 2 and values.dtype == "uint8", "the packed values must be a uint8 matrix")
    rows, size = values.shape
    require(scales.rank == 2 and scales.dtype.name in ("float16", "float32"), "the scales must be a float matrix")
    blocks = scales.shape[1]
    require(scales.shape[0] == rows and blocks and size % blocks == 0, "each row must split into blocks of whole bytes")
    return TensorInfo((rows, size * 8 // bits), "float32")
