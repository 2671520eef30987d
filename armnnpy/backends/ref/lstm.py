"""LSTMs in float, hybrid and integer arithmetic."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from armnnpy.backends.ref.numerics import centred
from armnnpy.backends.ref.recurrent import (
    Operand,
    activate,
    check_real,
    operands,
    over_time,
    real,
    times,
    whole_product,
)
from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.layers import BasicLstmDescriptor, CellActivation, LstmDescriptor
from armnnpy.layers.integer_lstm import IntegerLstm, check_integer_lstm, fallback_variance
from armnnpy.layers.recurrent import CELL, FORGET, INPUT, OUTPUT, LstmParameters
from armnnpy.layers.type_rules import check_per_tensor
from armnnpy.network import Layer
from armnnpy.quantization.fixed_point import divide_by_power, inverse_sqrt, rescale, rescale_by
from armnnpy.quantization.fixed_point16 import MIDDLE, ONE, product, saturate, sigmoid_table, tanh_table
from armnnpy.quantization.multipliers import split_multiplier
from armnnpy.tensor import Array


class _Arithmetic(ABC):
    """The parts of a step that depend on the element type."""

    def __init__(self, descriptor: LstmDescriptor, inputs: list[Any], parameters: LstmParameters[Operand]) -> None:
        self.descriptor, self.inputs, self.parameters = descriptor, inputs, parameters

    @abstractmethod
    def from_input(self, index: int, x: Array) -> Array:
        """What the input adds to a gate, for all times at once."""

    @abstractmethod
    def gate(self, index: int, given: Array, hidden: Array, cell: Array) -> Array: ...

    @abstractmethod
    def next_cell(self, cell: Array, gates: dict[int, Array]) -> Array: ...

    @abstractmethod
    def next_hidden(self, cell: Array, output_gate: Array) -> Array: ...


class _Float(_Arithmetic):
    def from_input(self, index: int, x: Array) -> Array:
        gate, asymmetric = self.parameters.gates[index], self.descriptor.asymmetric_inputs
        sums = times(x, gate.weights, asymmetric) + (0 if gate.norm else real(gate.bias))
        if gate.auxiliary:
            sums += times(real(self.parameters.auxiliary_input), gate.auxiliary, asymmetric)
        return sums

    def gate(self, index: int, given: Array, hidden: Array, cell: Array) -> Array:
        gate = self.parameters.gates[index]
        sums = given + times(hidden, gate.recurrent, self.descriptor.asymmetric_inputs)
        if gate.peephole:
            sums += real(gate.peephole) * cell
        if gate.norm:
            sums = (sums - sums.mean(1, keepdims=True)) / np.sqrt(sums.var(1, keepdims=True) + 1e-8)
            sums = sums * real(gate.norm) + real(gate.bias)
        return activate(sums, self.descriptor.activation if index == CELL else CellActivation.SIGMOID)

    def next_cell(self, cell: Array, gates: dict[int, Array]) -> Array:
        limit = self.descriptor.cell_clip or np.inf
        return np.clip(gates[FORGET] * cell + gates.get(INPUT, 1 - gates[FORGET]) * gates[CELL], -limit, limit)

    def next_hidden(self, cell: Array, output_gate: Array) -> Array:
        descriptor, parameters = self.descriptor, self.parameters
        hidden, limit = output_gate * activate(cell, descriptor.activation), descriptor.projection_clip or np.inf
        if parameters.projection is None:
            return hidden
        bias = real(parameters.projection_bias) if parameters.projection_bias else 0
        return np.clip(times(hidden, parameters.projection, descriptor.asymmetric_inputs) + bias, -limit, limit)


class _Integer(_Arithmetic):
    def __init__(self, descriptor: LstmDescriptor, inputs: list[Any], parameters: LstmParameters[Operand]) -> None:
        super().__init__(descriptor, inputs, parameters)
        self.constants = IntegerLstm(descriptor, inputs)

    def from_input(self, index: int, x: Array) -> Array:
        gate = self.parameters.gates[index]
        sums = whole_product(centred(x, self.inputs[0]), gate.weights[0]) + (0 if gate.norm else gate.bias[0])
        return saturate(rescale_by(sums, self.constants.input_ratios[index]))

    def gate(self, index: int, given: Array, hidden: Array, cell: Array) -> Array:
        gate, constants = self.parameters.gates[index], self.constants
        sums = whole_product(centred(hidden, self.inputs[1]), gate.recurrent[0])
        sums = saturate(given + rescale_by(sums, constants.recurrent_ratios[index]))
        if gate.peephole:
            seen = gate.peephole[0] * cell.astype(np.int64)
            sums = saturate(sums + rescale_by(seen, constants.peephole_ratios[index]))
        if gate.norm:
            sums = _layer_norm(sums, gate.norm[0], gate.norm[1].scale, gate.bias[0])
        return _look_up(tanh_table(3) if index == CELL else sigmoid_table(), sums)

    def next_cell(self, cell: Array, gates: dict[int, Array]) -> Array:
        added = divide_by_power(gates.get(INPUT, ONE - gates[FORGET]) * gates[CELL], 15 + self.constants.cell_bits)
        return np.clip(divide_by_power(gates[FORGET] * cell, 15) + added, *self.constants.cell_limit)

    def next_hidden(self, cell: Array, output_gate: Array) -> Array:
        constants, projection, bias = self.constants, self.parameters.projection, self.parameters.projection_bias
        inner = rescale_by(output_gate * _look_up(tanh_table(constants.cell_bits), cell), constants.inner_ratio)
        if projection is None:
            return np.clip(inner + constants.inner_zero, -128, 127)
        # Before a projection, LiteRT applies the zero point with the other sign.
        inner = np.clip(inner - constants.inner_zero, -128, 127) + constants.inner_zero
        steps = rescale_by(whole_product(inner, projection[0]) + (bias[0] if bias else 0), constants.projection_ratio)
        return np.clip(steps + self.inputs[1].zero_point, *constants.projection_limit)


class RefLstmWorkload(RefWorkload[LstmDescriptor]):
    types = ("float32", "int8")

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        descriptor, infos = layer.descriptor, list[Any](layer.input_infos)
        assert isinstance(descriptor, LstmDescriptor)
        if layer.operands[0].dtype.kind != "f":
            return check_integer_lstm(descriptor, infos)
        floats = all(tensor.dtype == "float32" for tensor in layer.operands[1:3])
        return check_real(layer.operands) if floats else "a float input needs float32 state"

    def compute(self, x: Array, hidden: Array, cell: Array, *rest: Array | None) -> list[Array]:
        parameters = LstmParameters.of(operands(rest, self.inputs[3:]))
        arithmetic = (_Float if x.dtype.kind == "f" else _Integer)(self.descriptor, self.inputs, parameters)
        from_input = np.stack([arithmetic.from_input(index, x) for index in parameters.gates], -2)

        def step(stacked: Array) -> Array:
            nonlocal hidden, cell
            hidden, cell = hidden.reshape(len(stacked), -1), cell.reshape(len(stacked), -1)
            given = dict(zip(parameters.gates, stacked.swapaxes(0, 1)))
            gates = {index: arithmetic.gate(index, given[index], hidden, cell) for index in given if index != OUTPUT}
            cell = arithmetic.next_cell(cell, gates)
            hidden = arithmetic.next_hidden(cell, arithmetic.gate(OUTPUT, given[OUTPUT], hidden, cell))
            return hidden

        return [over_time(self.descriptor, self.input, from_input, self.output, step), hidden, cell]


class RefBasicLstmWorkload(RefWorkload[BasicLstmDescriptor]):
    """The basic LSTM cell. In uint8, inputs and hidden values are in [-1, 1) and the cell is Q4.11."""

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        kinds = [tensor.dtype.name for tensor in layer.operands]
        if kinds not in (["float32"] * 5, ["uint8", "uint8", "uint8", "int32", "int16"]):
            return "it takes float32, or uint8 with an int32 bias and an int16 cell"
        return check_per_tensor(layer)

    def compute(self, x: Array, hidden: Array, weights: Array, bias: Array, cell: Array) -> list[Array]:
        joined, cell = np.hstack([x, hidden]), cell.reshape(hidden.shape)
        if x.dtype.kind == "f":
            sums = joined @ weights.T + bias
            admit, _, keep, emit = np.hsplit(activate(sums, CellActivation.SIGMOID), 4)
            cell = admit * np.tanh(np.hsplit(sums, 4)[1]) + keep * cell
            return [emit * np.tanh(cell), cell, joined, sums]
        sums = whole_product(joined.astype(np.int64) - 128, centred(weights, self.inputs[2])) + bias
        multiplier, exponent = split_multiplier(4096 * self.inputs[3].scale)
        bits = np.maximum(-exponent, 0)  # unlike other layers, this one's shift sends ties upward
        sums = saturate((rescale(sums, multiplier, exponent + bits) + ((1 << bits) >> 1)) >> bits)
        admit, _, keep, emit = np.hsplit(_look_up(sigmoid_table(), sums), 4)
        added = divide_by_power(product(admit, _look_up(tanh_table(3), np.hsplit(sums, 4)[1])), 4)
        cell = saturate(added + product(keep, cell))
        hidden = divide_by_power(product(emit, _look_up(tanh_table(3), saturate(cell << 1))), 8)
        return [np.clip(hidden, -128, 127) + 128, cell, joined, sums]


def _look_up(table: Array, x: Array) -> Array:
    return table[x + MIDDLE].astype(np.int64)


def _layer_norm(x: Array, coefficients: Array, scale: float, bias: Array) -> Array:
    """An integer LSTM's layer norm. The statistics and the normalized values carry 10 more bits."""
    count = x.shape[1]
    mean = _truncated(x.sum(1, keepdims=True) << 10, count)
    variance = _truncated((x * x).sum(1, keepdims=True) * (2**20 // count) - mean * mean, 2**20)
    variance = np.where(variance < 1, fallback_variance(scale), variance)
    weighted = rescale((x << 10) - mean, *inverse_sqrt(variance)) * coefficients + bias
    multiplier, exponent = split_multiplier(scale)
    return saturate(rescale(divide_by_power(weighted.astype(np.int32), 10), multiplier, exponent + 12))


def _truncated(x: Array, divisor: int) -> Array:
    return np.sign(x) * (np.abs(x) // divisor)
