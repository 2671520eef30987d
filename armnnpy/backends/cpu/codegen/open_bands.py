"""Runs one stage a band of rows at a time, where the image's height or width is a run-time size.

Its window has no padding, so every band is the one before it moved down, and only the last is shorter.
"""

from dataclasses import replace

from armnnpy.backends.cpu.codegen.calls import Address, Call, Chunk, Task
from armnnpy.backends.cpu.codegen.map import RowMap, tiled_sizes
from armnnpy.backends.cpu.codegen.repeat import by_size, only_if, repeat
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, ScratchSpace, split_span
from armnnpy.backends.cpu.codegen.stage import NO_PADS, Binding, Stage
from armnnpy.compiler.ir.expr import Load, Op, Type
from armnnpy.compiler.ir.kernels import Map
from armnnpy.compiler.ir.view import View
from armnnpy.sizes import Span, is_fixed, maximum, minimum, quotient, typical

_WIDE_ROW = 64
"""The elements from which a row of run-time length is converted in whole vectors."""


def open_task(stage: Stage, scheduler: Scheduler, threads: int) -> Task:
    """Threads share the rows of each image, or the images if those are too small to cut."""
    assert stage.window.pads == NO_PADS, "the padding pass has given it a padded source"
    images, height, _, _ = stage.kernel.output.shape
    bands, cycles = _Bands(stage, scheduler), stage.cycles(typical(height))
    row_ways = scheduler.ways(cycles, min(threads, typical(height)))
    if row_ways > 1 or images == 1:
        parts = [(Span(0, images), rows) for rows in split_span(height, row_ways)]
    else:
        parts = [
            (own, Span(0, height)) for own in split_span(images, scheduler.ways(cycles * typical(images), threads))
        ]
    return [bands.chunk(*part) for part in parts]


class _Bands:
    def __init__(self, stage: Stage, scheduler: Scheduler) -> None:
        self._stage, kernel, space = stage, stage.kernel, ScratchSpace()
        (_, height, width, _), (_, _, source_width, _) = kernel.output.shape, kernel.source.shape
        source_bytes = stage.window.stride[0] * source_width * stage.pixel_stride * 4
        # Large weights are read again for each band, so their bands are as tall as the cache allows.
        budget = scheduler.target.cache_bytes // (2 if stage.weight_bytes > scheduler.target.cache_bytes // 4 else 4)
        self._band = minimum(maximum(quotient(budget, source_bytes + 8 * width), 1), height)
        self._buffer: View | None = None
        if not stage.reads_in_place:
            shape = 1, self._source_rows(self._band), source_width, stage.pixel_stride
            self._buffer = space.view(shape, stage.format.dtype).slice(3, 0, kernel.source.shape[3])
        source = self._buffer or kernel.source
        self._make = stage.bind(
            Binding(source, kernel.output, kernel.epilogue, self._band, scheduler, space, self._band)
        )

    def chunk(self, images: Span, rows: Span) -> Chunk:
        whole = quotient(rows.count, self._band)
        rest = Span(rows.start + whole * self._band, rows.count - whole * self._band)

        def image_calls(index: int) -> Chunk:
            image = images.start + index
            calls = repeat(whole, lambda band: self._calls(image, Span(rows.start + band * self._band, self._band)))
            return calls + (only_if(rest.count, self._calls(image, rest)) if rest.count != 0 else [])

        return repeat(images.count, image_calls)

    def _calls(self, image: int, rows: Span) -> Chunk:
        kernel = self._stage.kernel
        corner = Address.of(kernel.source, image, rows.start * self._stage.window.stride[0])
        target = Address.of(kernel.output, image, rows.start)
        if self._buffer is None:
            return self._make(image, rows, corner, target)
        intake = self._intake(self._buffer, self._source_rows(rows.count), corner)
        return intake + self._make(image, rows, Address.of(self._buffer), target)

    def _source_rows(self, count: int) -> int:
        window = self._stage.window
        return (count - 1) * window.stride[0] + (window.size[0] - 1) * window.dilation[0] + 1

    def _intake(self, buffer: View, count: int, corner: Address) -> Chunk:
        """Converts so many rows of the source to the stage's format."""
        source = self._stage.kernel.source
        views = [replace(view, shape=(2, *source.shape[2:]), strides=view.strides[1:]) for view in (buffer, source)]
        merged = [view.try_reshape((2, view.size // 2)) for view in views]
        target, source = (merged[0], merged[1]) if merged[0] and merged[1] else views
        convert = Map(target, self._stage.format.encode(Load(Op.LOAD, Type.holding(source.dtype), view=source)))

        def task(least: int) -> Task:
            # Of a row's own axes, only the last may count on `least`, and a transposed source would tile two.
            is_tiled = not is_fixed(target.shape[-1]) and len(tiled_sizes(convert, 1)) == 1
            return [[Call(RowMap(convert, least if is_tiled else 1).routine, [count, Address.of(buffer), corner])]]

        return by_size(target.shape[-1], (_WIDE_ROW, 1), task)[0]
