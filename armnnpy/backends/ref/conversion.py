"""Changes of how values are stored."""

import numpy as np

from armnnpy.backends.ref.hybrid import quantize_by_range
from armnnpy.backends.ref.numerics import centred, dequantize, quantize, store, widen
from armnnpy.backends.ref.workload import FLOATS, QUANTIZED, RefWorkload
from armnnpy.layers import (
    BitcastDescriptor,
    CastDescriptor,
    DequantizeDescriptor,
    DynamicQuantizationDescriptor,
    FakeQuantizationDescriptor,
    QuantizeDescriptor,
)
from armnnpy.layers.type_rules import check_per_tensor
from armnnpy.network import Layer
from armnnpy.quantization.fixed_point import rescale_by
from armnnpy.quantization.multipliers import round_away
from armnnpy.tensor import Array


class RefQuantizeWorkload(RefWorkload[QuantizeDescriptor]):
    types = (*FLOATS, *QUANTIZED, "int32")

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        return None if layer.operands[0].dtype.kind == "f" else check_per_tensor(layer)

    def compute(self, x: Array) -> Array:
        if x.dtype.kind == "f":
            return quantize(x, self.output, self.descriptor.ties_to_even)
        return store(rescale_by(centred(x, self.input), self.input.scale / self.output.scale), self.output)


class RefDequantizeWorkload(RefWorkload[DequantizeDescriptor]):
    types = (*FLOATS, *QUANTIZED, "int32")

    def compute(self, x: Array) -> Array:
        return dequantize(x, self.input)


class RefCastWorkload(RefWorkload[CastDescriptor]):
    def compute(self, x: Array) -> Array:
        target = self.output.dtype
        x = x.real if target.kind != "c" else x
        if x.dtype.kind == "f" and target.kind in "iu":
            # As in LiteRT, what does not fit saturates, and NaN becomes the largest value.
            limits, wide = np.iinfo(target), x.astype(np.float64)
            return np.where(wide < limits.max, np.maximum(wide, limits.min).astype(target), limits.max)
        return x.astype(target)


class RefBitcastWorkload(RefWorkload[BitcastDescriptor]):
    def compute(self, x: Array) -> Array:
        return x.ravel().view(self.output.dtype)


class RefFakeQuantizationWorkload(RefWorkload[FakeQuantizationDescriptor]):
    types = FLOATS

    def compute(self, x: Array) -> Array:
        low, high, step = map(np.float32, self.descriptor.levels())
        return round_away((np.clip(widen(x), low, high) - low) * np.reciprocal(step)) * step + low


class RefDynamicQuantizationWorkload(RefWorkload[DynamicQuantizationDescriptor]):
    types = FLOATS

    def compute(self, x: Array) -> Array:
        steps, scale = quantize_by_range(x.reshape(-1, self.descriptor.depth), (1,), asymmetric=True)
        return steps * scale
