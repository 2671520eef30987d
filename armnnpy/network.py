"""Networks of layers, joined by tensors."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from armnnpy.descriptor import Descriptor, check_arity, infer_outputs
from armnnpy.errors import ArmnnError, InvalidArgumentError, LayerValidationError, UnsupportedError
from armnnpy.metadata import Metadata
from armnnpy.tensor import UNKNOWN, Array, Quantization, TensorInfo
from armnnpy.tensor import Variable as Variable  # stored pickles name it here
from armnnpy.utils.strings import as_strings

_guids = itertools.count(1)
_TRIAL_SIZE = 10_080
"""Stands in for an open axis where 1 is too small for a layer. Most strides and block sizes divide it."""


@dataclass(eq=False)
class Tensor:
    """An edge of a network. A constant has `data`; `index` is its number in the file that it came from."""

    info: TensorInfo
    name: str = ""
    data: Array | None = field(default=None, repr=False)
    index: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.info.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.info.dtype

    @property
    def is_constant(self) -> bool:
        return self.data is not None


@dataclass(eq=False)
class Layer:
    """A descriptor applied to tensors. An optional input that is absent is None.

    `absorbed` lists the layers that were fused into this one, so that reports still name them.
    """

    descriptor: Descriptor
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    name: str = ""
    guid: int = field(default_factory=lambda: next(_guids))
    absorbed: list["Layer"] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        inputs = ", ".join(str(tensor.info) for tensor in self.operands)
        return f"{self.type} layer {self.name!r} on ({inputs})"

    @property
    def type(self) -> str:
        return self.descriptor.layer_type

    @property
    def operands(self) -> list[Tensor]:
        """The inputs that are present."""
        return [tensor for tensor in self.inputs if tensor is not None]

    @property
    def input_infos(self) -> list[TensorInfo | None]:
        return [None if tensor is None else tensor.info for tensor in self.inputs]

    @property
    def covered(self) -> list["Layer"]:
        """This layer and those fused into it, in the order they were created."""
        return sorted([self, *self.absorbed], key=lambda layer: layer.guid)

    def absorb(self, other: "Layer") -> None:
        self.absorbed = [*self.absorbed, *other.covered]


@dataclass(frozen=True)
class Signature:
    """A named way to call a network: names for the positions of its inputs and outputs."""

    network: "Network"
    inputs: dict[str, int]
    outputs: dict[str, int]


class WeightStore(Protocol):
    """Where constants live when they are not ordinary arrays, such as a mapped file."""

    def check(self) -> None:
        """Raises an ArmnnError if the constants can no longer be read."""

    def release(self) -> None:
        """Gives their memory back to the system. They are fetched again when next read."""


class SourceFile(Protocol):
    """The file that a network was read from."""

    @property
    def name(self) -> str:
        """Its path, or what messages call it if it has none."""

    def content(self) -> bytes: ...

    def metadata(self, inputs: int, outputs: int) -> Metadata:
        """The metadata packed in the file, for a network with this many inputs and outputs."""


class Network:
    """Layers in the order they run. Shapes here are provisional: each plan infers them again from its inputs."""

    refusal = ""
    """Why it cannot run, if it only stands for a signature that needs something that armnnpy lacks."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []
        self.layers: list[Layer] = []
        self.dynamic_axes: dict[Tensor, tuple[int, ...]] = {}
        """For an input, the axes along which a run takes any size."""
        self.shapes_recur = True
        """False for a loop's body that meets new shapes in every round, so that compiling for them does not pay."""
        self.signatures: dict[str, Signature] = {}
        self.initializers: list[Network] = []
        """Networks that run once, before the first run, to fill variables."""
        self.weight_store: WeightStore | None = None
        self.file: SourceFile | None = None
        self._known: set[Tensor] = set()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds its own copy of the constants, so it needs no file."""
        if self.weight_store is not None:
            self.weight_store.check()
        return {**vars(self), "weight_store": None, "file": None}

    def __str__(self) -> str:
        return self.name or "network"

    def add_input(self, info: TensorInfo, name: str | None = None) -> Tensor:
        """Adds an input. A dimension of -1 takes any size, and is 1 until a run says otherwise."""
        if not isinstance(info, TensorInfo):
            raise InvalidArgumentError(f"An input needs a TensorInfo(shape, dtype), not {info!r}.")
        shape = [1 if size == UNKNOWN else size for size in info.shape]
        tensor = Tensor(TensorInfo(shape, info.dtype, info.quantization), name or f"input{len(self.inputs)}")
        self.dynamic_axes[tensor] = tuple(axis for axis, size in enumerate(info.shape) if size == UNKNOWN)
        self.inputs.append(tensor)
        self._known.add(tensor)
        return tensor

    def add_constant(self, data: ArrayLike, quantization: Quantization | None = None, name: str = "") -> Tensor:
        """Makes a constant from a copy of the data."""
        array = np.array(data, order="C")
        if array.dtype.kind in "OSU":
            array = as_strings(data, "A constant that is not numbers")
        array.flags.writeable = False
        return Tensor(TensorInfo(array.shape, array.dtype, quantization), name, array)

    def add(
        self,
        descriptor: Descriptor,
        *inputs: Tensor | Array | None,
        name: str | None = None,
        quantization: Quantization | None = None,
    ) -> Any:
        """Adds a layer and returns its output, or a list if it has several. An array becomes a constant.

        `quantization` is the output's. By default a quantized layer keeps that of its first input.
        """
        if not isinstance(descriptor, Descriptor):
            raise InvalidArgumentError(f"A layer needs a descriptor, such as MeanDescriptor(...), not {descriptor!r}.")
        tensors = [self._operand(operand) for operand in inputs]
        layer = Layer(descriptor, tensors, [], name or f"{descriptor.layer_type}:{len(self.layers)}")
        try:
            infos = _provisional_outputs(layer)
        except LayerValidationError as error:
            if (fitting := self._outputs_at_trial_size(layer)) is None:
                raise invalid_layer(layer, error) from None
            infos = fitting
        for index, info in enumerate(infos):
            info = TensorInfo(info.shape, info.dtype, quantization) if quantization else info
            layer.outputs.append(Tensor(info, layer.name if len(infos) == 1 else f"{layer.name}:{index}"))
        self.layers.append(layer)
        self._known.update(layer.outputs)
        return layer.outputs[0] if len(infos) == 1 else list(layer.outputs)

    def add_output(self, tensor: Tensor, name: str | None = None) -> None:
        """Makes a tensor the next output."""
        output = None if tensor is None else self._operand(tensor)
        if output is None:
            raise InvalidArgumentError("An output must be a tensor of this network, not None.")
        output.name = name or output.name
        self.outputs.append(output)

    def require_runnable(self) -> None:
        if self.refusal:
            raise UnsupportedError(self.refusal)

    def tensors(self) -> Iterator[Tensor]:
        """Every tensor, once."""
        inner = (tensor for layer in self.layers for tensor in (*layer.operands, *layer.outputs))
        return iter(dict.fromkeys(itertools.chain(self.inputs, inner, self.outputs)))

    def _outputs_at_trial_size(self, layer: Layer) -> list[TensorInfo] | None:
        """Outputs of unknown shape, if a new layer fits once the open axes are larger than 1."""
        shapes = {
            tensor: [_TRIAL_SIZE if axis in axes else size for axis, size in enumerate(tensor.shape)]
            for tensor, axes in self.dynamic_axes.items()
            if axes
        }
        if not shapes:
            return None
        for each in (*self.layers, layer):
            inputs = [x and replace(x, info=x.info.with_shape(shapes.get(x, x.shape))) for x in each.inputs]
            try:
                infos = _provisional_outputs(replace(each, inputs=inputs))
            except (ArmnnError, NotImplementedError):  # a parsed layer may wait for fields that are computed
                return None
            shapes |= {output: list(info.shape) for output, info in zip(each.outputs, infos)}
        return [info.with_shape([UNKNOWN] * info.rank) for info in infos]

    def _operand(self, operand: object) -> Tensor | None:
        if isinstance(operand, np.ndarray | np.generic):
            return self.add_constant(operand)
        if operand is None:
            return None
        if isinstance(operand, Tensor):
            if not operand.is_constant and operand not in self._known:
                self._known.update(self.tensors())  # a parser fills the lists directly
            if operand.is_constant or operand in self._known:
                return operand
        raise InvalidArgumentError(f"Expected a tensor of this network or a numpy array, not {operand!r}.")


def invalid_layer(layer: Layer, problem: object) -> LayerValidationError:
    return LayerValidationError(
        f"The {layer} is not valid: {str(problem).rstrip('.')}. Check the input shapes and the layer's parameters."
    )


def _provisional_outputs(layer: Layer) -> Sequence[TensorInfo]:
    check_arity(layer.descriptor, layer.inputs)
    if all(tensor.info.is_static for tensor in layer.operands):
        return infer_outputs(layer.descriptor, layer.input_infos)
    # Only types and ranks can be learnt here, so any size may stand in for the unknown ones.
    guesses = [info and info.with_shape(map(abs, info.shape)) for info in layer.input_infos]
    return [info.with_shape([UNKNOWN] * info.rank) for info in infer_outputs(layer.descriptor, guesses)]
