"""What the attention routines share: their arguments, the loop over blocks of rows, and the skipping of hidden keys.

`attention_rows` and `attention_tiles` both fold the keys into the result a block at a time. Each row keeps its largest
score so far and the sum of its weights, and rescales what it has when a larger score comes: an online softmax.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from armnnpy.backends.cpu.codegen.attention_mask import Keys, MaskScanner
from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.functions import tanh
from armnnpy.backends.cpu.codegen.matrices import Matrix
from armnnpy.compiler.ir.kernels import Scoring
from armnnpy.compiler.llvm import BOOL, F32, I8, Pointer, Value, Variable
from armnnpy.compiler.llvm.builder import Index

Numbers: TypeAlias = tuple[int | None, ...]
"""None stands for a number that the routine takes as an argument."""

LOWEST = float(np.finfo(np.float32).min)
"""Where a row's peak starts. With -inf, a first score of -inf would give NaN."""
_HIDDEN = -1e9
"""A mask at or below this hides its key, unless it hides the whole row."""


class Block(NamedTuple):
    """Some rows of one head. The output, query and mask start at the first of them."""

    rows: Index
    output: Matrix
    query: Matrix
    key: Matrix
    value: Matrix
    mask: Matrix | None = None


class Workspace(NamedTuple):
    """Scratch memory for a block of rows, in the layout of the routine."""

    queries: Pointer
    scores: Pointer
    totals: Pointer
    """The weighted sums of the values."""
    peaks: Pointer
    sums: Pointer
    """Of the weights."""
    factors: Pointer
    """What rescales the totals to the latest peaks."""


@dataclass(frozen=True)
class AttentionRoutine(Routine):
    """Takes the first block of rows and the end of its range, counted through all heads. Then come the open numbers
    of `sizes`, each operand's pointer and open strides, and the workspace.
    """

    height: int
    """The rows of a block."""
    key_block: int
    depth: int
    width: int
    sizes: Numbers
    """The leading axes, the rows and the keys."""
    strides: tuple[Numbers, ...]
    """Those of the output, query, key, value and any mask."""
    mask_is_bool: bool
    scoring: Scoring

    def emit(self, code: RoutineBuilder) -> None:
        first, stop = code.number(), code.number()
        *leading, rows, keys = _take(code, self.sizes)
        elements = [F32, F32, F32, F32, I8 if self.mask_is_bool else F32]
        operands = [(code.pointer(element), _take(code, strides)) for element, strides in zip(elements, self.strides)]
        space = Workspace(*(code.pointer(F32) for _ in Workspace._fields))
        blocks = (code.as_index(rows) + (self.height - 1)) / self.height
        scanner = MaskScanner(code, self.mask_values)
        with code.loop(first, stop) as number:
            row, indices = number % blocks * self.height, _unravel(number / blocks, leading)
            output, query, key, value, *mask = (_matrix(*operand, indices) for operand in operands)
            count = (code.as_index(rows) - row).min(self.height)
            block = Block(count, output.moved(row), query.moved(row), key, value, *(m.moved(row) for m in mask))
            self.load_queries(code, block, space)
            self._attend(code, block, space, keys, scanner, number % blocks)
            self.store_results(code, block, space)

    @abstractmethod
    def workspace_sizes(self, lanes: int) -> Sequence[int]:
        """The elements of each part of the workspace."""

    @abstractmethod
    def load_queries(self, code: RoutineBuilder, block: Block, space: Workspace) -> None: ...

    @abstractmethod
    def fold_keys(self, code: RoutineBuilder, block: Block, space: Workspace, keys: Keys) -> None: ...

    @abstractmethod
    def store_results(self, code: RoutineBuilder, block: Block, space: Workspace) -> None: ...

    def capped(self, score: Value) -> Value:
        return tanh(score) * self.scoring.soft_cap

    def mask_values(self, stored: Value) -> Value:
        """Elements of the mask as floats, where 0 leaves a score as it is."""
        if not self.mask_is_bool:
            return stored
        return stored.equals(0).select(stored.function.constant(F32, self.scoring.masked_score), 0)

    def masked(self, score: Value, mask: Value) -> Value:
        return mask.equals(0).select(score, mask) if self.mask_is_bool else score + mask

    def normalizer(self, total: Value) -> Value:
        """The factor that makes weights with this sum add up to 1."""
        inverse = total.like(1) / total
        return total.equals(0).select(total, inverse) if self.scoring.safe_softmax else inverse

    def _attend(
        self, code: RoutineBuilder, block: Block, space: Workspace, keys: Index, scanner: MaskScanner, place: Value
    ) -> None:
        """Folds in every key that counts. If a row has none, the hidden ones decide its result, so it starts again.

        A row has none if its peak is still at or below half of `_HIDDEN`. The second pass skips only keys whose mask
        is -inf. `place` is the number of the block within its head.
        """
        lanes, sizes = code.target.lanes, self.workspace_sizes(code.target.lanes)
        hidden = Variable(code.constant(F32, _HIDDEN))
        with code.forever() as leave_if:
            for part, size, start in zip(space[2:], sizes[2:], (0, LOWEST, 0)):
                with code.loop(0, size, lanes) as at:
                    part[at] = code.constant(F32.vector(lanes), start)
            with code.loop(0, keys, self.key_block, never_empty=True) as start_key:
                run = Keys(start_key, (code.as_index(keys) - start_key).min(self.key_block), code.constant(BOOL, 0))
                if block.mask is not None:
                    number = place * ((code.as_index(keys) - 1) / self.key_block + 1) + start_key / self.key_block
                    run = scanner.visible(block.mask, block.rows, run, hidden.get(), number)
                with code.when(run.length > 0):
                    self.fold_keys(code, block, space, run)
            is_done = Variable(code.constant(BOOL, 1))
            if block.mask is not None:
                with code.loop(0, block.rows) as row:
                    is_done.set(is_done.get() & (space.peaks[row] > _HIDDEN / 2))
            leave_if(is_done.get() | (hidden.get() < _HIDDEN))
            hidden.set(code.constant(F32, -math.inf))


def _take(code: RoutineBuilder, numbers: Numbers) -> list[Index]:
    return [code.number() if number is None else number for number in numbers]


def _unravel(number: Value, sizes: Sequence[Index]) -> list[Value]:
    indices: list[Value] = []
    for size in reversed(sizes):
        indices.insert(0, number % size)
        number = number / size
    return indices


def _matrix(origin: Pointer, strides: Sequence[Index], indices: Sequence[Value]) -> Matrix:
    for index, stride in zip(indices, strides):
        origin += index * stride
    return Matrix(origin, *strides[-2:])
