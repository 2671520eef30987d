"""Depthwise convolution and pooling."""

import math
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.access import component, vector
from armnnpy.backends.cl.codegen.common import (
    channel_alignment,
    define_geometry,
    pixels,
    plain_weights,
)
from armnnpy.backends.cl.codegen.indexing import rows_and_columns
from armnnpy.backends.cl.codegen.layout import TEXEL
from armnnpy.backends.cl.codegen.source import KernelCode, Signature, Source, Target
from armnnpy.compiler.ir.expr import Expr
from armnnpy.compiler.ir.kernels import Depthwise, Fold, Pool
from armnnpy.compiler.ir.view import View
from armnnpy.sizes import upper_bound
from armnnpy.utils.integers import ceil_div

_MOST_UNROLLED_TAPS = 25
_LOWEST = {"float": "-INFINITY", "int": "INT_MIN", "long": "LONG_MIN"}


class WindowVariant(NamedTuple):
    run: int
    """How many neighbouring pixels a thread makes."""
    threads: int


def generate(kernel: Depthwise | Pool, epilogue: Expr, variant: WindowVariant, target: Target) -> KernelCode:
    source, output = Source(target), kernel.output
    channels, width = output.shape[3], output.shape[2]
    lanes = TEXEL if channels % TEXEL == 0 else 1
    sums = define_fold(source, kernel, lanes, variant.run)
    index = rows_and_columns(output)
    signature = Signature("finish", index, lanes, f"{sums} sums", lambda _, lane: component("sums", lane, lanes))
    source.store_function(signature, epilogue, output)
    source.include("window")
    items = pixels(kernel) // width * ceil_div(width, variant.run) * (channels // lanes)
    return source.code("window", ceil_div(items, variant.threads), variant.threads)


def define_fold(source: Source, kernel: Depthwise | Pool, lanes: int, run: int) -> str:
    """Includes taps.cl, with the macros that read taps and combine them. Returns the type of a vector of sums."""
    operand = define_geometry(source, kernel, overshoots=kernel.output.shape[2] % run != 0)
    sums = vector(operand.value_type, lanes)
    if channel_alignment(kernel.source, lanes) == lanes:
        loaded = operand.load("p", lanes)
    else:
        loaded = f"({sums})({', '.join(operand.load(f'(p) + {lane}') for lane in range(lanes))})"
    start, weights, fold = "0", "0", "total + x"
    if isinstance(kernel, Depthwise):
        packed = View.constant(np.ravel(plain_weights(kernel, source.target)))
        weights, fold = source.operand(packed.tensor).load("p", lanes), "total + x * w"
        if kernel.source_zero:
            loaded += f" - ({kernel.source_zero})"
    elif kernel.fold is Fold.MAX:
        start, fold = _LOWEST[operand.value_type], "x > total || x != x ? x : total"
    source.macro("SOURCE(p)", f"({loaded})")
    source.macro("WEIGHTS(p)", weights)
    source.macro("FOLD(total, x, w)", f"({fold})")
    source.define(SUMS=sums, START=start, PADDING=start)
    source.define(UNROLL_TAPS="UNROLL" if upper_bound(math.prod(kernel.window.size)) <= _MOST_UNROLLED_TAPS else "")
    source.define(RUN=run, LANES=lanes, CHANNELS=kernel.output.shape[3])
    source.include("taps")
    return sums
