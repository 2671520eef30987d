"""LSTMs. A step is one product for all gates, a map for the cell and a map for the hidden value."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from armnnpy.compiler.ir.arithmetic import divide_by_power, high_product, inverse_sqrt, rescale, rescale_by
from armnnpy.compiler.ir.control import Carry
from armnnpy.compiler.ir.expr import Expr, Type, accumulator, load, select
from armnnpy.compiler.ir.kernels import Fold, Kernel, Map, Reduce, Stage
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import copy
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.compiler.lowering.normalization import standardize
from armnnpy.compiler.lowering.recurrent import Matrix, Timeline, activate, constant, plus_auxiliary, real, rows
from armnnpy.layers import CellActivation, LstmDescriptor
from armnnpy.layers.integer_lstm import IntegerLstm, fallback_variance
from armnnpy.layers.recurrent import CELL, FORGET, INPUT, OUTPUT, LstmParameters
from armnnpy.network import Tensor
from armnnpy.quantization.fixed_point16 import MIDDLE, ONE, sigmoid_table, tanh_table
from armnnpy.quantization.multipliers import split_multiplier
from armnnpy.tensor import Quantization, Shape, TensorInfo


class _Arithmetic(ABC):
    """The parts of a step that depend on the element type. `shape` is that of the cell's view."""

    sums: str
    """The type in which the gates' sums are stored."""
    inner: TensorInfo
    """How the hidden value is stored before a projection."""

    def __init__(self, descriptor: LstmDescriptor, parameters: LstmParameters[Tensor], shape: Shape) -> None:
        self.descriptor, self.parameters, self.shape = descriptor, parameters, shape
        self._vectors: dict[Tensor, Expr] = {}

    def vector(self, tensor: Tensor) -> Expr:
        if tensor not in self._vectors:
            values = real(tensor) if self.sums == "float32" else constant(tensor)
            self._vectors[tensor] = load(View.constant(values).broadcast(self.shape))
        return self._vectors[tensor]

    @abstractmethod
    def from_input(self, total: Expr) -> Expr: ...

    @abstractmethod
    def with_hidden(self, given: Expr, total: Expr) -> Expr: ...

    @abstractmethod
    def gate(self, index: int, sums: Expr, cell: Expr) -> Generator[Kernel, None, Expr]: ...

    @abstractmethod
    def next_cell(self, cell: Expr, gates: dict[int, Expr]) -> Expr: ...

    @abstractmethod
    def next_hidden(self, cell: Expr, output_gate: Expr) -> Expr: ...

    @abstractmethod
    def projected(self, total: Expr) -> Expr: ...


class _Float(_Arithmetic):
    sums, inner = "float32", TensorInfo(())

    def from_input(self, total: Expr) -> Expr:
        return total

    def with_hidden(self, given: Expr, total: Expr) -> Expr:
        return given + total

    def gate(self, index: int, sums: Expr, cell: Expr) -> Generator[Kernel, None, Expr]:
        gate = self.parameters.gates[index]
        if gate.peephole:
            sums = sums + self.vector(gate.peephole) * cell
        if gate.norm:
            normalized, factor, bias = View.temporary(self.shape, "float32"), *map(self.vector, (gate.norm, gate.bias))
            yield standardize(normalized, sums, (3,), 1e-8, lambda x: x * factor + bias)
            sums = load(normalized)
        return activate(sums, self.descriptor.activation if index == CELL else CellActivation.SIGMOID)

    def next_cell(self, cell: Expr, gates: dict[int, Expr]) -> Expr:
        limit = self.descriptor.cell_clip or np.inf
        return (gates[FORGET] * cell + gates.get(INPUT, 1 - gates[FORGET]) * gates[CELL]).clamp(-limit, limit)

    def next_hidden(self, cell: Expr, output_gate: Expr) -> Expr:
        return output_gate * activate(cell, self.descriptor.activation)

    def projected(self, total: Expr) -> Expr:
        limit = self.descriptor.projection_clip or np.inf
        return total.clamp(-limit, limit)


class _Integer(_Arithmetic):
    sums = "int16"

    def __init__(
        self, descriptor: LstmDescriptor, parameters: LstmParameters[Tensor], shape: Shape, infos: Any
    ) -> None:
        super().__init__(descriptor, parameters, shape)
        self._constants, self._hidden_zero = IntegerLstm(descriptor, infos), infos[1].zero_point
        # Before a projection, LiteRT applies the zero point with the other sign.
        self._inner_zero = self._constants.inner_zero * (-1 if parameters.projection else 1)
        need(self._inner_zero < 128, "its hidden value's zero point has no opposite in int8")
        self.inner = TensorInfo((), "int8", Quantization(1, self._inner_zero))
        tables = sigmoid_table(), tanh_table(3), tanh_table(self._constants.cell_bits)
        self._sigmoid, self._tanh, self._cell_tanh = (View(View.constant(t).tensor, shape, (0,) * 4) for t in tables)
        self._recurrent_ratios = np.repeat(list(self._constants.recurrent_ratios.values()), shape[3])

    def from_input(self, total: Expr) -> Expr:
        return _saturate(rescale_by(total, np.repeat(list(self._constants.input_ratios.values()), self.shape[3])))

    def with_hidden(self, given: Expr, total: Expr) -> Expr:
        return _saturate(given + rescale_by(total, self._recurrent_ratios))

    def gate(self, index: int, sums: Expr, cell: Expr) -> Generator[Kernel, None, Expr]:
        gate = self.parameters.gates[index]
        if gate.peephole:
            seen = self.vector(gate.peephole) * cell
            sums = _saturate(sums + rescale_by(seen, self._constants.peephole_ratios[index]))
        if gate.norm:
            normalized = View.temporary(self.shape, "int16")
            yield _layer_norm(normalized, sums, self.vector(gate.norm), gate.norm.info.scale, self.vector(gate.bias))
            sums = load(normalized)
        return load(self._tanh if index == CELL else self._sigmoid, sums + MIDDLE)

    def next_cell(self, cell: Expr, gates: dict[int, Expr]) -> Expr:
        added = divide_by_power(gates.get(INPUT, ONE - gates[FORGET]) * gates[CELL], 15 + self._constants.cell_bits)
        return (divide_by_power(gates[FORGET] * cell, 15) + added).clamp(*self._constants.cell_limit)

    def next_hidden(self, cell: Expr, output_gate: Expr) -> Expr:
        inner = rescale_by(output_gate * load(self._cell_tanh, cell + MIDDLE), self._constants.inner_ratio)
        return (inner + self._inner_zero).clamp(-128, 127)

    def projected(self, total: Expr) -> Expr:
        steps = rescale_by(total, self._constants.projection_ratio)
        return (steps + self._hidden_zero).clamp(*self._constants.projection_limit)


