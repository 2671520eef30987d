"""One operator of a file, as a parser entry sees it, and the table of those entries."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from tflite import ActivationFunctionType, BuiltinOptions, BuiltinOptions2

from armnnpy.descriptor import Descriptor, LateDescriptor
from armnnpy.errors import ParseError
from armnnpy.layers import Clamp, Padding
from armnnpy.network import Layer, Tensor
from armnnpy.parsers.tflite.flex import read_map
from armnnpy.parsers.tflite.reader import SubgraphReader
from armnnpy.parsers.tflite.tensors import vector
from armnnpy.tensor import Shape, TensorInfo

# A table with no fields, so that absent options read as the schema's defaults.
_EMPTY_TABLE, _EMPTY_TABLE_POSITION = bytes([4, 0, 4, 0, 4, 0, 0, 0]), 4

_CLAMPS = {
    ActivationFunctionType.NONE: Clamp(),
    ActivationFunctionType.RELU: Clamp(0),
    ActivationFunctionType.RELU_N1_TO_1: Clamp(-1, 1),
    ActivationFunctionType.RELU6: Clamp(0, 6),
}


class Operator:
    def __init__(self, subgraph: SubgraphReader, table: Any, position: int) -> None:
        self.subgraph, self.table, self.position = subgraph, table, position
        self.outputs = [subgraph.tensor(index) for index in vector(table, "Outputs")]

    @functools.cached_property
    def inputs(self) -> list[Tensor | None]:
        """Read on first use, so that an operator can take packed weights before they are widened."""
        return [None if index == -1 else self.subgraph.tensor(index) for index in vector(self.table, "Inputs")]

    def options(self, kind: Any) -> Any:
        """The options, read as this table of the schema."""
        options, stored = kind(), self._stored_options(kind)
        if stored is None:
            options.Init(_EMPTY_TABLE, _EMPTY_TABLE_POSITION)
        else:
            options.Init(stored.Bytes, stored.Pos)
        return options

    def has_options(self, kind: Any) -> bool:
        """Whether the file holds this table. Without it LiteRT takes every flag as false, whatever the schema says."""
        return self._stored_options(kind) is not None

    def _stored_options(self, kind: Any) -> Any:
        union = BuiltinOptions if hasattr(BuiltinOptions, kind.__name__) else BuiltinOptions2
        is_this_kind = getattr(self.table, f"{union.__name__}Type")() == getattr(union, kind.__name__)
        return getattr(self.table, union.__name__)() if is_this_kind else None

    def custom_bytes(self) -> bytes:
        if (start := self.table.LargeCustomOptionsOffset()) > 1:  # stored after the flatbuffer
            data = self.subgraph.model.file.data[start : start + self.table.LargeCustomOptionsSize()]
        else:
            data = self.table.CustomOptionsAsNumpy().tobytes() if self.table.CustomOptionsLength() else b""
        self.subgraph.model.count_items(len(data))
        return data

    def custom_options(self) -> dict[str, Any]:
        """A custom operator's options, which are a FlexBuffers map."""
        return read_map(self.custom_bytes())

    def optional(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def input(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise ParseError(f"input {position} is missing")
        return tensor

    def emit(self, descriptor: Descriptor, inputs: Sequence[int] | None = None, **fields: int) -> None:
        """Adds the operator's layer.

        Each keyword names a field of the descriptor and the position of the input that holds its value.
        The layer reads the other inputs, or those at the positions in `inputs`.
        """
        if inputs is None:
            inputs = [position for position in range(len(self.inputs)) if position not in fields.values()]
        tensors = [self.optional(position) for position in inputs]
        sources = {name: self.input(position) for name, position in fields.items()}
        if any(tensor.info.is_string for tensor in sources.values()):
            raise ParseError(f"it needs numbers for {' and '.join(sources)}, not strings")
        known: dict[str, Any] = {name: tensor.data for name, tensor in sources.items() if tensor.is_constant}
        late = {name: tensor for name, tensor in sources.items() if not tensor.is_constant}
        descriptor = dataclasses.replace(descriptor, **known) if known else descriptor
        descriptor = LateDescriptor(descriptor, tuple(late)) if late else descriptor
        self.add_layer(descriptor, [*tensors, *late.values()], self.outputs)

    def emit_handle(self, key: tuple[str, ...]) -> None:
        """Makes the output refer to a variable or a table. What flows through loops and branches is a dummy."""
        handle = self.outputs[0]
        handle.info, handle.data = TensorInfo((), "int32"), np.zeros((), np.int32)
        self.subgraph.handles[handle] = key

    def add_layer(self, descriptor: Descriptor, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor]) -> None:
        self.subgraph.model.count_items(sum(len(each) for each in vars(descriptor).values() if isinstance(each, tuple)))
        name = f"{descriptor.layer_type}:{self.subgraph.index}:{self.position}"
        self.subgraph.add(Layer(descriptor, list(inputs), list(outputs), name))


def fused_activation(options: Any) -> Clamp:
    code = options.FusedActivationFunction()
    if code not in _CLAMPS:
        raise ParseError(f"fused activation {code} is not a ReLU, and LiteRT does not apply it either")
    return _CLAMPS[code]


def padding_of(options: Any) -> Padding:
    if options.Padding() not in (0, 1):
        raise ParseError(f"padding {options.Padding()} is neither SAME nor VALID")
    return Padding.VALID if options.Padding() else Padding.SAME


class Entry(NamedTuple):
    """How an operator is read, and a typical layer of it on which the operator table asks each backend."""

    read: Callable[[Operator], None]
    example: Descriptor
    example_inputs: Sequence[Shape | TensorInfo | None]
    """A bare shape is tried in each element type."""


ENTRIES: dict[str, Entry] = {}

IMAGE = (1, 8, 8, 4)


def operator(
    name: str, example: Descriptor, *example_inputs: Shape | TensorInfo | None
) -> Callable[[Callable[[Operator], None]], Callable[[Operator], None]]:
    """Registers the reader of a builtin or custom operator."""

    def register(read: Callable[[Operator], None]) -> Callable[[Operator], None]:
        takes_input = bool(inspect.signature(example.infer).parameters)
        ENTRIES[name] = Entry(read, example, example_inputs or ((IMAGE,) if takes_input else ()))
        return read

    return register


def plain(name: str, descriptor: Descriptor, *example_inputs: Shape | TensorInfo | None, **fields: int) -> None:
    """Registers an operator that has no options. The keywords are those of `Operator.emit`."""
    operator(name, descriptor, *example_inputs)(lambda op: op.emit(descriptor, None, **fields))
