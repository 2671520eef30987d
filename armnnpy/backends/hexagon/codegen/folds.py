"""Vector accumulators, each for the terms that HVX has a quick instruction for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armnnpy.backends.hexagon.codegen import hvx
from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.scalar import OPERATIONS
from armnnpy.backends.hexagon.codegen.vector import Block
from armnnpy.compiler.ir.expr import Op, loads_in, views_in
from armnnpy.compiler.ir.kernels import Fold, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import Value, Variable

FOLDS = {Fold.SUM: OPERATIONS[Op.ADD], Fold.MAX: OPERATIONS[Op.MAX], Fold.MIN: OPERATIONS[Op.MIN]}


def identity(fold: Fold, dtype: Any) -> int:
    limits = np.iinfo(dtype)
    return {Fold.SUM: 0, Fold.MAX: limits.min, Fold.MIN: limits.max}[fold]


class WordFold:
    """Folds any term, with a word for each lane. Each subclass is quicker for the terms it `takes`."""

    def __init__(self, frame: Frame, stage: Stage, count: int) -> None:
        self.function, self.stage, self.count = frame.function, stage, count
        self.state = [Variable(value) for value in self.start()]

    @staticmethod
    def takes(stage: Stage, block: Block) -> bool:
        return True

    @property
    def _view(self) -> View:
        """What the term loads, for the folds that take only plain loads."""
        return views_in([self.stage.term])[0]

    def start(self) -> Sequence[Value]:
        return [self.function.constant(hvx.VECTOR, identity(self.stage.fold, "int32"))] * hvx.vectors_for(self.count)

    def add(self, block: Block, masked: bool = False) -> None:
        """Folds in a block's terms. `masked` keeps out the lanes beyond the block's end."""
        for number, (total, term) in enumerate(zip(self.state, block.words(self.stage.term))):
            if masked:
                term = hvx.first_bytes(4 * block.count - number * hvx.WIDTH, term, self.start()[0])
            total.set(FOLDS[self.stage.fold](total.get(), term))

    def words(self) -> list[Value]:
        return [total.get() for total in self.state]

    def folded(self) -> Value:
        """The accumulators folded into one vector, whose lanes still have to be folded together."""
        total, *others = self.words()
        for other in others:
            total = FOLDS[self.stage.fold](total, other)
        return total


class ByteExtremes(WordFold):
    @staticmethod
    def takes(stage: Stage, block: Block) -> bool:
        return stage.fold is not Fold.SUM and block.is_load(stage.term, 1)

    def start(self) -> Sequence[Value]:
        return [hvx.splat_byte(self.function, identity(self.stage.fold, self._view.dtype))]

    def add(self, block: Block, masked: bool = False) -> None:
        (total,), view = self.state, self._view
        term = hvx.first_bytes(block.count if masked else hvx.WIDTH, block.load(view)[0], self.start()[0])
        total.set(hvx.call(f"v{self.stage.fold}{'ub' if view.dtype.kind == 'u' else 'b'}", total.get(), term))

    def words(self) -> list[Value]:
        return hvx.widen(super().words(), self._view.dtype, self.count)


class ByteSums(WordFold):
    """Sums bytes by `vrmpy` with ones. That adds four neighbours into a word, so all lanes must feed one output."""

    @staticmethod
    def takes(stage: Stage, block: Block) -> bool:
        return stage.fold is Fold.SUM and block.is_load(stage.term, 1)

    def start(self) -> Sequence[Value]:
        return [self.function.constant(hvx.VECTOR, 0)]

    def add(self, block: Block, masked: bool = False) -> None:
        (total,), view = self.state, self._view
        ones = hvx.first_bytes(block.count, hvx.splat_byte(self.function, 1), self.start()[0])
        name = "vrmpyubv.acc" if view.dtype.kind == "u" else "vrmpybv.acc"
        total.set(hvx.call(name, total.get(), block.load(view)[0], ones))


class WeightedSums(WordFold):
    """Sums bytes, or bytes times 16-bit weights. Each pair of vectors holds the even and the odd lanes of 64."""

    @staticmethod
    def takes(stage: Stage, block: Block) -> bool:
        term = stage.term
        weighted = term.op is Op.MUL and block.is_load(term.args[0], 1) and block.is_load(term.args[1], 2)
        return stage.fold is Fold.SUM and (weighted or block.is_load(term, 1))

    def start(self) -> Sequence[Value]:
        return [hvx.zero_pair(self.function)] * hvx.vectors_for(self.count, 2)

    def add(self, block: Block, masked: bool = False) -> None:
        source, *weights = (node.view for node in loads_in([self.stage.term]))
        factors = block.load(weights[0]) if weights else [self.function.constant(hvx.VECTOR, 0x0001_0001)] * 2
        for total, x, factor in zip(self.state, hvx.widen(block.load(source), source.dtype, self.count, 2), factors):
            total.set(hvx.call("vmpyhv.acc", total.get(), x, factor, result=hvx.PAIR))

    def words(self) -> list[Value]:
        ordered = [hvx.call("vshuffvdd", *hvx.halves(pair)[::-1], -4, result=hvx.PAIR) for pair in super().words()]
        return [half for pair in ordered for half in hvx.halves(pair)][: hvx.vectors_for(self.count)]


def start_fold(frame: Frame, stage: Stage, block: Block, sums: type[WordFold]) -> WordFold:
    """The quickest accumulator for a stage. `sums` is the class to try first."""
    kind = next(kind for kind in (sums, ByteExtremes, WordFold) if kind.takes(stage, block))
    return kind(frame, stage, block.count)