@lowers(LstmDescriptor)
def lstm(
    descriptor: LstmDescriptor, outputs: list[Tensor], x: Tensor, hidden: Tensor, cell: Tensor, *listed: Tensor | None
) -> Iterator[Kernel]:
    parameters, timeline, asymmetric = LstmParameters.of(listed), Timeline(descriptor, x), descriptor.asymmetric_inputs
    gates, last_hidden, last_cell = parameters.gates.values(), timeline.state(hidden), timeline.state(cell)
    shape, units = last_cell.shape, last_cell.shape[3]
    infos = [tensor and tensor.info for tensor in (x, hidden, cell, *listed)]
    floats = x.dtype.kind == "f"
    arithmetic = _Float(descriptor, parameters, shape) if floats else _Integer(descriptor, parameters, shape, infos)
    given = timeline.temporary(len(gates) * units, arithmetic.sums)
    biases = [gate.bias for gate in gates if not gate.norm]
    first = Matrix(x.info, [gate.weights for gate in gates], biases, asymmetric)
    yield from first.kernels(rows(given), rows(x), arithmetic.from_input)
    auxiliary_weights = [gate.auxiliary for gate in gates]
    given = yield from plus_auxiliary(given, parameters.auxiliary_input, auxiliary_weights, asymmetric)

    recurrent = Matrix(hidden.info, [gate.recurrent for gate in gates], (), asymmetric)
    weights, inner = parameters.projection, View.temporary(shape, x.dtype)
    projection = weights and Matrix(arithmetic.inner, [weights], [parameters.projection_bias], asymmetric)
    stacked = View.temporary((1, 1, timeline.batch, len(gates) * units), arithmetic.sums)
    sums = {index: load(stacked.slice(3, place * units, units)) for place, index in enumerate(parameters.gates)}

    def step(from_input: View, result: View, old_hidden: View, old_cell: View, new_cell: View) -> Iterator[Kernel]:
        start, old, values = load(from_input), load(old_cell), {}
        yield from recurrent.kernels(stacked, old_hidden, lambda total: arithmetic.with_hidden(start, total))
        for index in sorted(sums.keys() - {OUTPUT}):
            values[index] = yield from arithmetic.gate(index, sums[index], old)
        yield Map(new_cell, arithmetic.next_cell(old, values))
        output_gate = yield from arithmetic.gate(OUTPUT, sums[OUTPUT], load(new_cell))
        yield Map(inner if projection else result, arithmetic.next_hidden(load(new_cell), output_gate))
        if projection:
            yield from projection.kernels(result, inner, arithmetic.projected)

    cells, results = Carry(timeline.state(outputs[2]), View.temporary(shape, cell.dtype)), outputs[0]
    yield from step(timeline.at(given, 0), timeline.at(results, 0), last_hidden, last_cell, cells.current)
    later = functools.partial(step, old_cell=cells.current, new_cell=cells.following)
    yield from timeline.later_steps(later, cells, (given, 0), (results, 0), (results, 1))
    yield copy(timeline.state(outputs[1]), timeline.at(results, timeline.steps - 1))


def _layer_norm(output: View, x: Expr, coefficients: Expr, scale: float, bias: Expr) -> Reduce:
    """Layer normalization in integers, whose statistics and normalized values carry 10 extra bits."""
    x, count = x.cast(Type.LONG), output.shape[3]
    mean = (accumulator(Type.LONG, 0) << 10) / count
    variance = (accumulator(Type.LONG, 1) * (2**20 // count) - mean * mean) >> 20
    variance = select(variance < 1, variance.like(fallback_variance(scale)), variance)
    factor, exponent = inverse_sqrt(variance)
    offset = (x << 10) - mean
    standard = select(variance > 1, divide_by_power(high_product(offset, factor) << 1, 1 - exponent), offset)
    weighted = (standard.cast(Type.INT) * coefficients + bias).cast(Type.LONG)
    multiplier, shift = split_multiplier(scale)
    epilogue = _saturate(rescale(divide_by_power(weighted, 10).cast(Type.INT), multiplier, shift + 12))
    return Reduce(output, epilogue, output.shape, (3,), (Stage(Fold.SUM, x), Stage(Fold.SUM, x * x)))


def _saturate(x: Expr) -> Expr:
    return x.clamp(-ONE - 1, ONE)
