"""The kernel families.

Copies, gathers, tables and resizing are all `Map`s; softmax and the norms are `Reduce`s with several stages.
A kernel never has an empty output, and never reads what it writes.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, ClassVar, NamedTuple, Self

from armnnpy.compiler.ir.expr import ExactRescale, Expr, Load, Op, Rescale, Type, map_views, nodes, transform, views_in
from armnnpy.compiler.ir.view import View, merged_axes
from armnnpy.layers.common import Window
from armnnpy.quantization.matrices import QuantizedMatrix
from armnnpy.tensor import Array, Shape

MAX_ELEMENTS = 2**31 - 2**16
"""The most elements of a tensor, since kernels count them in 32 bits."""


class Fold(StrEnum):
    """How values are combined. MAX and MIN propagate NaN. The ARG ones give the first such INT position."""

    SUM = auto()
    PROD = auto()
    MAX = auto()
    MIN = auto()
    ARG_MAX = auto()
    ARG_MIN = auto()


@dataclass(frozen=True, eq=False)
class Kernel:
    """Stores `epilogue` at every index of `output`. The epilogue's views have the output's shape.

    An integer epilogue is already within the range of the output's type.
    """

    output: View
    epilogue: Expr

    @property
    def expressions(self) -> list[Expr]:
        return [self.epilogue]

    @property
    def sources(self) -> list[View]:
        """Every view that it reads, constants included, each once."""
        own = [getattr(self, name) for name in self._view_fields() if name != "output"]
        return list(dict.fromkeys([*own, *views_in(self.expressions)]))

    @property
    def targets(self) -> list[View]:
        """Every view that it writes."""
        return [self.output]

    def with_views(self, change: Callable[[View], View]) -> Self:
        """The same kernel with each view, the output too, passed through `change`."""
        views: dict[str, Any] = {name: change(getattr(self, name)) for name in self._view_fields()}
        return dataclasses.replace(self.with_expressions(lambda root: map_views(root, change)), **views)

    def with_expressions(self, change: Callable[[Expr], Expr]) -> Self:
        return dataclasses.replace(self, epilogue=change(self.epilogue))

    def uses(self, *ops: Op) -> bool:
        return any(node.op in ops for node in nodes(self.expressions))

    def _view_fields(self) -> list[str]:
        return [name for name, value in vars(self).items() if isinstance(value, View)]


@dataclass(frozen=True, eq=False)
class Map(Kernel):
    """An epilogue and nothing else."""

    @property
    def copied(self) -> View | None:
        """The source, if all that the kernel does is move its elements."""
        node = self.epilogue
        if isinstance(node, Load) and not node.args and node.view.dtype == self.output.dtype:
            return node.view
        return None

    def simplified(self) -> "Map":
        """The same work over the fewest axes, at least one."""
        runs = merged_axes(self.output.shape, [self.output, *self.sources])
        shape = [math.prod(self.output.shape[axis] for axis in run) for run in runs] or [1]
        return self.with_views(lambda view: view.reshape(shape))


class Stage(NamedTuple):
    fold: Fold
    term: Expr

    @property
    def type(self) -> Type:
        return Type.INT if self.fold in (Fold.ARG_MAX, Fold.ARG_MIN) else self.term.type


@dataclass(frozen=True, eq=False)
class Reduce(Kernel):
    """Stage `i` folds its term along `axes` into accumulator `i`, which later terms and the epilogue may use.

    The terms' views have `shape`. The output has that shape too, or that with 1 along `axes`. Float sums
    must stay accurate over any length, and be the same in every run.
    """

    shape: Shape
    axes: Shape
    stages: tuple[Stage, ...]

    @property
    def expressions(self) -> list[Expr]:
        return [*(stage.term for stage in self.stages), self.epilogue]

    @property
    def count(self) -> int:
        """How many terms each accumulator folds: at least one."""
        return math.prod(self.shape[axis] for axis in self.axes)

    @property
    def keeps_shape(self) -> bool:
        """Whether there is an output for each term, as in a softmax."""
        return self.count > 1 and self.output.shape == self.shape

    def with_expressions(self, change: Callable[[Expr], Expr]) -> Self:
        stages = tuple(Stage(fold, change(term)) for fold, term in self.stages)
        return dataclasses.replace(self, epilogue=change(self.epilogue), stages=stages)

    def simplified(self) -> "Reduce":
        """The same work with neighbouring axes merged, and axes of size 1 dropped. It may leave none."""
        views = [view.broadcast(self.shape) for view in (self.output, *self.sources)]
        runs = merged_axes(self.shape, views, [axis in self.axes for axis in range(len(self.shape))])

        def merge(shape: Shape) -> Shape:
            return tuple(math.prod(shape[axis] for axis in run) for run in runs)

        axes = tuple(index for index, run in enumerate(runs) if run[0] in self.axes)
        merged = self.with_views(lambda view: view.reshape(merge(view.shape)))
        return dataclasses.replace(merged, shape=merge(self.shape), axes=axes)


@dataclass(frozen=True, eq=False)
class Scan(Kernel):
    """The accumulator is the running sum of `source` along its middle axis. The views are [outer, length, inner]."""

    source: View
    exclusive: bool = False
    """Whether each element is left out of its own sum."""
    reverse: bool = False


@dataclass(frozen=True, eq=False)
class TopK(Kernel):
    """Stores the positions of the largest values in each row of `source`, best first. The output is [rows, k].

    The first position wins a tie, and NaN comes last. The epilogue is the bare accumulator.
    """

    source: View


@dataclass(frozen=True, eq=False)
class Sliding(Kernel):
    """A window over `source`. Source and output are NHWC with adjacent channels; padding contributes nothing."""

    source: View
    window: Window


@dataclass(frozen=True, eq=False)
class Pool(Sliding):
    """The accumulator is the SUM or MAX of the window."""

    fold: Fold


@dataclass(frozen=True, eq=False)
class Weighted(Sliding):
    """The accumulator is `bias + sum((source - source_zero) * (weights - weight_zero))`, as FLOAT or INT.

    A float source has float32 weights and bias. An 8-bit or int16 one has 8-bit weights and an int32 bias.
    """

    weights: Array
    bias: Array
    source_zero: int = 0
    weight_zero: int = 0


@dataclass(frozen=True, eq=False)
class Depthwise(Weighted):
    """Each channel has its own filter: the weights are [height, width, channels]."""


@dataclass(frozen=True, eq=False)
class Convolution(Weighted):
    """The weights are [out, height, width, in / groups]. A fully connected layer is a 1x1 one over [1, 1, rows, in]."""

    @property
    def groups(self) -> int:
        return self.source.shape[3] // self.weights.shape[3]

    def split_groups(self) -> Iterator["Convolution"]:
        """One ungrouped convolution for each group, on slices of the channels."""
        count, depth = len(self.weights) // self.groups, self.weights.shape[3]
        for group in range(self.groups):
            channels = slice(group * count, (group + 1) * count)
            yield dataclasses.replace(
                self,
                output=self.output.slice(3, channels.start, count),
                epilogue=slice_channels(self.epilogue, channels),
                source=self.source.slice(3, group * depth, depth),
                weights=self.weights[channels],
                bias=self.bias[channels],
            )


@dataclass(frozen=True, eq=False)
class MatMul(Kernel):
    """The accumulator is `sum((left - left_zero) * (right - right_zero))`, with neither side known in advance.

    `left` is [..., rows, depth], `right` is [..., depth, columns] and the output [..., rows, columns].
    """

    left: View
    right: View
    left_zero: int = 0
    right_zero: int = 0


class Scoring(NamedTuple):
    """How attention turns products into weights. `AttentionDescriptor` explains the fields."""

    scale: float
    soft_cap: float
    masked_score: float
    safe_softmax: bool

    @property
    def first_factor(self) -> float:
        """What multiplies a product before the soft cap's tanh, if there is one."""
        return self.scale / (self.soft_cap or 1)


