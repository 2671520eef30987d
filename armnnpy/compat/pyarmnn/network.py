"""INetwork, and its table of Add*Layer methods."""

import copy
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from armnnpy import layers as engine
from armnnpy.compat.errors import require_type
from armnnpy.compat.pyarmnn import descriptors as arm
from armnnpy.compat.pyarmnn import translate as to
from armnnpy.compat.pyarmnn.builder import BoundNetwork, Builder, build, constant
from armnnpy.compat.pyarmnn.lstm_params import LstmInputParams, QuantizedLstmInputParams
from armnnpy.compat.pyarmnn.slots import IConnectableLayer
from armnnpy.compat.pyarmnn.tensors import ConstTensor
from armnnpy.compat.pyarmnn.views import ConcatDescriptor, SplitterDescriptor
from armnnpy.descriptor import Descriptor, require
from armnnpy.network import Tensor

_Method = Callable[..., IConnectableLayer]
_Count = int | Callable[[Any], int]
_Translation = Callable[..., Any]


def _one_layer(convert: Callable[[Any], Descriptor]) -> _Translation:
    return lambda descriptor, builder, *inputs: builder.result(convert(descriptor), *inputs)


def _bare(translation: _Translation | Descriptor, inputs: int = 1, outputs: int = 1) -> _Method:
    """A method that takes only a name."""

    def add(self: "INetwork", name: str | None = None) -> IConnectableLayer:
        if isinstance(translation, Descriptor):
            return self._add(name, lambda builder, *tensors: builder.result(translation, *tensors), inputs, outputs)
        return self._add(name, translation, inputs, outputs)

    return add


def _arithmetic(operation: Any) -> _Method:
    return _bare(engine.ElementwiseBinaryDescriptor(operation), inputs=2)


def _taking(kind: type, add: _Method) -> _Method:
    """Checks a method's descriptor, whose keyword differs from layer to layer: `desc`, `meanDescriptor` and so on."""

    def checked(self: "INetwork", *arguments: Any, **named: Any) -> IConnectableLayer:
        keywords = [key for key in named if key.lower().endswith(("desc", "descriptor"))]
        arguments = (*map(named.pop, keywords), *arguments)
        require_type(arguments[0] if arguments else None, kind)
        return add(self, *arguments, **named)

    return checked


def _composite(kind: type, translation: _Translation, inputs: _Count = 1, outputs: _Count = 1) -> _Method:
    """A method that takes a descriptor and a name. The descriptor may decide the numbers of slots."""

    def add(self: "INetwork", descriptor: Any, name: str | None = None) -> IConnectableLayer:
        counts = [count(descriptor) if callable(count) else count for count in (inputs, outputs)]
        return self._add(name, partial(translation, copy.deepcopy(descriptor)), *counts)

    return _taking(kind, add)


def _simple(kind: type, convert: Callable[[Any], Descriptor], inputs: _Count = 1) -> _Method:
    """As `_composite`, for a layer that is one layer in the engine too."""
    return _composite(kind, _one_layer(convert), inputs)


def _weighted(kind: type, translation: _Translation, with_arguments: _Translation | None = None) -> _Method:
    """A method whose weights and biases come through input slots (23.08) or as arguments (20.08)."""
    through_slots = _composite(kind, translation, inputs=lambda descriptor: 3 if descriptor.m_BiasEnabled else 2)

    def add(
        self: "INetwork",
        descriptor: Any,
        weights: ConstTensor | str | None = None,
        biases: ConstTensor | str | None = None,
        name: str | None = None,
    ) -> IConnectableLayer:
        if weights is None or isinstance(weights, str):
            return through_slots(self, descriptor, weights or name)
        if isinstance(biases, str):
            biases, name = None, biases
        given = [weights]
        if descriptor.m_BiasEnabled:
            if biases is None:
                raise RuntimeError("m_BiasEnabled is set, so the biases cannot be empty.")
            given.append(biases)
        return self._add_with_constants(name, with_arguments or translation, descriptor, given)

    return _taking(kind, add)


