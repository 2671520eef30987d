"""The .tflite parser's entry point. It joins the reader, which walks the file, to the table of operators."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import armnnpy.parsers.tflite.operators  # noqa: F401  (fills ENTRIES)
from armnnpy.custom import REGISTERED, CustomDescriptor, CustomOperator
from armnnpy.errors import ParseError
from armnnpy.layers.control import of_unknown_shape
from armnnpy.metadata import Metadata
from armnnpy.network import Network
from armnnpy.options import Limits
from armnnpy.parsers.source import ModelFile
from armnnpy.parsers.tflite.operator import ENTRIES, Operator
from armnnpy.parsers.tflite.reader import ModelReader, OperatorReader, reading
from armnnpy.parsers.tflite.versions import require_known_version
from armnnpy.parsers.tflite.zero_scales import scale_dead_tensors


class TfliteFile(NamedTuple):
    """The .tflite file behind a network, as its `Network.file`."""

    file: ModelFile

    @property
    def name(self) -> str:
        return self.file.name

    def content(self) -> bytes:
        return self.file.content()

    def metadata(self, inputs: int, outputs: int) -> Metadata:
        from armnnpy.parsers.tflite.metadata import read_metadata  # zipfile is slow to import

        self.file.check()
        return read_metadata(self.file, inputs, outputs)


def read_model(file: ModelFile, limits: Limits) -> Network:
    with reading(file):
        network = ModelReader(file, limits, resolve_operator).read()
    network.file = TfliteFile(file)
    return network


def resolve_operator(name: str, is_custom: bool) -> OperatorReader | None:
    """The reader for the operators of this name. A custom operator that the user registered comes first."""
    read: Callable[[Operator], None]
    if is_custom and name in REGISTERED:
        read = functools.partial(_read_custom, REGISTERED[name])
    elif name in ENTRIES:
        read = functools.partial(_read_entry, name)
    else:
        return None
    return lambda subgraph, table, position: read(Operator(subgraph, table, position))


def _read_entry(name: str, op: Operator) -> None:
    require_known_version(name, op)
    scale_dead_tensors(name, op)
    ENTRIES[name].read(op)


def _read_custom(operator: CustomOperator, op: Operator) -> None:
    try:
        options: object = op.custom_options()
    except ParseError:
        options = op.custom_bytes()
    op.emit(CustomDescriptor(operator, options, tuple(of_unknown_shape(tensor.info) for tensor in op.outputs)))
