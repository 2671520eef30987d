"""Recurrent operators. A plain LSTM is one layer, and the others are loops over their cells."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from armnnpy.errors import ParseError
from armnnpy.layers import FullyConnectedDescriptor, ReverseSequenceDescriptor, UnidirectionalSequenceLstmDescriptor
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.control_flow import collect
from armnnpy.parsers.onnx.node import Node, operator, supported
from armnnpy.tensor import TensorInfo

_PLAIN_ACTIVATIONS = ("sigmoid", "tanh", "relu")


class _Cell(NamedTuple):
    """One direction's parameters. The gates lie one after another along the first axis of each."""

    node: Node
    units: Value
    weights: Value
    recurrent: Value
    bias: Value
    recurrent_bias: Value
    peepholes: Value | None
    activations: list[str]

    def gate(self, x: Value, index: int, axis: int = -1, count: int = 1) -> Value:
        return fn.cut(x, self.units * index, self.units * (index + count), axis)

    def activate(self, position: int, x: Value) -> Value:
        if clip := self.node.get("clip"):
            x = fn.activation("bounded_relu", x, clip, -clip)
        return fn.activation(self.activations[position], x)


_Step: TypeAlias = Callable[[_Cell, Value, list[Value]], list[Value]]
"""From the input's share of the gates and the state, to the next state. The hidden value comes first."""


def _dense(x: Value, weights: Value, bias: Value) -> Value:
    return x.apply(FullyConnectedDescriptor(keep_dims=True), weights, bias)


def _rnn_step(cell: _Cell, sums: Value, state: list[Value]) -> list[Value]:
    return [cell.activate(0, sums + _dense(state[0], cell.recurrent, cell.recurrent_bias))]


def _gru_step(cell: _Cell, sums: Value, state: list[Value]) -> list[Value]:
    def recurrent(x: Value, index: int, count: int = 1) -> Value:
        return _dense(x, *(cell.gate(each, index, 0, count) for each in (cell.recurrent, cell.recurrent_bias)))

    (hidden,) = state
    gates = cell.activate(0, cell.gate(sums, 0, count=2) + recurrent(hidden, 0, 2))
    update, reset = cell.gate(gates, 0), cell.gate(gates, 1)
    memory = reset * recurrent(hidden, 2) if cell.node["linear_before_reset"] else recurrent(reset * hidden, 2)
    return [(1 - update) * cell.activate(1, cell.gate(sums, 2) + memory) + update * hidden]


def _lstm_step(cell: _Cell, sums: Value, state: list[Value]) -> list[Value]:
    def gate(index: int, memory: Value) -> Value:
        total = cell.gate(sums, index)
        return cell.activate(0, total if cell.peepholes is None else total + cell.gate(cell.peepholes, index) * memory)

    hidden, memory = state
    sums = sums + _dense(hidden, cell.recurrent, cell.recurrent_bias)
    admitted = gate(0, memory)
    kept = 1 - admitted if cell.node["input_forget"] else gate(2, memory)
    memory = kept * memory + admitted * cell.activate(1, cell.gate(sums, 3))
    return [gate(1, memory) * fn.activation(cell.activations[2], memory), memory]


def _recurrent(step: _Step, activations: list[str], states: list[str], node: Node) -> list[Value]:
    def time_major(value: Value) -> Value:
        return fn.transpose(value, (1, 0, 2)) if node.get("layout") else value

    x, direction = time_major(node.x), node.choice("direction", "forward", "reverse", "bidirectional")
    reversals = [False, True] if direction == "bidirectional" else [direction == "reverse"]
    results = []
    for index, (cell, is_reversed) in enumerate(zip(_cells(node, len(reversals), activations), reversals)):
        zeros = fn.full(fn.shape_from(x, fn.size_of(x, 1), cell.units), x.like(0))
        state = [fn.take(time_major(node[name]), index) if node.get(name) else zeros for name in states]
        is_plain = cell.activations == activations and not any(map(node.get, ("clip", "input_forget", "sequence_lens")))
        if step is _lstm_step and is_plain and cell.weights.is_sized:
            results.append(_lstm_layer(cell, x, state, is_reversed))
        else:
            results.append(_loop(step, cell, x, state, is_reversed))
    sequences, *last_states = zip(*results)
    stacked = fn.stack(sequences, 1)
    outputs = fn.transpose(stacked, (2, 0, 1, 3)) if node.get("layout") else stacked
    return [outputs, *(time_major(fn.stack(each)) for each in last_states)]


