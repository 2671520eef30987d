"""The base of CpuRef's workloads."""

import typing
from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from armnnpy.backends.contract import Workload
from armnnpy.backends.ref.factory import RefWorkloadFactory
from armnnpy.descriptor import Descriptor
from armnnpy.errors import ArmnnError, ExecutionError
from armnnpy.layers.type_rules import check_per_tensor
from armnnpy.network import Layer
from armnnpy.tensor import Array, TensorInfo

D = TypeVar("D", bound=Descriptor)

FLOATS = ("float32", "float16")
QUANTIZED = ("uint8", "int8", "int16")
INTEGERS = ("int32", "int64")

WORKLOADS: dict[type, type["RefWorkload[Any]"]] = {}


class RefWorkload(Workload, Generic[D]):
    """Subclassing `RefWorkload[SomeDescriptor]` registers the class for that descriptor and its subclasses."""

    types: ClassVar[Collection[str] | None] = None
    """The element types that the first input may have; None is any."""
    needs_one_scale: ClassVar[bool] = False
    """Whether each quantized tensor must have a single, positive scale."""

    def __init_subclass__(cls) -> None:
        for base in cls.__dict__.get("__orig_bases__", ()):
            for descriptor in typing.get_args(base):
                if isinstance(descriptor, type):
                    WORKLOADS[descriptor] = cls

    def __init__(self, layer: Layer, factory: RefWorkloadFactory) -> None:
        super().__init__(layer, factory)
        self.descriptor = typing.cast(D, layer.descriptor)
        self.inputs: list[Any] = layer.input_infos
        self.outputs: list[TensorInfo] = [tensor.info for tensor in layer.outputs]
        self.context, self._values = factory.context, factory.values
        self.limits = factory.backend.options.limits
        self._dying = factory.dying.get(layer, ())
        self.configure()

    @property
    def input(self) -> TensorInfo:
        return self.inputs[0]

    @property
    def output(self) -> TensorInfo:
        return self.outputs[0]

    @classmethod
    def validate(cls, layer: Layer, backend: object) -> str | None:
        if cls.types is not None and layer.operands[0].dtype.name not in cls.types:
            return f"it takes {', '.join(cls.types)}, not {layer.operands[0].dtype}"
        return cls.decline(layer) or (check_per_tensor(layer) if cls.needs_one_scale else None)

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        """Why the layer cannot run, apart from `types` and `needs_one_scale`, or None."""
        return None

    def configure(self) -> None:
        """Works out what does not depend on the values of a run."""

    @abstractmethod
    def compute(self, *args: Any, **kwargs: Any) -> Array | Sequence[Array]:
        """The outputs for these inputs, which it must not change. They are cast to the declared types."""

    def execute(self) -> None:
        values = self._values
        inputs = [None if t is None else values[t] if t.data is None else t.data for t in self.layer.inputs]
        values.update(zip(self.layer.outputs, self.evaluate(inputs)))
        for tensor in self._dying:
            del values[tensor]

    def evaluate(self, inputs: Sequence[Array | None]) -> list[Array]:
        try:
            with np.errstate(all="ignore"):
                results = self.compute(*inputs)
                listed = results if isinstance(results, list | tuple) else [results]
                return [_conform(result, info) for result, info in zip(listed, self.outputs, strict=True)]
        except (ArithmeticError, IndexError, MemoryError, ValueError) as error:
            if isinstance(error, ArmnnError):
                raise
            raise self.failure(f"{error or 'out of memory'}") from error

    def failure(self, problem: str) -> ExecutionError:
        return ExecutionError(f"The {self.layer} failed on CpuRef: {problem}. Check the model and its input values.")


def _conform(result: Any, info: TensorInfo) -> Array:
    # numpy's own type for a lone string would drop its trailing zero bytes.
    array = np.asarray(result, info.dtype if info.is_string else None).astype(info.dtype, copy=False)
    return array.reshape(info.shape) if info.is_static else array
