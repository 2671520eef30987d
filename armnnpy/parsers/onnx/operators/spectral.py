"""Fourier transforms, as products with a matrix that a plan folds to a constant. That suits frames of audio.

A signal's last axis holds its real part, and then any imaginary one.
"""

import math

import numpy as np

from armnnpy import layers
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node, operator, supported


@operator("DFT")
def _dft(node: Node) -> Value:
    given, is_inverse = node.get("axis", -2), node["inverse"]
    supported(not (is_inverse and node["onesided"]), "for the inverse of a one-sided spectrum")
    known = given.data if isinstance(given, Value) else given
    supported(known is not None, "with an axis that is computed")
    axis = int(np.asarray(known).item())
    x = fn.swap_axes(node.x, axis, -2)
    samples, parts = fn.size_of(x, -2), fn.size_of(x, -1)
    length = fn.reshape(node.get("dft_length", samples), ()).cast("int64")
    kept, outer = fn.minimum(samples, length), fn.cut(fn.shape_of(x), 0, -2)
    rows = fn.reshape(fn.cut(x, 0, kept, -2).cast("float32"), fn.shape_from(x, -1, kept * parts))
    matrix = fn.reshape(_basis(length, kept, parts, node["onesided"], is_inverse), fn.shape_from(x, -1, kept * parts))
    spectrum = fn.reshape(rows.apply(layers.FullyConnectedDescriptor(), matrix), fn.shape_from(x, outer, -1, 2))
    return fn.swap_axes(spectrum, axis, -2).cast(x.dtype)


@operator("STFT")
def _stft(node: Node) -> Value:
    """A convolution whose filters are the windowed basis, and whose stride is the step from frame to frame."""
    x, window = node.x, node.get("window")
    x = fn.unsqueeze(x, 2) if x.known_rank == 2 else x
    length = fn.reshape(node["frame_length"] if window is None else fn.size_of(window, 0), ()).cast("int64")
    filters = _basis(length, length, fn.size_of(x, 2), node["onesided"])
    if window is not None:
        filters = filters * fn.unsqueeze(window.cast("float32"), 1)
    stride = fn.shape_from(x, node["frame_step"].cast("int64"), 1)
    column = fn.unsqueeze(x.cast("float32"), 2)
    frames = column.apply(layers.Convolution2dDescriptor(), fn.unsqueeze(filters, 2), stride=stride)
    return fn.reshape(frames, fn.shape_from(x, fn.cut(fn.shape_of(frames), 0, 2), -1, 2)).cast(x.dtype)


def _basis(length: Value, samples: Value, parts: Value, is_one_sided: bool, is_inverse: bool = False) -> Value:
    """[bin and its part, sample, part of the sample] for a transform of this length."""
    bins = fn.unsqueeze(fn.arange(0, length // 2 + 1 if is_one_sided else length), 1)
    # Whole turns are dropped while the product is exact.
    steps, size = (bins * fn.arange(0, samples) % length).cast("float64"), length.cast("float64")
    turns = (steps / size).cast("float32")
    cosine, sine = _cosine(turns), _cosine(turns - 0.25 if is_inverse else turns + 0.25)
    matrix = fn.stack([fn.stack([cosine, 0 - sine], 2), fn.stack([sine, cosine], 2)], 1)
    matrix = matrix / size.cast("float32") if is_inverse else matrix
    return fn.reshape(fn.cut(matrix, 0, parts, 3), fn.shape_from(length, -1, samples, parts))


def _cosine(turns: Value) -> Value:
    """Exactly 0 at a quarter turn, so that a real signal's first and middle bins have no imaginary part."""
    return fn.unary("sin", (0.25 - fn.unary("abs", turns - fn.unary("round", turns))) * math.tau)