class INetwork:
    """A network that a parser made, or an empty one to add layers to."""

    def __init__(self) -> None:
        self._layers: list[IConnectableLayer] = []
        self._parsed: BoundNetwork | None = None

    def AddInputLayer(self, id: int, name: str | None = None) -> IConnectableLayer:
        def add_input(builder: Builder) -> Tensor:
            require(id not in builder.bound.input_ids, f"another input has the binding id {id}")
            builder.bound.input_ids.append(id)
            return builder.bound.network.add_input(builder.declared(), name)

        return self._add(name, add_input, inputs=0)

    def AddOutputLayer(self, id: int, name: str | None = None) -> IConnectableLayer:
        def add_output(builder: Builder, tensor: Tensor) -> None:
            require(id not in builder.bound.output_ids, f"another output has the binding id {id}")
            builder.bound.output_ids.append(id)
            builder.bound.network.add_output(tensor, name)

        return self._add(name, add_output, outputs=0)

    def AddConstantLayer(self, input: ConstTensor, name: str | None = None) -> IConnectableLayer:
        tensor = constant(input)
        return self._add(name, lambda _: tensor, inputs=0)

    def AddBatchNormalizationLayer(
        self,
        desc: arm.BatchNormalizationDescriptor,
        mean: ConstTensor,
        variance: ConstTensor,
        beta: ConstTensor,
        gamma: ConstTensor,
        name: str | None = None,
    ) -> IConnectableLayer:
        require_type(desc, arm.BatchNormalizationDescriptor)
        return self._add_with_constants(name, _one_layer(to.batch_normalization), desc, [mean, variance, beta, gamma])

    def AddDetectionPostProcessLayer(
        self, descriptor: arm.DetectionPostProcessDescriptor, anchors: ConstTensor, name: str | None = None
    ) -> IConnectableLayer:
        require_type(descriptor, arm.DetectionPostProcessDescriptor)
        return self._add_with_constants(name, _one_layer(to.detection), descriptor, [anchors], inputs=2, outputs=4)

    def AddLstmLayer(
        self, descriptor: arm.LstmDescriptor, params: LstmInputParams, name: str | None = None
    ) -> IConnectableLayer:
        require_type(descriptor, arm.LstmDescriptor)
        return self._add(name, partial(to.add_lstm, copy.copy(descriptor), _constants(params)), inputs=3, outputs=4)

    def AddQuantizedLstmLayer(self, params: QuantizedLstmInputParams, name: str | None = None) -> IConnectableLayer:
        return self._add(name, partial(to.add_quantized_lstm, _constants(params)), inputs=3, outputs=2)

    AddConvolution2dLayer = _weighted(arm.Convolution2dDescriptor, _one_layer(to.convolution))
    AddConvolution3dLayer = _weighted(arm.Convolution3dDescriptor, _one_layer(to.convolution))
    AddDepthwiseConvolution2dLayer = _weighted(
        arm.DepthwiseConvolution2dDescriptor, _one_layer(to.convolution), to.add_old_depthwise
    )
    AddFullyConnectedLayer = _weighted(arm.FullyConnectedDescriptor, to.add_fully_connected)
    AddTransposeConvolution2dLayer = _weighted(
        arm.TransposeConvolution2dDescriptor, _one_layer(to.transpose_convolution)
    )

    AddAdditionLayer = _arithmetic("add")
    AddDivisionLayer = _arithmetic("div")
    AddMaximumLayer = _arithmetic("maximum")
    AddMinimumLayer = _arithmetic("minimum")
    AddMultiplicationLayer = _arithmetic("mul")
    AddSubtractionLayer = _arithmetic("sub")

    AddCastLayer = _bare(to.add_cast)
    AddDequantizeLayer = _bare(engine.DequantizeDescriptor())
    AddFloorLayer = _bare(engine.ElementwiseUnaryDescriptor(engine.UnaryOperation.FLOOR))
    AddGatherNdLayer = _bare(engine.GatherNdDescriptor(), inputs=2)
    AddPreluLayer = _bare(engine.PreluDescriptor(), inputs=2)
    AddQuantizeLayer = _bare(to.add_quantize)
    AddRankLayer = _bare(engine.RankDescriptor())
    AddReverseV2Layer = _bare(to.add_reverse, inputs=2)
    AddShapeLayer = _bare(engine.ShapeDescriptor())

    AddActivationLayer = _simple(arm.ActivationDescriptor, to.activation)
    AddArgMinMaxLayer = _simple(arm.ArgMinMaxDescriptor, to.arg_min_max)
    AddBatchMatMulLayer = _simple(arm.BatchMatMulDescriptor, to.batch_mat_mul, inputs=2)
    AddBatchToSpaceNdLayer = _simple(arm.BatchToSpaceNdDescriptor, to.batch_to_space)
    AddChannelShuffleLayer = _simple(
        arm.ChannelShuffleDescriptor, lambda d: engine.ChannelShuffleDescriptor(d.m_NumGroups, d.m_Axis)
    )
    AddComparisonLayer = _simple(arm.ComparisonDescriptor, to.comparison, inputs=2)
    AddDepthToSpaceLayer = _simple(arm.SpaceToDepthDescriptor, to.depth_to_space)
    AddElementwiseBinaryLayer = _simple(arm.ElementwiseBinaryDescriptor, to.binary, inputs=2)
    AddElementwiseUnaryLayer = _simple(arm.ElementwiseUnaryDescriptor, to.unary)
    AddGatherLayer = _simple(arm.GatherDescriptor, lambda d: engine.GatherDescriptor(d.m_Axis), inputs=2)
    AddInstanceNormalizationLayer = _simple(arm.InstanceNormalizationDescriptor, to.instance_normalization)
    AddL2NormalizationLayer = _simple(arm.L2NormalizationDescriptor, to.l2_normalization)
    AddLogicalBinaryLayer = _simple(arm.LogicalBinaryDescriptor, to.logical, inputs=2)
    AddLogSoftmaxLayer = _simple(arm.SoftmaxDescriptor, to.log_softmax)
    AddMeanLayer = _simple(arm.MeanDescriptor, to.mean)
    AddNormalizationLayer = _simple(arm.NormalizationDescriptor, to.normalization)
    AddPadLayer = _simple(arm.PadDescriptor, to.pad)
    AddPermuteLayer = _simple(arm.PermuteDescriptor, lambda d: engine.PermuteDescriptor(tuple(d.m_DimMappings)))
    AddReduceLayer = _simple(arm.ReduceDescriptor, to.reduce)
    AddReshapeLayer = _simple(arm.ReshapeDescriptor, lambda d: engine.ReshapeDescriptor(tuple(d.m_TargetShape)))
    AddResizeLayer = _simple(arm.ResizeDescriptor, to.resize)
    AddSliceLayer = _simple(arm.SliceDescriptor, lambda d: engine.SliceDescriptor(d.m_Begin, d.m_Size))
    AddSoftmaxLayer = _simple(arm.SoftmaxDescriptor, to.softmax)
    AddSpaceToBatchNdLayer = _simple(arm.SpaceToBatchNdDescriptor, to.space_to_batch)
    AddSpaceToDepthLayer = _simple(arm.SpaceToDepthDescriptor, to.space_to_depth)
    AddStackLayer = _simple(
        arm.StackDescriptor, lambda d: engine.StackDescriptor(d.m_Axis), inputs=lambda d: d.m_NumInputs
    )
    AddStridedSliceLayer = _simple(arm.StridedSliceDescriptor, to.strided_slice)
    AddTileLayer = _simple(arm.TileDescriptor, lambda d: engine.TileDescriptor(d.m_Multiples))
    AddTransposeLayer = _simple(arm.TransposeDescriptor, lambda d: engine.TransposeDescriptor(tuple(d.m_DimMappings)))

    AddConcatLayer = _composite(ConcatDescriptor, to.add_concat, inputs=ConcatDescriptor.GetNumViews)
    AddFillLayer = _composite(arm.FillDescriptor, to.add_fill)
    AddPooling2dLayer = _composite(arm.Pooling2dDescriptor, to.add_pooling)
    AddPooling3dLayer = _composite(arm.Pooling3dDescriptor, to.add_pooling)
    AddSplitterLayer = _composite(SplitterDescriptor, to.add_splitter, outputs=SplitterDescriptor.GetNumViews)

    AddMergeLayer = _bare(partial(to.refuse, "Merge"), inputs=2)
    AddSwitchLayer = _bare(partial(to.refuse, "Switch"), inputs=2, outputs=2)
    AddStandInLayer = _composite(
        arm.StandInDescriptor, partial(to.refuse, "StandIn"), lambda d: d.m_NumInputs, lambda d: d.m_NumOutputs
    )

    def _add(self, name: str | None, translation: _Translation, inputs: int = 1, outputs: int = 1) -> IConnectableLayer:
        if self._parsed is not None:
            raise RuntimeError("A parsed network has no slots to connect to. Edit the result of armnnpy.parse instead.")
        self._layers.append(IConnectableLayer(name, translation, inputs, outputs))
        return self._layers[-1]

    def _add_with_constants(
        self, name: str | None, translation: _Translation, descriptor: Any, given: list[ConstTensor], **slots: int
    ) -> IConnectableLayer:
        """The constants follow the tensors of the input slots."""
        descriptor, constants = copy.deepcopy(descriptor), [constant(tensor) for tensor in given]
        return self._add(name, lambda builder, *inputs: translation(descriptor, builder, *inputs, *constants), **slots)

    def _bound(self) -> BoundNetwork:
        return self._parsed or build(self._layers)


def _constants(params: QuantizedLstmInputParams) -> dict[str, Tensor]:
    require_type(params, QuantizedLstmInputParams)
    given = {field.name: getattr(params, field.name) for field in dataclasses.fields(params)}
    return {name: constant(tensor) for name, tensor in given.items() if tensor is not None}
