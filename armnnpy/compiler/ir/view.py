"""Strided windows onto tensors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnnpy.network import Tensor
from armnnpy.sizes import has_sizes
from armnnpy.tensor import Shape, TensorInfo


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False, kw_only=True)
class SizeTable(Tensor):
    """A small tensor whose values follow from run-time sizes. The host computes it when those change."""

    compute: Callable[..., ArrayLike] = field(repr=False)
    sizes: tuple[object, ...]
    """The arguments of `compute`: run-time sizes, or tuples and dataclasses that hold some."""


@dataclass(frozen=True)
class View:
    """Index `i` is element `offset + sum(i * strides)` of the tensor, counted in row-major order."""

    tensor: Tensor
    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def of(tensor: Tensor, shape: Sequence[int] | None = None) -> "View":
        """The whole tensor, in its own shape or in another of the same size."""
        sizes = tensor.shape if shape is None else tuple(shape)
        return View(tensor, sizes, dense_strides(sizes))

    @staticmethod
    def constant(data: ArrayLike, dtype: DTypeLike | None = None) -> "View":
        array = np.asarray(data, dtype, order="C")
        return View.of(Tensor(TensorInfo(array.shape, array.dtype), data=array))

    @staticmethod
    def computed(
        compute: Callable[..., ArrayLike], sizes: tuple[object, ...], shape: Shape, dtype: DTypeLike
    ) -> "View":
        """`compute(*sizes)`, which has this shape: a constant, unless a size is known only during a run."""
        if not has_sizes(sizes):
            return View.constant(np.reshape(compute(*sizes), shape), dtype)
        return View.of(SizeTable(TensorInfo(shape, dtype), compute=compute, sizes=sizes))

    @staticmethod
    def temporary(shape: Sequence[int], dtype: DTypeLike) -> "View":
        """A new tensor that lives only between the kernels of one layer."""
        return View.of(Tensor(TensorInfo(shape, dtype)))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.tensor.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether it walks consecutive elements."""
        return all(n == 1 or a == b for n, a, b in zip(self.shape, self.strides, dense_strides(self.shape)))

    @property
    def is_whole(self) -> bool:
        """Whether it walks every element of its tensor, in order."""
        return self.is_dense and self.offset == 0 and self.size == self.tensor.info.size

    def varies_along(self, axis: int) -> bool:
        return self.shape[axis] != 1 and self.strides[axis] != 0

    def broadcast(self, shape: Sequence[int]) -> "View":
        kept = [stride if size != 1 else 0 for size, stride in zip(self.shape, self.strides)]
        return replace(self, shape=tuple(shape), strides=(*[0] * (len(shape) - len(kept)), *kept))

    def transpose(self, order: Sequence[int]) -> "View":
        return replace(self, shape=tuple(self.shape[a] for a in order), strides=tuple(self.strides[a] for a in order))

    def transposed_matrices(self) -> "View":
        """The view with its last two axes swapped."""
        *leading, rows, columns = range(len(self.shape))
        return self.transpose((*leading, columns, rows))

    def slice(self, axis: int, start: int, count: int, step: int = 1) -> "View":
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step
        return View(self.tensor, tuple(shape), tuple(strides), self.offset + start * self.strides[axis])

    def reshape(self, shape: Sequence[int]) -> "View":
        view = self.try_reshape(shape)
        assert view is not None, f"{self} has no strides in the shape {shape}"
        return view

    def try_reshape(self, shape: Sequence[int]) -> "View | None":
        """The same walk in another shape, if strides can express it."""
        if self.size == 0:
            return replace(self, shape=tuple(shape), strides=dense_strides(tuple(shape)))
        runs: list[tuple[int, int]] = []
        for size, stride in zip(self.shape, self.strides):
            if size > 1 and runs and runs[-1][1] == size * stride:
                runs[-1] = runs[-1][0] * size, stride
            elif size > 1:
                runs.append((size, stride))
        strides: list[int] = []
        left, step = 1, 1
        for size in reversed(shape):
            if size > 1 and left == 1:
                left, step = runs.pop()
            if left % size:
                return None
            strides.insert(0, step)
            left, step = left // size, step * size
        return replace(self, shape=tuple(shape), strides=tuple(strides))


def merged_axes(shape: Shape, views: Sequence[View], groups: Sequence[object] | None = None) -> list[list[int]]:
    """Runs of neighbouring axes that every view walks as one. Axes of size 1 are dropped.

    Axes whose entries in `groups` differ stay apart.
    """
    runs: list[list[int]] = []
    for axis in (axis for axis, size in enumerate(shape) if size != 1):
        last = runs[-1][-1] if runs else None
        joins = last is not None and (groups is None or groups[last] == groups[axis])
        if joins and all(view.strides[runs[-1][-1]] == view.strides[axis] * shape[axis] for view in views):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs
