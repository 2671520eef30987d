"""Orders, merges and splits a kernel's axes, so that its vectors are as full as they can be."""

import dataclasses
from typing import TypeVar

import numpy as np

from armnnpy.backends.hexagon.codegen.hvx import WIDTH
from armnnpy.compiler.ir.expr import loads_in
from armnnpy.compiler.ir.kernels import Map, Reduce
from armnnpy.compiler.ir.view import View
from armnnpy.tensor import Array, Shape
from armnnpy.utils.integers import align

K = TypeVar("K", Map, Reduce)


def arrange_map(kernel: Map) -> Map:
    """Merges a map's axes, so that its last one, along which the lanes run, is as long as it can be."""
    kernel = kernel.simplified()
    return _fill_lanes(kernel, len(kernel.output.shape) - 1)


def arrange_reduce(kernel: Reduce) -> Reduce:
    """Orders a reduction's axes: the kept ones first and the reduced ones last, with at least one of each."""
    rank = len(kernel.shape)
    order = sorted(range(rank), key=lambda axis: axis in kernel.axes)
    shape = tuple(kernel.shape[axis] for axis in order)
    axes = tuple(range(rank - len(kernel.axes), rank))
    kernel = dataclasses.replace(kernel.with_views(lambda view: view.transpose(order)), shape=shape, axes=axes)
    kernel = kernel.simplified()
    before = (1,) if len(kernel.axes) == len(kernel.shape) else ()
    after = () if kernel.axes else (1,)
    shape, reduced = (*before, *kernel.shape, *after), max(len(kernel.axes), 1)
    kernel = kernel.with_views(lambda view: view.reshape((*before, *view.shape, *after)))
    kernel = dataclasses.replace(kernel, shape=shape, axes=tuple(range(len(shape) - reduced, len(shape))))
    return _fill_lanes(kernel, kernel.axes[0] - 1)


def constant_runs(array: Array, axis: int) -> View:
    """A view of the array, stored so that every run along the axis is adjacent and starts on a vector."""
    moved, length = np.moveaxis(array, axis, -1), array.shape[axis]
    stored = np.zeros((*moved.shape[:-1], align(length, WIDTH // array.itemsize)), array.dtype)
    stored[..., :length] = moved
    order = list(range(array.ndim - 1))
    order.insert(axis, array.ndim - 1)
    return View.constant(stored).slice(array.ndim - 1, 0, length).transpose(order)


def _fill_lanes(kernel: K, axis: int) -> K:
    """Groups several pixels into one vector where there are few channels, and repeats per-channel constants to fit."""
    if axis == 0:
        return kernel
    pixels, channels = kernel.output.shape[axis - 1 : axis + 1]
    group = next((n for n in range(WIDTH // channels, 1, -1) if pixels % n == 0), None)
    if group is None:
        return kernel

    def grouped(shape: Shape) -> Shape:
        return (*shape[: axis - 1], pixels // group, channels * group, *shape[axis + 1 :])

    views = {view: view.try_reshape(grouped(view.shape)) for view in (kernel.output, *kernel.sources)}
    repeated = [view for view, changed in views.items() if changed is None]
    gathered = {node.view for node in loads_in(kernel.expressions) if node.args}
    if any(view in gathered or not view.tensor.is_constant or view.varies_along(axis - 1) for view in repeated):
        return kernel
    kernel = kernel.with_views(lambda view: views[view] or _repeat(view, axis, group).broadcast(grouped(view.shape)))
    return dataclasses.replace(kernel, shape=grouped(kernel.shape)) if isinstance(kernel, Reduce) else kernel


def _repeat(view: View, axis: int, times: int) -> View:
    """A constant's values, repeated end to end along an axis."""
    assert view.tensor.data is not None
    sizes = [size if other == axis or view.varies_along(other) else 1 for other, size in enumerate(view.shape)]
    positions = view.offset + sum(index * stride for index, stride in zip(np.indices(sizes), view.strides))
    return constant_runs(np.concatenate([view.tensor.data.ravel()[positions]] * times, axis), axis)
