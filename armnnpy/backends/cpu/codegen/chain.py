"""Sliding kernels, alone or in chains where each reads only the one before it."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from armnnpy.backends.cpu.codegen.bands import Pipeline
from armnnpy.backends.cpu.codegen.byte_depthwise import ByteDepthwiseStage
from armnnpy.backends.cpu.codegen.calls import Task
from armnnpy.backends.cpu.codegen.convolution import ConvolutionStage
from armnnpy.backends.cpu.codegen.costs import best_strategy, channel_multiple, lone_cycles
from armnnpy.backends.cpu.codegen.depthwise import WindowStage
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, split_range
from armnnpy.backends.cpu.codegen.stage import NO_PADS, Stage
from armnnpy.backends.cpu.codegen.winograd import WinogradStage
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.expr import Expr, views_in
from armnnpy.compiler.ir.kernels import Convolution, Depthwise, Kernel, Pool, Sliding, slice_channels
from armnnpy.compiler.ir.layer import LoweredLayer
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.fusion import touches_state
from armnnpy.layers.common import Window
from armnnpy.layers.dataflow import Dataflow
from armnnpy.network import Tensor

_LONGEST = 6


@dataclass(frozen=True, eq=False)
class Chain(Kernel):
    """Kernels whose tensors in between never exist whole. The output and epilogue are the last one's."""

    kernels: tuple[Sliding, ...]

    @property
    def expressions(self) -> list[Expr]:
        return [kernel.epilogue for kernel in self.kernels]

    @property
    def sources(self) -> list[View]:
        return list(dict.fromkeys([self.kernels[0].source, *views_in(self.expressions)]))

    def with_views(self, change: Callable[[View], View]) -> Self:
        raise NotImplementedError("chains are formed after every other rewrite")


def schedule_sliding(kernel: Chain | Sliding, scheduler: Scheduler) -> list[Task]:
    if isinstance(kernel, Convolution) and kernel.groups > 1:
        groups = list(kernel.split_groups())
        ways = scheduler.ways(kernel.output.size * kernel.weights[0].size / 16, len(groups))
        chunks = [_task([group], scheduler, 1)[0] for group in groups]
        return [[[call for index in part for call in chunks[index]] for part in split_range(len(groups), ways)]]
    return [_task(kernel.kernels if isinstance(kernel, Chain) else [kernel], scheduler, scheduler.threads)]


def form_chains(
    layers: list[LoweredLayer], needed: Collection[Tensor], target: Target, threads: int
) -> list[LoweredLayer]:
    """Joins layers into the chains that the cost model finds fastest. A chain runs in its last layer's place."""
    consumers = Dataflow(layers).consumers
    writers = Counter(kernel.output.tensor for layer in layers for kernel in layer.kernels)
    paths: list[list[LoweredLayer]] = []
    open_ends: dict[View, list[LoweredLayer]] = {}
    for layer in layers:
        kernel = layer.kernels[0]
        if (
            len(layer.kernels) != 1
            or not isinstance(kernel, Sliding)
            or getattr(kernel, "groups", 1) > 1
            or touches_state(layer)
        ):
            continue
        reads_once = all(view.tensor is not kernel.source.tensor for view in views_in([kernel.epilogue]))
        path = open_ends.pop(kernel.source, None) if reads_once else None
        if path is None:
            paths.append(path := [])
        path.append(layer)
        result = kernel.output.tensor
        if (
            kernel.output.is_whole
            and len(consumers[result]) == writers[result] == 1
            and result not in needed
            and result.dtype != "float16"
        ):
            open_ends[kernel.output] = path
    replacements: dict[LoweredLayer, list[LoweredLayer]] = {}
    for path in paths:
        for piece in _fastest_cuts(path, target, threads):
            if len(piece) > 1:
                replacements |= {layer: [] for layer in piece} | {piece[-1]: [_joined(piece)]}
    return [new for layer in layers for new in replacements.get(layer, [layer])]


def _fastest_cuts(path: list[LoweredLayer], target: Target, threads: int) -> list[list[LoweredLayer]]:
    if len(path) == 1:
        return [path]
    kernels = [kernel for layer in path for kernel in layer.kernels if isinstance(kernel, Sliding)]
    stages = [_stage(kernel, target) for kernel in kernels]
    best: list[tuple[float, int]] = [(0.0, 0)]
    for end in range(1, len(path) + 1):
        pieces = {start: stages[start:end] for start in range(max(end - _LONGEST, 0), end - 1)}
        pieces[end - 1] = _stages(kernels[end - 1 : end], target)
        best.append(
            min(
                (best[start][0] + best_strategy(piece, target, threads).cycles, start)
                for start, piece in pieces.items()
            )
        )
    cuts, end = [], len(path)
    while end:
        cuts.append(path[best[end][1] : end])
        end = best[end][1]
    return cuts


