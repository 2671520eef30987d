"""The base of every layer's parameters."""

import dataclasses
import enum
import functools
import inspect
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from armnnpy.errors import InvalidArgumentError, LayerValidationError, unknown_name
from armnnpy.sizes import Size
from armnnpy.tensor import Array, TensorInfo

T = TypeVar("T")


@typing.dataclass_transform(frozen_default=True)
def frozen(kind: type[T]) -> type[T]:
    """`dataclass(frozen=True)` for a descriptor, less the methods that it inherits. Writing those slows the import."""
    return dataclass(frozen=True, eq=False, repr=False)(kind)


@frozen
class Descriptor:
    """What a layer does, apart from its tensors.

    A subclass is a frozen dataclass with an `infer` method. Lists given to its fields become tuples, and
    strings become members of the field's enum.
    """

    weight_inputs: ClassVar[tuple[int, ...]] = ()
    """The inputs that are normally constants."""
    has_free_output_type: ClassVar[bool] = False
    """Whether an output may be declared with another element type than `infer` gives."""
    has_optional_inputs: ClassVar[bool] = False
    """Whether the inputs that `infer` takes as `*args` may be None."""
    has_state: ClassVar[bool] = False
    """Whether it reads or writes variables. Such a layer is never folded, dropped or moved."""
    takes_strings: ClassVar[bool] = False
    """Whether its inputs and outputs may be strings, as far as `infer` allows."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, kinds in _field_kinds(kind).items():
            object.__setattr__(self, name, _coerce(name, getattr(self, name), kinds))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        return f"{type(self).__qualname__}({', '.join(f'{k}={v!r}' for k, v in self._values().items())})"

    def _values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def layer_type(self) -> str:
        """Arm NN's name for the layer, where it has one."""
        return type(self).__name__.removesuffix("Descriptor")

    @property
    def subnetworks(self) -> Sequence[Any]:
        """The `Network` objects that this layer runs, such as a loop's condition and body."""
        return ()

    def infer(self, *args: Any, **kwargs: Any) -> TensorInfo | Sequence[TensorInfo]:
        """The outputs for these inputs, all of known shape. Raises LayerValidationError if they do not fit.

        Its parameters are the layer's inputs; one that defaults to None is optional. An output dimension
        that depends on data is UNKNOWN.
        """
        raise NotImplementedError

    def fold(self, inputs: Sequence[TensorInfo]) -> list[Array] | None:
        """The output values, if the input shapes alone decide them."""
        return None

    def intermediates(self, inputs: Sequence[Any]) -> Sequence[TensorInfo]:
        """The layer's temporaries that may be far larger than its inputs and outputs, such as a padded input."""
        return ()

    def details(self) -> dict[str, str]:
        """The parameters as a profile lists them."""
        return {name.title().replace("_", ""): _as_text(value) for name, value in self._values().items()}

    def geometry(self, inputs: Sequence[Any]) -> dict[str, str]:
        """What a profile also lists once the input shapes are known, such as the padding that SAME stands for."""
        return {}


@frozen
class LateDescriptor(Descriptor):
    """A descriptor some of whose fields are computed by the network: they are the layer's last inputs.

    A plan binds it once those inputs have folded to constants. Otherwise CpuRef binds it in every run.
    """

    template: Descriptor
    fields: tuple[str, ...]

    @property
    def layer_type(self) -> str:
        return self.template.layer_type

    def bind(self, values: Sequence[Array]) -> Descriptor:
        return dataclasses.replace(self.template, **dict(zip(self.fields, values)))


def infer_outputs(descriptor: Descriptor, inputs: Sequence[TensorInfo | None]) -> list[TensorInfo]:
    """Calls `infer`, having checked that the right inputs are present."""
    check_arity(descriptor, inputs)
    check_strings(descriptor, inputs)
    outputs = descriptor.infer(*inputs)
    return [outputs] if isinstance(outputs, TensorInfo) else list(outputs)


