"""PyArmNN's shapes, tensor infos and tensors, and the helpers that go with them."""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from armnnpy import tensor as engine
from armnnpy.compat.pyarmnn import constants as c
from armnnpy.quantization.multipliers import round_away
from armnnpy.tensor import Array

_DTYPES = {
    c.DataType_Float16: "float16",
    c.DataType_Float32: "float32",
    c.DataType_QAsymmU8: "uint8",
    c.DataType_Signed32: "int32",
    c.DataType_Boolean: "bool",
    c.DataType_QSymmS16: "int16",
    c.DataType_QSymmS8: "int8",
    c.DataType_QAsymmS8: "int8",
    c.DataType_Signed64: "int64",
}
_QUANTIZED = (c.DataType_QAsymmU8, c.DataType_QSymmS16, c.DataType_QSymmS8, c.DataType_QAsymmS8)
_SCALAR_TYPES = ("uint8", "int8", "int16", "int32")


class TensorShape:
    def __init__(self, dimensions: "tuple[int, ...] | TensorShape") -> None:
        if not isinstance(dimensions, tuple | TensorShape):
            raise TypeError("Argument is not a tuple")
        self._sizes = list(map(_size, dimensions))
        if not self._sizes:
            raise RuntimeError("A TensorShape needs at least one dimension. A scalar has the shape (1,).")

    def __getitem__(self, index: int) -> int:
        return self._sizes[self._checked(index)]

    def __setitem__(self, index: int, size: int) -> None:
        self._sizes[self._checked(index)] = _size(size)

    def __iter__(self) -> Iterator[int]:
        return iter(self._sizes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorShape) and self._sizes == other._sizes

    def __repr__(self) -> str:
        return f"TensorShape{{Shape({', '.join(map(str, self))}), {_counts(self)}}}"

    def GetNumDimensions(self) -> int:
        return len(self._sizes)

    def GetNumElements(self) -> int:
        return math.prod(self._sizes) if self._sizes else 0

    def _checked(self, index: int) -> int:
        if not 0 <= index < len(self._sizes):
            raise ValueError(f"Invalid dimension index: {index} (number of dimensions is {len(self._sizes)})")
        return index


def _size(value: int) -> int:
    if isinstance(value, float | np.floating) and float(value).is_integer():  # as `height / 2` gives
        value = int(value)
    if operator.index(value) < 0:
        raise OverflowError(f"A dimension cannot be {value}. Give its actual size.")
    return operator.index(value)


def unset_shape() -> TensorShape:
    """The shape of a default TensorInfo, which the constructor refuses to make."""
    shape = TensorShape((1,))
    shape._sizes.clear()
    return shape