def _joined(layers: list[LoweredLayer]) -> LoweredLayer:
    kernels = tuple(kernel for layer in layers for kernel in layer.kernels if isinstance(kernel, Sliding))
    inner = {kernel.output.tensor for kernel in kernels[:-1]}
    inputs = dict.fromkeys(tensor for layer in layers for tensor in layer.operands if tensor not in inner)
    chain = Chain(kernels[-1].output, kernels[-1].epilogue, kernels)
    joined = replace(layers[0], inputs=list(inputs), outputs=layers[-1].outputs, kernels=[chain])
    for layer in layers[1:]:
        joined.absorb(layer)
    return joined


def _task(kernels: Sequence[Sliding], scheduler: Scheduler, threads: int) -> Task:
    target = scheduler.target
    stages = _stages(kernels, target)
    strategy = best_strategy(stages, target, threads)
    images, height, _, channels = stages[-1].kernel.output.shape
    if strategy.by_channels:
        parts = split_range(channels, strategy.ways, channel_multiple(target))
        cut = [[_stage(_channels_of(stage.kernel, part), target) for stage in stages] for part in parts]
        return [Pipeline(own, strategy.band, scheduler).chunk(range(images * height)) for own in cut]
    pipeline = Pipeline(stages, strategy.band, scheduler)
    parts = split_range(images * height, strategy.ways, stages[-1].row_multiple if images == 1 else 1)
    return [pipeline.chunk(part) for part in parts]


def _stages(kernels: Sequence[Sliding], target: Target) -> list[Stage]:
    first = _without_gaps(kernels[0])
    return [_stage(kernel, target) for kernel in ([first, *kernels[1:]] if kernels[1:] else [_upright(first)])]


def _stage(kernel: Sliding, target: Target) -> Stage:
    if isinstance(kernel, Convolution):
        return _convolution_stage(kernel, target)
    if isinstance(kernel, Depthwise) and ByteDepthwiseStage.applies(kernel, target):
        return ByteDepthwiseStage(kernel, target)
    assert isinstance(kernel, Depthwise | Pool)
    return WindowStage(kernel, target)


def _convolution_stage(kernel: Convolution, target: Target) -> Stage:
    direct = ConvolutionStage(kernel, target)
    if not WinogradStage.applies(kernel):
        return direct
    options = sorted([direct, *(WinogradStage(kernel, target, size) for size in (2, 4))], key=lone_cycles)
    return next(stage for stage in options if not isinstance(stage, WinogradStage) or stage.is_exact())


def _without_gaps(kernel: Sliding) -> Sliding:
    """A strided 1x1 window is a plain one over the pixels that it meets."""
    window = kernel.window
    if window.size != (1, 1) or window.pads != NO_PADS:
        return kernel
    source = kernel.source.slice(1, 0, window.output[0], window.stride[0]).slice(
        2, 0, window.output[1], window.stride[1]
    )
    return replace(kernel, source=source, window=replace(window, stride=(1, 1)))


def _upright(kernel: Sliding) -> Sliding:
    """Bands and threads split rows, so a convolution that need not keep its rows becomes one column of pixels."""
    if not isinstance(kernel, Convolution):
        return kernel
    window, (images, height, width, _) = kernel.window, kernel.output.shape
    if window.size == (1, 1) and window.pads == NO_PADS:
        column = images * height * width, 1
        if all(view.try_reshape((1, *column, view.shape[3])) for view in (kernel.output, *kernel.sources)):
            flat = kernel.with_views(lambda view: view.reshape((1, *column, view.shape[3])))
            return replace(flat, window=replace(window, output=column))
    if height == kernel.source.shape[1] == 1 < width:
        turned = Window(window.size[::-1], window.stride[::-1], window.dilation[::-1], window.pads[::-1], (width, 1))
        kernel = kernel.with_views(lambda view: view.transpose((0, 2, 1, 3)))
        return replace(kernel, window=turned, weights=kernel.weights.swapaxes(1, 2))
    return kernel


def _channels_of(kernel: Sliding, part: range) -> Sliding:
    """The kernel that makes only these output channels."""
    channels = slice(part.start, part.stop)
    cut = replace(
        kernel, output=kernel.output.slice(3, part.start, len(part)), epilogue=slice_channels(kernel.epilogue, channels)
    )
    if isinstance(cut, Convolution):
        return replace(cut, weights=cut.weights[channels], bias=cut.bias[channels])
    cut = replace(cut, source=cut.source.slice(3, part.start, len(part)))
    return (
        replace(cut, weights=cut.weights[..., channels], bias=cut.bias[channels]) if isinstance(cut, Depthwise) else cut
    )
