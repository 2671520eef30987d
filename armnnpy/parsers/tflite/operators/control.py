"""Operators that use variables or other subgraphs."""

from collections.abc import Sequence

import numpy as np
import tflite

from armnnpy.errors import ParseError
from armnnpy.layers import (
    AssignVariableDescriptor,
    CaseDescriptor,
    CastDescriptor,
    IfDescriptor,
    ReadVariableDescriptor,
    WhileDescriptor,
)
from armnnpy.layers.control import copy_layers
from armnnpy.network import Network, Tensor, Variable
from armnnpy.parsers.tflite.operator import Operator, operator
from armnnpy.parsers.tflite.reader import SubgraphReader
from armnnpy.parsers.tflite.tensors import text
from armnnpy.tensor import TensorInfo

# Examples for the operator table.
_VARIABLE, _NEVER, _SAME = Variable("example", TensorInfo((4,))), Network(), Network()
_NEVER.add_input(_VARIABLE.info)
_NEVER.add_output(_NEVER.add_constant(False))
_SAME.add_output(_SAME.add_input(_VARIABLE.info))
_BRANCH_INPUTS = TensorInfo((), "bool"), _VARIABLE.info
_CASE_OPTIONS = 23  # newer than the schema package


@operator("VAR_HANDLE", ReadVariableDescriptor(_VARIABLE))
def _handle(op: Operator) -> None:
    options = op.options(tflite.VarHandleOptions)
    op.emit_handle((text(options.Container()), text(options.SharedName())))


@operator("READ_VARIABLE", ReadVariableDescriptor(_VARIABLE))
def _read(op: Operator) -> None:
    op.emit(ReadVariableDescriptor(_variable(op, op.outputs[0])), [])


@operator("ASSIGN_VARIABLE", AssignVariableDescriptor(_VARIABLE), _VARIABLE.info)
def _assign(op: Operator) -> None:
    variable = _variable(op, op.input(1))
    op.subgraph.model.variables.note_assignment(variable, op.subgraph.signature(op.input(1)))
    op.emit(AssignVariableDescriptor(variable), [1])


def _variable(op: Operator, value: Tensor) -> Variable:
    handle = op.input(0)
    if handle in op.subgraph.handles:
        return op.subgraph.model.variables.get(op.subgraph.handles[handle], value.info)
    if handle.data is None or handle.data.size != 1:
        raise ParseError("which variable it uses depends on the model's inputs")
    return op.subgraph.model.variables.get((str(handle.data.item()),), value.info)  # old files number them


@operator("CALL_ONCE", AssignVariableDescriptor(_VARIABLE), _VARIABLE.info)
def _call_once(op: Operator) -> None:
    model = op.subgraph.model
    initializer = model.subgraph(op.options(tflite.CallOnceOptions).InitSubgraphIndex()).network
    if initializer.inputs:
        raise ParseError("its subgraph has inputs")
    if initializer not in model.initializers:
        model.initializers.append(initializer)


@operator("IF", IfDescriptor(_SAME, _SAME), *_BRANCH_INPUTS)
def _if(op: Operator) -> None:
    options = op.options(tflite.IfOptions)
    op.emit(IfDescriptor(*_branches(op, [options.ThenSubgraphIndex(), options.ElseSubgraphIndex()])))


@operator("STABLEHLO_CASE", CaseDescriptor((_SAME,)), *_BRANCH_INPUTS)
def _case(op: Operator) -> None:
    table = op.table.BuiltinOptions2()
    field = table.Offset(4) if table is not None and op.table.BuiltinOptions2Type() == _CASE_OPTIONS else 0
    if not field:
        raise ParseError("it has no branches")
    indices = np.frombuffer(table.Bytes, "<i4", table.VectorLen(field), table.Vector(field))
    op.emit(CaseDescriptor(tuple(_branches(op, indices.tolist()))))


def _branches(op: Operator, indices: Sequence[int]) -> list[Network]:
    branches = [_called(op, index, op.inputs[1:]) for index in indices]
    _return_handles(op, [branch.handles_of(branch.network.outputs) for branch in branches])
    return [branch.network for branch in branches]


@operator("WHILE", WhileDescriptor(_NEVER, _SAME), _VARIABLE.info)
def _while(op: Operator) -> None:
    options = op.options(tflite.WhileOptions)
    condition, body = (_called(op, i, op.inputs) for i in (options.CondSubgraphIndex(), options.BodySubgraphIndex()))
    _return_handles(op, [op.subgraph.handles_of(op.inputs), body.handles_of(body.network.outputs)])
    op.emit(WhileDescriptor(condition.network, body.network))


@operator("STABLEHLO_COMPOSITE", CastDescriptor("float32"))
def _composite(op: Operator) -> None:
    """Its decomposition takes its place, so that each backend sees ordinary layers."""
    called = _called(op, op.options(tflite.StableHLOCompositeOptions).DecompositionSubgraphIndex(), op.inputs)
    inner, operands = called.network, [op.input(position) for position in range(len(op.inputs))]
    if _types(inner.inputs) != _types(operands) or _types(inner.outputs) != _types(op.outputs):
        raise ParseError("its decomposition has other inputs or outputs")
    _return_handles(op, [called.handles_of(inner.outputs)])
    copies = dict(zip(inner.inputs, operands))
    for result, output in zip(inner.outputs, op.outputs):
        if not result.is_constant:
            copies.setdefault(result, output)
    for layer in copy_layers(inner, copies, f"Composite:{op.subgraph.index}:{op.position}/"):
        op.subgraph.add(layer)
    for result, output in zip(inner.outputs, op.outputs):
        if copies.get(result) is not output:
            op.add_layer(CastDescriptor(output.dtype.name), [copies.get(result, result)], [output])


def _types(tensors: Sequence[Tensor]) -> list[str]:
    return [tensor.dtype.name for tensor in tensors]


def _called(op: Operator, index: int, operands: Sequence[Tensor | None]) -> SubgraphReader:
    return op.subgraph.model.subgraph(index, op.subgraph.handles_of(operands))


def _return_handles(op: Operator, alternatives: Sequence[tuple[tuple[int, tuple[str, ...]], ...]]) -> None:
    if len(set(alternatives)) > 1:
        raise ParseError("which variable it gives depends on the model's inputs")
    for position, key in alternatives[0] if alternatives else ():
        op.subgraph.handles[op.outputs[position]] = key
