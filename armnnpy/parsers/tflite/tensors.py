"""A file's tensors: types, quantization and constant data."""

from collections.abc import Hashable
from typing import Any, Protocol

import numpy as np
from flatbuffers.number_types import Uint32Flags
from tflite import TensorType

from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.network import Tensor
from armnnpy.options import Limits
from armnnpy.parsers.source import ModelFile
from armnnpy.parsers.tflite.packing import densify
from armnnpy.parsers.tflite.strings import unpack_strings
from armnnpy.quantization.matrices import unpack_bits
from armnnpy.tensor import STRING, Array, Quantization, TensorInfo
from armnnpy.utils.integers import ceil_div
from armnnpy.utils.strings import BYTES_PER_STRING

DTYPES = {
    getattr(TensorType, name.upper()): np.dtype(name)
    for name in (
        *("float16", "float32", "float64", "complex64", "complex128", "bool"),
        *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    )
} | {TensorType.STRING: STRING}

_EXTERNAL_BUFFER_FIELD = 24  # newer than the schema package
INT2, UINT4 = 19, 20  # as are these
_PACKED: dict[int, tuple[np.dtype[Any], int]] = {
    TensorType.INT4: (np.dtype("int8"), 4),
    INT2: (np.dtype("int8"), 2),
    UINT4: (np.dtype("uint8"), 4),
    TensorType.BFLOAT16: (np.dtype("float32"), 16),
}
"""Types that numpy lacks: what they widen to, and their bits."""

_TYPE_NAMES = {code: name.lower() for name, code in vars(TensorType).items() if name.isupper()}
_TYPE_NAMES |= {21: "float8_e4m3fn", 22: "float8_e5m2"}


class OpenModel(Protocol):
    """What reading a tensor needs from the `ModelReader`: the file, its root table, and the limits' counters."""

    file: ModelFile
    table: Any
    limits: Limits
    quantizations: dict[Hashable, Quantization]

    def count_items(self, count: int) -> None: ...

    def spend(self, size: int) -> None: ...


def vector(table: Any, field: str) -> list[Any]:
    """A vector of numbers, which the schema's reader gives as 0 when it is absent."""
    values = getattr(table, f"{field}AsNumpy")()
    return values.tolist() if isinstance(values, np.ndarray) else []


def tables(parent: Any, field: str) -> list[Any]:
    """A vector of tables."""
    return [getattr(parent, field)(index) for index in range(getattr(parent, f"{field}Length")())]


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def element_type(kind: int) -> np.dtype[Any] | None:
    """The type that a tensor's values are read as, if they are numbers or strings."""
    return _PACKED[kind][0] if kind in _PACKED else DTYPES.get(kind)


def read_tensor(model: OpenModel, table: Any, index: int) -> Tensor:
    """Constants are views of the file's bytes, unless they are stored packed."""
    name, kind, shape = text(table.Name()), table.Type(), vector(table, "Shape")
    if kind == TensorType.RESOURCE:  # which variable it stands for is worked out while parsing
        return Tensor(TensorInfo((), "int32"), name, None, index)
    raw = stored_bytes(model, table)
    if kind not in DTYPES and kind not in _PACKED:
        raise UnsupportedError(
            f"{model.file.name} has a tensor, {name!r}, of type {_TYPE_NAMES.get(kind, kind)}, which armnnpy does not "
            "compute with. Export the model with integers, or with floats of 16 bits or more."
        )
    dtype, bits = (DTYPES[kind], 0) if kind in DTYPES else _PACKED[kind]
    info = TensorInfo(shape, dtype, quantization_of(model, table.Quantization(), shape) if dtype.kind in "iu" else None)
    model.count_items(len(name) + (len(info.scale) if isinstance(info.scale, tuple) else 1))
    model.limits.check_tensor(info, f"tensor {name!r}")
    sparsity = table.Sparsity()
    if raw is None and sparsity is None:
        return Tensor(info, name, None, index)
    raw = np.zeros(0, np.uint8) if raw is None else raw
    if info.is_string:
        model.count_items(raw.size)
        model.spend(raw.size + BYTES_PER_STRING * info.size)
        return Tensor(info, name, unpack_strings(raw, info, name), index)
    stored_bits = bits or 8 * dtype.itemsize
    if not info.is_static or (sparsity is None and 8 * raw.size < info.size * stored_bits):
        raise ParseError(f"tensor {name!r} is {info}, but its buffer has {raw.size} bytes")
    if bits or sparsity is not None or raw.ctypes.data % dtype.alignment:
        model.spend(info.nbytes)
    values = _values(raw[: ceil_div(info.size * stored_bits, 8)], dtype, bits)
    values = values[: info.size] if sparsity is None else densify(values, sparsity, info.shape)
    return Tensor(info, name, values.reshape(shape), index)


def stored_bytes(model: OpenModel, table: Any) -> Array | None:
    """A constant tensor's part of the file."""
    if table._tab.GetSlot(_EXTERNAL_BUFFER_FIELD, 0, Uint32Flags):
        raise UnsupportedError(
            f"{model.file.name} keeps the tensor {text(table.Name())!r} in another file. "
            "Export it with its weights inside."
        )
    return None if table.IsVariable() else _buffer(model.file, model.table, table.Buffer())


def _values(raw: Array, dtype: np.dtype[Any], bits: int) -> Array:
    if bits == 16:  # bfloat16 is the upper half of a float32
        return (raw.view(np.uint16).astype(np.uint32) << 16).view(dtype)
    return unpack_bits(raw, bits, dtype) if bits else np.require(raw.view(dtype), requirements="A")


def quantization_of(model: OpenModel, table: Any, shape: list[int]) -> Quantization | None:
    """Equal ones are one object, since each signature of a model repeats the scales of every weight."""
    if table is None or not table.ScaleLength() or not (scales := table.ScaleAsNumpy()).any():
        return None  # zero_scales.py gives it one if it needs one
    # Some exporters give a bias the axis of its weights. A vector has only one to mean.
    axis = 0 if len(shape) == 1 else table.QuantizedDimension()
    zeros = np.asarray(table.ZeroPointAsNumpy() if table.ZeroPointLength() else 0)
    key = scales.tobytes(), zeros.tobytes(), axis
    if key not in model.quantizations:
        model.quantizations[key] = Quantization(scales, zeros, axis)
    return model.quantizations[key]


def _buffer(file: ModelFile, model: Any, index: int) -> Array | None:
    if index == 0:
        return None
    if index >= model.BuffersLength():
        raise ParseError(f"a tensor uses buffer {index} of {model.BuffersLength()}")
    table = model.Buffers(index)
    if table.Offset() > 1:  # stored after the flatbuffer
        return np.frombuffer(file.data, np.uint8, table.Size(), table.Offset())
    return table.DataAsNumpy() if table.DataLength() else None
