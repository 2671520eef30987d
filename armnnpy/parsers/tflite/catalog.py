"""A file's subgraphs, tensors and operators as they are stored, for callers that use the file's own numbering."""

import contextlib
import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tflite

from armnnpy.errors import UnsupportedError
from armnnpy.options import Limits
from armnnpy.parsers.source import ModelFile
from armnnpy.parsers.tflite.blockwise import blocks_of
from armnnpy.parsers.tflite.packing import compressed_level
from armnnpy.parsers.tflite.parser import resolve_operator
from armnnpy.parsers.tflite.reader import ModelReader, reading
from armnnpy.parsers.tflite.tensors import element_type, read_tensor, tables, text, vector
from armnnpy.tensor import Array, Shape


@dataclass(frozen=True)
class StoredTensor:
    name: str
    shape: Shape
    shape_signature: Shape
    """The shape, with -1 where the exporter left a size open."""
    dtype: np.dtype[Any] | None
    """None for resources, and other things that are neither numbers nor strings."""
    scales: list[float]
    zero_points: list[int]
    axis: int
    is_variable: bool


class StoredOperator(NamedTuple):
    name: str
    inputs: list[int]
    outputs: list[int]


class StoredSubgraph(NamedTuple):
    tensors: list[StoredTensor]
    operators: list[StoredOperator]
    inputs: list[int]
    outputs: list[int]


class StoredSignature(NamedTuple):
    """`inputs` and `outputs` give a tensor's index for each name."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class Catalog:
    """It lists what the parser skips too: unused tensors, and constants that became a descriptor's fields."""

    def __init__(self, file: ModelFile) -> None:
        with reading(file):
            self._reader = ModelReader(file, Limits(), resolve_operator)
            model = self._reader.table
            self.subgraphs = [self._subgraph(table) for table in tables(model, "Subgraphs")]
            self.signatures = {text(each.SignatureKey()): _signature(each) for each in tables(model, "SignatureDefs")}

    def constant(self, subgraph: int, index: int) -> Array | None:
        """A tensor's value, if the file holds it."""
        with reading(self._reader.file):
            reader = copy.copy(self._reader)  # so that asking again and again uses up no limit
            return read_tensor(reader, self._tensor_table(subgraph, index), index).data

    def blocks(self, subgraph: int, index: int) -> tuple[int, Array, Array] | None:
        """The block size, scales and zero points of a tensor that is quantized in blocks."""

        def values(source: int, absent: str) -> Array:
            data = self.constant(subgraph, source) if source in range(len(tensors)) else None
            return np.empty(0, absent) if data is None else data.flatten()

        tensors = self.subgraphs[subgraph].tensors
        with reading(self._reader.file), contextlib.suppress(UnsupportedError):
            if found := blocks_of(self._tensor_table(subgraph, index), tensors[index].name):
                return found.size, values(found.scales, "float32"), values(found.zeros, "int32")
        return None

    def sparsity(self, subgraph: int, index: int) -> dict[str, Any]:
        """How a sparse tensor is stored, under the schema's own field names. Empty for a dense one."""
        with reading(self._reader.file):
            table = self._tensor_table(subgraph, index).Sparsity()
            if table is None:
                return {}
            fields: dict[str, Any] = {"traversal_order": np.array(vector(table, "TraversalOrder"), np.int32)}
            if blocked := vector(table, "BlockMap"):
                fields["block_map"] = np.array(blocked, np.int32)
            return fields | {"dim_metadata": [_level(each) for each in tables(table, "DimMetadata")]}

    def _tensor_table(self, subgraph: int, index: int) -> Any:
        return self._reader.table.Subgraphs(subgraph).Tensors(index)

    def _subgraph(self, table: Any) -> StoredSubgraph:
        codes = self._reader.codes
        operators = [
            StoredOperator(codes[each.OpcodeIndex()].name, vector(each, "Inputs"), vector(each, "Outputs"))
            for each in tables(table, "Operators")
        ]
        tensors = [_tensor(each) for each in tables(table, "Tensors")]
        return StoredSubgraph(tensors, operators, vector(table, "Inputs"), vector(table, "Outputs"))


def _tensor(table: Any) -> StoredTensor:
    shape, stored = tuple(vector(table, "Shape")), table.Quantization()
    scales = vector(stored, "Scale") if stored else []
    return StoredTensor(
        name=text(table.Name()),
        shape=shape,
        shape_signature=tuple(vector(table, "ShapeSignature")) or shape,
        dtype=element_type(table.Type()),
        scales=scales,
        zero_points=vector(stored, "ZeroPoint") if scales else [],
        axis=stored.QuantizedDimension() if scales else 0,
        is_variable=table.IsVariable(),
    )


def _level(table: Any) -> dict[str, Any]:
    if table.Format() == tflite.DimensionType.DENSE:
        return {"format": table.Format(), "dense_size": table.DenseSize()}
    segments, indices = (array.astype(np.int32) for array in compressed_level(table))
    return {"format": table.Format(), "array_segments": segments, "array_indices": indices}


def _signature(table: Any) -> StoredSignature:
    def indices(role: str) -> dict[str, int]:
        return {text(entry.Name()): entry.TensorIndex() for entry in tables(table, role)}

    return StoredSignature(table.SubgraphIndex(), indices("Inputs"), indices("Outputs"))
