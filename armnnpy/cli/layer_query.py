"""A layer as `armnnpy backends --layer` spells it."""

import ast
import dataclasses
import re
from typing import Any, NamedTuple

from armnnpy.descriptor import Descriptor
from armnnpy.errors import InvalidArgumentError, unknown_name
from armnnpy.layers import catalog
from armnnpy.tensor import Quantization, TensorInfo

_TENSOR = re.compile(r"(\w+)\[((?:-?\d+(?:,-?\d+)*)?)\](?:@(\d*\.?\d+(?:e-?\d+)?)(?:,(-?\d+))?)?")


class LayerQuery(NamedTuple):
    """The arguments of `is_layer_supported`, after the backend."""

    descriptor: Descriptor
    inputs: list[TensorInfo | None]
    outputs: list[TensorInfo] | None

    @staticmethod
    def parse(kind: str, parameters: list[str], inputs: list[str], outputs: list[str] | None) -> "LayerQuery":
        return LayerQuery(
            _descriptor(kind, parameters),
            [None if text.lower() == "none" else _tensor(text) for text in inputs],
            list(map(_tensor, outputs)) if outputs else None,
        )


def _descriptor(name: str, parameters: list[str]) -> Descriptor:
    types = [each.removesuffix("Descriptor") for each in catalog.__all__ if each.endswith("Descriptor")]
    wanted = name.lower().replace("_", "").removesuffix("descriptor")
    chosen = next((each for each in types if each.lower() == wanted), None)
    if chosen is None:
        raise unknown_name("layer type", name, types)
    kind = getattr(catalog, f"{chosen}Descriptor")
    fields = {field.name: field for field in dataclasses.fields(kind)}
    values = {}
    for text in parameters:
        field, equals, value = text.partition("=")
        if not equals:
            raise InvalidArgumentError(f"--parameter takes NAME=VALUE, such as axis=1,2, not {text!r}.")
        if field not in fields:
            raise unknown_name(f"{chosen} parameter", field, fields)
        values[field] = _value(value, fields[field])
    required = [field.name for field in fields.values() if field.default is field.default_factory]  # both MISSING
    if missing := [field for field in required if field not in values]:
        raise InvalidArgumentError(f"{chosen} needs {', '.join(missing)}. Give each as --parameter NAME=VALUE.")
    return kind(**values)


def _value(text: str, field: dataclasses.Field[Any]) -> Any:
    """A Python literal, or else a word. A field that is a record, such as a Clamp, takes its own fields in order."""
    try:
        value = ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        value = text
    if field.type not in (catalog.Clamp, Quantization):
        return value
    try:
        return field.type(*value) if isinstance(value, tuple) else field.type(value)
    except TypeError:
        raise InvalidArgumentError(f"{field.name} takes one or two numbers, such as 0,6, not {text!r}.") from None


def _tensor(text: str) -> TensorInfo:
    match = _TENSOR.fullmatch(text.replace(" ", ""))
    if match is None:
        raise InvalidArgumentError(f"A tensor is like float32[1,8,8,4], or quantized int8[1,8]@0.5,-3, not {text!r}.")
    dtype, sizes, scale, zero_point = match.groups()
    quantization = Quantization(float(scale), int(zero_point or 0)) if scale else None
    return TensorInfo([int(size) for size in sizes.split(",") if size], dtype, quantization)
