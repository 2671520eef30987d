"""RNN and SVDF, and what they share with the LSTMs."""

from collections.abc import Callable, Iterable

import numpy as np

from armnnpy.backends.ref.hybrid import quantize_by_range
from armnnpy.backends.ref.numerics import centred, dequantize, store
from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers import CellActivation, RnnDescriptor, SvdfDescriptor
from armnnpy.layers.recurrent import SequenceDescriptor
from armnnpy.layers.type_rules import check_per_tensor
from armnnpy.network import Layer, Tensor
from armnnpy.quantization.fixed_point import rescale_by
from armnnpy.quantization.multipliers import scale_ratio
from armnnpy.tensor import Array, TensorInfo

Operand = tuple[Array, TensorInfo]


class RefRnnWorkload(RefWorkload[RnnDescriptor]):
    types = ("float32",)

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        return check_real(layer.operands)

    def compute(self, x: Array, hidden: Array, *rest: Array | None) -> list[Array]:
        descriptor = self.descriptor
        weights, recurrent, bias, *auxiliary = operands(rest, self.inputs[2:])
        sums = real(bias) + times(x, weights, descriptor.asymmetric_inputs)
        if any(auxiliary):
            sums += times(real(auxiliary[0]), auxiliary[1], descriptor.asymmetric_inputs)

        def step(given: Array) -> Array:
            nonlocal hidden
            hidden = hidden.reshape(given.shape)
            hidden = activate(given + times(hidden, recurrent, descriptor.asymmetric_inputs), descriptor.activation)
            return hidden

        return [over_time(descriptor, self.input, sums, self.output, step), hidden]


class RefSvdfWorkload(RefWorkload[SvdfDescriptor]):
    types = ("float32", "int8")

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        if layer.operands[0].dtype.kind == "f":
            return check_real(layer.operands)
        kinds = [tensor.dtype.name for tensor in layer.operands]
        if kinds[1] not in ("int8", "int16") or kinds[2:4] != ["int8", kinds[1]] or kinds[4:] not in ([], ["int32"]):
            return "an int8 input needs int8 feature weights, an int32 bias, and time weights of its memory's type"
        return check_per_tensor(layer)

    def compute(
        self, x: Array, memory: Array, features: Array, weights: Array, bias: Array | None = None
    ) -> list[Array]:
        descriptor, (source, state, feature_info, time_info) = self.descriptor, self.inputs[:4]
        if source.is_quantized or x.dtype.kind != "f":
            ratio = scale_ratio(source.scale, feature_info.scale, state.scale)
            latest = store(rescale_by(whole_product(centred(x, source), features), ratio), state)
        else:
            latest = times(x, (features, feature_info), descriptor.asymmetric_inputs)
            weights = real((weights, time_info))
        memory = np.concatenate([memory.reshape(len(x), *weights.shape)[..., 1:], latest[..., None]], 2)
        terms = ((memory - state.zero_point) * weights).reshape(*self.output.shape, weights.shape[1] * descriptor.rank)
        sums = terms.sum(2) + (0 if bias is None else bias)
        if x.dtype.kind == "f":
            return [activate(sums, descriptor.activation), memory]
        steps = rescale_by(sums.astype(np.int32), scale_ratio(state.scale, time_info.scale, self.output.scale))
        return [store(steps, self.output), memory]  # as in LiteRT, the output's range stands for the activation


def check_real(tensors: Iterable[Tensor]) -> str | None:
    if all(tensor.dtype == "float32" or (tensor.dtype == "int8" and tensor.info.is_quantized) for tensor in tensors):
        return None
    return "a float input needs float32 or quantized int8 weights"


def operands(arrays: Iterable[Array | None], infos: Iterable[TensorInfo]) -> list[Operand | None]:
    return [None if array is None else (array, info) for array, info in zip(arrays, infos)]


def real(operand: Operand | None) -> Array:
    assert operand is not None
    return dequantize(*operand)


def times(x: Array, matrix: Operand | None, asymmetric: bool) -> Array:
    """Float rows times [out, in] weights, which may be hybrid."""
    assert matrix is not None
    weights, info = matrix
    if weights.dtype.kind == "f":
        return x @ weights.T
    steps, scale = quantize_by_range(x, (-1,), asymmetric)
    return (steps @ weights.T).astype(np.float32) * (scale * np.float32(info.scale))


def whole_product(x: Array, weights: Array) -> Array:
    """Integer rows times [out, in] weights, through floats, which are exact here and far faster."""
    return (x.astype(np.float64) @ weights.T).astype(np.int64)


def activate(x: Array, activation: CellActivation) -> Array:
    if activation is CellActivation.SIGMOID:
        return 1 / (1 + np.exp(-x))
    if activation is CellActivation.TANH:
        return np.tanh(x)
    return np.clip(x, activation.clamp.low, activation.clamp.high)


def over_time(
    descriptor: SequenceDescriptor, x: TensorInfo, given: Array, output: TensorInfo, step: Callable[[Array], Array]
) -> Array:
    """Calls `step` with each time's rows of `given`, and collects what it returns."""
    leading, axis = descriptor.sequence_shape(x)[:2], descriptor.time_axis(x)
    results = np.empty((*leading, output.shape[-1]), output.dtype)
    given = given.reshape(*leading, *given.shape[x.rank - 1 :]).swapaxes(0, axis)
    for time in descriptor.steps(x) if results.size else ():
        results.swapaxes(0, axis)[time] = step(given[time])
    return results
