"""The workloads whose kernels slide a window over rows of pixels: convolutions, dense layers and pooling."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from armnnpy.backends.cpu.codegen.bands import Chain, Pipeline
from armnnpy.backends.cpu.codegen.byte_depthwise import ByteDepthwiseStage
from armnnpy.backends.cpu.codegen.calls import Task
from armnnpy.backends.cpu.codegen.convolution import ConvolutionStage
from armnnpy.backends.cpu.codegen.costs import best_strategy, channel_multiple, lone_cycles
from armnnpy.backends.cpu.codegen.depthwise import WindowStage
from armnnpy.backends.cpu.codegen.open_bands import open_task
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, split_range, split_span
from armnnpy.backends.cpu.codegen.stage import NO_PADS, Stage
from armnnpy.backends.cpu.codegen.winograd import WinogradStage
from armnnpy.backends.cpu.targets import Target
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.compiler.ir.kernels import Convolution, Depthwise, Pool, Sliding, slice_channels
from armnnpy.layers.common import Window
from armnnpy.sizes import has_sizes, is_fixed, typical

_CUT_IMAGE_BARRIERS = 50
"""An image is worth cutting among threads once each part takes as long as so many barriers."""


class CpuSlidingWorkload(CpuKernelWorkload):
    """Runs its kernel a band of rows at a time. A subclass picks the stage that computes those rows."""

    @classmethod
    def schedule(cls, kernel: Any, scheduler: Scheduler) -> list[Task]:
        return [_task([kernel], scheduler, scheduler.threads, cls.stage)]

    @staticmethod
    @abstractmethod
    def stage(kernel: Any, target: Target) -> Stage: ...


class CpuConvolution2dWorkload(CpuSlidingWorkload):
    """A matrix product over packed weights, or Winograd's transform of one where that is faster.

    Winograd is used only where integer results stay exact. Floats round differently, and need finite weights.
    """

    family = Convolution

    @classmethod
    def schedule(cls, kernel: Convolution, scheduler: Scheduler) -> list[Task]:
        if kernel.groups == 1:
            return super().schedule(kernel, scheduler)
        # Threads share the groups, each of which is a convolution of its own.
        chunks = [_task([group], scheduler, 1, cls.stage)[0] for group in kernel.split_groups()]
        ways = scheduler.ways(typical(kernel.output.size) * kernel.weights[0].size / 16, len(chunks))
        return [[[call for index in part for call in chunks[index]] for part in split_range(len(chunks), ways)]]

    @staticmethod
    def stage(kernel: Convolution, target: Target) -> Stage:
        direct = ConvolutionStage(kernel, target)
        if not WinogradStage.applies(kernel):
            return direct
        options = sorted([direct, *(WinogradStage(kernel, target, size) for size in (2, 4))], key=lone_cycles)
        return next(stage for stage in options if not isinstance(stage, WinogradStage) or stage.is_exact())


class CpuFullyConnectedWorkload(CpuSlidingWorkload):
    """A matrix product over packed weights, with each row of the input as a pixel."""

    family = Convolution

    @staticmethod
    def stage(kernel: Convolution, target: Target) -> Stage:
        return ConvolutionStage(kernel, target)


class CpuDepthwiseConvolution2dWorkload(CpuSlidingWorkload):
    """Dot products of bytes from four rows where the target has them, and otherwise a multiply-add for each tap."""

    family = Depthwise

    @staticmethod
    def stage(kernel: Depthwise, target: Target) -> Stage:
        if ByteDepthwiseStage.applies(kernel, target):
            return ByteDepthwiseStage(kernel, target)
        return WindowStage(kernel, target)


class CpuPooling2dWorkload(CpuSlidingWorkload):
    """A sum or a maximum over each window, with lanes along the channels."""

    family = Pool

    @staticmethod
    def stage(kernel: Pool, target: Target) -> Stage:
        return WindowStage(kernel, target)


class CpuChainWorkload(CpuKernelWorkload):
    """Runs several sliding kernels depth first, so that the tensors between them stay in cache."""

    family = Chain

    @classmethod
    def schedule(cls, kernel: Chain, scheduler: Scheduler) -> list[Task]:
        return [_task(kernel.kernels, scheduler, scheduler.threads, stage_for)]


_OWNERS: dict[type[Sliding], type[CpuSlidingWorkload]] = {
    Convolution: CpuConvolution2dWorkload,
    Depthwise: CpuDepthwiseConvolution2dWorkload,
    Pool: CpuPooling2dWorkload,
}


def stage_for(kernel: Sliding, target: Target) -> Stage:
    return _OWNERS[type(kernel)].stage(kernel, target)


def stages_for(
    kernels: Sequence[Sliding], target: Target, stage: Callable[[Any, Target], Stage] = stage_for
) -> list[Stage]:
    """A chain's stages. Its first kernel, and a lone one even more, is free to read its source in another shape."""
    first = _without_gaps(kernels[0])
    arranged = [first, *kernels[1:]] if len(kernels) > 1 else [_as_column(first)]
    return [stage(kernel, target) for kernel in arranged]


