"""Sliding windows over channels-last arrays."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided

from armnnpy.layers.common import DataLayout, Window
from armnnpy.tensor import Array, Shape
from armnnpy.utils.integers import ceil_div


def to_channels_last(x: Array, layout: DataLayout) -> Array:
    return np.moveaxis(x, 1, -1) if layout is DataLayout.NCHW else x


def from_channels_last(x: Array, layout: DataLayout) -> Array:
    return np.moveaxis(x, -1, 1) if layout is DataLayout.NCHW else x


def has_more_taps_than_outputs(window: Window) -> bool:
    """Whether Python should not loop over the taps, of which a window over a whole image has millions."""
    return math.prod(window.size) > math.prod(window.output)


def windows(x: Array, window: Window, fill: float = 0) -> Array:
    """Every window, as a view of the shape [batch, *position of the window, *position within it, channel]."""
    if any(map(any, window.pads)):
        x = np.pad(x, [(0, 0), *window.pads, (0, 0)], constant_values=fill)
    image, *spatial, channel = x.strides
    strides = [stride * step for steps in (window.stride, window.dilation) for stride, step in zip(spatial, steps)]
    shape = len(x), *window.output, *window.size, x.shape[-1]
    return as_strided(x, shape, (image, *strides, channel), writeable=False)


def taps(x: Array, window: Window, fill: float = 0) -> Iterator[Array]:
    """For each position within the window, in row-major order, the values that it meets at every output."""
    every = windows(x, window, fill)
    return (every[..., *tap, :] for tap in np.ndindex(window.size))


def fold_windows(fold: np.ufunc, x: Array, window: Window, fill: float = 0) -> Array:
    """The sum or the maximum of each window. It folds one axis at a time, so a large window costs only its sides."""
    for axis in range(len(window.size)):
        line = _along(window, axis, x.shape[1:-1])
        if line.size[axis] > line.output[axis]:
            x = fold.reduce(windows(x, line, fill), tuple(range(x.ndim - 1, 2 * x.ndim - 3)))
        else:
            x = functools.reduce(fold, taps(x, line, fill))
    return x


def spread(x: Array, weights: Array, window: Window, shape: Shape) -> Array:
    """A transposed convolution with [..., in, out] weights. It loops over the pixels, or the taps if fewer."""
    sums = np.zeros(shape, x.dtype)
    if has_more_taps_than_outputs(window):
        for pixel in np.ndindex(window.output):
            corner = [at * stride - pad for at, stride, (pad, _) in zip(pixel, window.stride, window.pads)]
            used, targets = _landing(corner, window.dilation, window.size, shape[1:-1])
            sums[:, *targets] += np.tensordot(x[:, *pixel], weights[*used], (1, -2))
    else:
        for tap in np.ndindex(window.size):
            corner = [at * dilation - pad for at, dilation, (pad, _) in zip(tap, window.dilation, window.pads)]
            used, targets = _landing(corner, window.stride, window.output, shape[1:-1])
            sums[:, *targets] += x[:, *used] @ weights[tap]
    return sums


def _along(window: Window, axis: int, extent: Shape) -> Window:
    """The window's part along one axis. It leaves the other axes, which have this extent, as they are."""
    ones = (1,) * len(extent)
    unchanged = Window(ones, ones, ones, ((0, 0),) * len(extent), extent)
    fields = zip(vars(unchanged).values(), vars(window).values())
    return Window(*((*others[:axis], own[axis], *others[axis + 1 :]) for others, own in fields))


def _landing(corner: list[int], steps: Shape, counts: Shape, extent: Shape) -> tuple[list[slice], list[slice]]:
    """For a grid of points that starts at `corner`: which of them lie within the extent, and where."""
    used, targets = [], []
    for start, step, count, size in zip(corner, steps, counts, extent):
        first = max(ceil_div(-start, step), 0)
        stop = max(min(count, ceil_div(size - start, step)), first)
        used.append(slice(first, stop))
        targets.append(slice(start + first * step, start + stop * step, step))
    return used, targets
