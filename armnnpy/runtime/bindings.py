"""A model's inputs and outputs as its users see them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.tensor import Array, Quantization, Shape, TensorInfo

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from armnnpy.network import Tensor


@dataclass(frozen=True)
class Binding:
    """An input or output. A run takes any size along `dynamic_axes`; a size of -1 depends on the data."""

    name: str
    shape: Shape
    dtype: np.dtype[Any]
    quantization: Quantization | None
    dynamic_axes: tuple[int, ...] = ()

    @property
    def info(self) -> TensorInfo:
        return TensorInfo(self.shape, self.dtype, self.quantization)

    def takes_shape(self, shape: Shape) -> bool:
        return len(shape) == len(self.shape) and all(
            size == wanted or axis in self.dynamic_axes for axis, (size, wanted) in enumerate(zip(shape, self.shape))
        )

    def quantize(self, real: ArrayLike) -> Array:
        """Real values as this tensor stores them. Integers are rounded, and saturate at the ends of their range."""
        from armnnpy.quantization.multipliers import round_away

        values = self._numbers(real, "quantize")
        if self.dtype.kind not in "iu":
            return values.astype(self.dtype)
        if values.dtype.kind == "c" or np.isnan(values).any():
            raise InvalidArgumentError(
                f"{self.name!r} is {self.dtype}, which cannot hold NaN or complex numbers. Replace them."
            )
        with np.errstate(all="ignore"):
            if self.quantization is not None:
                scale, zero_point = self.quantization.arrays(values.ndim)
                # As in LiteRT, the division is in float32.
                values = round_away(values.astype(np.float32) / scale.astype(np.float32)) + zero_point
            elif values.dtype.kind == "f":
                values = round_away(values.astype(np.float64))
            limits = np.iinfo(self.dtype)
            inside = np.where(values > limits.min, values.astype(self.dtype), self.dtype.type(limits.min))
            return np.where(values < limits.max, inside, self.dtype.type(limits.max))

    def dequantize(self, stored: ArrayLike) -> Array:
        """The real values of this tensor's stored ones, as float32. Without quantization they are the same."""
        if self.quantization is None:
            return np.asarray(stored)
        values = self._numbers(stored, "dequantize")
        scale, zero_point = self.quantization.arrays(values.ndim)
        return np.asarray((values - zero_point) * scale, np.float32)

    def _numbers(self, given: ArrayLike, action: str) -> Array:
        try:
            values = np.asarray(given)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InvalidArgumentError(f"{action} takes an array of numbers: {error}") from None
        if values.dtype.kind not in "biufc":
            raise InvalidArgumentError(f"{action} takes an array of numbers, not {given!r:.60}.")
        axis = None if self.quantization is None else self.quantization.axis
        if axis is not None and (values.ndim != len(self.shape) or values.shape[axis] != self.shape[axis]):
            raise InvalidArgumentError(
                f"{self.name!r} has {self.quantization}, so {action} needs the shape {self.shape}, not {values.shape}."
            )
        return values


def binding_of(tensor: Tensor, dynamic_axes: tuple[int, ...] = ()) -> Binding:
    return Binding(tensor.name, tensor.shape, tensor.dtype, tensor.info.quantization, dynamic_axes)
