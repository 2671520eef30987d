"""Layers that change how values are stored."""

import math

import numpy as np

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.elementwise import ElementwiseDescriptor
from armnnpy.quantization.multipliers import round_away
from armnnpy.tensor import Quantization, TensorInfo


@frozen
class QuantizeDescriptor(ElementwiseDescriptor):
    """Stores floats, or values quantized another way, as `dtype` with this quantization.

    A float halfway between two steps goes away from zero as in TFLite, or with `ties_to_even` as in ONNX.
    """

    dtype: str
    quantization: Quantization
    ties_to_even: bool = False

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(self.quantization is not None, "it needs a quantization")
        return TensorInfo(x.shape, self.dtype, self.quantization)


@frozen
class DequantizeDescriptor(ElementwiseDescriptor):
    """Gives the float32 values of a quantized or float16 tensor."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(x.is_quantized or x.dtype.kind == "f", f"the {x.dtype} input has no quantization")
        return TensorInfo(x.shape, "float32")


@frozen
class CastDescriptor(ElementwiseDescriptor):
    """Converts stored values, whatever their quantization. Integers wrap, and floats truncate."""

    dtype: str

    def infer(self, x: TensorInfo) -> TensorInfo:
        return TensorInfo(x.shape, self.dtype)


@frozen
class BitcastDescriptor(Descriptor):
    """The same bytes as another type. A narrower type adds a last axis, and a wider one takes it away."""

    dtype: str

    def infer(self, x: TensorInfo) -> TensorInfo:
        output = TensorInfo(x.shape, self.dtype)
        require(output.dtype != "bool" or x.dtype == "bool", "not every byte is a bool")
        old, new = x.dtype.itemsize, output.dtype.itemsize
        if old < new:
            require(x.shape[-1:] == (new // old,), f"the last axis must have size {new // old}")
            return output.with_shape(x.shape[:-1])
        return output if old == new else output.with_shape((*x.shape, old // new))


@frozen
class FakeQuantizationDescriptor(ElementwiseDescriptor):
    """Rounds floats to `2^bits` levels from `min` to `max`, which are moved so that zero is one of them."""

    min: float = -6.0
    max: float = 6.0
    bits: int = 8

    def levels(self) -> tuple[float, float, float]:
        """The lowest level, the highest, and the step between two."""
        low, high, count = np.float32(self.min), np.float32(self.max), np.float32(2**self.bits - 1)
        step = (high - low) / count
        zero = np.clip(round_away(-low / step), 0, count)
        return float(-zero * step), float((count - zero) * step), float(step)

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(1e-30 < self.max - self.min < math.inf, "min must be below max, and both finite")
        require(1 <= self.bits <= 16, f"bits must be from 1 to 16, not {self.bits}")
        return x


@frozen
class DynamicQuantizationDescriptor(Descriptor):
    """Rounds each row of `depth` floats to 256 levels that span its own values and zero."""

    depth: int

    def infer(self, x: TensorInfo) -> TensorInfo:
        require(self.depth > 0 and x.size % self.depth == 0, f"{x.size} values do not split into rows of {self.depth}")
        return x
