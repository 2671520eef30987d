"""Unrolling counted loops, for a backend that cannot loop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from armnnpy.compiler.ir.control import For, Point
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.layer import DeclinedError
from armnnpy.compiler.ir.view import View
from armnnpy.network import Tensor

_MOST_STEPS = 4096


def unroll(kernels: Sequence[Kernel]) -> list[Kernel]:
    """A layer's kernels, with each `For` written out. Carried values go back and forth between their two tensors."""
    unrolled: list[Kernel] = []
    for kernel in kernels:
        if not isinstance(kernel, For):
            unrolled.append(kernel)
            continue
        if kernel.count >= _MOST_STEPS:  # a recurrent layer's first step comes before its loop
            raise DeclinedError(f"it unrolls at most {_MOST_STEPS} steps")
        swapped = {a.tensor: View.of(b.tensor) for pair in kernel.carried for a, b in (pair, pair[::-1])}
        if kernel.count % 2:  # the values must start in the other tensors, to end in their own
            unrolled = [_moved(earlier, swapped) for earlier in unrolled]
        for number in range(kernel.count):
            unrolled += one_round(kernel, number, swapped if (kernel.count - number) % 2 else {})
    return unrolled


def one_round(loop: For, number: int, carried: Mapping[Tensor, View]) -> Iterator[Kernel]:
    """The kernels of this round, with no aliases. `carried` says where carried tensors lie in it."""
    homes = dict(carried)
    for kernel in loop.inner:
        if isinstance(kernel, Point):
            homes[kernel.output.tensor] = kernel.items.slice(0, number, 1)
        else:
            yield _moved(kernel, homes)


def _moved(kernel: Kernel, homes: Mapping[Tensor, View]) -> Kernel:
    """The kernel with each of these tensors replaced by the memory that starts where its home does."""

    def move(view: View) -> View:
        home = homes.get(view.tensor)
        return view if home is None else replace(view, tensor=home.tensor, offset=home.offset + view.offset)

    return kernel.with_views(move)
