"""Building a network from values, with no knowledge of the sizes of its inputs."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnnpy import layers
from armnnpy.backends import registry
from armnnpy.descriptor import Descriptor, LateDescriptor
from armnnpy.errors import UnsupportedError
from armnnpy.layers.reshaping import ReshapingDescriptor
from armnnpy.layers.shapes import check_sizes, resolve
from armnnpy.network import Layer, Network, Tensor
from armnnpy.options import Limits
from armnnpy.parsers.onnx.ranks import result_rank, result_type
from armnnpy.tensor import UNKNOWN, Array, Quantization, Shape, TensorInfo

_FOLDED_BYTES = 1 << 10
"""Constants up to this size are worked out here, since they may be shapes or axes. A plan folds the larger ones."""

Operand: TypeAlias = "Value | ArrayLike"


class Origin(NamedTuple):
    descriptor: Descriptor
    operands: Sequence["Value | None"]
    fields: dict[str, "Value"]


@dataclass(eq=False)
class Value:
    """A tensor, and what is known of it before a plan. Arithmetic on it adds layers, and `/` truncates integers.

    Its shape is final only if it `is_sized`. Otherwise the shape is a hint, and None where even the rank is unknown.
    """

    builder: "Builder"
    tensor: Tensor
    dims: Shape | None
    is_sized: bool = False
    network: Network | None = None
    origin: Origin | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.tensor.dtype

    @property
    def data(self) -> Array | None:
        return self.tensor.data

    @property
    def known_rank(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    @property
    def rank(self) -> int:
        if self.dims is None:
            raise UnsupportedError(f"the rank of {self.tensor.name!r} is not known before a run")
        return len(self.dims)

    @property
    def length(self) -> int | None:
        """How many values it holds, if it is a vector or a scalar and that is known."""
        return None if self.dims is None or len(self.dims) > 1 or UNKNOWN in self.dims else (*self.dims, 1)[0]

    def like(self, other: Operand) -> "Value":
        """The other operand as a value. Numbers take this one's type."""
        return other if isinstance(other, Value) else self.builder.constant(other, self.dtype)

    def apply(self, descriptor: Descriptor, *others: "Value | None", **keywords: Any) -> "Value":
        return self.builder.add(descriptor, self, *others, **keywords)

    def combine(self, operation: str, other: Operand) -> "Value":
        return self.apply(layers.ElementwiseBinaryDescriptor(layers.BinaryOperation(operation)), self.like(other))

    def compare(self, operation: str, other: Operand) -> "Value":
        return self.apply(layers.ComparisonDescriptor(layers.ComparisonOperation(operation)), self.like(other))

    def cast(self, dtype: DTypeLike) -> "Value":
        return self if self.dtype == dtype else self.apply(layers.CastDescriptor(np.dtype(dtype).name))

    def __add__(self, other: Operand) -> "Value":
        return self.combine("add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.combine("sub", other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Value":
        return self.combine("mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.combine("div", other)

    def __floordiv__(self, other: Operand) -> "Value":
        return self.combine("floor_div", other)

    def __mod__(self, other: Operand) -> "Value":
        return self.combine("floor_mod", other)

    def __lt__(self, other: Operand) -> "Value":
        return self.compare("less", other)

    def __gt__(self, other: Operand) -> "Value":
        return self.compare("greater", other)


@dataclass
class Frame:
    """A network under construction, and its stand-ins for the values of outer networks that it reads."""

    network: Network
    captured: dict[Value, Tensor] = field(default_factory=dict)


class Builder:
    def __init__(self, name: str, limits: Limits) -> None:
        self.limits, self.frames = limits, [Frame(Network(name))]
        self.name = ""
        """What the layers that are added next are called."""
        self.signed_forms: dict[Value, Value] = {}
        """For uint8 values, the same less 128 as int8."""
        self._layers = self._bytes = 0

    @property
    def network(self) -> Network:
        return self.frames[-1].network

    @contextlib.contextmanager
    def subnetwork(self, name: str) -> Iterator[Frame]:
        """Within the block, layers go to a new network."""
        self.limits.check("nesting", len(self.frames), "model")
        self.frames.append(Frame(Network(name)))
        yield self.frames[-1]
        self.frames.pop()

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Value:
        with np.errstate(over="ignore"):
            array = np.asarray(data, dtype, order="C")
        array.flags.writeable = False
        tensor = Tensor(TensorInfo(array.shape, array.dtype), name, array)
        self.limits.check_tensor(tensor.info, f"constant {name!r}")
        self.count_bytes(array.nbytes)
        return Value(self, tensor, array.shape, is_sized=True)

    def input(self, dtype: DTypeLike, dims: Shape | None, name: str) -> Value:
        tensor = self.network.add_input(TensorInfo((UNKNOWN,) if dims is None else dims, dtype), name)
        self.limits.check_tensor(tensor.info, f"input {name!r}")
        return Value(self, tensor, dims, network=self.network)

    def reach(self, value: Value) -> Tensor:
        """The tensor through which the current network reads the value."""
        if value.data is not None or value.network is self.network:
            return value.tensor
        return self.frames[-1].captured.setdefault(value, dataclasses.replace(value.tensor))

    def count_layer(self) -> None:
        self._layers += 1
        self.limits.check("layers", self._layers, "model")

    def count_bytes(self, count: int) -> None:
        self._bytes += count
        self.limits.check("total_bytes", self._bytes, "model")

    def add(
        self,
        descriptor: Descriptor,
        *operands: Value | None,
        result: DTypeLike | None = None,
        quantization: Quantization | None = None,
        **fields: object,
    ) -> Value:
        """Adds a layer with one output, of the type `result` where the descriptor leaves a choice.

        Each other keyword is a field of the descriptor. It may be a value that the network computes, or None to
        keep the descriptor's own.
        """
        present = [operand.dtype for operand in operands if operand is not None]
        info = TensorInfo((), result_type(descriptor, present) if result is None else result, quantization)
        return self.add_many(descriptor, operands, [info], **fields)[0]

    def add_many(
        self, descriptor: Descriptor, operands: Sequence[Value | None], results: Sequence[TensorInfo], **fields: object
    ) -> list[Value]:
        """Like `add`, for a layer whose outputs have the types and quantizations of `results`."""
        self.count_layer()
        late = {name: each for name, each in fields.items() if isinstance(each, Value) and each.data is None}
        given = {name: each for name, each in fields.items() if each is not None and name not in late}
        known: dict[str, Any] = {name: each.data if isinstance(each, Value) else each for name, each in given.items()}
        descriptor = dataclasses.replace(descriptor, **known) if known else descriptor
        present = [operand for operand in operands if operand is not None]
        lengths = {name: each.length for name, each in late.items()}
        rank = None if descriptor.subnetworks else result_rank(descriptor, [x.known_rank for x in present], lengths)
        self.limits.check("rank", rank or 0, f"layer {self.name!r}")
        dims = None if rank is None else (UNKNOWN,) * rank

        inputs = [None if each is None else self.reach(each) for each in (*operands, *late.values())]
        outputs = [Tensor(info.with_shape((UNKNOWN,) if dims is None else dims), self.name) for info in results]
        layer = Layer(LateDescriptor(descriptor, tuple(late)) if late else descriptor, inputs, outputs, self.name)
        origin = Origin(descriptor, operands, late)
        if late or descriptor.subnetworks or not all(operand.is_sized for operand in present):
            self.network.layers.append(layer)
            return [Value(self, tensor, dims, dims == (), self.network, origin) for tensor in outputs]
        layer = resolve(layer, inputs)
        check_sizes(layer, self.limits)
        if not self._fold(layer):
            self.network.layers.append(layer)
        return [Value(self, each, each.shape, each.info.is_static, self.network, origin) for each in layer.outputs]

    def _fold(self, layer: Layer) -> bool:
        """Turns a resolved layer's outputs into constants, if they are small or are only weights in another order."""
        size = sum(tensor.info.nbytes for tensor in layer.outputs)
        is_wanted = size <= _FOLDED_BYTES or isinstance(layer.descriptor, _REORDERING)
        if not is_wanted or layer.descriptor.has_state or not all(tensor.info.is_static for tensor in layer.outputs):
            return False
        arrays = layer.descriptor.fold([tensor.info for tensor in layer.operands])
        if arrays is None and all(tensor.is_constant for tensor in layer.operands):
            self.count_bytes(size)
            arrays = registry.evaluate(layer, self.limits)
        for tensor, array in zip(layer.outputs, arrays or ()):
            tensor.data = np.asarray(array, order="C")
        return arrays is not None


_REORDERING = ReshapingDescriptor, layers.TransposeDescriptor
