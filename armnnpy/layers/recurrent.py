"""Recurrent layers. They are pure: state comes in as inputs and leaves as the last outputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Generic, NamedTuple, TypeVar

from armnnpy.descriptor import Descriptor, frozen, require
from armnnpy.layers.common import Clamp, require_rank
from armnnpy.tensor import Quantization, Shape, TensorInfo

T = TypeVar("T")


class CellActivation(StrEnum):
    NONE = auto()
    RELU = auto()
    RELU_N1_TO_1 = auto()
    RELU6 = auto()
    TANH = auto()
    SIGMOID = auto()

    @property
    def clamp(self) -> Clamp:
        """The activation's bounds, if clamping is all that it does."""
        return {"relu": Clamp(0), "relu_n1_to_1": Clamp(-1, 1), "relu6": Clamp(0, 6)}.get(self, Clamp())


class Gate(NamedTuple, Generic[T]):
    weights: T
    recurrent: T
    peephole: T | None
    bias: T
    norm: T | None
    auxiliary: T | None


@dataclass(frozen=True)
class LstmParameters(Generic[T]):
    """An LSTM's inputs after the state, sorted by role. The `gates` that exist are keyed by the constants below."""

    gates: dict[int, Gate[T]]
    projection: T | None
    projection_bias: T | None
    auxiliary_input: T | None

    @staticmethod
    def of(listed: Sequence[T | None]) -> "LstmParameters[T]":
        require(len(listed) <= LSTM_PARAMETERS, f"it takes at most {LSTM_PARAMETERS} inputs after the state")
        given = [*listed, *[None] * (LSTM_PARAMETERS - len(listed))]
        peepholes, gates = (given[8], given[9], None, given[10]), {}
        for index in (INPUT, FORGET, CELL, OUTPUT):
            weights, recurrent, bias = given[index], given[4 + index], given[11 + index]
            if weights is None or recurrent is None or bias is None:
                require(index == INPUT and weights is None, "a gate needs input weights, recurrent weights and a bias")
            else:
                gates[index] = Gate(weights, recurrent, peepholes[index], bias, given[17 + index], given[22 + index])
        return LstmParameters(gates, given[15], given[16], given[21])


INPUT, FORGET, CELL, OUTPUT = range(4)
LSTM_PARAMETERS = 26


@frozen
class SequenceDescriptor(Descriptor):
    """A layer over [batch, time, depth], [time, batch, depth] if `time_major`, or one step of [batch, depth].

    With int8 weights, float values are quantized before each product, with a zero point if `asymmetric_inputs`.
    """

    activation: CellActivation = CellActivation.TANH
    time_major: bool = False
    reverse: bool = False
    asymmetric_inputs: bool = False

    def time_axis(self, x: TensorInfo) -> int:
        return 0 if self.time_major or x.rank == 2 else 1

    def sequence_shape(self, x: TensorInfo) -> Shape:
        """The input's shape with its time axis, even if it is one step."""
        require(x.rank in (2, 3), f"the input must have rank 2 or 3, not {x.rank}")
        return x.shape if x.rank == 3 else (1, *x.shape)

    def batch(self, x: TensorInfo) -> int:
        return self.sequence_shape(x)[1 - self.time_axis(x)]

    def steps(self, x: TensorInfo) -> range:
        """The time steps, in the order in which they run."""
        return range(self.sequence_shape(x)[self.time_axis(x)])[:: -1 if self.reverse else 1]


@frozen
class RnnDescriptor(SequenceDescriptor):
    """`hidden = activation(weights @ x + recurrent @ hidden + bias)`. It gives every step's value, then the last."""

    weight_inputs = (2, 3, 4, 6)

    def infer(
        self,
        x: TensorInfo,
        hidden: TensorInfo,
        weights: TensorInfo,
        recurrent: TensorInfo,
        bias: TensorInfo,
        auxiliary_input: TensorInfo | None = None,
        auxiliary_weights: TensorInfo | None = None,
    ) -> list[TensorInfo]:
        batch, units = self.batch(x), bias.size
        _require_shape(weights, (units, x.shape[-1]), "input weights")
        _require_shape(recurrent, (units, units), "recurrent weights")
        _check_auxiliary(x, auxiliary_input, auxiliary_weights, units)
        _check_state(hidden, batch, units)
        return [hidden.with_shape((*x.shape[:-1], units)), hidden]


