"""Arm NN's layers in armnnpy's terms.

A function of a descriptor alone gives the one armnnpy descriptor that does the same. One that also takes a Builder
and tensors adds whatever layers it needs.
"""

import math
from typing import Any

import numpy as np

from armnnpy import layers as engine
from armnnpy.compat.pyarmnn import constants as c
from armnnpy.compat.pyarmnn import descriptors as arm
from armnnpy.compat.pyarmnn.builder import Builder, choose
from armnnpy.compat.pyarmnn.views import ConcatDescriptor, SplitterDescriptor
from armnnpy.descriptor import Descriptor, require
from armnnpy.errors import LayerValidationError, UnsupportedError
from armnnpy.network import Tensor

# Each is in the order of Arm NN's enum. The engine's descriptors take their enums' names.
_ACTIVATIONS = "sigmoid tanh linear relu bounded_relu soft_relu leaky_relu abs sqrt square elu hard_swish"
_BINARY = "add div maximum minimum mul sub squared_difference power"
_COMPARISONS = "equal greater greater_or_equal less less_or_equal not_equal"
_UNARY = "abs exp sqrt rsqrt neg logical_not log sin ceil"
_REDUCTIONS = "sum max mean min prod"

_LAYOUTS = {
    c.DataLayout_NCHW: engine.DataLayout.NCHW,
    c.DataLayout_NCDHW: engine.DataLayout.NCHW,
    c.DataLayout_NHWC: engine.DataLayout.NHWC,
    c.DataLayout_NDHWC: engine.DataLayout.NHWC,
}
_CELL_ACTIVATIONS: dict[int, Any] = {0: "none", 1: "relu", 3: "relu6", 4: "tanh", 6: "sigmoid"}
_GATES = ("Input", "Forget", "Cell", "Output")


def _named(names: str, descriptor: object, field: str) -> Any:
    return choose(dict(enumerate(names.split())), getattr(descriptor, field), field)


def _layout(d: Any) -> engine.DataLayout:
    return choose(_LAYOUTS, d.m_DataLayout, "m_DataLayout")


def _spatial(d: Any, field: str) -> Any:
    """A field that has a value for each axis, such as the stride, from the outermost axis to the innermost."""
    return tuple(getattr(d, f"m_{field}{axis}") for axis in "ZYX" if hasattr(d, f"m_{field}{axis}"))


def _pads(d: Any) -> tuple[tuple[int, int], ...]:
    plane = (d.m_PadTop, d.m_PadBottom), (d.m_PadLeft, d.m_PadRight)
    return ((d.m_PadFront, d.m_PadBack), *plane) if hasattr(d, "m_PadFront") else plane


def activation(d: arm.ActivationDescriptor) -> Descriptor:
    function = _named(_ACTIVATIONS, d, "m_Function")
    if function in ("abs", "sqrt", "square"):
        return engine.ElementwiseUnaryDescriptor(function)
    return engine.ActivationDescriptor(function, d.m_A, d.m_B)


def binary(d: arm.ElementwiseBinaryDescriptor) -> Descriptor:
    return engine.ElementwiseBinaryDescriptor(_named(_BINARY, d, "m_Operation"))


def unary(d: arm.ElementwiseUnaryDescriptor) -> Descriptor:
    return engine.ElementwiseUnaryDescriptor(_named(_UNARY, d, "m_Operation"))


def comparison(d: arm.ComparisonDescriptor) -> Descriptor:
    return engine.ComparisonDescriptor(_named(_COMPARISONS, d, "m_Operation"))


def logical(d: arm.LogicalBinaryDescriptor) -> Descriptor:
    return engine.LogicalBinaryDescriptor(_named("and or", d, "m_Operation"))


def mean(d: arm.MeanDescriptor) -> Descriptor:
    return engine.MeanDescriptor(tuple(d.m_Axis) or None, d.m_KeepDims)


def reduce(d: arm.ReduceDescriptor) -> Descriptor:
    operation, axis = _named(_REDUCTIONS, d, "m_ReduceOperation"), tuple(d.m_vAxis) or None
    if operation == "mean":
        return engine.MeanDescriptor(axis, d.m_KeepDims)
    return engine.ReduceDescriptor(operation, axis, d.m_KeepDims)


