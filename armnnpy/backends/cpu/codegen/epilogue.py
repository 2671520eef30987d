"""What a sliding routine does with a tile of accumulators."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.backends.cpu.codegen.emit_expr import Cursor, emit_constant, emit_root, look_up, padded_lanes, store
from armnnpy.backends.cpu.codegen.formula import Access, Formula, formula_of
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.expr import Const, Expr, Op, Type, constant_operand
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import I8, Pointer, Value
from armnnpy.compiler.passes.tables import is_lookup

_PACKED = 4
"""Registers of 32-bit lanes in one register of bytes."""

Bounds: TypeAlias = tuple[tuple[Op, Const], ...]
"""MAX and MIN, each with its operand. One that narrowing does anyway is left out."""


class Pixel(NamedTuple):
    origins: Sequence[Pointer]
    """Where each of the epilogue's accesses has the first channel."""
    registers: Sequence[Value]


class _Piece(NamedTuple):
    """One register of a tile."""

    pixel: int
    start: int
    channels: int


@dataclass(frozen=True)
class Epilogue:
    """Its pointer arguments are the output and then the operands."""

    output: Access
    formula: Formula
    bounds: Bounds | None
    """The clamp of an 8-bit result, where it is cheaper after narrowing and so is not in the formula."""
    has_table: bool = False
    """Whether the formula gives an index into the last operand, a table that is read after narrowing too."""

    @property
    def accesses(self) -> tuple[Access, ...]:
        return self.output, *self.formula.operands

    def emit(self, code: RoutineBuilder, pixels: Sequence[Pixel], channels: int, step: int | None = None) -> None:
        """Finishes these pixels' first channels. `step` is the output's from pixel to pixel, if it is known."""
        lanes = pixels[0].registers[0].type.lanes
        starts, width = range(0, channels, lanes), max(lanes, _PACKED)
        pieces = [_Piece(pixel, at, min(lanes, channels - at)) for pixel in range(len(pixels)) for at in starts]
        # With registers to spare, all pixels share each load of a channel's constants.
        together = len(pieces) if code.target.registers > 16 else _PACKED
        for first in range(0, len(pieces), together):
            group = pieces[first : first + together]
            by_channel = sorted(group, key=lambda piece: piece.start)
            values = {piece: self._evaluate(code, pixels[piece.pixel], piece) for piece in by_channel}
            if self.bounds is None:
                for piece in group:
                    store(self._target(pixels[piece.pixel], piece), values[piece], piece.channels)
                continue
            for at in range(0, len(group), _PACKED):
                four = group[at : at + _PACKED]
                dtype = "uint8" if self.has_table else self.output.dtype
                packed = code.target.architecture.saturate_to_bytes([values[piece] for piece in four], width, dtype)
                for op, bound in self.bounds:
                    sign = "u" if dtype == "uint8" else "s"
                    packed = packed.intrinsic(f"{sign}{op}", emit_constant(code, bound).convert(I8))
                packed = look_up(pixels[0].origins[-1], packed) if self.has_table else packed
                for index, piece in _joined(four, width, step):
                    self._target(pixels[piece.pixel], piece).pointer.store(packed.slice(index * width, piece.channels))

    def _evaluate(self, code: RoutineBuilder, pixel: Pixel, piece: _Piece) -> Value:
        _, start, count = piece
        total = pixel.registers[start // pixel.registers[0].type.lanes]
        if count < total.type.lanes:
            total = total.shuffle(min(lane, count - 1) for lane in range(padded_lanes(count)))
        cursors = [
            Cursor(origin + start * access.strides[3], access.dtype, access.strides[3])
            for origin, access in zip(pixel.origins[1:], self.formula.operands)
        ]
        return emit_root(code, self.formula, cursors, count, [total]).splat(total.type.lanes)

    def _target(self, pixel: Pixel, piece: _Piece) -> Cursor:
        stride = self.output.strides[3] or 1
        return Cursor(pixel.origins[0] + piece.start * stride, self.output.dtype, stride)


def bind_epilogue(output: View, expression: Expr, target: Target) -> tuple[Epilogue, list[View]]:
    """The epilogue, and its operands' views. Calls cover one image, so the batch stride is left out."""
    bounds, tables = None, list[View]()
    if target.architecture.packs_bytes and output.dtype.name in ("int8", "uint8") and output.strides[3] == 1:
        if target.table_lookup is not None:
            expression, tables = _without_table(expression, output)
        expression, bounds = _without_clamp(expression, np.iinfo("uint8" if tables else output.dtype))
    formula, views = formula_of([expression], output.shape)
    accesses = Access.of(output), *formula.operands, *map(Access.of, tables)
    result, *operands = (access._replace(strides=(0, *access.strides[1:])) for access in accesses)
    return Epilogue(result, replace(formula, operands=tuple(operands)), bounds, bool(tables)), views + tables


def _without_table(expression: Expr, output: View) -> tuple[Expr, list[View]]:
    """The index and the table, if a look-up comes last but for adding a constant."""
    shift = constant_operand(expression, Op.ADD)
    node = expression if shift is None else expression.args[0]
    if not is_lookup(node) or node.view.tensor.data is None:
        return expression, []
    table = (node.view.tensor.data.astype(np.int32) + (shift or 0)).astype(output.dtype)
    return node.args[0], [replace(node.view, tensor=View.constant(table).tensor)]


def _without_clamp(expression: Expr, limits: np.iinfo) -> tuple[Expr, Bounds]:
    bounds: Bounds = ()
    for op, limit in ((Op.MIN, limits.max), (Op.MAX, limits.min)):
        if (bound := constant_operand(expression, op)) is not None:
            expression, bound = expression.args[0], min(max(bound, int(limits.min)), int(limits.max))
            if bound != limit:
                bounds = (op, Const(Op.CONST, Type.INT, value=bound)), *bounds
    return expression, bounds


def _joined(pieces: Sequence[_Piece], lanes: int, step: int | None) -> list[tuple[int, _Piece]]:
    """Pieces that follow each other in memory as one, each with the index of its first register."""
    joined = [(0, pieces[0])]
    for index, (before, piece) in enumerate(itertools.pairwise(pieces), 1):
        touches = before.channels == lanes and (piece.pixel == before.pixel or before.start + lanes == step)
        if touches:
            first, whole = joined[-1]
            joined[-1] = first, whole._replace(channels=whole.channels + piece.channels)
        else:
            joined.append((index, piece))
    return joined