def _task(
    kernels: Sequence[Sliding], scheduler: Scheduler, threads: int, stage: Callable[[Any, Target], Stage]
) -> Task:
    """Threads share the rows of a chain or its channels, as the cost model finds faster."""
    target = scheduler.target
    stages = stages_for(kernels, target, stage)
    if has_open_extent(stages[0].kernel):
        return open_task(stages[0], scheduler, threads)
    images, height, _, channels = stages[-1].kernel.output.shape
    if not is_fixed(images):
        return _batch_task([stage(one_image(each.kernel), target) for each in stages], images, scheduler, threads)
    strategy = best_strategy(stages, target, threads)
    if strategy.by_channels:
        parts = split_range(channels, strategy.ways, channel_multiple(target))
        cut = [[stage(_channels_of(each.kernel, part), target) for each in stages] for part in parts]
        return [Pipeline(own, strategy.band, scheduler).chunk(range(images * height)) for own in cut]
    pipeline = Pipeline(stages, strategy.band, scheduler)
    parts = split_range(images * height, strategy.ways, stages[-1].row_multiple if images == 1 else 1)
    return [pipeline.chunk(part) for part in parts]


def _batch_task(stages: Sequence[Stage], images: int, scheduler: Scheduler, threads: int) -> Task:
    """For a run-time count of images, which is at least two, and stages that are planned for one of them."""
    strategy, height = best_strategy(stages, scheduler.target, 1), stages[-1].kernel.output.shape[1]
    pipeline, ways = (
        Pipeline(stages, strategy.band, scheduler),
        scheduler.ways(strategy.cycles * typical(images), threads),
    )
    # Large images are cut too, so that a few of them still keep every thread busy.
    row_ways = scheduler.ways(strategy.cycles / _CUT_IMAGE_BARRIERS, ways)
    rows = split_range(height, row_ways, stages[-1].row_multiple)
    return [pipeline.images_chunk(own, part) for own in split_span(images, ways // len(rows)) for part in rows]


def has_open_extent(kernel: Sliding) -> bool:
    """Whether anything about one of the kernel's images depends on a run-time size."""
    views = kernel.output, *kernel.sources
    return has_sizes((kernel.window, *((view.shape[1:], view.strides[1:]) for view in views)))


def one_image(kernel: Sliding) -> Sliding:
    """The kernel for its first image, if it has a run-time count of them. Its views keep their strides."""
    return kernel if is_fixed(kernel.output.shape[0]) else kernel.with_views(lambda view: view.slice(0, 0, 1))


def _without_gaps(kernel: Sliding) -> Sliding:
    """A strided 1x1 window is a plain one over the pixels that it meets."""
    window = kernel.window
    if window.size != (1, 1) or window.pads != NO_PADS:
        return kernel
    source = kernel.source.slice(1, 0, window.output[0], window.stride[0]).slice(
        2, 0, window.output[1], window.stride[1]
    )
    return replace(kernel, source=source, window=replace(window, stride=(1, 1)))


def _as_column(kernel: Sliding) -> Sliding:
    """Bands and threads split rows, so a convolution that need not keep its rows becomes one column of pixels."""
    if not isinstance(kernel, Convolution):
        return kernel
    window, (images, height, width, _) = kernel.window, kernel.output.shape
    if window.size == (1, 1) and window.pads == NO_PADS:
        column = images * height * width, 1
        if all(view.try_reshape((1, *column, view.shape[3])) for view in (kernel.output, *kernel.sources)):
            flat = kernel.with_views(lambda view: view.reshape((1, *column, view.shape[3])))
            return replace(flat, window=replace(window, output=column))
    if height == kernel.source.shape[1] == 1 and width != 1:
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
