"""Walks a .tflite flatbuffer and builds its networks."""

import contextlib
import dataclasses
import struct
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tflite

from armnnpy.errors import InvalidArgumentError, LayerValidationError, ParseError, UnsupportedError, out_of_memory
from armnnpy.layers import AssignVariableDescriptor, ReadVariableDescriptor
from armnnpy.layers.narrow_formats import NarrowDescriptor, NarrowFormat
from armnnpy.network import Layer, Network, Signature, Tensor, Variable
from armnnpy.options import Limits
from armnnpy.parsers.formats import HEAD_BYTES, require_tflite
from armnnpy.parsers.source import ModelFile
from armnnpy.parsers.tflite.blockwise import blocks_of, dequantize_blocks
from armnnpy.parsers.tflite.narrow_types import NARROW_FORMATS, with_narrowing
from armnnpy.parsers.tflite.tensors import read_tensor, tables, text, vector
from armnnpy.parsers.tflite.unsupported import stand_in, unsupported_operators
from armnnpy.parsers.tflite.variables import Variables
from armnnpy.tensor import UNKNOWN, Array, Quantization, TensorInfo

_BUILTIN_NAMES = {code: name for name, code in vars(tflite.BuiltinOperator).items() if name.isupper()}
_BUILTIN_NAMES[209] = "STABLEHLO_CASE"  # newer than the schema package
_WIDE_CODE_FIELD = 10
_SCHEMA_VERSION = 3
_ITEMS_PER_BYTE, _SPARE_ITEMS = 4, 1 << 20

# What the flatbuffer reader raises when an offset or a length is wrong.
_DAMAGE = (struct.error, IndexError, TypeError, ValueError, OverflowError)

Handles: TypeAlias = tuple[tuple[int, tuple[str, ...]], ...]
"""The positions in a list of tensors that refer to variables, each with its variable's key."""

OperatorReader: TypeAlias = Callable[["SubgraphReader", Any, int], None]
"""Adds an operator's layers to a subgraph, given the operator's table and its position."""

Resolver: TypeAlias = Callable[[str, bool], OperatorReader | None]
"""Finds the reader for an operator, given its name and whether it is custom."""


class OperatorCode(NamedTuple):
    """An entry of the file's list of operator kinds. `read` is None if armnnpy lacks the operator."""

    name: str
    is_custom: bool
    read: OperatorReader | None


@contextlib.contextmanager
def reading(file: ModelFile) -> Iterator[None]:
    """Turns whatever a damaged file causes within the block into a ParseError."""
    require_tflite(file.name, file.data[:HEAD_BYTES])
    try:
        yield
        return
    except (ParseError, InvalidArgumentError, LayerValidationError) as error:
        problem = str(error).rstrip(".")
    except _DAMAGE:
        problem = "it is truncated or corrupted"
    except MemoryError:
        raise out_of_memory(f"read {file.name}") from None
    raise ParseError(f"{file.name} cannot be read: {problem}. Export or download it again.")


