"""PyArmNN's descriptors. Fields are in the order of the positional constructor, where there is one."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

import numpy as np

from armnnpy.compat.pyarmnn import constants as c
from armnnpy.compat.pyarmnn.tensors import TensorShape, unset_shape

__all__ = [
    "ActivationDescriptor",
    "ArgMinMaxDescriptor",
    "BatchMatMulDescriptor",
    "BatchNormalizationDescriptor",
    "BatchToSpaceNdDescriptor",
    "ChannelShuffleDescriptor",
    "ComparisonDescriptor",
    "Convolution2dDescriptor",
    "Convolution3dDescriptor",
    "DepthToSpaceDescriptor",
    "DepthwiseConvolution2dDescriptor",
    "DetectionPostProcessDescriptor",
    "ElementwiseBinaryDescriptor",
    "ElementwiseUnaryDescriptor",
    "FakeQuantizationDescriptor",
    "FillDescriptor",
    "FullyConnectedDescriptor",
    "GatherDescriptor",
    "InstanceNormalizationDescriptor",
    "L2NormalizationDescriptor",
    "LogSoftmaxDescriptor",
    "LogicalBinaryDescriptor",
    "LstmDescriptor",
    "MeanDescriptor",
    "NormalizationDescriptor",
    "PadDescriptor",
    "PermutationVector",
    "PermuteDescriptor",
    "Pooling2dDescriptor",
    "Pooling3dDescriptor",
    "ReduceDescriptor",
    "ReshapeDescriptor",
    "ResizeDescriptor",
    "SliceDescriptor",
    "SoftmaxDescriptor",
    "SpaceToBatchNdDescriptor",
    "SpaceToDepthDescriptor",
    "StackDescriptor",
    "StandInDescriptor",
    "StridedSliceDescriptor",
    "TileDescriptor",
    "TransposeConvolution2dDescriptor",
    "TransposeDescriptor",
]

_T = TypeVar("_T")


def _integers(values: Any) -> list[int]:
    if not isinstance(values, list | tuple | np.ndarray):
        raise TypeError(f"Expected a list of integers, not {values!r}.")
    return list(map(operator.index, values))


def _pairs(values: Any) -> list[tuple[int, ...]]:
    pairs = [tuple(_integers(pair)) for pair in values]
    if isinstance(values, dict | set | str) or any(len(pair) != 2 for pair in pairs):
        raise TypeError(f"Expected a list of pairs of integers, not {values!r}.")
    return pairs


_CONVERTERS: dict[object, Callable[[Any], Any]] = {list[int]: _integers, list[tuple[int, int]]: _pairs}


@dataclass_transform(field_specifiers=(field,))
def _descriptor(kind: type[_T]) -> type[_T]:
    """A dataclass whose slots make a misspelt field an error. As in PyArmNN, list fields take tuples too."""
    made: Any = dataclass(slots=True)(kind)
    converters = {item.name: _CONVERTERS[item.type] for item in fields(made) if item.type in _CONVERTERS}

    def set_field(self: object, name: str, value: Any) -> None:
        object.__setattr__(self, name, converters[name](value) if name in converters else value)

    made.__setattr__ = set_field
    return made


def _list(*default: Any) -> Any:
    return field(default_factory=lambda: list(default))


class PermutationVector:
    """Entry `i` says where source axis `i` goes."""

    def __init__(self, dimMappings: Sequence[int] = ()) -> None:
        self._mappings = tuple(dimMappings)
        if sorted(self._mappings) != list(range(len(self._mappings))):
            raise RuntimeError(f"{self._mappings} is not a permutation: each axis must appear once.")

    def __getitem__(self, index: int) -> int:
        return self._mappings[index]

    def __iter__(self) -> Iterator[int]:
        return iter(self._mappings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PermutationVector) and self._mappings == other._mappings

    def GetSize(self) -> int:
        return len(self._mappings)

    def IsInverse(self, other: "PermutationVector") -> bool:
        return self.GetSize() == other.GetSize() and all(other[to] == axis for axis, to in enumerate(self))


@_descriptor
class ActivationDescriptor:
    m_Function: int = c.ActivationFunction_Sigmoid
    m_A: float = 0.0
    m_B: float = 0.0


@_descriptor
class ArgMinMaxDescriptor:
    m_Function: int = c.ArgMinMaxFunction_Min
    m_Axis: int = -1
    m_Output_Type: int = c.DataType_Signed32


@_descriptor
class BatchMatMulDescriptor:
    m_TransposeX: bool = False
    m_TransposeY: bool = False
    m_AdjointX: bool = False
    m_AdjointY: bool = False
    m_DataLayoutX: int = c.DataLayout_NCHW
    m_DataLayoutY: int = c.DataLayout_NCHW


@_descriptor
class BatchNormalizationDescriptor:
    m_Eps: float = 1e-4
    m_DataLayout: int = c.DataLayout_NCHW


@_descriptor
class BatchToSpaceNdDescriptor:
    m_BlockShape: list[int] = _list(1, 1)
    m_Crops: list[tuple[int, int]] = _list((0, 0), (0, 0))
    m_DataLayout: int = c.DataLayout_NCHW


@_descriptor
class ChannelShuffleDescriptor:
    m_NumGroups: int = 0
    m_Axis: int = 0


@_descriptor
class ComparisonDescriptor:
    m_Operation: int = c.ComparisonOperation_Equal


@_descriptor
class ElementwiseBinaryDescriptor:
    m_Operation: int = c.BinaryOperation_Add


@_descriptor
class ElementwiseUnaryDescriptor:
    m_Operation: int = c.UnaryOperation_Abs


@_descriptor
class LogicalBinaryDescriptor:
    m_Operation: int = c.LogicalBinaryOperation_LogicalAnd


@_descriptor
class _Sliding:
    m_PadLeft: int = 0
    m_PadRight: int = 0
    m_PadTop: int = 0
    m_PadBottom: int = 0
    m_StrideX: int = 0
    m_StrideY: int = 0
    m_DataLayout: int = c.DataLayout_NCHW


@_descriptor
class _Convolving(_Sliding):
    m_StrideX: int = 1
    m_StrideY: int = 1
    m_DilationX: int = 1
    m_DilationY: int = 1
    m_BiasEnabled: bool = False


@_descriptor
class Convolution2dDescriptor(_Convolving):
    pass


@_descriptor
class DepthwiseConvolution2dDescriptor(_Convolving):
    pass


@_descriptor
class Convolution3dDescriptor(_Convolving):
    m_PadFront: int = 0
    m_PadBack: int = 0
    m_StrideZ: int = 1
    m_DilationZ: int = 1
    m_DataLayout: int = c.DataLayout_NDHWC


@_descriptor
class TransposeConvolution2dDescriptor(_Sliding):
    m_BiasEnabled: bool = False
    m_OutputShape: list[int] = _list()
    m_OutputShapeEnabled: bool = False


@_descriptor
class Pooling2dDescriptor(_Sliding):
    m_PoolType: int = c.PoolingAlgorithm_Max
    m_PoolWidth: int = 0
    m_PoolHeight: int = 0
    m_OutputShapeRounding: int = c.OutputShapeRounding_Floor
    m_PaddingMethod: int = c.PaddingMethod_Exclude


@_descriptor
class Pooling3dDescriptor(Pooling2dDescriptor):
    m_PadFront: int = 0
    m_PadBack: int = 0
    m_PoolDepth: int = 0
    m_StrideZ: int = 0
    m_DataLayout: int = c.DataLayout_NCDHW


@_descriptor
class SpaceToDepthDescriptor:
    m_BlockSize: int = 1
    m_DataLayout: int = c.DataLayout_NHWC


@_descriptor
class DepthToSpaceDescriptor(SpaceToDepthDescriptor):
    pass


@_descriptor
class DetectionPostProcessDescriptor:
    m_MaxDetections: int = 0
    m_MaxClassesPerDetection: int = 1
    m_DetectionsPerClass: int = 1
    m_NmsScoreThreshold: float = 0.0
    m_NmsIouThreshold: float = 0.0
    m_NumClasses: int = 0
    m_UseRegularNms: bool = False
    m_ScaleX: float = 0.0
    m_ScaleY: float = 0.0
    m_ScaleW: float = 0.0
    m_ScaleH: float = 0.0


@_descriptor
class FakeQuantizationDescriptor:
    m_Min: float = -6.0
    m_Max: float = 6.0


@_descriptor
class FillDescriptor:
    m_Value: float = 0.0


@_descriptor
class FullyConnectedDescriptor:
    m_BiasEnabled: bool = False
    m_TransposeWeightMatrix: bool = False
    m_ConstantWeights: bool = True


@_descriptor
class GatherDescriptor:
    m_Axis: int = 0


@_descriptor
class InstanceNormalizationDescriptor:
    m_Gamma: float = 1.0
    m_Beta: float = 0.0
    m_Eps: float = 1e-12
    m_DataLayout: int = c.DataLayout_NCHW


@_descriptor
class L2NormalizationDescriptor:
    m_Eps: float = 1e-12
    m_DataLayout: int = c.DataLayout_NCHW


@_descriptor
class LstmDescriptor:
    m_ActivationFunc: int = 1
    m_ClippingThresCell: float = 0.0
    m_ClippingThresProj: float = 0.0
    m_CifgEnabled: bool = True
    m_PeepholeEnabled: bool = False
    m_ProjectionEnabled: bool = False
    m_LayerNormEnabled: bool = False


@_descriptor
class MeanDescriptor:
    m_Axis: list[int] = _list()
    m_KeepDims: bool = False


@_descriptor
class NormalizationDescriptor:
    m_NormChannelType: int = c.NormalizationAlgorithmChannel_Across
    m_NormMethodType: int = c.NormalizationAlgorithmMethod_LocalBrightness
    m_NormSize: int = 0
    m_Alpha: float = 0.0
    m_Beta: float = 0.0
    m_K: float = 0.0
    m_DataLayout: int = c.DataLayout_NCHW


@_descriptor
class PadDescriptor:
    m_PadList: list[tuple[int, int]] = _list()
    m_PadValue: float = 0.0
    m_PaddingMode: int = c.PaddingMode_Constant


@_descriptor
class PermuteDescriptor:
    m_DimMappings: PermutationVector = field(default_factory=PermutationVector)


@_descriptor
class TransposeDescriptor(PermuteDescriptor):
    pass


@_descriptor
class ReduceDescriptor:
    m_vAxis: list[int] = _list()
    m_KeepDims: bool = False
    m_ReduceOperation: int = c.ReduceOperation_Sum


@_descriptor
class ReshapeDescriptor:
    m_TargetShape: TensorShape = field(default_factory=unset_shape)


@_descriptor
class ResizeDescriptor:
    m_TargetWidth: int = 0
    m_TargetHeight: int = 0
    m_Method: int = c.ResizeMethod_NearestNeighbor
    m_AlignCorners: bool = False
    m_HalfPixelCenters: bool = False
    m_DataLayout: int = c.DataLayout_NCHW


@_descriptor
class SliceDescriptor:
    m_Begin: list[int] = _list()
    m_Size: list[int] = _list()


@_descriptor
class SoftmaxDescriptor:
    m_Beta: float = 1.0
    m_Axis: int = -1


@_descriptor
class LogSoftmaxDescriptor(SoftmaxDescriptor):
    pass


@_descriptor
class SpaceToBatchNdDescriptor:
    m_BlockShape: list[int] = _list(1, 1)
    m_PadList: list[tuple[int, int]] = _list((0, 0), (0, 0))
    m_DataLayout: int = c.DataLayout_NCHW


@_descriptor
class StackDescriptor:
    m_Axis: int = 0
    m_NumInputs: int = 0
    m_InputShape: TensorShape = field(default_factory=unset_shape)


@_descriptor
class StandInDescriptor:
    m_NumInputs: int = 0
    m_NumOutputs: int = 0


@_descriptor
class StridedSliceDescriptor:
    m_Begin: list[int] = _list()
    m_End: list[int] = _list()
    m_Stride: list[int] = _list()
    m_BeginMask: int = 0
    m_EndMask: int = 0
    m_ShrinkAxisMask: int = 0
    m_EllipsisMask: int = 0
    m_NewAxisMask: int = 0
    m_DataLayout: int = c.DataLayout_NCHW

    def GetStartForAxis(self, inputShape: TensorShape, axis: int) -> int:
        begin = None if self.m_BeginMask >> axis & 1 else self.m_Begin[axis]
        start = slice(begin, None, self.m_Stride[axis]).indices(inputShape[axis])[0]
        return min(max(start, 0), inputShape[axis] - 1)

    def GetStopForAxis(self, inputShape: TensorShape, axis: int, startForAxis: int) -> int:
        if self.m_ShrinkAxisMask >> axis & 1:
            return startForAxis + 1
        end = None if self.m_EndMask >> axis & 1 else self.m_End[axis]
        return slice(None, end, self.m_Stride[axis]).indices(inputShape[axis])[1]


@_descriptor
class TileDescriptor:
    m_Multiples: list[int] = _list()
