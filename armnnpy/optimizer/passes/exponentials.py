"""Turning the spellings of a function that overflow in float32, such as `log(exp(x) + 1)`, back into one layer.

So too for GELU, which older exporters spell with `erf`.
"""

import itertools
import math

import numpy as np

from armnnpy.descriptor import Descriptor
from armnnpy.layers import (
    ActivationDescriptor,
    ActivationFunction,
    BinaryOperation,
    ElementwiseBinaryDescriptor,
    LogSoftmaxDescriptor,
    ReduceOperation,
    SoftmaxDescriptor,
    UnaryOperation,
)
from armnnpy.layers.elementwise import ElementwiseDescriptor
from armnnpy.network import Layer, Tensor
from armnnpy.optimizer.graph import Graph
from armnnpy.optimizer.norm_patterns import ADD, DIV, MUL, Chains, scalar_of

_Function = tuple[Descriptor, list[Tensor | None]]
"""A layer's descriptor and inputs."""


def fuse_exponentials(graph: Graph) -> None:
    """Walks forwards, so that a logarithm finds the softmax or the sigmoid that was formed before it."""
    spellings = _Spellings(graph)
    for layer in graph.network.layers:
        if isinstance(layer.descriptor, ElementwiseDescriptor) and (found := spellings.function(layer.outputs[0])):
            fused = Layer(*found, layer.outputs, f"fused-{layer.name}")
            graph.replace(layer, fused)
            for tensor in layer.operands:
                graph.prune(tensor, into=fused)


class _Spellings(Chains):
    def function(self, tensor: Tensor) -> _Function | None:
        if tensor.dtype == "float64":  # the fused layers lack it
            return None
        if inner := self._argument(tensor, UnaryOperation.LOG):
            return self._log_of_sum(inner) or self._log_of_share(inner)
        for power, total in self._in_order(tensor, DIV):
            if (x := self._argument(power, UnaryOperation.EXP)) and x.shape == tensor.shape:
                return self._share(x, total)
        return self._gelu(tensor)

    def _gelu(self, tensor: Tensor) -> _Function | None:
        """The product of `x`, a half and `erf(x / sqrt(2)) + 1`, in any order."""
        for inner, outer in self._either_way(tensor, MUL):
            for first, second in self._in_order(inner, MUL):
                for x, half, step in itertools.permutations((first, second, outer)):
                    if scalar_of(half) == 0.5 and self._is_gelu_step(step, x) and x.shape == tensor.shape:
                        return ActivationDescriptor(ActivationFunction.GELU), [x]
        return None

    def _is_gelu_step(self, step: Tensor, x: Tensor) -> bool:
        for error, one in self._either_way(step, ADD):
            if scalar_of(one) == 1 and (scaled := self._argument(error, UnaryOperation.ERF)):
                factors = [scalar_of(factor) for source, factor in self._either_way(scaled, MUL) if source is x]
                factors += [scalar_of(divisor) / 2 for source, divisor in self._in_order(scaled, DIV) if source is x]
                return any(math.isclose(factor, math.sqrt(0.5), rel_tol=2e-7) for factor in factors)
        return False

    def _log_of_sum(self, total: Tensor) -> _Function | None:
        """The logarithm of `exp(x) + 1`, of `exp(x) + exp(y)`, or of `exp(x)` plus any positive constant."""
        if x := self._softplus_argument(total):
            return ActivationDescriptor(ActivationFunction.SOFT_RELU), [x]
        for power, other in self._either_way(total, ADD):
            x = self._argument(power, UnaryOperation.EXP)
            if y := x and (self._argument(other, UnaryOperation.EXP) or _logarithm(other)):
                return ElementwiseBinaryDescriptor(BinaryOperation.LOG_ADD_EXP), [x, y]
        return None

    def _log_of_share(self, share: Tensor) -> _Function | None:
        """The logarithm of a sigmoid or of a softmax, either of which can round to zero."""
        layer = self._producer(share)
        if layer is None:
            return None
        if isinstance(layer.descriptor, SoftmaxDescriptor):
            return LogSoftmaxDescriptor(beta=layer.descriptor.beta, axis=layer.descriptor.axis), layer.inputs[:]
        if layer.descriptor == ActivationDescriptor(ActivationFunction.SIGMOID):
            return ActivationDescriptor(ActivationFunction.LOG_SIGMOID), layer.inputs[:]
        return None

    def _share(self, x: Tensor, total: Tensor) -> _Function | None:
        """`exp(x)` over `exp(x) + 1`, or over its own sum along one axis."""
        if self._softplus_argument(total) is x:
            return ActivationDescriptor(ActivationFunction.SIGMOID), [x]
        found = self._reduction(total, ReduceOperation.SUM)
        if found is None or len(found.axes) != 1 or not found.lines_up(total):
            return None
        is_own_sum = self._argument(found.x, UnaryOperation.EXP) is x
        return (SoftmaxDescriptor(axis=found.axes[0]), [x]) if is_own_sum else None

    def _softplus_argument(self, total: Tensor) -> Tensor | None:
        """The `x` of `exp(x) + 1`."""
        for power, one in self._either_way(total, ADD):
            if one.data is not None and power.shape == total.shape and np.all(one.data == 1):
                return self._argument(power, UnaryOperation.EXP)
        return None


def _logarithm(tensor: Tensor) -> Tensor | None:
    """Of a constant whose values are all positive."""
    if tensor.data is None or not np.all(tensor.data > 0):
        return None
    return Tensor(tensor.info, f"{tensor.name}:log", np.asarray(np.log(tensor.data)))