operator("RNN")(functools.partial(_recurrent, _rnn_step, ["tanh"], ["initial_h"]))
operator("GRU")(functools.partial(_recurrent, _gru_step, ["sigmoid", "tanh"], ["initial_h"]))
operator("LSTM")(functools.partial(_recurrent, _lstm_step, ["sigmoid", "tanh", "tanh"], ["initial_h", "initial_c"]))


def _cells(node: Node, directions: int, usual: list[str]) -> Iterator[_Cell]:
    names = [name.lower() for name in node.get("activations", usual * directions)]
    supported(set(names) <= set(_PLAIN_ACTIVATIONS), f"with activations other than {', '.join(_PLAIN_ACTIVATIONS)}")
    if len(names) < len(usual) * directions:
        raise ParseError("it has too few activations")
    for index in range(directions):
        weights, recurrent, biases, peepholes = (node.get(name) and fn.take(node[name], index) for name in "WRBP")
        rows = fn.size_of(weights, 0)
        biases = biases or fn.full(fn.shape_from(rows, rows * 2), weights.like(0))
        halves = fn.cut(biases, 0, rows), fn.cut(biases, rows)
        activations = names[index * len(usual) :][: len(usual)]
        yield _Cell(node, fn.size_of(recurrent, 1), weights, recurrent, *halves, peepholes, activations)


def _lstm_layer(cell: _Cell, x: Value, state: list[Value], is_reversed: bool) -> list[Value]:
    def gates(parameter: Value, order: tuple[int, ...] = (0, 2, 3, 1)) -> list[Value | None]:
        """From ONNX's order, which is input, output, forget and cell, to the layer's."""
        return [cell.gate(parameter, index, 0) for index in order]

    peepholes = [None] * 3 if cell.peepholes is None else gates(cell.peepholes, (0, 2, 1))
    parameters = [*gates(cell.weights), *gates(cell.recurrent), *peepholes, *gates(cell.bias + cell.recurrent_bias)]
    descriptor = UnidirectionalSequenceLstmDescriptor(time_major=True, reverse=is_reversed)
    outputs = x.builder.add_many(descriptor, [x, *state, *parameters], [TensorInfo((), x.dtype)] * 3)
    for output, like in zip(outputs[1:], state):
        output.dims, output.is_sized = like.dims, False
    return outputs


def _loop(step: _Step, cell: _Cell, x: Value, state: list[Value], is_reversed: bool) -> list[Value]:
    lengths = cell.node.get("sequence_lens")

    def in_order(sequence: Value) -> Value:
        if not is_reversed:
            return sequence
        return fn.reverse(sequence, 0) if lengths is None else sequence.apply(ReverseSequenceDescriptor(0, 1), lengths)

    def one_round(time: Value, current: list[Value]) -> tuple[list[Value], list[Value]]:
        following = step(cell, fn.take(sums, time), current)
        if lengths is None:
            return following, following[:1]
        is_active = fn.unsqueeze(time < lengths.cast("int64"), 1)
        return [fn.where(is_active, *pair) for pair in zip(following, current)], [fn.where(is_active, following[0], 0)]

    sums = _dense(in_order(x), cell.weights, cell.bias)
    state, (sequence,) = collect(one_round, state, fn.size_of(x, 0), samples=state[:1])
    return [in_order(sequence), *state]