def arg_min_max(d: arm.ArgMinMaxDescriptor) -> Descriptor:
    output_type: Any = choose({c.DataType_Signed32: "int32", c.DataType_Signed64: "int64"}, d.m_Output_Type, "the type")
    return engine.ArgMinMaxDescriptor(_named("min max", d, "m_Function"), d.m_Axis, output_type=output_type)


def softmax(d: arm.SoftmaxDescriptor) -> Descriptor:
    return engine.SoftmaxDescriptor(d.m_Beta, d.m_Axis)


def log_softmax(d: arm.SoftmaxDescriptor) -> Descriptor:
    return engine.LogSoftmaxDescriptor(d.m_Beta, d.m_Axis)


def batch_normalization(d: arm.BatchNormalizationDescriptor) -> Descriptor:
    return engine.BatchNormalizationDescriptor(d.m_Eps, layout=_layout(d))


def instance_normalization(d: arm.InstanceNormalizationDescriptor) -> Descriptor:
    return engine.InstanceNormalizationDescriptor(d.m_Gamma, d.m_Beta, d.m_Eps, _layout(d))


def l2_normalization(d: arm.L2NormalizationDescriptor) -> Descriptor:
    return engine.L2NormalizationDescriptor(-1 if _layout(d) is engine.DataLayout.NHWC else -3, d.m_Eps)