def check_arity(descriptor: Descriptor, inputs: Sequence[object]) -> None:
    kind: type = type(descriptor)
    names, required, variadic = _parameters(kind)
    too_many = len(inputs) > len(names) and not variadic
    needed = [*inputs[:required], *(() if descriptor.has_optional_inputs else inputs[len(names) :])]
    if too_many or len(inputs) < required or any(operand is None for operand in needed):
        optional = [f"[{name}]" for name in names[required:]]
        listed = ", ".join(names[:required] + optional + (["..."] if variadic else []))
        given = sum(operand is not None for operand in inputs)
        raise LayerValidationError(f"it takes the inputs ({listed}), but was given {given}")


def check_strings(descriptor: Descriptor, infos: Sequence[TensorInfo | None]) -> None:
    require(descriptor.takes_strings or not any(info and info.is_string for info in infos), "it takes no strings")


def require(condition: object, problem: str) -> None:
    """For `infer`: refuses the layer unless the condition holds."""
    if not condition:
        raise LayerValidationError(problem)


@functools.cache
def _parameters(kind: type[Descriptor]) -> tuple[list[str], int, bool]:
    parameters = list(inspect.signature(kind.infer).parameters.values())[1:]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [p.name for p in named], sum(p.default is p.empty for p in named), len(named) < len(parameters)


@functools.cache
def _field_kinds(kind: type[Descriptor]) -> dict[str, tuple[Any, ...]]:
    """For each field, the classes that its annotation allows. Forward references are left out."""

    def classes(hint: Any) -> tuple[Any, ...]:
        origin = typing.get_origin(hint)
        if origin is tuple:
            return (hint,)
        return tuple(c for option in typing.get_args(hint) for c in classes(option)) if origin else (hint,)

    return {field.name: classes(field.type) for field in dataclasses.fields(kind)}


def _coerce(name: str, value: Any, kinds: tuple[Any, ...]) -> Any:
    sequence = next((kind for kind in kinds if typing.get_origin(kind) is tuple), None)
    if isinstance(value, np.ndarray | np.generic):
        if sequence is None and value.size != 1:
            raise InvalidArgumentError(f"{name} must be one value, not {value.size}.")
        value = value.tolist() if sequence else value.item()
    choices = next((k for k in kinds if isinstance(k, type) and issubclass(k, enum.Enum)), None)
    if choices and (isinstance(value, str) or kinds == (choices,)):
        try:
            return choices(value.lower() if isinstance(value, str) else value)
        except ValueError:
            raise unknown_name(name, value, [str(member.value) for member in choices]) from None
    if sequence and value is not None:
        return _as_tuple(name, value, typing.get_args(sequence))
    if kinds == (int,) and not isinstance(value, int | Size):
        raise InvalidArgumentError(f"{name} must be a whole number, not {value!r}.")
    if kinds == (float,) and not isinstance(value, int | float | Size):
        raise InvalidArgumentError(f"{name} must be a number, not {value!r}.")
    if len(kinds) == 1 and hasattr(kinds[0], "__dataclass_fields__") and not isinstance(value, kinds) and value:
        raise InvalidArgumentError(f"{name} must be an armnnpy.{kinds[0].__name__}, not {value!r:.60}.")
    return value


def _as_tuple(name: str, value: Any, members: tuple[Any, ...]) -> tuple[Any, ...]:
    """A field's value as a tuple. A lone value becomes a 1-tuple, or fills a tuple of fixed length."""
    fixed = members[-1] is not Ellipsis
    if isinstance(value, list | tuple | range):
        items = list(value)
    elif fixed:
        items = [value] * len(members)
    else:
        items = [value]
    if fixed and len(items) != len(members):
        raise InvalidArgumentError(f"{name} must have {len(members)} values, not {len(items)}.")
    return tuple(_coerce(name, item, (members[index if fixed else 0],)) for index, item in enumerate(items))


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(f"({_as_text(item)})" if isinstance(item, tuple) else _as_text(item) for item in value)
    return str(value).lower() if isinstance(value, bool) else str(value)