class TensorInfo:
    """Takes nothing, another TensorInfo, or a shape and a data type with their quantization."""

    def __init__(
        self,
        shape: "TensorShape | TensorInfo | None" = None,
        dataType: int = c.DataType_Float32,
        quantizationScale: float = 0.0,
        quantizationOffset: int = 0,
        isConstant: bool = False,
    ) -> None:
        if isinstance(shape, TensorInfo):
            vars(self).update(vars(shape))
            self.SetShape(shape.GetShape())
            return
        self.SetShape(unset_shape() if shape is None else shape)
        self.SetDataType(dataType)
        self.SetQuantizationScale(1.0 if shape is None else quantizationScale)
        self.SetQuantizationOffset(quantizationOffset)
        self.SetConstant(isConstant)

    def __repr__(self) -> str:
        return (
            f"TensorInfo{{DataType: {self._type}, IsQuantized: {self.IsQuantized():d}, "
            f"QuantizationScale: {self._scale:f}, QuantizationOffset: {self._offset}, "
            f"IsConstant: {self._constant:d}, {_counts(self._shape)}}}"
        )

    def GetShape(self) -> TensorShape:
        return self._shape

    def SetShape(self, newShape: TensorShape) -> None:
        self._shape: TensorShape = unset_shape() if newShape == unset_shape() else TensorShape(newShape)

    def GetDataType(self) -> int:
        return self._type

    def SetDataType(self, type: int) -> None:
        if type not in _DTYPES:
            raise ValueError(f"The data type {type!r} is not supported. Use one of the DataType constants.")
        self._type = type

    def GetQuantizationScale(self) -> float:
        return self._scale

    def SetQuantizationScale(self, scale: float) -> None:
        self._scale = float(np.float32(scale))

    def GetQuantizationOffset(self) -> int:
        return self._offset

    def SetQuantizationOffset(self, offset: int) -> None:
        self._offset = operator.index(offset)

    def IsConstant(self) -> bool:
        return self._constant

    def SetConstant(self, IsConstant: bool = True) -> None:
        self._constant = bool(IsConstant)

    def GetNumDimensions(self) -> int:
        return self._shape.GetNumDimensions()

    def GetNumElements(self) -> int:
        return self._shape.GetNumElements()

    def GetNumBytes(self) -> int:
        return self.GetNumElements() * dtype_of(self).itemsize

    def IsQuantized(self) -> bool:
        return self._type in _QUANTIZED

    def IsTypeSpaceMatch(self, other: "TensorInfo") -> bool:
        same_steps = (self._scale, self._offset) == (other._scale, other._offset)
        return self._type == other._type and (same_steps or not self.IsQuantized())


def dtype_of(info: TensorInfo) -> np.dtype[Any]:
    return np.dtype(_DTYPES[info.GetDataType()])


def to_engine(info: TensorInfo) -> engine.TensorInfo:
    scale, offset = info.GetQuantizationScale(), info.GetQuantizationOffset()
    is_bias = info.GetDataType() == c.DataType_Signed32 and scale != 1
    quantization = engine.Quantization(scale, offset) if scale and (info.IsQuantized() or is_bias) else None
    return engine.TensorInfo(info.GetShape(), dtype_of(info), quantization)


def from_engine(info: engine.TensorInfo, is_constant: bool = False) -> TensorInfo:
    """Arm NN has no scalars and shows no per-channel scales, so those become one element and the first scale."""
    types = {name: data_type for data_type, name in _DTYPES.items()}
    if info.dtype.name not in types:
        raise RuntimeError(f"Arm NN has no data type for {info}. Run this model with armnnpy.load.")
    scale, offset = (np.ravel(values)[0] for values in info.quantization or (0.0, 0))
    return TensorInfo(TensorShape(info.shape or (1,)), types[info.dtype.name], scale, offset, is_constant)


class _BaseTensor:
    """Copies share their memory."""

    def __init__(self, info: TensorInfo, memory: Array | None) -> None:
        self._info, self._memory = TensorInfo(info), memory

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        _BaseTensor.__init__(duplicate, self._info, self._memory)
        return duplicate

    def __repr__(self) -> str:
        facts = f"DataType: {self.GetDataType()}, NumBytes: {self.GetNumBytes()}, {_counts(self.GetShape())}"
        return f"{type(self).__name__}{{{facts}}}"

    def GetInfo(self) -> TensorInfo:
        return self._info

    def GetShape(self) -> TensorShape:
        return self._info.GetShape()

    def GetDataType(self) -> int:
        return self._info.GetDataType()

    def GetNumBytes(self) -> int:
        return self._info.GetNumBytes()

    def GetNumDimensions(self) -> int:
        return self._info.GetNumDimensions()

    def GetNumElements(self) -> int:
        return self._info.GetNumElements()

    def get_memory_area(self) -> Any:
        """A numpy array, or None for a tensor that was made from nothing."""
        return self._memory