@dataclass(frozen=True, eq=False)
class Attention(Kernel):
    """The accumulator is `softmax(scores) @ value`, where the scores follow from `query @ key^T` and the mask.

    The query is [..., rows, depth], the key [..., keys, depth], the value [..., keys, width] and the mask
    [..., rows, keys]. All have the output's leading axes, so heads that share their keys have a stride of 0 there.
    """

    query: View
    key: View
    value: View
    mask: View | None
    scoring: Scoring

    def of_rows(self, start: int, count: int) -> "Attention":
        """The part that computes these rows."""

        def cut(view: View) -> View:
            return view.slice(-2, start, count)

        part = self.with_expressions(lambda root: map_views(root, cut))
        mask = self.mask and cut(self.mask)
        return dataclasses.replace(part, output=cut(self.output), query=cut(self.query), mask=mask)


@dataclass(frozen=True, eq=False)
class DynamicRangeProduct(Kernel):
    """The FLOAT accumulator is `source @ weights.T`, once each row of the source is quantized to 8 bits by its range.

    The source is [rows, depth] float32 with adjacent elements, and the output [rows, channels].
    """

    BLOCK_MULTIPLE: ClassVar[int] = 16
    """Where a row of the weights has several blocks, their size is a multiple of this."""

    source: View
    weights: QuantizedMatrix
    asymmetric: bool
    """Whether each row gets a zero point."""


def slice_channels(epilogue: Expr, channels: slice) -> Expr:
    """The epilogue of a kernel whose output is cut down to these indices of its last axis."""

    def cut(array: Array) -> Array:
        return array[channels] if array.size > 1 else array

    def rule(node: Expr) -> Expr:
        match node:
            case Load():
                count = channels.stop - channels.start
                return dataclasses.replace(node, view=node.view.slice(-1, channels.start, count))
            case Rescale():
                return dataclasses.replace(node, multiplier=cut(node.multiplier), exponent=cut(node.exponent))
            case ExactRescale():
                return dataclasses.replace(node, scale=cut(node.scale))
        return node

    return transform(epilogue, rule)
