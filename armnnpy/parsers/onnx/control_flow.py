"""Branches and loops whose bodies are Python functions on values."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from armnnpy.errors import ParseError
from armnnpy.layers import IfDescriptor, WhileDescriptor
from armnnpy.layers.control import SetItemDescriptor
from armnnpy.network import Tensor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Builder, Frame, Value
from armnnpy.tensor import UNKNOWN, TensorInfo

Round: TypeAlias = Callable[[Value, list[Value]], tuple[Sequence[Value], Sequence[Value]]]
"""From a round's number and the state, to the next state and the items to collect."""


def branch(condition: Value, *ways: Callable[[], list[Value]]) -> list[Value]:
    """The results of the first way if the condition holds, and otherwise of the second."""
    if condition.data is not None:
        return ways[0 if condition.data.item() else 1]()
    builder, frames, results = condition.builder, [], []
    for way, name in zip(ways, ("then", "else")):
        with builder.subnetwork(f"{builder.name}/{name}") as frame:
            results.append(way())
            frame.network.outputs = [builder.reach(value) for value in results[-1]]
        frames.append(frame)
    descriptor = IfDescriptor(frames[0].network, frames[1].network)
    return _call(builder, descriptor, [condition, *_share_captures(frames)], *results)


def repeat(
    state: Sequence[Value], goes_on: Callable[[list[Value]], Value], step: Callable[[list[Value]], list[Value]]
) -> list[Value]:
    """Replaces the state with `step(state)` for as long as `goes_on(state)`."""
    builder = state[0].builder
    with builder.subnetwork(f"{builder.name}/condition") as condition:
        condition.network.outputs = [builder.reach(goes_on(inputs_like(builder, state)))]
    with builder.subnetwork(f"{builder.name}/body") as body:
        results = step(inputs_like(builder, state))
        body.network.outputs = [builder.reach(value) for value in results]
    captured = _share_captures([condition, body])
    body.network.outputs += body.network.inputs[len(state) :]
    descriptor = WhileDescriptor(condition.network, body.network)
    return _call(builder, descriptor, [*state, *captured], [*state, *captured], [*results, *captured])[: len(state)]


def collect(
    step: Round,
    state: Sequence[Value],
    count: Value | None,
    goes_on: Callable[[list[Value]], Value] | None = None,
    samples: Sequence[Value] | None = None,
) -> tuple[list[Value], list[Value]]:
    """Runs at most `count` rounds, while `goes_on(state)`. It gives the last state, and each item stacked over them.

    `samples` have the items' shapes. By default they are those of a first round, of which only the shapes are used.
    """
    zero = (state[0] if count is None else count).builder.constant(0, "int64")
    samples = step(zero, list(state))[1] if samples is None else samples
    # Stacks that are made whole beforehand keep every shape fixed, so that accelerated backends can take the loop.
    rows = zero if count is None or goes_on else fn.maximum(count, 0)
    stacks = [fn.full(fn.shape_from(zero, rows, fn.shape_of(item)), item.like(0)) for item in samples]
    split = 1 + len(state)

    def test(values: list[Value]) -> Value:
        in_range = zero.builder.constant(True) if count is None else values[0] < count
        return fn.logical("and", in_range, goes_on(values[1:split])) if goes_on else in_range

    def one_round(values: list[Value]) -> list[Value]:
        index = values[0]
        following, items = step(index, values[1:split])
        pairs = [(stack, fn.unsqueeze(item, 0)) for stack, item in zip(values[split:], items, strict=True)]
        if rows is zero:
            return [index + 1, *following, *map(fn.concat, pairs)]
        return [index + 1, *following, *(stack.apply(SetItemDescriptor(), index, item) for stack, item in pairs)]

    results = repeat([zero, *state, *stacks], test, one_round)
    return results[1:split], results[split:]


def inputs_like(builder: Builder, values: Sequence[Value]) -> list[Value]:
    shapes = [None if value.dims is None else (UNKNOWN,) * value.rank for value in values]
    return [builder.input(value.dtype, shape, value.tensor.name) for value, shape in zip(values, shapes)]


def _share_captures(frames: Sequence[Frame]) -> list[Value]:
    """Gives each network a last input for every outer value that any of them reads."""
    captured = list(dict.fromkeys(value for frame in frames for value in frame.captured))
    for frame in frames:
        frame.network.inputs += [frame.captured.get(x) or Tensor(x.tensor.info, x.tensor.name) for x in captured]
    return captured


def _call(
    builder: Builder, descriptor: IfDescriptor | WhileDescriptor, operands: Sequence[Value], *ways: Sequence[Value]
) -> list[Value]:
    """Adds a layer whose outputs are those of one of the ways."""
    if len({tuple(value.dtype for value in way) for way in ways}) > 1:
        raise ParseError("the number or the types of its values differ from one way through it to another")
    outputs = builder.add_many(descriptor, operands, [TensorInfo((), value.dtype) for value in ways[0]])
    for output, *alternatives in zip(outputs, *ways):
        if len({value.known_rank for value in alternatives}) == 1 and alternatives[0].dims is not None:
            output.dims = (UNKNOWN,) * alternatives[0].rank
            output.tensor.info = output.tensor.info.with_shape(output.dims)
    return outputs