def normalization(d: arm.NormalizationDescriptor) -> Descriptor:
    require(d.m_NormMethodType == c.NormalizationAlgorithmMethod_LocalBrightness, "it takes only LocalBrightness")
    within = d.m_NormChannelType == c.NormalizationAlgorithmChannel_Within
    return engine.NormalizationDescriptor(d.m_NormSize // 2, d.m_Alpha, d.m_Beta, d.m_K, within, _layout(d))


def convolution(
    d: arm.Convolution2dDescriptor | arm.Convolution3dDescriptor | arm.DepthwiseConvolution2dDescriptor,
) -> Descriptor:
    kind: Any = engine.Convolution2dDescriptor
    if isinstance(d, arm.DepthwiseConvolution2dDescriptor):
        kind = engine.DepthwiseConvolution2dDescriptor
    elif isinstance(d, arm.Convolution3dDescriptor):
        kind = engine.Convolution3dDescriptor
    return kind(_spatial(d, "Stride"), _pads(d), _spatial(d, "Dilation"), layout=_layout(d))


def transpose_convolution(d: arm.TransposeConvolution2dDescriptor) -> Descriptor:
    shape = tuple(d.m_OutputShape) if d.m_OutputShapeEnabled else None
    return engine.TransposeConvolution2dDescriptor(_spatial(d, "Stride"), _pads(d), shape, layout=_layout(d))


def batch_mat_mul(d: arm.BatchMatMulDescriptor) -> Descriptor:
    require(not d.m_AdjointX and not d.m_AdjointY, "adjoints are not supported")
    layouts = {choose(_LAYOUTS, layout, "a data layout") for layout in (d.m_DataLayoutX, d.m_DataLayoutY)}
    require(layouts == {engine.DataLayout.NCHW}, "the matrices must be the last two axes, which is NCHW")
    return engine.BatchMatMulDescriptor(d.m_TransposeX, d.m_TransposeY)


def detection(d: arm.DetectionPostProcessDescriptor) -> Descriptor:
    return engine.DetectionPostProcessDescriptor(
        max_detections=d.m_MaxDetections,
        classes=d.m_NumClasses,
        score_threshold=d.m_NmsScoreThreshold,
        iou_threshold=d.m_NmsIouThreshold,
        scales=(d.m_ScaleY, d.m_ScaleX, d.m_ScaleH, d.m_ScaleW),
        classes_per_detection=d.m_MaxClassesPerDetection,
        regular_suppression=d.m_UseRegularNms,
        detections_per_class=d.m_DetectionsPerClass,
    )


def pad(d: arm.PadDescriptor) -> Descriptor:
    mode = _named("constant reflect symmetric", d, "m_PaddingMode")
    return engine.PadDescriptor(tuple(d.m_PadList), d.m_PadValue, mode)


def resize(d: arm.ResizeDescriptor) -> Descriptor:
    size, method = (d.m_TargetHeight, d.m_TargetWidth), _named("bilinear nearest_neighbor", d, "m_Method")
    return engine.ResizeDescriptor(size, method, d.m_AlignCorners, d.m_HalfPixelCenters, _layout(d))


def strided_slice(d: arm.StridedSliceDescriptor) -> Descriptor:
    masks = d.m_BeginMask, d.m_EndMask, d.m_ShrinkAxisMask, d.m_EllipsisMask, d.m_NewAxisMask
    return engine.StridedSliceDescriptor(tuple(d.m_Begin), tuple(d.m_End), tuple(d.m_Stride), *masks)


def space_to_batch(d: arm.SpaceToBatchNdDescriptor) -> Descriptor:
    return engine.SpaceToBatchNdDescriptor(tuple(d.m_BlockShape), tuple(d.m_PadList), _layout(d))


def batch_to_space(d: arm.BatchToSpaceNdDescriptor) -> Descriptor:
    return engine.BatchToSpaceNdDescriptor(tuple(d.m_BlockShape), tuple(d.m_Crops), _layout(d))


def space_to_depth(d: arm.SpaceToDepthDescriptor) -> Descriptor:
    return engine.SpaceToDepthDescriptor(d.m_BlockSize, _layout(d))


def depth_to_space(d: arm.SpaceToDepthDescriptor) -> Descriptor:
    return engine.DepthToSpaceDescriptor(d.m_BlockSize, _layout(d))


def add_quantize(b: Builder, x: Tensor) -> Tensor:
    output = b.declared()
    if output.quantization is None:
        raise LayerValidationError("its output needs a quantized type and a scale")
    return b.result(engine.QuantizeDescriptor(output.dtype.name, output.quantization), x)


def add_cast(b: Builder, x: Tensor) -> Tensor:
    return b.result(engine.CastDescriptor(b.declared().dtype.name), x)


def add_fill(d: arm.FillDescriptor, b: Builder, _shape: Tensor) -> Tensor:
    output = b.declared()
    return b.result(engine.FillDescriptor(output.shape), np.array(d.m_Value).astype(output.dtype))


def add_reverse(b: Builder, x: Tensor, axis: Tensor) -> Tensor:
    require(axis.is_constant, "its axes must come from a constant layer")
    return b.result(engine.ReverseV2Descriptor(tuple(np.ravel(np.asarray(axis.data)).tolist())), x)


def add_fully_connected(d: arm.FullyConnectedDescriptor, b: Builder, x: Tensor, weights: Tensor, *bias: Tensor) -> Any:
    rows = weights if d.m_TransposeWeightMatrix else b.step(engine.TransposeDescriptor((1, 0)), weights)
    return b.result(engine.FullyConnectedDescriptor(), x, rows, *bias)


def add_old_depthwise(
    d: arm.DepthwiseConvolution2dDescriptor, b: Builder, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor:
    """Weights that are an argument are 20.08's [multiplier, in, height, width], if they can be."""
    if len(weights.shape) == 4 and weights.shape[1] == _layout(d).to_nhwc(x.shape)[-1]:
        planes = b.step(engine.TransposeDescriptor((2, 3, 1, 0)), weights)
        weights = b.step(engine.ReshapeDescriptor((1, *weights.shape[2:], -1)), planes)
    return b.result(convolution(d), x, weights, *bias)


def add_pooling(d: arm.Pooling2dDescriptor, b: Builder, x: Tensor) -> Tensor:
    algorithm, layout, stride = _named("max average l2", d, "m_PoolType"), _layout(d), _spatial(d, "Stride")
    kind: Any = engine.Pooling3dDescriptor if len(stride) == 3 else engine.Pooling2dDescriptor
    if not any(stride):  # Arm NN's way to ask for global pooling
        return b.result(kind(algorithm, layout=layout), x)
    require(all(stride), "either every stride is 0, for global pooling, or none is")
    size = (getattr(d, "m_PoolDepth", 0), d.m_PoolHeight, d.m_PoolWidth)[-len(stride) :]
    pads, overhang = _pads(d), [0] * len(stride)
    if d.m_OutputShapeRounding == c.OutputShapeRounding_Ceiling:
        overhang = list(map(_overhang, layout.to_nhwc(x.shape)[1:-1], size, stride, pads))
    if d.m_PaddingMethod == c.PaddingMethod_IgnoreValue and algorithm != "max" and any(map(any, pads)):
        # Here the padding counts towards an average, as zeros.
        around = ((0, 0), *pads, (0, 0)) if layout is engine.DataLayout.NHWC else ((0, 0), (0, 0), *pads)
        x, pads = b.step(engine.PadDescriptor(around), x), ((0, 0),) * len(pads)
    padding = tuple((before, after + extra) for (before, after), extra in zip(pads, overhang))
    return b.result(kind(algorithm, size, stride, padding, layout=layout), x)


def _overhang(extent: int, size: int, stride: int, pads: tuple[int, int]) -> int:
    """How far the last window reaches past the padding when their number is rounded up. It must start in the input."""
    last = math.ceil((extent + sum(pads) - size) / stride) * stride
    return last + size - extent - sum(pads) if last < extent + pads[0] else 0


def add_concat(d: ConcatDescriptor, b: Builder, *parts: Tensor) -> Tensor:
    origins = [d.GetViewOrigin(view) for view in range(len(parts))]
    axes = {axis for origin in origins for axis, start in enumerate(origin) if start} or {d.GetConcatAxis()}
    require(len(axes) == 1, "its views must lie along one axis")
    ordered = [parts[view] for view in sorted(range(len(parts)), key=origins.__getitem__)]
    return b.result(engine.ConcatDescriptor(axes.pop()), *ordered)


def add_splitter(d: SplitterDescriptor, b: Builder, x: Tensor) -> list[Tensor]:
    return [
        b.result(engine.SliceDescriptor(tuple(d.GetViewOrigin(view)), tuple(d.GetViewSizes(view))), x, slots=[view])
        for view in range(d.GetNumViews())
    ]


def add_lstm(
    d: arm.LstmDescriptor, given: dict[str, Tensor], b: Builder, x: Tensor, hidden: Tensor, cell: Tensor
) -> list[Tensor]:
    """`given` holds the fields of LstmInputParams that are set."""
    gates = _GATES[1:] if d.m_CifgEnabled else _GATES

    def each(pattern: str, enabled: bool = True, among: tuple[str, ...] = _GATES) -> list[Tensor | None]:
        return [_parameter(given, pattern, gate) if enabled and gate in gates else None for gate in among]

    projection = [given.get("m_ProjectionWeights"), given.get("m_ProjectionBias")]
    activation = choose(_CELL_ACTIVATIONS, d.m_ActivationFunc, "m_ActivationFunc")
    output, hidden, cell = b.result(
        engine.LstmDescriptor(activation, cell_clip=d.m_ClippingThresCell, projection_clip=d.m_ClippingThresProj),
        *(x, hidden, cell),
        *each("m_InputTo{}Weights"),
        *each("m_RecurrentTo{}Weights"),
        *each("m_CellTo{}Weights", d.m_PeepholeEnabled, ("Input", "Forget", "Output")),
        *each("m_{}GateBias"),
        *(projection if d.m_ProjectionEnabled else (None, None)),
        *each("m_{}LayerNormWeights", d.m_LayerNormEnabled),
        slots=(3, 1, 2),
    )
    scratch = b.bound.network.add_constant(np.zeros((cell.shape[0], cell.shape[1] * len(gates)), cell.dtype))
    return [scratch, hidden, cell, output]


def add_quantized_lstm(given: dict[str, Tensor], b: Builder, x: Tensor, cell: Tensor, hidden: Tensor) -> list[Tensor]:
    def joined(pattern: str) -> Tensor:
        parts = [_parameter(given, pattern, gate) for gate in ("Input", "Cell", "Forget", "Output")]
        return b.step(engine.ConcatDescriptor(0), *parts)

    weights = b.step(engine.ConcatDescriptor(1), joined("m_InputTo{}Weights"), joined("m_RecurrentTo{}Weights"))
    hidden, cell, *_ = b.result(
        engine.BasicLstmDescriptor(), x, hidden, weights, joined("m_{}GateBias"), cell, slots=(1, 0)
    )
    return [cell, hidden]


def _parameter(given: dict[str, Tensor], pattern: str, gate: str) -> Tensor:
    name = pattern.format(gate).replace("CellGateBias", "CellBias")
    require(name in given, f"its parameters lack {name}")
    return given[name]


def refuse(kind: str, *_: object) -> None:
    raise UnsupportedError(f"No backend runs a {kind} layer, here or in Arm NN. Leave it out of the network.")
