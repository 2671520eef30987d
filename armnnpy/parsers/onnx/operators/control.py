"""Operators that run other graphs."""

from collections.abc import Sequence

from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.control_flow import branch, collect, inputs_like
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

    def step(index: Value, state: list[Value]) -> tuple[list[Value], list[Value]]:
        verdict, *results = node["body"](index, *state)
        return [fn.reshape(verdict, ()), *results[: len(carried)]], results[len(carried) :]

    is_counted = condition is None or (_is_true(first) and _never_stops(node, [first, *carried]))
    goes_on = None if is_counted else lambda state: state[0]
    state, stacks = collect(step, [first, *carried], count, goes_on)
    return [*state[1:], *stacks]


def _is_true(value: Value) -> bool:
    return value.data is not None and bool(value.data.all())


def _never_stops(node: Node, state: Sequence[Value]) -> bool:
    """Whether the body leaves a true condition true. It is read into a network that is then dropped."""
    with node.builder.subnetwork("trial"):
        index, condition, *carried = inputs_like(node.builder, [node.builder.constant(0, "int64"), *state])
        verdict = node["body"](index, condition, *carried)[0]
    return verdict is condition or _is_true(verdict)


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
