"""Steps that several lowerings share."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnnpy.compiler.ir.expr import Checked, Expr, Op, Type, const, load, lookup, select
from armnnpy.compiler.ir.kernels import MAX_ELEMENTS, Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.lower import Reference, need
from armnnpy.descriptor import Descriptor
from armnnpy.layers.common import DataLayout, Pads, Window
from armnnpy.layers.walk import Walk
from armnnpy.network import Layer, Tensor
from armnnpy.quantization.tables import every_value
from armnnpy.sizes import is_fixed
from armnnpy.tensor import Array, Shape


def copy(target: View, source: View) -> Map:
    return Map(target, load(source))


def walked(output: Tensor, x: Tensor, walk: Walk) -> Map:
    return copy(View.of(output, walk.shape), View(x, *walk))


def padded(target: View, source: View, pads: Pads, value: float | View) -> Iterator[Kernel]:
    """Copies the source into the target, and fills the borders with a number or with a view that broadcasts."""

    def filled(border: View) -> Map:
        if isinstance(value, View):
            return copy(border, value.broadcast(border.shape))
        return Map(border, const(value, Type.holding(target.dtype)))

    for axis, ((before, after), size) in enumerate(zip(pads, source.shape)):
        yield filled(target.slice(axis, 0, before))
        yield filled(target.slice(axis, before + size, after))
        target = target.slice(axis, before, size)
    yield copy(target, source)


def windows_over(source: View, window: Window, fill: float) -> Generator[Kernel, None, View]:
    """A channels-last view as [batch, *position of the window, *position within it, channel]."""
    pads = (0, 0), *window.pads, (0, 0)
    if any(map(any, pads)):
        whole = View.temporary([size + sum(pair) for size, pair in zip(source.shape, pads)], source.dtype)
        yield from padded(whole, source, pads, fill)
        source = whole
    image, *spatial, channel = source.strides
    strides = [stride * step for steps in (window.stride, window.dilation) for stride, step in zip(spatial, steps)]
    shape = source.shape[0], *window.output, *window.size, source.shape[-1]
    windows = View(source.tensor, shape, (image, *strides, channel), source.offset)
    need(windows.size <= MAX_ELEMENTS, "its windows have too many elements together")
    return windows


def spread(tensor: Tensor, output: Tensor) -> Expr:
    """The tensor's element, broadcast over the output."""
    return load(View.of(tensor).broadcast(output.shape))


def along(axis: int, values: ArrayLike, dtype: DTypeLike, shape: Shape) -> Expr:
    """One constant for each index of an axis, in a kernel over this shape."""
    later_axes = (1,) * (len(shape) - 1 - axis)
    return load(View.constant(np.reshape(values, (-1, *later_axes)), dtype).broadcast(shape))


def computed_along(axis: int, compute: Callable[..., ArrayLike], sizes: Shape, dtype: DTypeLike, shape: Shape) -> Expr:
    """`along` with the values `compute(*sizes)`, where those may be run-time sizes."""
    own = shape[axis], *[1] * (len(shape) - 1 - axis)
    return load(View.computed(compute, sizes, own, dtype).broadcast(shape))


def position(axis: int, shape: Shape) -> Expr:
    """The index along an axis, in a kernel over this shape."""
    return computed_along(axis, np.arange, (shape[axis],), np.int32, shape)


def checked(index: Expr, size: int) -> Expr:
    """The index as an INT. The run fails unless it is in `range(size)`."""
    if not is_fixed(size):
        # The limit of a check is part of the code, so a run-time one turns what exceeds it into -1 first.
        index, size = select(index < size, index, -1), MAX_ELEMENTS
    narrow = index.clamp(-1, size).cast(Type.INT) if index.type is Type.LONG else index
    return Checked(Op.CHECKED, Type.INT, (narrow,), limit=size)


def index_within(indices: View, size: int) -> Expr:
    """Loads an index, and checks it unless it comes from a constant that is all in range."""
    data = indices.tensor.data
    valid = data is not None and data.min() >= 0 and data.max() < size
    return load(indices).cast(Type.INT) if valid else checked(load(indices), size)


def tabulated(reference: Reference, descriptor: Descriptor, output: Tensor, *inputs: Tensor) -> Map:
    """An elementwise layer on small integers, as a table of the reference's result for every input."""
    varying = [tensor for tensor in inputs if tensor.data is None or tensor.data.size > 1]
    need(sum(tensor.dtype.itemsize for tensor in varying) <= 2, "its inputs have too many values for a table")
    index, probes, later = const(0, Type.INT), [], len(varying)
    for tensor in inputs:
        if tensor in varying:
            later -= 1
            values = every_value(tensor.dtype).reshape(-1, *[1] * later)
            position = spread(tensor, output) - int(values.min())
            index = position if index.op is Op.CONST else index * values.size + position
        else:
            values = np.reshape(np.asarray(tensor.data), ())
        probes.append(values)
    table = reference_table(reference, descriptor, output, inputs, probes).ravel()
    return Map(View.of(output), lookup(table, index, output.shape))


def reference_table(
    reference: Reference, descriptor: Descriptor, output: Tensor, inputs: Sequence[Tensor], probes: Sequence[Array]
) -> Array:
    """The reference's result for an elementwise layer, with these values in place of its inputs."""
    operands = [Tensor(x.info.with_shape(p.shape), data=p.astype(x.dtype)) for x, p in zip(inputs, probes)]
    shape = np.broadcast_shapes(*(probe.shape for probe in probes))
    results = reference(Layer(descriptor, list(operands), [Tensor(output.info.with_shape(shape))]))
    assert results is not None, "the reference took the layer"
    return results[0]


def need_per_tensor(*tensors: Tensor) -> None:
    quantizations = [tensor.info.quantization for tensor in tensors]
    need(all(q is None or q.axis is None for q in quantizations), "it takes per-channel scales only on weights")


def channels_last(
    layout: DataLayout, output: Tensor, x: Tensor, kernels: Callable[[View, View], Iterable[Kernel]]
) -> Iterator[Kernel]:
    """Runs `kernels(output, source)` on NHWC views, between transposing copies if the layer is NCHW."""
    if layout is DataLayout.NHWC:
        yield from kernels(View.of(output), View.of(x))
        return
    order = layout.to_nhwc((0, 1, 2, 3))
    source, result = (View.temporary(layout.to_nhwc(t.shape), t.dtype) for t in (x, output))
    yield copy(source, View.of(x).transpose(order))
    yield from kernels(result, source)
    yield copy(View.of(output), result.transpose(layout.from_nhwc((0, 1, 2, 3))))
