"""Merging a depthwise convolution into the pointwise one after it, where that is estimated to pay."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence

from armnnpy.backends.cl.codegen.convolution import Separable, product_of
from armnnpy.backends.cl.codegen.costs import ranked
from armnnpy.backends.cl.codegen.layout import TEXEL
from armnnpy.backends.cl.codegen.persistent import are_launches_hidden, persistent_kernel_target
from armnnpy.backends.cl.codegen.source import Target
from armnnpy.compiler.ir.control import leaves
from armnnpy.compiler.ir.expr import views_in
from armnnpy.compiler.ir.kernels import Convolution, Depthwise, Kernel
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.passes.fusion import touches_state, with_kernels
from armnnpy.layers.dataflow import Dataflow
from armnnpy.network import Tensor
from armnnpy.sizes import modest

# The microseconds that a depthwise convolution takes on its own: to start, and for a unit's vector of four products.
_START, _PER_VECTOR = 1.8, 1.5e-4
_FEWEST_ROWS_PER_UNIT = 128
"""With fewer, a launch for tensor cores has too few threads to hide the delays of making its rows."""


def fuse_separable(
    layers: Sequence[LoweredLayer], needed: Collection[Tensor], target: Target, accepts: Callable[[Kernel], bool]
) -> list[LoweredLayer]:
    kernels = [kernel for layer in layers for kernel in leaves(layer.kernels)]
    if not any(isinstance(kernel, Depthwise) for kernel in kernels):
        return list(layers)
    # The factory decides this later, with the layouts known. Guessing wrong here costs only speed.
    if target.traits.sequences and are_launches_hidden(kernels, target):
        target = dataclasses.replace(target, traits=dataclasses.replace(target.traits, sequences=False))
    flow = Dataflow(layers)
    ordered: dict[LoweredLayer, None] = {}
    for layer in layers:
        source = getattr(layer.kernels[0], "source", None) if len(layer.kernels) == 1 else None
        producer = flow.producers.get(source.tensor) if source else None
        if source and producer in ordered and flow.has_one_consumer(source.tensor) and source.tensor not in needed:
            kernel = _separable(producer, layer)
            if kernel and accepts(kernel) and _pays(kernel, layer.kernels[0], target):
                # The pair runs in the later place, where the other operands are ready.
                del ordered[producer]
                merged = with_kernels(producer, [kernel], layer.outputs)
                merged.absorb(layer)
                layer = merged
        ordered[layer] = None
    return list(ordered)


def _separable(producer: LoweredLayer, consumer: LoweredLayer) -> Separable | None:
    first, second = producer.kernels[0], consumer.kernels[0]
    if len(producer.kernels) > 1 or type(first) is not Depthwise or type(second) is not Convolution:
        return None
    window, between = second.window, first.output
    is_pointwise = (*window.size, *window.stride) == (1, 1, 1, 1) and not any(map(any, window.pads))
    is_same = between.is_whole and second.source.is_whole and second.source.shape[3] == between.shape[3]
    if not (is_pointwise and is_same and second.groups == 1 and between.shape[3] % TEXEL == 0):
        return None
    is_read_again = any(view.tensor is between.tensor for view in views_in([second.epilogue]))
    if is_read_again or touches_state(producer) or touches_state(consumer):
        return None
    return Separable(
        **{field.name: getattr(second, field.name) for field in dataclasses.fields(second)}, depthwise=first
    )


def _pays(fused: Separable, pointwise: Kernel, target: Target) -> bool:
    """Each block of columns makes its rows anew, so wide layers with few pixels are better apart."""
    product = product_of(fused, target)
    is_own_launch = persistent_kernel_target([fused], target) is None
    if product.tensor_cores and is_own_launch and modest(product.rows) < _FEWEST_ROWS_PER_UNIT * target.traits.units:
        return False
    vectors = modest(product.rows) * product.made_loads
    return _time(fused, target) < _time(pointwise, target) + _START + _PER_VECTOR * vectors / target.traits.units


def _time(kernel: Kernel, target: Target) -> float:
    assert isinstance(kernel, Convolution)
    target = persistent_kernel_target([kernel], target) or target
    return min(ranked(product_of(kernel, target), target.traits).values(), default=math.inf)
