"""Recurrent operators. Each reads its state, runs a pure layer, and assigns the new state."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import tflite

from armnnpy.descriptor import Descriptor
from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.layers import (
    BasicLstmDescriptor,
    CellActivation,
    ConcatDescriptor,
    LstmDescriptor,
    RnnDescriptor,
    SvdfDescriptor,
    UnidirectionalSequenceLstmDescriptor,
)
from armnnpy.network import Tensor
from armnnpy.parsers.tflite.operator import Operator, operator
from armnnpy.parsers.tflite.operators.convolution import sign_hybrid_weights
from armnnpy.parsers.tflite.tensors import vector

_ACTIVATIONS = {
    getattr(tflite.ActivationFunctionType, kind.name): kind
    for kind in CellActivation
    if kind is not CellActivation.SIGMOID
}

_RNN_EXAMPLE = (2, 4), (4, 3), (4, 4), (4,)
_LSTM_EXAMPLE = (2, 4), (2, 4), *[(4, 3)] * 4, *[(4, 4)] * 4, *[None] * 3, *[(4,)] * 4
_STEP, _SEQUENCE = (2, 3), (2, 5, 3)


def _cell_fields(options: Any) -> dict[str, Any]:
    code = options.FusedActivationFunction()
    if code not in _ACTIVATIONS:
        raise ParseError(f"activation {code} is neither a ReLU nor tanh")
    fields = {"activation": _ACTIVATIONS[code], "asymmetric_inputs": options.AsymmetricQuantizeInputs()}
    optional = {"time_major": "TimeMajor", "cell_clip": "CellClip", "projection_clip": "ProjClip"}
    return fields | {field: getattr(options, name)() for field, name in optional.items() if hasattr(options, name)}


def _add(
    op: Operator, descriptor: Descriptor, x: int, states: Sequence[int], rest: Sequence[int], output: Tensor
) -> None:
    """Numbers are positions among the operator's inputs."""
    sign_hybrid_weights(op)
    held = [op.input(position) for position in states]
    results = [Tensor(tensor.info, f"{tensor.name}:next") for tensor in held]
    op.add_layer(descriptor, [op.input(x), *held, *map(op.optional, rest)], [output, *results])
    for tensor, result in zip(held, results):
        op.subgraph.update(tensor, result)


def _both_ways(op: Operator, descriptor: Any, merged: bool, auxiliary: int, *ways: tuple[Sequence[int], ...]) -> None:
    """Each way is its states, its parameters and its auxiliary weights."""
    output = op.outputs[0]
    halves = [Tensor(output.info, f"{output.name}:{way}") for way in ("forward", "backward")] if merged else op.outputs
    if len(halves) != 2:
        raise ParseError("it needs an output for each direction")
    for reverse, (states, rest, auxiliary_weights), half in zip((False, True), ways, halves):
        weighted = any(map(op.optional, auxiliary_weights))
        # Without weights of its own, the auxiliary input is the backward direction's input.
        x = auxiliary if reverse and op.optional(auxiliary) and not weighted else 0
        listed = [*rest, auxiliary, *auxiliary_weights] if weighted else rest
        _add(op, dataclasses.replace(descriptor, reverse=reverse), x, states, listed, half)
    if merged:
        op.add_layer(ConcatDescriptor(-1), halves, [output])


@operator("RNN", RnnDescriptor(), _STEP, *_RNN_EXAMPLE)
def _rnn(op: Operator) -> None:
    _add(op, RnnDescriptor(**_cell_fields(op.options(tflite.RNNOptions))), 0, [4], [1, 2, 3], op.outputs[0])


@operator("UNIDIRECTIONAL_SEQUENCE_RNN", RnnDescriptor(), _SEQUENCE, *_RNN_EXAMPLE)
def _sequence_rnn(op: Operator) -> None:
    _add(op, RnnDescriptor(**_cell_fields(op.options(tflite.SequenceRNNOptions))), 0, [4], [1, 2, 3], op.outputs[0])


@operator("BIDIRECTIONAL_SEQUENCE_RNN", RnnDescriptor(), _SEQUENCE, *_RNN_EXAMPLE)
def _bidirectional_rnn(op: Operator) -> None:
    options = op.options(tflite.BidirectionalSequenceRNNOptions)
    ways = ([4], [1, 2, 3], [10]), ([8], [5, 6, 7], [11])
    _both_ways(op, RnnDescriptor(**_cell_fields(options)), options.MergeOutputs(), 9, *ways)


@operator("SVDF", SvdfDescriptor(), _STEP, (2, 20), (4, 3), (4, 5))
def _svdf(op: Operator) -> None:
    options = op.options(tflite.SVDFOptions)
    _add(op, SvdfDescriptor(options.Rank(), **_cell_fields(options)), 0, [4], [1, 2, 3], op.outputs[0])


@operator("LSTM", LstmDescriptor(), _STEP, *_LSTM_EXAMPLE)
def _lstm(op: Operator) -> None:
    options = op.options(tflite.LSTMOptions)
    if options.KernelType() == tflite.LSTMKernelType.FULL:
        _full_lstm(op, LstmDescriptor(time_major=True, **_cell_fields(options)))
        return
    op.emit(BasicLstmDescriptor())
    for position, result in zip((1, 4), op.outputs):
        op.subgraph.update(op.input(position), result)


@operator("UNIDIRECTIONAL_SEQUENCE_LSTM", UnidirectionalSequenceLstmDescriptor(), _SEQUENCE, *_LSTM_EXAMPLE)
def _sequence_lstm(op: Operator) -> None:
    for position in range(5, 9):
        diagonal = op.optional(position)
        if diagonal and diagonal.data is not None and diagonal.info.rank == 1:
            op.subgraph.model.spend(diagonal.info.size * diagonal.info.nbytes)
            op.inputs[position] = op.subgraph.network.add_constant(np.diag(diagonal.data), name=diagonal.name)
    options = op.options(tflite.UnidirectionalSequenceLSTMOptions)
    _full_lstm(op, UnidirectionalSequenceLstmDescriptor(**_cell_fields(options)))


@operator("BIDIRECTIONAL_SEQUENCE_LSTM", UnidirectionalSequenceLstmDescriptor(), _SEQUENCE, *_LSTM_EXAMPLE)
def _bidirectional_lstm(op: Operator) -> None:
    options, no_norm = op.options(tflite.BidirectionalSequenceLSTMOptions), [len(op.inputs)] * 4
    ways = ([35, 36], [*range(1, 18), *no_norm], range(40, 44)), ([37, 38], [*range(18, 35), *no_norm], range(44, 48))
    fields = _cell_fields(options)
    fields["time_major"] &= op.has_options(tflite.BidirectionalSequenceLSTMOptions)
    _both_ways(op, UnidirectionalSequenceLstmDescriptor(**fields), options.MergeOutputs(), 39, *ways)


def _full_lstm(op: Operator, descriptor: LstmDescriptor) -> None:
    if op.input(0).dtype.kind != "f":
        inner = [op.subgraph.tensor(index).info for index in vector(op.table, "Intermediates")]
        if len(inner) != 5:
            raise UnsupportedError(
                f"An integer LSTM records {len(inner)} inner scales, not the 5 of the form with 16-bit gates. "
                "Quantize the model again with TensorFlow's converter, or export it in float32."
            )
        scales: Any = [info.scale for info in inner[:4]]
        descriptor = dataclasses.replace(descriptor, gate_scales=scales, hidden_quantization=inner[4].quantization)
    _add(op, descriptor, 0, [18, 19], [*range(1, 18), *range(20, 24)], op.outputs[0])
