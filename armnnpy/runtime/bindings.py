"""A model's inputs and outputs as its users see them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.network import Tensor
from armnnpy.strings import as_strings
from armnnpy.tensor import STRING, Array, Quantization, Shape, TensorInfo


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


def binding_of(tensor: Tensor, dynamic_axes: tuple[int, ...] = ()) -> Binding:
    return Binding(tensor.name, tensor.shape, tensor.dtype, tensor.info.quantization, dynamic_axes)


def ready_form(x: Binding | Array) -> tuple[Shape | None, np.dtype[Any]]:
    """The shape and type with which an array needs no `accept`. No shape will do for strings: each is checked."""
    return None if x.dtype == STRING else x.shape, x.dtype


def accept(binding: Binding, value: object) -> Array:
    """The value as an array that fits the input. It is converted only where nothing is lost."""
    array = _with_type(binding, value)
    if not binding.takes_shape(array.shape):
        wanted = ", ".join("any" if axis in binding.dynamic_axes else str(n) for axis, n in enumerate(binding.shape))
        raise InvalidArgumentError(
            f"Input {binding.name!r} must have the shape ({wanted}), not {array.shape}. "
            "Reshape the array, or load the model with input_shapes."
        )
    return array


def _with_type(binding: Binding, value: object) -> Array:
    if binding.dtype == STRING:
        return as_strings(value, f"Input {binding.name!r}")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"Input {binding.name!r} must be an array of {binding.dtype}: {error}") from None
    if np.can_cast(array.dtype, binding.dtype):
        return array.astype(binding.dtype, copy=False)
    if isinstance(value, list | tuple | int | float) and array.dtype.kind in "iuf":
        # Python's numbers have no width of their own, so their values decide.
        with np.errstate(all="ignore"):
            converted = array.astype(binding.dtype)
        if binding.dtype.kind in "fc" or np.array_equal(converted, array):
            return converted
    quantized = binding.quantization is not None and array.dtype.kind == "f"
    remedy = f"Quantize it with {binding.quantization}" if quantized else f"Convert it with .astype('{binding.dtype}')"
    raise InvalidArgumentError(f"Input {binding.name!r} must be {binding.dtype}, not {array.dtype}. {remedy}.")
