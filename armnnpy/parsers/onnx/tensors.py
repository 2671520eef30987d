"""Reading ONNX's element types, declared shapes and stored tensors."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.options import Limits
from armnnpy.tensor import UNKNOWN, Array, Shape, TensorInfo

_NAMES = ["bool", "float16", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
TYPES: dict[int, np.dtype[Any]] = {getattr(TensorProto, name.upper()): np.dtype(name) for name in _NAMES}
TYPES |= {TensorProto.FLOAT: np.dtype("float32"), TensorProto.DOUBLE: np.dtype("float64")}
CODES = {dtype: code for code, dtype in TYPES.items()}


def element_type(code: int) -> np.dtype[Any]:
    if code in TYPES:
        return TYPES[code]
    if code == TensorProto.UNDEFINED or code not in TensorProto.DataType.values():
        raise ParseError(f"{code} is not an element type")
    raise UnsupportedError(f"armnnpy has no {TensorProto.DataType.Name(code).lower()} tensors")


def declared_type(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    kind = value.type.WhichOneof("value")
    if kind not in ("tensor_type", None):
        raise UnsupportedError(f"{value.name!r} is of {kind.replace('_', ' ')}, and armnnpy takes only tensors")
    return element_type(value.type.tensor_type.elem_type)


def declared_shape(value: onnx.ValueInfoProto) -> Shape | None:
    """With -1 for each size that is symbolic or left out. None if the rank is left out too."""
    if not value.type.tensor_type.HasField("shape"):
        return None
    dims = value.type.tensor_type.shape.dim
    return tuple(max(dim.dim_value, UNKNOWN) if dim.HasField("dim_value") else UNKNOWN for dim in dims)


class TensorReader:
    """Reads a model's stored tensors. `folder` holds the model, and is None for one that came as bytes."""

    def __init__(self, folder: Path | None, limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        self.has_read_files = False

    def dense(self, tensor: TensorProto) -> Array:
        info = self._checked(tensor.dims, tensor)
        if tensor.data_location == TensorProto.EXTERNAL:
            array = self._external(tensor, info)
        elif tensor.HasField("raw_data"):
            array = np.frombuffer(tensor.raw_data, info.dtype)
        else:
            array = onnx.numpy_helper.to_array(tensor)
        if array.size != info.size:
            raise ParseError(f"the tensor {tensor.name!r} is {info}, but holds {array.size} values")
        return (array.view(np.uint8) != 0 if info.dtype == bool else array).reshape(info.shape)

    def sparse(self, tensor: onnx.SparseTensorProto) -> Array:
        info, indices = self._checked(tensor.dims, tensor.values), self.dense(tensor.indices)
        array = np.zeros(info.shape, info.dtype)
        where = np.ravel_multi_index(tuple(indices.T), info.shape) if indices.ndim == 2 else indices
        array.flat[where] = self.dense(tensor.values)
        return array

    def _checked(self, dims: Any, tensor: TensorProto) -> TensorInfo:
        if any(size < 0 for size in dims):
            raise ParseError(f"the tensor {tensor.name!r} has a negative size")
        info = TensorInfo(dims, element_type(tensor.data_type))
        self._limits.check_tensor(info, f"constant {tensor.name!r}")
        return info

    def _external(self, tensor: TensorProto, info: TensorInfo) -> Array:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset = entries.get("location", ""), int(entries.get("offset", 0))
        if self._folder is None:
            raise UnsupportedError(f"its weights are in the file {location!r}, so it must be loaded by its path")
        # Links are followed first, so that none leads out of the folder.
        path = Path(os.path.realpath(self._folder / location))
        if not path.is_relative_to(os.path.realpath(self._folder)):
            raise ParseError(f"the data of {tensor.name!r} is in {location!r}, outside the model's folder")
        if not path.is_file():
            raise ParseError(f"its weights are in the file {location!r}, which is not beside it")
        if offset < 0 or offset + info.nbytes > path.stat().st_size:
            raise ParseError(f"{location!r} ends before the data of {tensor.name!r} does")
        if int(entries.get("length", info.nbytes)) != info.nbytes:
            raise ParseError(f"the tensor {tensor.name!r} is {info}, but has {entries['length']} bytes")
        self.has_read_files = True
        return np.fromfile(path, info.dtype, math.prod(info.shape), offset=offset)
