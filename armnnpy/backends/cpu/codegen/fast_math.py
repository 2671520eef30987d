"""Which float convolutions and dense layers `fast_math` runs in 16 bits, and with which instruction."""

import numpy as np

from armnnpy.backends.cpu.isa.base import FMA, FMA_BFLOAT16_WEIGHTS, MatrixInstruction
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.kernels import Convolution
from armnnpy.sizes import typical
from armnnpy.tensor import Array

FEW_PIXELS = 12
"""Below this a product is bound by reading its weights, so it pays to keep them narrow and widen them in registers."""
_FIRST_LEVEL_BYTES = 32 << 10
"""Weights that fit the nearest cache cost nothing to read."""
_FEWEST_TAPS, _FEWEST_CHANNELS = 16, 8
"""With fewer products in a sum, or fewer sums for a pixel, rounding the source takes about the time that is saved."""
_FLOAT16_PEAKS = 2.0**-10, 2.0**14
"""The range of a layer's largest weight. Below it most are subnormal, and above it Winograd's transform overflows."""


def float_instruction(kernel: Convolution, target: Target) -> MatrixInstruction:
    """The instruction for a direct product. If none rounds both factors, a memory-bound one rounds its weights."""
    instruction = rounding_instruction(kernel, target)
    pixels = typical(kernel.output.size) // len(kernel.weights)
    is_memory_bound = pixels < FEW_PIXELS and 4 * kernel.weights.size > _FIRST_LEVEL_BYTES
    return FMA_BFLOAT16_WEIGHTS if instruction is FMA and target.fast_math and is_memory_bound else instruction


def rounding_instruction(kernel: Convolution, target: Target) -> MatrixInstruction:
    """The target's instruction for 16-bit factors, where that is allowed and pays, or else float32's."""
    instruction, (count, height, width, depth) = target.fast_math_instruction, kernel.weights.shape
    # A partial word would multiply whatever follows it by zero, and that may be a NaN.
    if not target.fast_math or instruction is None or depth % instruction.group:
        return FMA
    if height * width * depth < _FEWEST_TAPS or count < _FEWEST_CHANNELS:
        return FMA
    return instruction if instruction.dtype != "float16" or _fits_float16(kernel.weights) else FMA


def _fits_float16(weights: Array) -> bool:
    least, most = _FLOAT16_PEAKS
    return bool(least <= np.maximum(weights.max(), -weights.min()) <= most)