class ModelReader:
    def __init__(self, file: ModelFile, limits: Limits, resolve: Resolver) -> None:
        self.file, self.limits = file, limits
        self.table = tflite.Model.GetRootAs(file.data, 0)
        self._items_left = _SPARE_ITEMS + _ITEMS_PER_BYTE * len(file.data)
        self.codes = list[OperatorCode]()
        for index in range(self.table.OperatorCodesLength()):
            self.codes.append(_operator_code(self.table.OperatorCodes(index), resolve))
            self.count_items(len(self.codes[-1].name))
        self.variables, self.initializers = Variables(), list[Network]()
        self.quantizations: dict[Hashable, Quantization] = {}
        self._subgraphs: dict[tuple[int, Handles], SubgraphReader] = {}
        self._entry_points: dict[int, Network] = {}
        self._reading: list[int] = []
        self._unpacked_bytes = self._layers = 0

    def read(self) -> Network:
        if self.table.Version() != _SCHEMA_VERSION:
            raise ParseError(f"its schema version is {self.table.Version()}, and armnnpy reads {_SCHEMA_VERSION}")
        self._check_operators()
        network = self._entry_point(0)
        for table in tables(self.table, "SignatureDefs"):
            key, signature = text(table.SignatureKey()), self._signature(table)
            self.count_items(len(key))
            network.signatures[key] = signature
        if all(entry.refusal for entry in self._entry_points.values()):
            raise self._lacking(tables(self.table, "Subgraphs")) or UnsupportedError(network.refusal)
        network.initializers = self.initializers
        self.variables.settle(subgraph.network for subgraph in self._subgraphs.values())
        return network

    def subgraph(self, index: int, handles: Handles = ()) -> "SubgraphReader":
        """A subgraph is read on first use, and again if it is given other variables."""
        if not 0 <= index < self.table.SubgraphsLength():
            raise ParseError(f"subgraph {index} is used, but there are {self.table.SubgraphsLength()}")
        if index in self._reading:
            raise ParseError(f"subgraph {index} calls itself")
        if (index, handles) not in self._subgraphs:
            self._reading.append(index)
            self.limits.check("nesting", len(self._reading), "model")
            subgraph = SubgraphReader(self, index)
            subgraph.read(dict(handles))
            self._subgraphs[index, handles] = subgraph
            self._reading.pop()
        return self._subgraphs[index, handles]

    def count_layers(self, count: int) -> None:
        self._layers += count
        self.limits.check("layers", self._layers, "model")

    def count_items(self, count: int) -> None:
        """Counts numbers and characters read. Tables may share them, so a small file could seem to hold billions."""
        self._items_left -= count
        if self._items_left < 0:
            raise ParseError("its tables refer to the same data over and over")

    def spend(self, size: int) -> None:
        """Counts bytes that are about to be allocated for a constant."""
        self._unpacked_bytes += size
        self.limits.check("total_bytes", self._unpacked_bytes, "model")

    def _check_operators(self) -> None:
        used, count = set[int](), 0
        for index in range(self.table.SubgraphsLength()):
            graph = self.table.Subgraphs(index)
            count += graph.OperatorsLength()
            self.limits.check("layers", count, "model")
            used.update(graph.Operators(i).OpcodeIndex() for i in range(graph.OperatorsLength()))
        if used and max(used) >= len(self.codes):
            raise ParseError(f"an operator has code {max(used)} of {len(self.codes)}")

    def _entry_point(self, index: int) -> Network:
        """The network of a subgraph that callers run. If it cannot run, a stand-in, so that the others still do."""
        if index not in self._entry_points:
            try:
                self._entry_points[index] = self.subgraph(index).network
            except (UnsupportedError, ParseError) as error:
                graphs = [self.table.Subgraphs(each) for each in self._reading]
                reason = self._lacking(graphs) or error  # what only TensorFlow can run may also look malformed
                if isinstance(reason, ParseError):
                    raise
                self._entry_points[index] = stand_in(self, graphs[0], reason)
                self._reading.clear()
        return self._entry_points[index]

    def _lacking(self, graphs: Sequence[Any]) -> UnsupportedError | None:
        """The error that names every operator of these subgraph tables that armnnpy lacks, if there are any."""
        self.count_items(sum(graph.OperatorsLength() for graph in graphs))
        used = {self.codes[each.OpcodeIndex()] for graph in graphs for each in tables(graph, "Operators")}
        unknown = [code for code in used if code.read is None]
        builtin, custom = ({code.name for code in unknown if code.is_custom == kind} for kind in (False, True))
        return unsupported_operators(self.file.name, builtin, custom) if unknown else None

    def _signature(self, table: Any) -> Signature:
        network = self._entry_point(table.SubgraphIndex())

        def positions(role: str, tensors: list[Tensor]) -> dict[str, int]:
            by_index = {tensor.index: position for position, tensor in enumerate(tensors)}
            entries = tables(table, role)
            self.count_items(len(tensors))
            for entry in entries:
                self.count_items(1 + len(text(entry.Name())))
                if entry.TensorIndex() not in by_index:
                    raise ParseError(f"a signature names a tensor that is not among the {role.lower()}")
            return {text(entry.Name()): by_index[entry.TensorIndex()] for entry in entries}

        return Signature(network, positions("Inputs", network.inputs), positions("Outputs", network.outputs))


