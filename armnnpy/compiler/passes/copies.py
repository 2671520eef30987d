"""Removes copies: readers use the source instead, or the producer writes straight into the target."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from armnnpy.compiler.ir.control import Control, Point
from armnnpy.compiler.ir.expr import Load, nodes
from armnnpy.compiler.ir.kernels import Attention, Kernel, Map
from armnnpy.compiler.ir.layer import LoweredLayer, tensors_written
from armnnpy.compiler.ir.view import View, dense_strides, merged_axes
from armnnpy.compiler.passes.fusion import touches_state, with_kernels
from armnnpy.compiler.passes.requantize import has_channel_arrays
from armnnpy.network import Tensor
from armnnpy.sizes import typical
from armnnpy.tensor import Shape

_MOST_KERNELS = 32
"""The most kernels of a layer that this pass rewrites. Its work grows with the square of their number."""


class _Digit(NamedTuple):
    """One axis of a tensor's new home: its size, its stride in the tensor, and its stride in the home."""

    size: int
    weight: int
    stride: int


class _Move:
    """Relocates a tensor to its new home: a view of another tensor, with the same elements in the same order."""

    def __init__(self, tensor: Tensor, home: View) -> None:
        self.tensor, self.home = tensor, home
        runs = merged_axes(home.shape, [home])
        sizes = tuple(math.prod(home.shape[axis] for axis in run) for run in runs)
        self._digits = list(map(_Digit, sizes, dense_strides(sizes), (home.strides[run[-1]] for run in runs)))

    def kernel(self, kernel: Kernel) -> Kernel | None:
        """The kernel on the tensor's new home, if strides can express that."""
        if isinstance(kernel, Control | Point):  # its aliases keep the strides that the tensor has now
            return None
        steps = nodes(kernel.expressions)
        gathers = any(isinstance(node, Load) and node.args and node.view.tensor is self.tensor for node in steps)
        if gathers and not self.home.is_dense:
            return None
        if isinstance(kernel, Map) and not any(map(has_channel_arrays, steps)):
            for view in self._views(kernel):
                shape = self._split(view)
                if shape != view.shape and view.shape == kernel.output.shape:
                    kernel = _reshaped(kernel, shape)
        moved = {view: self._view(view) for view in self._views(kernel)}
        return kernel.with_views(lambda view: moved.get(view) or view) if all(moved.values()) else None

    def _views(self, kernel: Kernel) -> list[View]:
        return [view for view in (kernel.output, *kernel.sources) if view.tensor is self.tensor]

    def _split(self, view: View) -> Shape:
        """The view's shape, with each axis cut where it passes from one digit to the next."""
        shape: list[int] = []
        for size, stride in zip(view.shape, view.strides):
            for digit in self._digits:
                inner, rest = divmod(digit.weight, abs(stride) or digit.weight)
                if 1 < inner < size and not rest and size % inner == 0:
                    shape.append(size // inner)
                    size = inner
            shape.append(size)
        return tuple(shape)

    def _view(self, view: View) -> View | None:
        offset, strides = self.home.offset, [0] * len(view.shape)
        for digit in self._digits:
            lowest = highest = view.offset // digit.weight % digit.size
            offset += lowest * digit.stride
            for axis, (size, stride) in enumerate(zip(view.shape, view.strides)):
                step = abs(stride) // digit.weight % digit.size * (1 if stride > 0 else -1)
                strides[axis] += step * digit.stride
                lowest += min(step, 0) * (size - 1)
                highest += max(step, 0) * (size - 1)
            if lowest < 0 or highest >= digit.size:  # it would carry into the next digit
                return None
        if view.shape[-1:] == (1,):
            strides[-1] = view.strides[-1]  # a lone channel still counts as adjacent
        return View(self.home.tensor, view.shape, tuple(strides), offset)


class _Rewriter:
    def __init__(self, layers: Sequence[LoweredLayer], needed: Collection[Tensor], accepts: Callable[[Kernel], bool]):
        self.layers = list(layers)
        self._needed, self._accepts = needed, accepts
        self._users = defaultdict[Tensor, set[int]](set)
        for step, layer in enumerate(layers):
            for tensor in (*layer.operands, *layer.outputs):
                self._users[tensor].add(step)

    def remove(self, step: int, copy: Kernel, move: _Move) -> bool:
        """Drops one copy of a layer and moves the tensor, if every kernel that uses it can follow."""
        tensor, changed = move.tensor, {}
        if tensor in self._needed or any(
            len(self.layers[user].kernels) > _MOST_KERNELS for user in self._users[tensor]
        ):
            return False
        for user in sorted(self._users[tensor]):
            kernels = [self._followed(kernel, move) for kernel in self.layers[user].kernels if kernel is not copy]
            if not all(kernels):
                return False
            changed[user] = list(filter(None, kernels))
        for user, own in changed.items():
            written = tensors_written(own)
            outputs = dict.fromkeys(move.home.tensor if t is tensor else t for t in self.layers[user].outputs)
            self.layers[user] = with_kernels(self.layers[user], own, [t for t in outputs if t in written])
        self._users[move.home.tensor] |= self._users.pop(tensor)
        if not self.layers[step].kernels:
            host = min((user for user in changed if changed[user]), key=lambda user: abs(user - step))
            self.layers[host].absorb(self.layers[step])
        return True

    def is_read_later(self, tensor: Tensor, step: int) -> bool:
        return max(self._users[tensor]) > step

    def is_made_here(self, tensor: Tensor) -> bool:
        return any(tensor in self.layers[user].outputs for user in self._users[tensor])

    def copies(self, step: int) -> Iterator[tuple[Map, View]]:
        """Each copy of a layer and its source, as they are when their turn comes. They may be removed meanwhile."""
        for from_end in range(len(self.layers[step].kernels), 0, -1):
            kernel = self.layers[step].kernels[-from_end]
            if isinstance(kernel, Map) and kernel.copied and not kernel.copied.tensor.is_constant:
                yield kernel, kernel.copied

    def _followed(self, kernel: Kernel, move: _Move) -> Kernel | None:
        views = [view for view in (*kernel.targets, *kernel.sources) if view.tensor is move.tensor]
        moved = move.kernel(kernel) if views else kernel
        if moved is None or moved is kernel:
            return moved
        # Copies take any order, but arithmetic should keep its vectors along memory.
        is_copy = isinstance(moved, Map) and moved.copied and moved.output.size <= move.home.size
        is_cheap = _keeps_lanes(move.home) or (is_copy and kernel.output.tensor is not move.tensor)
        return moved if (is_cheap or _takes_any_strides(kernel, move.tensor)) and self._accepts(moved) else None


def elide_copies(
    layers: Sequence[LoweredLayer], needed: Collection[Tensor], accepts: Callable[[Kernel], bool]
) -> list[LoweredLayer]:
    """Slices, splits and chains of transposes become views; concatenations and pads are written in place.

    Several layers may then list the same output, and a kernel may read one part of a tensor as it writes another.
    """
    rewriter = _Rewriter(layers, needed, accepts)
    steps = [step for step, layer in enumerate(layers) if _only_assembles(layer)]
    for step in steps:
        for copy, source in rewriter.copies(step):
            if copy.output.is_whole and rewriter.is_read_later(copy.output.tensor, step):
                rewriter.remove(step, copy, _Move(copy.output.tensor, source))
    for step in reversed(steps):
        for copy, source in rewriter.copies(step):
            order = _memory_order(source)
            if source.transpose(order).is_whole and rewriter.is_made_here(source.tensor):
                rewriter.remove(step, copy, _Move(source.tensor, copy.output.transpose(order)))
    return [layer for layer in rewriter.layers if layer.kernels]


def _only_assembles(layer: LoweredLayer) -> bool:
    """Whether the layer is maps that write each element of its outputs once, and nothing else."""
    written = Counter[Tensor]()
    for kernel in layer.kernels:
        written[kernel.output.tensor] += kernel.output.size
    is_plain = all(isinstance(kernel, Map) for kernel in layer.kernels) and not touches_state(layer)
    return is_plain and written == {tensor: tensor.info.size for tensor in layer.outputs}


def _memory_order(view: View) -> list[int]:
    """The view's axes, from the longest stride to the shortest."""
    return sorted(range(len(view.shape)), key=lambda axis: -typical(view.strides[axis]))


def _takes_any_strides(kernel: Kernel, tensor: Tensor) -> bool:
    """Whether the kernel is as fast in any layout of the tensor."""
    if not isinstance(kernel, Attention):
        return False
    return all(view.tensor is not tensor for view in (kernel.output, kernel.query, kernel.mask) if view)


def _reshaped(kernel: Map, shape: Shape) -> Map:
    return kernel.with_views(lambda view: view.reshape(shape))


def _keeps_lanes(home: View) -> bool:
    """Whether the view walks memory in runs that are worth a vector."""
    runs = merged_axes(home.shape, [home])
    if len(runs) < 2:
        return home.is_dense
    return home.strides[runs[-1][-1]] == 1 and math.prod(home.shape[axis] for axis in runs[-1]) >= 4
