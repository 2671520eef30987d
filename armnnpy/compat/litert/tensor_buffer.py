"""LiteRT's TensorBuffer, which holds an input or an output of a CompiledModel."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from armnnpy.tensor import Array, Shape


class TensorBuffer:
    """As in LiteRT, it is bytes: reading, writing and running check only that there are enough of them."""

    def __init__(self, array: Array) -> None:
        self._array: Array | None = array

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> Self:
        """A buffer that shares the array's memory."""
        if not _numbers(data_array).flags.c_contiguous:
            raise ValueError("data_array is not contiguous. Pass numpy.ascontiguousarray(data_array).")
        return cls(data_array.reshape(-1))

    def write(self, data_array: Array) -> None:
        self._view(_numbers(data_array).shape, data_array.dtype)[...] = data_array

    def read(self, num_elements: int, output_dtype: DTypeLike) -> Array:
        """A flat copy of the first elements."""
        return self._view((num_elements,), np.dtype(output_dtype)).copy()

    def get_tensor_details(self) -> dict[str, Any]:
        array = self._memory()
        return {"dtype": array.dtype.name, "shape": list(array.shape)}

    def destroy(self) -> None:
        self._array = None

    def _memory(self) -> Array:
        if self._array is None:
            raise ValueError("This TensorBuffer has been destroyed.")
        return self._array

    def _view(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        array = self._memory()
        if array.shape == shape and array.dtype == dtype:
            return array
        if math.prod(shape) * dtype.itemsize > array.nbytes:
            raise RuntimeError(f"{dtype} of the shape {shape} does not fit a tensor buffer of {array.nbytes} bytes.")
        return np.ndarray(shape, dtype, array.reshape(-1).view(np.uint8).data)


def _numbers(array: Array) -> Array:
    if not isinstance(array, np.ndarray) or array.dtype.kind in "OSU" or array.dtype == np.float64:
        found = getattr(array, "dtype", type(array).__name__)
        raise ValueError(f"data_array must be a numpy array of a tensor's type, such as float32, not {found}.")
    return array
