"""Depthwise convolution and pooling."""

import math
from typing import NamedTuple

import numpy as np

from armnnpy.backends.cl.codegen.access import component, vector
from armnnpy.backends.cl.codegen.common import (
    biased_epilogue,
    channel_alignment,
    define_geometry,
    pixels,
    plain_weights,
)
from armnnpy.backends.cl.codegen.indexing import ceil_div, rows_and_columns
from armnnpy.backends.cl.codegen.source import Code, Signature, Source, Target
from armnnpy.backends.cl.passes.layout import TEXEL
from armnnpy.compiler.ir.kernels import Depthwise, Fold, Pool
from armnnpy.compiler.ir.view import View

_MOST_UNROLLED_TAPS = 25


class Variant(NamedTuple):
    run: int
    threads: int


def variants(kernel: Depthwise | Pool, target: Target) -> list[Variant]:
    """Longer runs share more loads, but leave fewer threads to fill the device."""
    traits = target.traits
    per_unit = kernel.output.size // TEXEL // traits.units
    room = traits.max_group if traits.in_sequence else 1024
    best = 1 if not traits.is_gpu or per_unit <= room else 2 if per_unit <= 2 * room else 4
    runs = sorted((run for run in (1, 2, 4) if run <= kernel.output.shape[2]), key=lambda run: abs(run - best))
    return list(dict.fromkeys(Variant(run, traits.group_near(size)) for size in (128, 64, 256) for run in runs))


def generate(kernel: Depthwise | Pool, variant: Variant, target: Target) -> list[Code]:
    source, output = Source(target), kernel.output
    channels, width = output.shape[3], output.shape[2]
    lanes = TEXEL if channels % TEXEL == 0 else 1
    sums = define_fold(source, kernel, lanes, variant.run)
    source.store_function(
        Signature("finish", rows_and_columns(output), lanes, f"{sums} sums", lambda _, i: component("sums", i, lanes)),
        biased_epilogue(kernel, kernel.bias if isinstance(kernel, Depthwise) else None),
        output,
    )
    source.include("window")
    items = pixels(kernel) // width * ceil_div(width, variant.run) * (channels // lanes)
    return [source.code("window", ceil_div(items, variant.threads), variant.threads)]


def define_fold(source: Source, kernel: Depthwise | Pool, lanes: int, run: int) -> str:
    """Includes taps.cl, with the macros that read taps and combine them. Returns the type of a vector of sums."""
    operand = define_geometry(source, kernel, overshoots=kernel.output.shape[2] % run > 0)
    sums, lowest = vector(operand.value_type, lanes), {"float": "-INFINITY", "int": "INT_MIN", "long": "LONG_MIN"}
    if channel_alignment(kernel.source, lanes) == lanes:
        loaded = operand.load("p", lanes)
    else:
        loaded = f"({sums})({', '.join(operand.load(f'(p) + {lane}') for lane in range(lanes))})"
    start, weights, fold = "0", "0", "total + x"
    if isinstance(kernel, Depthwise):
        packed = View.constant(np.ravel(plain_weights(kernel, source.target)))
        weights, fold = source.operand(packed.tensor).load("p", lanes), "total + x * w"
        loaded += f" - ({kernel.source_zero})" * bool(kernel.source_zero)
    elif kernel.fold is Fold.MAX:
        start, fold = lowest[operand.value_type], "x > total || x != x ? x : total"
    source.macro("SOURCE(p)", f"({loaded})")
    source.macro("WEIGHTS(p)", weights)
    source.macro("FOLD(total, x, w)", f"({fold})")
    source.define(SUMS=sums, START=start, PADDING=start)
    source.define(UNROLL_TAPS="UNROLL" if math.prod(kernel.window.size) <= _MOST_UNROLLED_TAPS else "")
    source.define(RUN=run, LANES=lanes, CHANNELS=kernel.output.shape[3])
    source.include("taps")
    return sums
