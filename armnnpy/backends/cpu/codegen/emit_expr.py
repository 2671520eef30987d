"""Emits a formula for a vector of neighbouring elements."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from armnnpy.backends.cpu.codegen import bfloat16
from armnnpy.backends.cpu.codegen.calls import RoutineBuilder, target_of
from armnnpy.backends.cpu.codegen.float_rescale import RescaleOp
from armnnpy.backends.cpu.codegen.formula import Formula, OperandLoad
from armnnpy.backends.cpu.codegen.functions import FUNCTIONS, from_half, to_half
from armnnpy.backends.cpu.codegen.quantize import QuantizeOp, emit_nearest_step, emit_quotient
from armnnpy.backends.cpu.codegen.requantize import CpuOp
from armnnpy.backends.cpu.codegen.templates import TableEntry
from armnnpy.compiler.ir.expr import Accumulator, Checked, Const, Expr, Op
from armnnpy.compiler.llvm import BOOL, F64, I8, I16, I32, IrType, Pointer, Value, concatenate, operations

NEAR = 4
"""Elements up to this far apart are read as whole vectors and then picked out."""


class Cursor(NamedTuple):
    """Where the first lane of an operand is, and how many elements lie between lanes."""

    pointer: Pointer
    dtype: str
    stride: int = 1
    wrap: tuple[int, int] | None = None
    """For lanes that run through several rows: the length of each, and the elements from one to the next."""

    def positions(self, count: int) -> list[int]:
        columns, row_stride = self.wrap or (count, 0)
        return [lane // columns * row_stride + lane % columns * self.stride for lane in range(count)]


def _divide(a: Value, b: Value) -> Value:
    if a.type.element != I32 or not a.type.lanes:
        return a / b
    # No processor here divides vectors of integers, but a float64 quotient of two truncates exactly.
    return (a.convert(F64) / b.convert(F64)).convert(I32)


def _high_product(a: Value, b: Value, next_b: Value | None = None) -> Value:
    if a.type.lanes < 4:
        return operations.high_product(a, b)
    if next_b is None:
        next_b = b.shuffle(lane | 1 for lane in range(b.type.lanes))
    target = target_of(a)
    return target.architecture.high_product(a, b, next_b, target.lanes)


def _high_word(a: Value, b: Value, next_b: Value) -> Value:
    target = target_of(a)
    return target.architecture.high_word(a, b, next_b, target.lanes)


def _floor_of_line(*operands: Value) -> Value:
    target, lanes = target_of(operands[0]), operands[0].type.lanes
    assert target.floor_of_line is not None
    whole = [each.splat(1).resize(max(lanes, target.lanes)) for each in operands]
    starts = range(0, max(lanes, 1), target.lanes)
    steps = concatenate([target.floor_of_line(*(each.slice(at, target.lanes) for each in whole)) for at in starts])
    return steps.resize(lanes) if lanes else steps.lane(0)


def _float64_rescale(a: Value, scale_bits: Value) -> Value:
    product = a.convert(F64) * scale_bits.reinterpret(F64)
    # With the float just below a half, the sum never rounds up to the next integer unless the product is a tie.
    nudge = product.like(math.nextafter(0.5, 0)).intrinsic("copysign", product)
    return (product + nudge).convert(I32)


_OPERATIONS: dict[str, Callable[..., Value]] = {
    **operations.OPERATIONS,
    Op.DIV: _divide,
    Op.HIGH_PRODUCT: _high_product,
    CpuOp.HIGH_WORD: _high_word,
    CpuOp.PAIRED_HIGH_PRODUCT: _high_product,
    CpuOp.FLOAT64_RESCALE: _float64_rescale,
    CpuOp.BFLOAT16_BITS: lambda x: bfloat16.round_lanes(x).convert(I32),
    RescaleOp.FLOOR_OF_LINE: _floor_of_line,
    QuantizeOp.QUOTIENT: emit_quotient,
    QuantizeOp.NEAREST_STEP: emit_nearest_step,
    **FUNCTIONS,
}

SUPPORTED_OPS = {*_OPERATIONS, Op.CONST, Op.LOAD, Op.ACCUMULATOR, Op.CAST, Op.CHECKED, Op.RESCALE, Op.RESCALE_EXACT}


def is_within(stride: object, most: int) -> bool:
    """Whether a stride is known to be no longer than this. One that depends on a run-time size is not."""
    return isinstance(stride, int) and abs(stride) <= most


def padded_lanes(count: int) -> int:
    """LLVM handles only these lengths well. Spare lanes repeat a real one, so they cannot trap or fail a check."""
    return 1 << (count - 1).bit_length()


def emit_root(
    code: RoutineBuilder,
    formula: Formula,
    cursors: Sequence[Cursor],
    count: int,
    accumulators: Sequence[Value] = (),
    root: int = -1,
    known: dict[Expr, Value] | None = None,
) -> Value:
    """One root for `count` lanes. The result, like an accumulator, is a scalar or has `padded_lanes(count)`.

    `known` holds the values of nodes that are already emitted, and receives the new ones.
    """
    values = {} if known is None else known
    emit_nodes(code, formula, formula.needed(formula.roots[root], values), cursors, count, accumulators, values)
    return values[formula.roots[root]]


def emit_nodes(
    code: RoutineBuilder,
    formula: Formula,
    ordered: Iterable[Expr],
    cursors: Sequence[Cursor],
    count: int,
    accumulators: Sequence[Value],
    values: dict[Expr, Value],
) -> None:
    """Adds these nodes to `values`, which must come to hold the arguments of each before it."""
    for node in ordered:
        args = [values[arg] for arg in node.args]
        match node:
            case Const() | TableEntry():
                values[node] = emit_constant(code, node)
            case Accumulator():
                values[node] = accumulators[node.number]
            case OperandLoad(is_lookup=True):
                values[node] = _looked_up(code, cursors[node.operand], count, *args)
            case OperandLoad():
                values[node] = load(cursors[node.operand], count, *args)
            case Checked():
                values[node] = _checked(code, args[0], node.limit, cursors[formula.fault].pointer)
            case _:
                values[node] = _computed(node, args)


def emit_constant(code: RoutineBuilder, node: Const | TableEntry) -> Value:
    if isinstance(node, TableEntry):
        return node.emit(code)
    return code.constant(operations.REGISTER_TYPES[node.type], node.value)


def load(cursor: Cursor, count: int, offset: Value | None = None) -> Value:
    """`count` elements, widened to their register type."""
    pointer, positions = cursor.pointer, cursor.positions(count)
    if offset is None:
        raw = _read(cursor, count)
    elif offset.type.lanes:
        raw = _gathered([pointer + position + offset.lane(lane) for lane, position in enumerate(positions)])
    else:
        raw = _read(cursor._replace(pointer=pointer + offset), count)
    return widened(raw, cursor.dtype)


def store(cursor: Cursor, value: Value, count: int) -> None:
    raw = narrowed(value, cursor.dtype).splat(padded_lanes(count))
    if cursor.stride == 1:
        cursor.pointer.store(raw.slice(0, count))
        return
    for lane in range(count):
        cursor.pointer[lane * cursor.stride] = raw.lane(lane)


def look_up(table: Pointer, indices: Value) -> Value:
    """The byte of a table of 256 for each lane of a vector, on a target that has a `table_lookup`."""
    target, lanes = target_of(indices), indices.type.lanes
    method = target.table_lookup
    assert method is not None
    width = min(max(lanes, method.narrowest), 4 * target.lanes)
    padded = indices.convert(I8).resize(max(lanes, width))
    return concatenate([method.emit(table, padded.slice(at, width)) for at in range(0, lanes, width)]).resize(lanes)


def widened(raw: Value, dtype: str) -> Value:
    if dtype == "bool":
        return raw.compare("ne", 0)
    if dtype == "float16":
        return from_half(raw)
    return raw if raw.type.bits >= 32 else raw.convert(I32, signed=dtype != "uint8")


def narrowed(value: Value, dtype: str) -> Value:
    if dtype == "bool":
        return value.convert(I8, signed=False)
    if dtype == "float16":
        return to_half(value)
    return value if dtype == "float32" else value.convert(IrType("i", int(dtype.lstrip("uint"))))


def _read(cursor: Cursor, count: int) -> Value:
    """It touches nothing before the lowest element or after the highest."""
    pointer, positions, lanes = cursor.pointer, cursor.positions(count), padded_lanes(count)
    if not all(isinstance(position, int) for position in positions):  # a stride is known only during the run
        return _gathered([pointer + position for position in positions])
    first, span = min(positions), max(positions) - min(positions) + 1
    if span == 1 and (count > 1 or cursor.stride == 0):
        return pointer.load()
    if positions == [0, 1, 2] and pointer.element == I8:
        return _three_bytes(pointer)
    # For AVX-512, LLVM 22 can turn the tail of a load such as <11 x i64> into a broadcast of one element.
    if positions == list(range(count)) and pointer.element.bits < 64:
        pieces, picks = [pointer.load(count)], positions
    elif span <= NEAR * count:
        width = min(lanes, 1 << span.bit_length() - 1)
        starts = [min(start, span - width) for start in range(0, span, width)]
        pieces = [(pointer + first + start).load(width) for start in starts]
        located = [((position - first) // width, position - first) for position in positions]
        picks = [piece * width + at - starts[piece] for piece, at in located]
    elif cursor.wrap:
        (columns, stride), rows = cursor.wrap, count // cursor.wrap[0]
        lines = [Cursor(pointer + column * cursor.stride, cursor.dtype, stride) for column in range(columns)]
        pieces = [_read(line, rows).splat(rows) for line in lines]
        picks = [lane % columns * rows + lane // columns for lane in range(count)]
    else:
        return _gathered([pointer + position for position in positions])
    joined, picks = concatenate(pieces), picks + picks[-1:] * (lanes - count)
    return joined if picks == list(range(joined.type.lanes)) else joined.shuffle(picks)


def _three_bytes(pointer: Pointer) -> Value:
    """An RGB pixel, with its last byte twice. LLVM would move each byte into the vector on its own."""
    pair, last = (each.load().convert(I32, signed=False) for each in (pointer.cast(I16), pointer + 2))
    return (pair | last * 0x01010000).reinterpret(I8)


def _looked_up(code: RoutineBuilder, table: Cursor, count: int, index: Value) -> Value:
    if index.type.lanes < 4 or code.target.table_lookup is None:
        return load(table, count, index)
    return widened(look_up(table.pointer, index), table.dtype)


def _gathered(places: Sequence[Pointer]) -> Value:
    vector = places[0].load().splat(padded_lanes(len(places)))
    for lane, place in enumerate(places[1:], 1):
        vector = vector.with_lane(lane, place.load())
    return vector


def _checked(code: RoutineBuilder, index: Value, limit: int, fault: Pointer) -> Value:
    outside = index.compare("uge", limit)
    lanes = outside.type.lanes
    with code.when(outside.bitcast(IrType("i", lanes)).compare("ne", 0) if lanes else outside):
        fault.store(1)
    return outside.select(index.like(0), index)


def _computed(node: Expr, args: list[Value]) -> Value:
    if node.op is Op.CAST:
        return operations.cast(args[0], node.type)
    lanes = max(arg.type.lanes for arg in args)
    operation: Any = _OPERATIONS[node.op]
    if node.op == Op.DIV and args[1].is_constant:
        return args[0] / args[1]  # LLVM turns it into a multiplication where it can
    if args[0].type.element == BOOL and node.op in (Op.MIN, Op.MAX, Op.LESS, Op.LESS_EQUAL):
        result = operation(*(arg.convert(I8, signed=False).splat(lanes) for arg in args))
        return result.convert(BOOL)
    return operation(*(arg.splat(lanes) for arg in args))
