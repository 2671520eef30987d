"""What the families with a window or with weights share."""

import dataclasses
import math

import numpy as np

from armnnpy.backends.cl.codegen.access import Operand, component
from armnnpy.backends.cl.codegen.indexing import power_at_least
from armnnpy.backends.cl.codegen.layout import TEXEL
from armnnpy.backends.cl.codegen.source import Source, Target
from armnnpy.compiler.ir.arithmetic import per_channel
from armnnpy.compiler.ir.expr import Expr, Op, transform
from armnnpy.compiler.ir.kernels import Kernel, Sliding, Weighted
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.sizes import common_divisor, upper_bound
from armnnpy.tensor import Array

_LARGEST_HALF = 65504


def define_geometry(source: Source, kernel: Sliding, overshoots: bool = False) -> Operand:
    """Includes geometry.cl, and returns the operand that takes its positions.

    A kernel that `overshoots` slides its window past the output's edge.
    """
    operand, view = _with_round_rows(source.operand(kernel.source.tensor), kernel.source)
    window = kernel.window
    spans = zip(window.output, window.stride, window.size, window.dilation, view.shape[1:3])
    excesses = ((count - 1) * stride + (size - 1) * step - limit for count, stride, size, step, limit in spans)
    overhangs = any(upper_bound(excess) >= 0 for excess in excesses)
    steps = [f"({source.number(stride)})" for stride in view.strides[:3]]
    for axis, letter in enumerate("YX"):
        sizes = {"TAPS": window.size, "STRIDE": window.stride, "DILATION": window.dilation}
        source.define(**{f"{name}_{letter}": pair[axis] for name, pair in sizes.items()})
        source.define(**{f"PAD_{letter}": window.pads[axis][0], f"SOURCE_STEP_{letter}": steps[axis + 1]})
    source.define(IN_H=view.shape[1], IN_W=view.shape[2], OUT_H=kernel.output.shape[1], OUT_W=kernel.output.shape[2])
    source.define(SOURCE_OFFSET=view.offset, SOURCE_STEP_N=steps[0], PIXELS=pixels(kernel))
    source.define(IS_PADDED=overshoots or overhangs or any(before for before, _ in window.pads))
    source.include("geometry")
    return operand


def _with_round_rows(operand: Operand, view: View) -> tuple[Operand, View]:
    """Counts an image's rows as a power of two apart, so that finding a texel takes a shift and no division."""
    image, (_, height, width, depth) = operand.layout.image, view.shape
    if not image or not view.is_whole or image[0] * TEXEL != width * depth:
        return operand, view
    if (pitch := power_at_least(width * depth)) * image[1] >= 2**31:
        return operand, view
    layout = operand.layout._replace(image=(pitch // TEXEL, image[1]))
    return operand._replace(layout=layout), dataclasses.replace(view, strides=(height * pitch, pitch, depth, 1))


def define_spread(source: Source, lanes: int) -> None:
    """`SPREAD(array, vector)` copies a vector's lanes."""
    source.macro("SPREAD(a, v)", ", ".join(f"(a)[{lane}] = {component('v', lane, lanes)}" for lane in range(lanes)))


def pixels(kernel: Kernel) -> int:
    return math.prod(kernel.output.shape[:-1])


def channel_alignment(view: View, depth: int) -> int:
    """The widest vector, up to 16 elements, that any `depth` channels from a multiple of that can be read in."""
    strides = (stride for size, stride in zip(view.shape, view.strides[:3]) if size != 1)
    return common_divisor(16, depth, view.offset, *strides)


def biased_epilogue(kernel: Kernel, bias: Array | None) -> Expr:
    """The kernel's epilogue, with the bias added to the accumulator first and its rescales legalized."""
    shape = kernel.output.shape
    epilogue = legalize_rescales(kernel.epilogue, shape)
    if bias is None or not bias.any():
        return epilogue
    added = per_channel(bias, bias.dtype, shape)
    return transform(epilogue, lambda node: node + added if node.op is Op.ACCUMULATOR else node)


def plain_weights(kernel: Weighted, target: Target) -> Array:
    """The weights ready to multiply: integers less their zero point, and floats as float16 if `fast_math` allows."""
    weights = kernel.weights
    if weights.dtype.kind == "f":
        return weights.astype(np.float16) if halves_weights(kernel, target) else weights
    return weights if kernel.weight_zero == 0 else weights.astype(np.int16) - np.int16(kernel.weight_zero)


def halves_weights(kernel: Weighted, target: Target) -> bool:
    return target.fast_math and 2**-10 <= float(max(kernel.weights.max(), -kernel.weights.min())) <= _LARGEST_HALF


def unroll(count: int) -> str:
    return f'_Pragma("unroll {count}")'