class Tensor(_BaseTensor):
    """Flat memory for an output. Takes nothing, a TensorInfo or another Tensor."""

    def __init__(self, source: "TensorInfo | Tensor | None" = None, *others: object) -> None:
        if others:
            raise ValueError("A Tensor takes one argument. A ConstTensor takes a TensorInfo and an array.")
        if isinstance(source, TensorInfo):
            super().__init__(source, np.zeros(source.GetNumElements(), dtype_of(source)))
        elif isinstance(source, Tensor):
            super().__init__(source._info, source._memory)
        elif source is None:
            super().__init__(TensorInfo(), None)
        else:
            raise ValueError(f"A Tensor is made from a TensorInfo or a Tensor, not {type(source).__name__}.")


class ConstTensor(_BaseTensor):
    """A view of an array, as an input or as weights. Takes nothing, a TensorInfo and the array, or a tensor."""

    def __init__(self, source: "TensorInfo | Tensor | ConstTensor | None" = None, data: Array | None = None) -> None:
        if isinstance(source, TensorInfo) and data is not None:
            super().__init__(source, _read_only_view(data, source))
        elif isinstance(source, _BaseTensor):
            super().__init__(source._info, source._memory)
        elif source is None:
            super().__init__(TensorInfo(), None)
        else:
            raise ValueError("A ConstTensor is made from a TensorInfo and an array, or from another tensor.")
        self._info.SetConstant()


BindingInfo = tuple[int, TensorInfo]


def make_input_tensors(
    inputs_binding_info: Sequence[BindingInfo], input_data: Sequence[Array]
) -> list[tuple[int, ConstTensor]]:
    if len(inputs_binding_info) != len(input_data):
        raise ValueError(f"There are {len(inputs_binding_info)} binding infos, but {len(input_data)} arrays.")
    return [(binding, ConstTensor(info, data)) for (binding, info), data in zip(inputs_binding_info, input_data)]


def make_output_tensors(outputs_binding_info: Sequence[BindingInfo]) -> list[tuple[int, Tensor]]:
    return [(binding, Tensor(info)) for binding, info in outputs_binding_info]


def workload_tensors_to_ndarray(workload_tensors: Sequence[tuple[int, Tensor | ConstTensor]]) -> list[Array]:
    """Shaped arrays that share the tensors' memory."""
    return [tensor.get_memory_area().reshape(tuple(tensor.GetShape())) for _, tensor in workload_tensors]


def quantize(value: float, scale: float, offset: int, target_dtype: str) -> int:
    """Ties round away from zero, and the result saturates."""
    limits = _limits(target_dtype)
    if scale == 0 or math.isnan(value):
        raise ValueError(f"{value} cannot be quantized with the scale {scale}.")
    with np.errstate(over="ignore"):
        steps = float(round_away(np.float32(value) / np.float32(scale))) + offset
    return int(min(max(steps, limits.min), limits.max))


def dequantize(value: int, scale: float, offset: int, from_dtype: str) -> float:
    limits = _limits(from_dtype)
    if not limits.min <= value <= limits.max:
        raise ValueError(f"{value} is outside the range of {from_dtype}, {limits.min} to {limits.max}.")
    return float(np.float32(int(value) - offset) * np.float32(scale))


def _limits(dtype: str) -> "np.iinfo[Any]":
    if dtype not in _SCALAR_TYPES:
        raise ValueError(f"The type must be one of {', '.join(_SCALAR_TYPES)}, not {dtype!r}.")
    return np.iinfo(dtype)


def _counts(shape: TensorShape) -> str:
    return f"NumDimensions: {shape.GetNumDimensions()}, NumElements: {shape.GetNumElements()}"


def _read_only_view(data: Array, info: TensorInfo) -> Array:
    if not isinstance(data, np.ndarray) or data.dtype != dtype_of(info):
        raise TypeError(f"Expected a numpy array of {dtype_of(info)}, not {getattr(data, 'dtype', type(data))}.")
    if data.size != info.GetNumElements():
        raise ValueError(f"ConstTensor requires {info.GetNumElements()} elements, {data.size} provided.")
    if not data.flags.c_contiguous:
        raise TypeError("The array is not contiguous. Pass numpy.ascontiguousarray(array).")
    view = data.view()
    view.flags.writeable = False
    return view
