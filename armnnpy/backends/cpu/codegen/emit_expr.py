"""Emits a formula for a vector of neighbouring elements."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from armnnpy.backends.cpu.codegen.calls import Code
from armnnpy.backends.cpu.codegen.formula import LOOKUP, Formula, Node
from armnnpy.backends.cpu.codegen.functions import FUNCTIONS, from_half, to_half
from armnnpy.backends.cpu.codegen.lookup import look_up
from armnnpy.backends.cpu.codegen.products import high_product, high_word
from armnnpy.backends.cpu.passes.requantize import CpuOp
from armnnpy.backends.cpu.targets import Shuffle
from armnnpy.compiler.ir.expr import Op, Type
from armnnpy.compiler.llvm import BOOL, F32, F64, I8, I32, I64, IrType, Pointer, Value, concatenate

REGISTER_TYPES: Mapping[str, IrType] = {Type.FLOAT: F32, Type.INT: I32, Type.LONG: I64, Type.BOOL: BOOL}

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


def _bit_length(x: Value) -> Value:
    zero_is_poison = x.function.constant(BOOL, 0)
    return x.type.bits - x.function.call(f"llvm.ctlz.{x.type.mangled}", x.type, x, zero_is_poison)


def _divide(a: Value, b: Value) -> Value:
    if a.type.element != I32 or not a.type.lanes:
        return a / b
    # No processor here divides vectors of integers, but a float64 quotient of two truncates exactly.
    return (a.convert(F64) / b.convert(F64)).convert(I32)


_OPERATIONS: dict[str, Callable[..., Value]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: _divide,
    Op.MIN: Value.min,
    Op.MAX: Value.max,
    Op.NEG: operator.neg,
    Op.ABS: abs,
    Op.LESS: operator.lt,
    Op.LESS_EQUAL: operator.le,
    Op.EQUAL: Value.equals,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.SHIFT_LEFT: operator.lshift,
    Op.SHIFT_RIGHT: operator.rshift,
    Op.BIT_LENGTH: _bit_length,
    Op.SELECT: Value.select,
    CpuOp.HIGH_WORD: high_word,
    CpuOp.HIGH_PRODUCT: high_product,
    **FUNCTIONS,
}

SUPPORTED_OPS = {*_OPERATIONS, Op.CONST, Op.LOAD, Op.ACCUMULATOR, Op.CAST, Op.CHECKED, Op.RESCALE, Op.RESCALE_EXACT}


def padded_lanes(count: int) -> int:
    """LLVM handles only these lengths well. Spare lanes repeat a real one, so they cannot trap or fail a check."""
    return 1 << (count - 1).bit_length()


def evaluate(
    code: Code,
    formula: Formula,
    cursors: Sequence[Cursor],
    count: int,
    accumulators: Sequence[Value] = (),
    root: int = -1,
    known: dict[int, Value] | None = None,
) -> Value:
    """One root for `count` lanes. The result, like an accumulator, is a scalar or has `padded_lanes(count)`.

    `known` holds the values of nodes that are already emitted, and receives the new ones.
    """
    values = {} if known is None else known
    emit_nodes(code, formula, needed_nodes(formula, formula.roots[root], values), cursors, count, accumulators, values)
    return values[formula.roots[root]]


def emit_nodes(
    code: Code,
    formula: Formula,
    positions: Iterable[int],
    cursors: Sequence[Cursor],
    count: int,
    accumulators: Sequence[Value],
    values: dict[int, Value],
) -> None:
    """Adds these nodes to `values`, which must come to hold the arguments of each before it."""
    for position in positions:
        node = formula.nodes[position]
        args = [values[arg] for arg in node.args]
        if node.op == Op.ACCUMULATOR:
            values[position] = accumulators[node.value]
        elif node.op == Op.LOAD:
            values[position] = load(cursors[node.value], count, *args)
        elif node.op == LOOKUP:
            values[position] = _looked_up(code, cursors[node.value], count, *args)
        elif node.op == Op.CHECKED:
            values[position] = _checked(code, args[0], node.value[0], cursors[node.value[1]].pointer)
        else:
            values[position] = _computed(code, node, args)


def needed_nodes(formula: Formula, position: int, known: Collection[int] = ()) -> list[int]:
    """The node and all that it is computed from, in order, down to those that are known."""
    needed = {position}
    for earlier in range(position, -1, -1):
        if earlier in needed and earlier not in known:
            needed.update(formula.nodes[earlier].args)
    return sorted(needed.difference(known))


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
    first, span = min(positions), max(positions) - min(positions) + 1
    if span == 1 and (count > 1 or cursor.stride == 0):
        return pointer.load()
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


def _looked_up(code: Code, table: Cursor, count: int, index: Value) -> Value:
    if index.type.lanes < 4 or code.target.shuffle is Shuffle.NONE:
        return load(table, count, index)
    return widened(look_up(table.pointer, index), table.dtype)


def _gathered(places: Sequence[Pointer]) -> Value:
    vector = places[0].load().splat(padded_lanes(len(places)))
    for lane, place in enumerate(places[1:], 1):
        vector = vector.with_lane(lane, place.load())
    return vector


def _checked(code: Code, index: Value, limit: int, fault: Pointer) -> Value:
    outside = index.compare("uge", limit)
    lanes = outside.type.lanes
    with code.when(outside.bitcast(IrType("i", lanes)).compare("ne", 0) if lanes else outside):
        fault.store(1)
    return outside.select(index.like(0), index)


def _computed(code: Code, node: Node, args: list[Value]) -> Value:
    kind = REGISTER_TYPES[node.type]
    if node.op == Op.CONST:
        return code.constant(kind, float.fromhex(node.value) if kind.is_float else node.value)
    if node.op == Op.CAST:
        (x,) = args
        if kind == BOOL:
            return ~x.equals(0)
        converted = x.convert(kind, signed=x.type.element != BOOL)
        # A float out of range gives poison, which must not spread through a lane that a SELECT then drops.
        return code.emit(converted.type, f"freeze {converted}") if x.type.is_float else converted
    lanes = max(arg.type.lanes for arg in args)
    operation: Any = _OPERATIONS[node.op]
    if node.op == Op.DIV and args[1].is_constant:
        return args[0] / args[1]  # LLVM turns it into a multiplication where it can
    if args[0].type.element == BOOL and node.op in (Op.MIN, Op.MAX, Op.LESS, Op.LESS_EQUAL):
        result = operation(*(arg.convert(I8, signed=False).splat(lanes) for arg in args))
        return result.convert(BOOL)
    return operation(*(arg.splat(lanes) for arg in args))