@frozen
class LstmDescriptor(SequenceDescriptor):
    """An LSTM. Its outputs are every step's hidden value, then the last hidden and cell states.

    The inputs after `x`, `hidden` and `cell` are in TFLite's order, with gates as input, forget, cell, output:
    4 input weights, 4 recurrent weights, 3 peepholes, 4 biases, the projection and its bias, 4 layer-norm
    coefficients, and an auxiliary input with its 4 weights. Without an input gate, it is 1 less the forget gate.

    An int8 LSTM also has the quantization of the hidden value before projection, and with layer norm the gates' scales.
    """

    weight_inputs = (*range(3, 24), *range(25, 29))
    has_optional_inputs = True

    cell_clip: float = 0.0
    projection_clip: float = 0.0
    gate_scales: tuple[float, float, float, float] = (2**-12, 2**-12, 2**-12, 2**-12)
    hidden_quantization: Quantization | None = None

    def infer(
        self, x: TensorInfo, hidden: TensorInfo, cell: TensorInfo, *listed: TensorInfo | None
    ) -> list[TensorInfo]:
        parameters, batch = LstmParameters.of(listed), self.batch(x)
        gates, projection = parameters.gates.values(), parameters.projection
        units = parameters.gates[FORGET].bias.size
        width = projection.shape[0] if projection and projection.rank else units
        for gate in gates:
            _require_shape(gate.weights, (units, x.shape[-1]), "input weights")
            _require_shape(gate.recurrent, (units, width), "recurrent weights")
            _check_auxiliary(x, parameters.auxiliary_input, gate.auxiliary, units)
            for vector in (gate.peephole, gate.bias, gate.norm):
                _require_shape(vector, (units,), "biases, peepholes and coefficients")
        require(len({gate.norm is None for gate in gates}) == 1, "all gates or none must have layer norm")
        _require_shape(projection, (width, units), "projection weights")
        _require_shape(parameters.projection_bias, (width,), "projection's biases")
        require(self.cell_clip >= 0 and self.projection_clip >= 0, "the clips must not be negative")
        _check_state(hidden, batch, width)
        _check_state(cell, batch, units)
        return [hidden.with_shape((*x.shape[:-1], width)), hidden, cell]


@frozen
class UnidirectionalSequenceLstmDescriptor(LstmDescriptor):
    """An LSTM under the name that Arm NN gives it when it takes a whole sequence."""


@frozen
class BasicLstmDescriptor(Descriptor):
    """One step with one matrix, whose rows are the input, cell, forget and output gates, over `x` and `hidden` joined.

    It gives the hidden and cell states, the joined input and the gates' sums.
    """

    weight_inputs = (2, 3)

    @property
    def layer_type(self) -> str:
        return "Lstm"

    def infer(
        self, x: TensorInfo, hidden: TensorInfo, weights: TensorInfo, bias: TensorInfo, cell: TensorInfo
    ) -> list[TensorInfo]:
        require_rank(x, 2)
        require_rank(hidden, 2, "the hidden state")
        (batch, depth), units = x.shape, hidden.shape[1]
        _require_shape(weights, (4 * units, depth + units), "weights")
        _require_shape(bias, (4 * units,), "biases")
        for state in (hidden, cell):
            _check_state(state, batch, units)
        return [hidden, cell, x.with_shape((batch, depth + units)), cell.with_shape((batch, 4 * units))]


@frozen
class SvdfDescriptor(Descriptor):
    """Filters each feature over its recent values, and sums `rank` neighbours. It gives those, then the new memory."""

    weight_inputs = (2, 3, 4)

    rank: int = 1
    activation: CellActivation = CellActivation.NONE
    asymmetric_inputs: bool = False

    def infer(
        self, x: TensorInfo, memory: TensorInfo, features: TensorInfo, times: TensorInfo, bias: TensorInfo | None = None
    ) -> list[TensorInfo]:
        require_rank(x, 2)
        require_rank(times, 2, "the time weights")
        filters = times.shape[0]
        require(times.size and self.rank > 0 and filters % self.rank == 0, f"rank {self.rank} does not fit the filters")
        _require_shape(features, (filters, x.shape[1]), "feature weights")
        _require_shape(bias, (filters // self.rank,), "biases")
        _check_state(memory, x.shape[0], times.size)
        return [x.with_shape((x.shape[0], filters // self.rank)), memory]


def _require_shape(info: TensorInfo | None, shape: Shape, role: str) -> None:
    require(info is None or info.shape == shape, f"the {role} must have the shape {shape}, not {info and info.shape}")


def _check_auxiliary(x: TensorInfo, auxiliary: TensorInfo | None, weights: TensorInfo | None, units: int) -> None:
    require((auxiliary is None) == (weights is None), "an auxiliary input and its weights go together")
    if auxiliary is not None:
        require(auxiliary.shape[:-1] == x.shape[:-1], "the auxiliary input must have the input's batch and times")
        _require_shape(weights, (units, auxiliary.shape[-1]), "auxiliary weights")


def _check_state(state: TensorInfo, batch: int, width: int) -> None:
    require(
        math.prod(state.shape) == batch * width,
        f"its state is fixed as {state.shape}, which does not fit a batch of {batch} with {width} values each; "
        "model.stream() runs several sequences side by side",
    )
