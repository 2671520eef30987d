"""The ONNX parser's entry point: from a file to a network with the file's inputs and outputs."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError
from onnx.shape_inference import InferenceError

import armnnpy.parsers.onnx.operators  # noqa: F401
from armnnpy.errors import (
    ExecutionError,
    InvalidArgumentError,
    LayerValidationError,
    ParseError,
    UnsupportedError,
    out_of_memory,
)
from armnnpy.layers import CastDescriptor
from armnnpy.metadata import Metadata, TensorMetadata
from armnnpy.network import Network
from armnnpy.options import Limits
from armnnpy.parsers.onnx.builder import Builder, Value
from armnnpy.parsers.onnx.reader import GraphReader
from armnnpy.parsers.onnx.standard import NEWEST_OPSET
from armnnpy.parsers.onnx.tensors import TensorReader, declared_shape, declared_type
from armnnpy.parsers.source import ModelFile

_DAMAGE = ArithmeticError, AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError
"""What reading a malformed node may raise."""


class OnnxFile(NamedTuple):
    """The .onnx file behind a network, as its `Network.file`."""

    file: ModelFile
    packed: Metadata

    @property
    def name(self) -> str:
        return self.file.name

    def content(self) -> bytes:
        return self.file.content()

    def metadata(self, inputs: int, outputs: int) -> Metadata:
        return self.packed


def read_onnx_model(file: ModelFile, folder: Path | None, limits: Limits) -> Network:
    """`folder` is where the file's external data may be."""
    model = _decoded(file)
    builder, tensors = Builder(str(model.graph.name), limits), TensorReader(folder, limits)
    reader = GraphReader(model, builder, tensors)
    try:
        _require_known_operators(file.name, model, reader)
        _read_main_graph(file.name, model.graph, builder, reader)
    except (ParseError, InvalidArgumentError, LayerValidationError, ExecutionError, InferenceError) as error:
        problem = str(error).rstrip(".")
    except _DAMAGE:
        problem = "it is malformed"
    except MemoryError:
        raise out_of_memory(f"read {file.name}") from None
    else:
        if not tensors.has_read_files:  # otherwise the file alone is not the model
            builder.network.file = OnnxFile(file, _metadata(model, builder.network))
        return builder.network
    raise ParseError(f"{file.name} cannot be read: {_place(reader)}{problem}. Export or download it again.")


def _decoded(file: ModelFile) -> onnx.ModelProto:
    try:
        model = onnx.ModelProto.FromString(file.content())
    except (DecodeError, UnicodeDecodeError):
        model = onnx.ModelProto()
    if file.store is not None:
        file.store.release()
    if not model.graph.output or not model.opset_import:
        raise ParseError(f"{file.name} cannot be read: it is truncated or corrupted. Export or download it again.")
    return model


def _place(reader: GraphReader) -> str:
    return f"in {reader.current}, " if reader.current else ""


def _require_known_operators(name: str, model: onnx.ModelProto, reader: GraphReader) -> None:
    opset = reader.scope.opsets.get("", NEWEST_OPSET)
    if opset > NEWEST_OPSET:
        raise UnsupportedError(f"{name} is of opset {opset}, and onnx knows {NEWEST_OPSET}. Run: pip install -U onnx")
    if missing := set(reader.missing_operators(model.graph.node, reader.scope.opsets, set())):
        raise UnsupportedError(
            f"{name} uses operators that armnnpy does not have: {', '.join(sorted(missing))}. "
            "Export it without them; `armnnpy operators` lists the supported ones."
        )


def _read_main_graph(name: str, graph: onnx.GraphProto, builder: Builder, reader: GraphReader) -> None:
    stored = {tensor.name for tensor in graph.initializer}  # old files list their weights as inputs too
    try:
        given = [each for each in graph.input if each.name not in stored]
        inputs = {each.name: builder.input(declared_type(each), declared_shape(each), str(each.name)) for each in given}
        for declared, value in zip(graph.output, reader.read_graph(graph, reader.scope, inputs)):
            _add_output(builder, declared, value)
    except UnsupportedError as error:
        raise UnsupportedError(f"{name} cannot run: {_place(reader)}{error}. Export it in another form.") from None
    _drop_unused_layers(builder.network)


def _add_output(builder: Builder, declared: onnx.ValueInfoProto, value: Value) -> None:
    network, name = builder.network, str(declared.name)
    if declared.HasField("type") and declared_type(declared) != value.dtype:
        raise ParseError(f"the output {name!r} is declared as {declared_type(declared)}, but is {value.dtype}")
    if value.data is not None:
        value = dataclasses.replace(value, tensor=dataclasses.replace(value.tensor))
    elif value.tensor in network.inputs or value.tensor in network.outputs:
        value = value.apply(CastDescriptor(value.dtype.name))  # a copy, since a tensor has one name
    if value.data is None and not value.is_sized and (shape := declared_shape(declared)) is not None:
        value.tensor.info = value.tensor.info.with_shape(shape)
    value.tensor.name = name
    network.outputs.append(value.tensor)


def _drop_unused_layers(network: Network) -> None:
    """Drops what an entry added in vain, such as the float form of a layer that turned out to be quantized."""
    used, kept = set(network.outputs), []
    for layer in reversed(network.layers):
        if not used.isdisjoint(layer.outputs):
            kept.append(layer)
            used.update(layer.operands)
            for inner in layer.descriptor.subnetworks:
                _drop_unused_layers(inner)
    network.layers = kept[::-1]


def _metadata(model: onnx.ModelProto, network: Network) -> Metadata:
    properties = {entry.key: str(entry.value) for entry in model.metadata_props}
    return Metadata(
        description=str(model.doc_string),
        version=str(model.model_version or ""),
        author=properties.get("model_author", ""),
        license=properties.get("model_license", ""),
        inputs=tuple(TensorMetadata() for _ in network.inputs),
        outputs=tuple(TensorMetadata() for _ in network.outputs),
    )
