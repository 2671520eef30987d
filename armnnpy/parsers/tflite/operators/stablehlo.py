"""The StableHLO operators that LiteRT runs, and TFLite's own forms of their parts."""

from collections.abc import Mapping
from typing import Any, TypeVar

import tflite

from armnnpy.errors import ParseError
from armnnpy.layers import (
    BinaryOperation,
    DilateDescriptor,
    ElementwiseBinaryDescriptor,
    GatherSlicesDescriptor,
    ReduceOperation,
    ReduceWindowDescriptor,
    ScatterOperation,
    ScatterSlicesDescriptor,
)
from armnnpy.parsers.tflite.operator import IMAGE, Operator, operator, plain
from armnnpy.parsers.tflite.operators.gathering import INDICES
from armnnpy.parsers.tflite.tensors import vector

T = TypeVar("T")

_BINARY = {
    "ADD": BinaryOperation.ADD,
    "MULTIPLY": BinaryOperation.MUL,
    "MAXIMUM": BinaryOperation.MAXIMUM,
    "MINIMUM": BinaryOperation.MINIMUM,
    "AND": BinaryOperation.BITWISE_AND,
    "SHIFT_LEFT": BinaryOperation.LEFT_SHIFT,
}
_FOLDS = {"ADD": "SUM", "MULTIPLY": "PROD", "MINIMUM": "MIN", "MAXIMUM": "MAX", "AND": "ALL", "OR": "ANY"}
"""The one operator of a body, in the order of REDUCE_WINDOW's own function codes."""
_WINDOW_FOLDS = {body: ReduceOperation[name] for body, name in _FOLDS.items()}
_SCATTER_FOLDS = {body: ScatterOperation[name] for body, name in _FOLDS.items() if name not in ("ALL", "ANY")}
_POOL = ReduceWindowDescriptor(ReduceOperation.MAX, (1, 2, 2, 1), (1, 2, 2, 1), (1, 1, 1, 1))

for _name, _operation in _BINARY.items():
    plain(f"STABLEHLO_{_name}", ElementwiseBinaryDescriptor(_operation), IMAGE, IMAGE)
plain("DILATE", DilateDescriptor((1, 2, 2, 1)), IMAGE, (), dilations=1)


@operator("STABLEHLO_PAD", DilateDescriptor((1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0))), IMAGE, ())
def _pad(op: Operator) -> None:
    options = op.options(tflite.StablehloPadOptions)
    low, high, gaps = _vectors(options, "EdgePaddingLow", "EdgePaddingHigh", "InteriorPadding")
    op.emit(DilateDescriptor(tuple(gap + 1 for gap in gaps), tuple(zip(low, high))))


@operator("REDUCE_WINDOW", _POOL, IMAGE, ())
def _reduce_window(op: Operator) -> None:
    code = op.options(tflite.ReduceWindowOptions).ReduceFunction()
    if not 1 <= code <= len(_WINDOW_FOLDS):
        raise ParseError(f"reduce function {code} is unknown")
    operation = list(_WINDOW_FOLDS.values())[code - 1]
    op.emit(ReduceWindowDescriptor(operation, (), (), ()), window=2, strides=3, dilations=4)


@operator("STABLEHLO_REDUCE_WINDOW", _POOL, IMAGE, ())
def _stablehlo_reduce_window(op: Operator) -> None:
    options = op.options(tflite.StablehloReduceWindowOptions)
    window, strides, dilations = _vectors(options, "WindowDimensions", "WindowStrides", "WindowDilations")
    spacing, padding = _vectors(options, "BaseDilations", "Padding")
    operation, ones = _body(op, options.BodySubgraphIndex(), _WINDOW_FOLDS), (1,) * len(window)
    pads = tuple(zip(padding[::2], padding[1::2]))
    op.emit(ReduceWindowDescriptor(operation, window, strides or ones, dilations or ones, spacing, pads))


@operator("STABLEHLO_GATHER", GatherSlicesDescriptor((1,), (0,), (0, 1), 1, (1, 2)), (8, 4), INDICES)
def _gather(op: Operator) -> None:
    options = op.options(tflite.StablehloGatherOptions)
    offsets, collapsed, starts = _vectors(options, "OffsetDims", "CollapsedSliceDims", "StartIndexMap")
    sizes = tuple(vector(options, "SliceSizes"))
    op.emit(GatherSlicesDescriptor(offsets, collapsed, starts, options.IndexVectorDim(), sizes))


@operator(
    "STABLEHLO_SCATTER", ScatterSlicesDescriptor(ScatterOperation.SUM, (), (0, 1), (0, 1), 1), (8, 4), INDICES, (3,)
)
def _scatter(op: Operator) -> None:
    options = op.options(tflite.StablehloScatterOptions)
    operation = _body(op, options.UpdateComputationSubgraphIndex(), _SCATTER_FOLDS | {"": ScatterOperation.REPLACE})
    window, inserted, starts = _vectors(options, "UpdateWindowDims", "InsertedWindowDims", "ScatterDimsToOperandDims")
    op.emit(ScatterSlicesDescriptor(operation, window, inserted, starts, options.IndexVectorDim()))


def _vectors(options: Any, *fields: str) -> list[tuple[int, ...]]:
    return [tuple(vector(options, field)) for field in fields]


def _body(op: Operator, index: int, meanings: Mapping[str, T]) -> T:
    """What a subgraph of at most one operator computes from two scalars."""
    model = op.subgraph.model
    if not 0 <= index < model.table.SubgraphsLength():
        raise ParseError(f"its body, subgraph {index}, is missing")
    graph = model.table.Subgraphs(index)
    names = [model.codes[graph.Operators(i).OpcodeIndex()].name for i in range(graph.OperatorsLength())]
    name = " ".join(names).removeprefix("STABLEHLO_").removeprefix("LOGICAL_")
    name = "MULTIPLY" if name == "MUL" else name
    if name not in meanings:
        raise ParseError(f"its body must be a single {' or '.join(filter(None, meanings))}")
    return meanings[name]
