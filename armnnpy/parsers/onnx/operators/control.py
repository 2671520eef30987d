"""Operators that run other graphs."""

import functools
from collections.abc import Sequence
from operator import itemgetter

from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.control_flow import branch, collect
from armnnpy.parsers.onnx.loop_analysis import LoopAnalysis, is_true
from armnnpy.parsers.onnx.node import Node, operator, supported


@operator("If")
def _if(node: Node) -> list[Value]:
    return branch(node.x, node["then_branch"], node["else_branch"])


@operator("Loop")
def _loop(node: Node) -> list[Value]:
    limit, condition = node.optional(0), node.optional(1)
    carried = [node.input(position) for position in range(2, len(node.inputs))]
    first = node.builder.constant(True) if condition is None else fn.reshape(condition, ())
    count = None if limit is None else fn.reshape(limit, ())
    if count is not None and count.data is not None and count.data >= 2**31 - 1:  # how exporters say "no limit"
        count = None

    analysis = LoopAnalysis(node["body"], first, carried)
    changing = [at for at, is_unchanged in enumerate(analysis.is_unchanged) if not is_unchanged]

    def with_unchanged(values: Sequence[Value]) -> list[Value]:
        given = dict(zip(changing, values))
        return [given.get(at, value) for at, value in enumerate(carried)]

    def step(index: Value, state: list[Value]) -> tuple[list[Value], list[Value]]:
        verdict, *results = node["body"](index, state[0], *with_unchanged(state[1:]))
        return [fn.reshape(verdict, ()), *(results[at] for at in changing)], results[len(carried) :]

    bounds = [] if condition is None else analysis.bounds()
    if bounds is not None and (limits := bounds if count is None else [*bounds, count]):
        least = functools.reduce(fn.minimum, limits)
        count = least if is_true(first) else fn.where(first, least, 0)
        goes_on = None
    else:
        goes_on = None if condition is None else itemgetter(0)
    state, stacks = collect(step, [first, *(carried[at] for at in changing)], count, goes_on)
    return [*with_unchanged(state[1:]), *stacks]


@operator("Scan")
def _scan(node: Node) -> list[Value]:
    is_batched = node.opset < 9
    supported(not is_batched or node.optional(0) is None, "with sequence_lens")
    operands = [node.input(position) for position in range(is_batched, len(node.inputs))]
    if not is_batched:
        return _scan_once(node, operands)

    def one_batch(index: Value, _: list[Value]) -> tuple[list[Value], list[Value]]:
        return [], _scan_once(node, [fn.take(operand, index) for operand in operands])

    return collect(one_batch, [], fn.size_of(operands[0], 0))[1]


def _scan_once(node: Node, operands: Sequence[Value]) -> list[Value]:
    split = len(operands) - node["num_scan_inputs"]
    state, sequences = operands[:split], operands[split:]
    axes = node.get("scan_input_axes", [0] * len(sequences))
    backwards = node.get("scan_input_directions") or node.get("directions", [0] * len(sequences))
    sequences = [fn.reverse(x, axis) if flag else x for x, axis, flag in zip(sequences, axes, backwards, strict=True)]

    def step(index: Value, current: list[Value]) -> tuple[list[Value], list[Value]]:
        results = node["body"](*current, *(fn.take(x, index, axis) for x, axis in zip(sequences, axes)))
        return results[:split], results[split:]

    # A sum has an item's shape even where the sequence is empty.
    samples = node["body"](*state, *(fn.reduce("sum", x, axis) for x, axis in zip(sequences, axes)))[split:]
    state, stacks = collect(step, state, fn.size_of(sequences[0], axes[0]), samples=samples)
    places, reversals = (node.get(f"scan_output_{name}", [0] * len(stacks)) for name in ("axes", "directions"))
    return [*state, *(_placed(*each) for each in zip(stacks, places, reversals, strict=True))]


def _placed(stack: Value, axis: int, is_reversed: int) -> Value:
    stack = fn.reverse(stack, 0) if is_reversed else stack
    if axis == 0:
        return stack
    order = list(range(1, stack.rank))
    order.insert(range(stack.rank)[axis], 0)
    return fn.transpose(stack, order)