class SubgraphReader:
    def __init__(self, model: ModelReader, index: int) -> None:
        self.model, self.index = model, index
        self.table = model.table.Subgraphs(index)
        self.network = Network(text(self.table.Name()))
        model.count_items(len(self.network.name))
        self.network.weight_store = model.file.store
        self.handles: dict[Tensor, tuple[str, ...]] = {}
        """For a tensor that refers to a variable, that variable's key."""
        self.blockwise: set[Tensor] = set()
        """The constants that were stored with a scale for each block."""
        self._tensors: dict[int, Tensor] = {}
        self._narrow: dict[Tensor, NarrowFormat] = {}
        self._written: set[Tensor] = set()
        self._variables: dict[Tensor, Variable] = {}

    def read(self, handles: Mapping[int, tuple[str, ...]]) -> None:
        for position, index in enumerate(vector(self.table, "Inputs")):
            self._read_input(index)
            if position in handles:
                self.handles[self.tensor(index)] = handles[position]
        for position in range(self.table.OperatorsLength()):
            table, before = self.table.Operators(position), len(self.network.layers)
            name, _, read = self.model.codes[table.OpcodeIndex()]
            if read is None:
                raise UnsupportedError(f"armnnpy lacks the operator {name!r}.")
            try:
                read(self, table, position)
            except (ParseError, InvalidArgumentError, LayerValidationError) as error:
                raise ParseError(f"in operator {position} ({name}) of subgraph {self.index}, {error}") from None
            self.model.count_layers(max(len(self.network.layers) - before, 1))
        self.network.outputs = [self._readable(self.tensor(index)) for index in vector(self.table, "Outputs")]

    def tensor(self, index: int) -> Tensor:
        self.model.count_items(1)
        if index not in self._tensors:
            table = self.tensor_table(index)
            tensor = self._tensors[index] = read_tensor(self.model, table, index)
            if (blocks := blocks_of(table, tensor.name)) is not None:
                scales, zeros = (None if part < 0 else self.stored(part) for part in (blocks.scales, blocks.zeros))
                self.model.spend(4 * tensor.info.size)
                tensor = self._tensors[index] = dequantize_blocks(tensor, blocks.size, scales, zeros)
                self.blockwise.add(tensor)
            elif table.Type() in NARROW_FORMATS:
                self._narrow[tensor] = NARROW_FORMATS[table.Type()]
            if table.IsVariable():
                key = "tensor", str(self.index), str(index), tensor.name
                self._variables[tensor] = self.model.variables.get(key, tensor.info)
        return self._tensors[index]

    def add(self, layer: Layer) -> None:
        """Adds a layer, and those that its narrow outputs and its variables need."""
        for each in with_narrowing(layer, self._narrow):
            self._add_with_state(each)

    def _add_with_state(self, layer: Layer) -> None:
        """Where the layer uses a tensor that is a variable, a read comes before it or an assignment after."""
        layer.inputs, declared = [tensor and self._readable(tensor) for tensor in layer.inputs], layer.outputs
        layer.outputs = [dataclasses.replace(tensor) if tensor in self._variables else tensor for tensor in declared]
        for tensor in layer.outputs:
            self._write(tensor)
        self.network.layers.append(layer)
        for tensor, value in zip(declared, layer.outputs):
            self.update(tensor, value)

    def update(self, tensor: Tensor, value: Tensor) -> None:
        """Keeps the value for later operators and runs, if the tensor is a variable."""
        if tensor in self._variables:
            name = f"AssignVariable:{self.index}:{len(self.network.layers)}"
            self.add(Layer(AssignVariableDescriptor(self._variables[tensor]), [value], [], name))

    def handles_of(self, tensors: Sequence[Tensor | None]) -> Handles:
        return tuple((position, self.handles[t]) for position, t in enumerate(tensors) if t in self.handles)

    def signature(self, tensor: Tensor) -> TensorInfo:
        """The tensor's info, with unknown sizes where the file marks them as dynamic."""
        marks = [] if tensor.index is None else vector(self.table.Tensors(tensor.index), "ShapeSignature")
        return tensor.info.with_shape(UNKNOWN if marks[axis:][:1] == [-1] else n for axis, n in enumerate(tensor.shape))

    def is_scalar(self, tensor: Tensor) -> bool:
        """Whether its rank is sure to be 0. A computed tensor with no shape may just not declare one."""
        if tensor.info.rank or tensor.index is None:
            return False
        return tensor.is_constant or bool(self.table.Tensors(tensor.index).HasRank())

    def tensor_table(self, index: int) -> Any:
        if not 0 <= index < self.table.TensorsLength():
            raise ParseError(f"tensor {index} is used, but there are {self.table.TensorsLength()}")
        return self.table.Tensors(index)

    def stored(self, index: int) -> Array | None:
        return read_tensor(self.model, self.tensor_table(index), index).data

    def _read_input(self, index: int) -> None:
        tensor = self.tensor(index)
        self._write(tensor)
        self._variables.pop(tensor, None)  # the caller's value takes its place in each run
        open_axes = tuple(axis for axis, size in enumerate(self.signature(tensor).shape) if size == UNKNOWN)
        # Some exporters mark an open size in the shape itself, where others put the placeholder 1.
        tensor.info = TensorInfo(map(abs, tensor.shape), tensor.dtype, tensor.info.quantization)
        given = tensor
        if tensor in self._narrow:  # the caller passes the wider type
            given = dataclasses.replace(tensor)
            name = f"Narrow:{self.index}:{len(self.network.layers)}"
            self.network.layers.append(Layer(NarrowDescriptor(self._narrow[tensor]), [given], [tensor], name))
        self.network.inputs.append(given)
        self.network.dynamic_axes[given] = open_axes

    def _write(self, tensor: Tensor) -> None:
        if tensor in self._written:
            raise ParseError(f"tensor {tensor.name!r} is written twice")
        tensor.data = None
        self._written.add(tensor)

    def _readable(self, tensor: Tensor) -> Tensor:
        if tensor in self._variables:
            value, name = dataclasses.replace(tensor), f"ReadVariable:{self.index}:{len(self.network.layers)}"
            self.add(Layer(ReadVariableDescriptor(self._variables[tensor]), [], [value], name))
            return value
        if not tensor.is_constant and tensor not in self._written:
            if tensor.info.size or not tensor.info.is_static:
                raise ParseError(f"tensor {tensor.name!r} is read before anything writes it (a cycle, or lost data)")
            tensor.data = np.empty(tensor.shape, tensor.dtype)  # an empty constant has no buffer
        return tensor


def _operator_code(table: Any, resolve: Resolver) -> OperatorCode:
    # The schema's own accessor ignores the wide field for small codes, which some exporters store only there.
    offset = table._tab.Offset(_WIDE_CODE_FIELD)
    wide = struct.unpack_from("<i", table._tab.Bytes, table._tab.Pos + offset)[0] if offset else 0
    code = max(wide, table.DeprecatedBuiltinCode())
    is_custom = code == tflite.BuiltinOperator.CUSTOM
    name = text(table.CustomCode()) if is_custom else _BUILTIN_NAMES.get(code, f"#{code}")
    return OperatorCode(name, is_custom, resolve(name, is_custom))
