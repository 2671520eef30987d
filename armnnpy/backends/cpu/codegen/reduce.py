"""Reductions, softmax and the norms.

Lanes run either across neighbouring results or along the terms of one, whichever follows memory better.
The order of a sum depends only on the shape, so any number of threads gives the same bits.
"""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass

from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import (
    emit_nodes,
    emit_root,
    padded_lanes,
    store,
)
from armnnpy.backends.cpu.codegen.folds import Folder, Partial, Slots
from armnnpy.backends.cpu.codegen.formula import Access, Formula
from armnnpy.backends.cpu.codegen.loops import Place, instructions, nest, pulled_back, take_sizes
from armnnpy.compiler.ir.expr import Expr, views_in
from armnnpy.compiler.ir.kernels import Fold, Reduce
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import I32, Value
from armnnpy.compiler.llvm.builder import Index
from armnnpy.compiler.llvm.operations import REGISTER_TYPES
from armnnpy.compiler.passes.requantize import legalize_rescales
from armnnpy.tensor import Shape
from armnnpy.utils.integers import ceil_div, power_below

_SAFE_ADDITIONS = 24
"""So many float32 additions in a chain still keep a sum within about 1e-6."""
MOST_GROUPED = 8


@dataclass(frozen=True)
class ReduceRoutine(Routine):
    """Takes the hidden size, the output, and the formula's operands. The formula's last root is the epilogue."""

    sizes: Shape
    kept: int
    """So many axes come first, and have a result for each index. The others are reduced."""
    width: int
    """The lanes of a vector of terms."""
    tile: int
    """So many results along the last kept axis are worked on together."""
    folds: tuple[Fold, ...]
    position_steps: Shape
    """For the ARG folds, what a step along each reduced axis adds to the position."""
    keeps_shape: bool
    output: Access
    formula: Formula

    def emit(self, code: RoutineBuilder) -> None:
        sizes = take_sizes(code, self.sizes)
        with nest(code, Place.take(code, self.output, self.formula), enumerate(sizes[: self.kept - 1])) as (place, _):
            self.emit_tiles(code, place, sizes[self.kept - 1])

    def emit_tiles(self, code: RoutineBuilder, place: Place, size: Index) -> None:
        raise NotImplementedError

    def group(self, stage: int) -> int:
        """How many vectors of terms are folded among themselves before they join the total."""
        return power_below(min(max(40 // max(instructions(self.formula, stage), 1), 2), MOST_GROUPED))

    def folder(self, stage: int, width: int) -> Folder:
        """For a stage that takes so many terms at a time along the last axis."""
        *rows, length = reduced = self.sizes[self.kept :]
        is_long = not all(isinstance(size, int) for size in reduced)
        is_long = is_long or math.prod(rows) * ceil_div(length, width * self.group(stage)) > _SAFE_ADDITIONS
        return Folder(self.folds[stage], REGISTER_TYPES[self.formula.roots[stage].type], is_long)

    @contextlib.contextmanager
    def rows(self, code: RoutineBuilder, place: Place) -> Iterator[tuple[Place, Value]]:
        """Loops over the reduced axes but the last. Gives the place and the position of a row's first term."""
        with nest(code, place, list(enumerate(self.sizes))[self.kept : -1]) as (row, indices):
            yield row, sum((index * step for index, step in zip(indices, self.position_steps)), code.as_index(0))


def _groups(code: RoutineBuilder, count: Index, group: int) -> Iterator[list[Value]]:
    """Covers `range(count)` with a loop over whole groups, and then the rest: as one group, or else one by one."""
    if isinstance(count, Value):
        for start, stop, step in ((0, count & -group, group), (count & -group, count, 1)):
            with code.loop(start, stop, step) as first:
                yield [first + member for member in range(step)]
        return
    whole = count - count % group
    if whole:
        with code.loop(0, whole, group, never_empty=True) as first:
            yield [first + member for member in range(group)]
    if count > whole:
        yield [code.as_index(member) for member in range(whole, count)]


@dataclass(frozen=True)
class AcrossRoutine(ReduceRoutine):
    """Each lane is another result. A few rows of terms at a time join a wide tile, so that reads stay in order."""

    def emit_tiles(self, code: RoutineBuilder, place: Place, size: Index) -> None:
        axis, width, lanes = self.kept - 1, self.width, padded_lanes(self.width)
        folders = [self.folder(stage, 1) for stage in range(len(self.folds))]
        results = [Slots(code, [folder.result], lanes, self.tile // width) for folder in folders]

        @contextlib.contextmanager
        def vectors() -> Iterator[tuple[Index, Value]]:
            """Gives each vector's slot, and its index along the axis."""
            if self.tile == width:
                yield 0, pulled_back(first, size, width)
                return
            with code.loop(0, (size - first).min(self.tile), width, never_empty=True) as slot:
                yield slot, pulled_back(first + slot, size, width)

        def accumulators(slot: Index, stages: int) -> list[Value]:
            return [folder.accumulator(*result[slot]) for folder, result in zip(folders[:stages], results)]

        def fold(stage: int, folder: Folder) -> None:
            totals = Slots(code, folder.total, lanes, self.tile // width)
            with vectors() as (slot, _):
                totals[slot] = folder.start(code, lanes)
            with self.rows(code, place) as (row, position):
                for indices in _groups(code, self.sizes[-1], self.group(stage)):
                    places = [row.moved(-1, index) for index in indices]
                    with vectors() as (slot, at):
                        earlier, partials = accumulators(slot, stage), []
                        for index, each in zip(indices, places):
                            cursors = each.moved(axis, at).cursors(axis)[1:]
                            partial = folder.partial(
                                emit_root(code, self.formula, cursors, width, earlier, stage), lanes
                            )
                            if folder.has_positions:
                                partial += ((position + index * self.position_steps[-1]).convert(I32).splat(lanes),)
                            partials.append(partial)
                        totals[slot] = folder.add(totals[slot], partials)
            with vectors() as (slot, _):
                results[stage][slot] = (folder.finish(totals[slot]),)

        with code.loop(0, size, self.tile, never_empty=True) as first:
            for stage, folder in enumerate(folders):
                fold(stage, folder)
            reduced = list(enumerate(self.sizes))[self.kept :] if self.keeps_shape else []
            with nest(code, place, reduced) as (row, _), vectors() as (slot, at):
                target, *cursors = row.moved(axis, at).cursors(axis)
                store(target, emit_root(code, self.formula, cursors, width, accumulators(slot, len(folders))), width)


@dataclass(frozen=True)
class AlongRoutine(ReduceRoutine):
    """Lanes are terms of one result. The totals of a tile of results are transposed as they fold into one vector."""

    saves_terms: bool = False
    """Whether the epilogue reads the last stage's terms back, instead of computing them again."""

    def emit_tiles(self, code: RoutineBuilder, place: Place, size: Index) -> None:
        axis, width, tile = self.kept - 1, self.width, self.tile
        folders = [self.folder(stage, width) for stage in range(len(self.folds))]
        results = [Slots(code, [folder.result], tile, 1) for folder in folders]
        saved = None
        if self.saves_terms:
            saved = Slots(code, [folders[-1].term], width, tile * math.ceil(self.sizes[-1] / width))

        @contextlib.contextmanager
        def members(root: int) -> Iterator[tuple[Value, "_Row"]]:
            with code.loop(0, tile) as member:
                earlier = [f.accumulator(result.element(member)) for f, result in zip(folders[:root], results)]
                kept = saved if root >= len(folders) - 1 else None
                yield member, _Row(code, self, origin.moved(axis, member), root, earlier, kept, member)

        with code.loop(0, size, tile, never_empty=True) as first:
            origin = place.moved(axis, pulled_back(first, size, tile))
            for stage, folder in enumerate(folders):
                totals = Slots(code, folder.total, width, tile)
                with members(stage) as (member, row):
                    totals[member * width] = row.fold(folder)
                results[stage][0] = (folder.finish(folder.across_lanes([totals[n * width] for n in range(tile)])),)
            if self.keeps_shape:
                with members(len(folders)) as (_, row):
                    row.store()
            else:
                target, *cursors = origin.cursors(axis)
                accumulators = [folder.accumulator(*result[0]) for folder, result in zip(folders, results)]
                store(target, emit_root(code, self.formula, cursors, tile, accumulators), tile)


class _Row:
    """One pass over the terms of one result."""

    def __init__(
        self,
        code: RoutineBuilder,
        routine: AlongRoutine,
        place: Place,
        root: int,
        accumulators: list[Value],
        saved: Slots | None,
        member: Value,
    ) -> None:
        self.code, self.routine, self.place, self.root, self.accumulators = code, routine, place, root, accumulators
        self.saved, self.first_saved = saved, member * routine.sizes[-1]
        formula, self.known = routine.formula, dict[Expr, Value]()
        varying = formula.varying(*range(routine.kept, len(routine.sizes)))
        fixed = [node for node in formula.needed(formula.roots[root]) if node not in varying]
        emit_nodes(code, formula, fixed, place.cursors(-1)[1:], routine.width, accumulators, self.known)

    def fold(self, folder: Folder) -> Partial:
        code, routine, width = self.code, self.routine, self.routine.width
        length: Index = routine.sizes[-1]
        vectors, rest = (length / width, length % width) if isinstance(length, Value) else divmod(length, width)
        total = Slots(code, folder.total, width, 1)
        total[0] = folder.start(code, width)

        def partial(start: Value, skipped: Index = 0) -> Partial:
            term = self._evaluate(row.moved(-1, start), {})
            if self.saved is not None:
                self.saved[self.first_saved + start] = (term,)
            if not folder.has_positions:
                return folder.partial(term, width, skipped)
            step = routine.position_steps[-1]
            offsets = code.constant(I32.vector(width), [lane * step for lane in range(width)])
            return *folder.partial(term, width), offsets + (position + start * step).convert(I32)

        with routine.rows(code, self.place) as (row, position):
            for indices in _groups(code, vectors, routine.group(self.root)):
                total[0] = folder.add(total[0], [partial(index * width) for index in indices])
            if rest != 0 and width > 1:
                # The last vector overlaps the one before it, wholly if a run-time length leaves no rest.
                last = partial(code.as_index(length - width), width - rest)
                total[0] = folder.add(total[0], [last])
        return total[0]

    def store(self) -> None:
        code, routine, width, length = self.code, self.routine, self.routine.width, self.routine.sizes[-1]
        with routine.rows(code, self.place) as (row, _), code.loop(0, length, width) as first:
            start = pulled_back(first, length, width)
            given = {} if self.saved is None else {routine.formula.roots[-2]: self.saved[self.first_saved + start][0]}
            place = row.moved(-1, start)
            store(place.cursors(-1)[0], self._evaluate(place, given), width)

    def _evaluate(self, place: Place, given: dict[Expr, Value]) -> Value:
        formula, cursors, width = self.routine.formula, place.cursors(-1)[1:], self.routine.width
        return emit_root(self.code, formula, cursors, width, self.accumulators, self.root, self.known | given)


def normalized(kernel: Reduce) -> Reduce:
    """The same work over the fewest axes, with at least one that is kept and one that is reduced."""
    kernel = dataclasses.replace(kernel, epilogue=legalize_rescales(kernel.epilogue, kernel.output.shape))
    kernel = kernel.simplified()
    before = (1,) if len(kernel.axes) == len(kernel.shape) else ()
    after = () if kernel.axes else (1,)
    shape = (*before, *kernel.shape, *after)
    axes = tuple(axis + len(before) for axis in kernel.axes) or (len(shape) - 1,)
    padded = kernel.with_views(lambda view: view.reshape((*before, *view.shape, *after)))
    return dataclasses.replace(padded, shape=shape, axes=axes)


def term_views(kernel: Reduce) -> list[View]:
    return views_in(stage.term for stage in kernel.stages)
