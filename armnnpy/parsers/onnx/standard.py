"""What the `onnx` package knows of each operator: its parameters, their types and defaults, and its function body."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import onnx
from onnx.defs import OpSchema

from armnnpy.errors import ParseError, UnsupportedError
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.tensors import CODES
from armnnpy.tensor import UNKNOWN

OLDEST_OPSET = 7
NEWEST_OPSET = onnx.defs.onnx_opset_version()

_UNREADABLE_BODIES = ("Bernoulli", "SequenceMap")
"""Their function bodies need random numbers or sequences."""


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in imports}


class Definition:
    """An operator of the standard at one opset. It copies the schema's fields, which are slow to read."""

    def __init__(self, schema: Any, opset: int) -> None:
        self._schema, self._opset = schema, opset
        self._inputs = [(each.name, each.type_str, each.types) for each in schema.inputs]
        self._attributes = {name: int(each.type) for name, each in schema.attributes.items()}
        self._required = {name for name, each in schema.attributes.items() if each.required}
        self.input_names = [name for name, _, _ in self._inputs]
        self.defaults = {
            name: each.default_value for name, each in schema.attributes.items() if each.default_value.type
        }
        has_function = schema.has_function or schema.has_context_dependent_function
        self.has_body = has_function and schema.name not in _UNREADABLE_BODIES

    def check(self, node: onnx.NodeProto, inputs: Sequence[Value | None]) -> None:
        """Refuses a node that the standard does not allow, so that no attribute is ignored or misread."""
        schema = self._schema
        if not schema.min_input <= len(inputs) <= schema.max_input or None in inputs[: self._needed_inputs]:
            raise ParseError(f"it takes the inputs ({', '.join(self.input_names)})")
        if not schema.min_output <= len(node.output) <= schema.max_output:
            raise ParseError(f"it cannot have {len(node.output)} outputs")
        for attribute in node.attribute:
            if self._attributes.get(attribute.name) != attribute.type:
                raise ParseError(f"it has no such attribute as its {attribute.name!r}")
        if missing := self._required - {attribute.name for attribute in node.attribute}:
            raise ParseError(f"it lacks {min(missing)}")
        for (name, _, types), value in zip(self._inputs, inputs):
            if value is not None and _type_text(value.dtype) not in types:
                raise ParseError(f"its {name} cannot be {value.dtype}")

    def body(self, node: onnx.NodeProto, inputs: Sequence[Value | None]) -> onnx.FunctionProto:
        """The function that defines the operator. Some depend on the node's attributes and its inputs' types."""
        schema = self._schema
        if schema.has_context_dependent_function:
            version = self._nearest(schema.context_dependent_function_opset_versions)
            types = [_type_proto(value).SerializeToString() for value in inputs]
            data = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types)
        else:
            data = schema.get_function_with_opset_version(self._nearest(schema.function_opset_versions))
        function = onnx.FunctionProto.FromString(data)
        if not function.node:
            raise UnsupportedError("the standard does not define it for these inputs and attributes")
        return function

    @functools.cached_property
    def _needed_inputs(self) -> int:
        return sum(each.option == OpSchema.FormalParameterOption.Single for each in self._schema.inputs)

    def _nearest(self, versions: Sequence[int]) -> int:
        return max((version for version in versions if version <= self._opset), default=min(versions))


@functools.lru_cache(maxsize=1024)
def definition(domain: str, name: str, opset: int) -> Definition | None:
    """None if the standard lacks the operator, or has it only in a form that was replaced by OLDEST_OPSET."""
    if domain or not 1 <= opset <= NEWEST_OPSET or not isinstance(name, str) or not onnx.defs.has(name, opset):
        return None
    schema = onnx.defs.get_schema(name, max(opset, OLDEST_OPSET))
    return Definition(schema, opset) if schema.since_version <= opset else None


@functools.cache
def _type_text(dtype: Any) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(CODES[dtype]).lower()})"


def _type_proto(value: Value | None) -> onnx.TypeProto:
    if value is None:
        return onnx.TypeProto()
    shape = value.dims and [None if size == UNKNOWN else size for size in value.dims]
    return onnx.helper.make_tensor_type_proto(CODES[value.dtype], shape)
