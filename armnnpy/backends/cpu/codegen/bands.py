"""Runs a chain of stages depth first, a band of rows at a time, so that what lies between them stays in cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from armnnpy.backends.cpu.codegen.calls import Address, Call, Chunk
from armnnpy.backends.cpu.codegen.map import RowMap
from armnnpy.backends.cpu.codegen.repeat import repeat, repeated
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, ScratchSpace
from armnnpy.backends.cpu.codegen.stage import NO_PADS, Binding, RowMaker, Stage
from armnnpy.compiler.ir.expr import Expr, Load, Op, Type, const, load, views_in
from armnnpy.compiler.ir.kernels import Kernel, Map, Sliding
from armnnpy.compiler.ir.view import View
from armnnpy.sizes import Span
from armnnpy.utils.integers import ceil_div

_FEWEST_REPEATED = 8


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


class Buffer:
    """The latest rows of a stage's source, in scratch memory and in the stage's format."""

    def __init__(self, stage: Stage, capacity: int, space: ScratchSpace) -> None:
        _, self.height, width, _channels = shape = stage.kernel.source.shape
        self.is_padded = stage.format.pads != NO_PADS
        (left, right), pixel = stage.format.pads[1], stage.pixel_stride
        self._lines = space.view(
            (capacity if self.is_padded else min(capacity, self.height), (left + width + right) * pixel),
            stage.format.dtype,
        )
        self.view = View(self._lines.tensor, shape, (0, self._lines.shape[1], pixel, 1), left * pixel)
        self.held = range(0)
        fill = const(stage.format.fill, Type.holding(self.view.dtype))
        self._fill, self._copy = RowMap(Map(self._lines, fill)), RowMap(Map(self._lines, load(self._lines)))
        sides = self._lines.slice(1, 0, left * pixel), self._lines.slice(1, (left + width) * pixel, right * pixel)
        self.borders = [RowMap(Map(side, fill)).call(range(side.shape[0])) for side in sides if side.size]
        """The calls that fill the columns of padding, which then last as long as the chunk."""

    def address(self, row: int, column: int = 0) -> Address:
        return Address.of(self.view, 0, row - self.held.start, column)

    def advance(self, wanted: range, calls: list[Call]) -> range:
        """Makes room for these rows, and returns those among them that must be computed."""
        wanted = wanted if self.is_padded else _within(wanted, self.height)
        kept = range(wanted.start, min(self.held.stop, wanted.stop)) if self.held else range(wanted.start, wanted.start)
        if kept and kept.start > self.held.start:
            source = Address.of(self._lines, kept.start - self.held.start)
            calls.append(Call(self._copy.routine, [len(kept), Address.of(self._lines), source]))
        first, self.held = max(kept.stop, wanted.start), wanted
        for rows in (range(first, min(wanted.stop, 0)), range(max(first, self.height), wanted.stop)):
            if rows:
                calls.append(self._fill.call(range(rows.start - wanted.start, rows.stop - wanted.start)))
        return _within(range(first, wanted.stop), self.height)


class Pipeline:
    """Stages bound to their buffers, for bands of `band` final rows."""

    def __init__(self, stages: Sequence[Stage], band: int, scheduler: Scheduler) -> None:
        self._stages, self._band = stages, band
        space, first = ScratchSpace(), stages[0]
        made = [len(rows) for rows in rows_needed(stages, range(band))]
        usual = [band]
        for stage in reversed(stages[1:]):
            usual.insert(0, min(usual[0] * stage.window.stride[0], stage.kernel.source.shape[1]))
        self._buffers = [
            None if stage is first and first.reads_in_place else Buffer(stage, capacity, space)
            for stage, capacity in zip(stages, made)
        ]
        self._makers: list[RowMaker] = []
        for index, (stage, buffer, following) in enumerate(zip(stages, self._buffers, [*self._buffers[1:], None])):
            kernel = stage.kernel
            epilogue = stages[index + 1].format.encode(kernel.epilogue) if following else kernel.epilogue
            source, output = buffer.view if buffer else kernel.source, following.view if following else kernel.output
            self._makers.append(
                stage.bind(Binding(source, output, epilogue, usual[index], scheduler, space, made[index + 1]))
            )
        self._intake = self._buffers[0] and _intake(first, self._buffers[0])
        reach = sum(len(stage.source_rows(range(1))) + sum(stage.window.pads[0]) for stage in stages)
        self._edge_bands = ceil_div(reach, band) + 2
        """No more bands than this, at either end of an image, meet its edge or fill the buffers."""

    def chunk(self, rows: range) -> Chunk:
        """The calls for these final rows, counted through all the images."""
        calls = [call for buffer in self._buffers if buffer for call in buffer.borders]
        height = self._stages[-1].kernel.output.shape[1]
        (first, start), (last, stop) = divmod(rows.start, height), divmod(rows.stop, height)
        if first == last:
            return calls + self._image_calls(first, range(start, stop))
        if start:
            calls, first = calls + self._image_calls(first, range(start, height)), first + 1
        calls += repeat(last - first, lambda image: self._image_calls(first + image, range(height)))
        return calls + self._image_calls(last, range(stop))

    def images_chunk(self, images: Span, rows: range) -> Chunk:
        """The calls for the same final rows of each of these images."""
        borders = [call for buffer in self._buffers if buffer for call in buffer.borders]
        return borders + repeat(images.count, lambda image: self._image_calls(images.start + image, rows))

    def _image_calls(self, image: int, rows: range) -> Chunk:
        buffers, starts = list(filter(None, self._buffers)), rows[:: self._band]
        for buffer in buffers:
            buffer.held = range(0)

        def bands(own: Sequence[int]) -> Chunk:
            calls: Chunk = []
            for start in own:
                self._band_calls(image, range(start, min(start + self._band, rows.stop)), calls)
            return calls

        # Away from the top and the bottom, each band's calls are those of the one before, moved down.
        count = len(starts) - 2 * self._edge_bands
        if count < _FEWEST_REPEATED:
            return bands(starts)
        top, first = bands(starts[: self._edge_bands]), bands([starts[self._edge_bands]])
        before = [buffer.held.start for buffer in buffers]
        second = bands([starts[self._edge_bands + 1]])
        for buffer, start in zip(buffers, before):
            shift = (buffer.held.start - start) * (count - 2)
            buffer.held = range(buffer.held.start + shift, buffer.held.stop + shift)
        return [*top, repeated(count, first, second), *bands(starts[-self._edge_bands :])]

    def _band_calls(self, image: int, rows: range, calls: list[Call]) -> None:
        """Walks back to find what each stage must add to its buffer, and then forward to compute it."""
        work: list[tuple[int, range]] = []
        for index in reversed(range(len(self._stages))):
            work.insert(0, (index, rows))
            buffer = self._buffers[index]
            rows = buffer.advance(self._stages[index].source_rows(rows), calls) if buffer else range(0)
            if not rows:
                break
        if rows and self._intake and self._buffers[0]:
            source = Address.of(self._stages[0].kernel.source, image, rows.start)
            calls.append(Call(self._intake.routine, [len(rows), self._buffers[0].address(rows.start), source]))
        for index, rows in work:
            stage, (buffer, following) = self._stages[index], [*self._buffers, None][index : index + 2]
            corner = stage.source_rows(rows).start, -stage.window.pads[1][0]
            source_address = buffer.address(*corner) if buffer else Address.of(stage.kernel.source, image, *corner)
            target = following.address(rows.start) if following else Address.of(stage.kernel.output, image, rows.start)
            calls += self._makers[index](image, Span.of(rows), source_address, target)


def rows_needed(stages: Sequence[Stage], rows: range) -> list[range]:
    """From scratch, the rows of each stage's source that these final rows need, and then those rows themselves."""
    needed = [rows]
    for stage in reversed(stages):
        height = stage.kernel.output.shape[1]
        needed.insert(0, stage.source_rows(range(min(len(needed[0]), height))))
    return needed


def _intake(stage: Stage, buffer: Buffer) -> RowMap:
    """Converts rows of the chain's own source. Its routine takes their count, the buffer and the source."""
    views = [
        replace(view, shape=view.shape[1:], strides=view.strides[1:]) for view in (buffer.view, stage.kernel.source)
    ]
    merged = [view.try_reshape((view.shape[0], view.shape[1] * view.shape[2])) for view in views]
    target, source = merged if merged[0] and merged[1] else views
    assert target is not None
    assert source is not None
    return RowMap(Map(target, stage.format.encode(Load(Op.LOAD, Type.holding(source.dtype), view=source))))


def _within(rows: range, height: int) -> range:
    return range(max(rows.start, 0), min(rows.stop, height))
