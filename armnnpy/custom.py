"""Custom operators written in Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from armnnpy.descriptor import Descriptor, require
from armnnpy.errors import ArmnnError, InvalidArgumentError, LayerValidationError
from armnnpy.tensor import TensorInfo


class CustomOperator(NamedTuple):
    name: str
    compute: Callable[..., Any]
    infer: Callable[..., TensorInfo | Sequence[TensorInfo]] | None


REGISTERED: dict[str, CustomOperator] = {}


def register_operator(
    name: str, compute: Callable[..., Any], *, infer: Callable[..., TensorInfo | Sequence[TensorInfo]] | None = None
) -> None:
    """Lets models that are loaded from now on use a custom operator. It runs on CpuRef.

    Args:
        name: The operator's name in the file.
        compute: `compute(options, *arrays)` returns an array, or a list with one for each output. `options` is a
            dict if the file stores a FlexBuffers map, and otherwise its bytes. The arrays are read-only.
        infer: `infer(options, *infos)` returns a TensorInfo, or a list of them. Without it the output shapes are
            known only during a run, so the layers that follow stay on CpuRef.
    """
    if not isinstance(name, str) or not callable(compute) or not (infer is None or callable(infer)):
        raise InvalidArgumentError("register_operator takes a name, a function, and optionally infer=function.")
    REGISTERED[name] = CustomOperator(name, compute, infer)


@dataclass(frozen=True, eq=False)
class CustomDescriptor(Descriptor):
    """A registered custom operator with its options. `outputs` are used when the operator has no `infer`."""

    has_optional_inputs = True
    has_state = True  # its function may keep some, or draw random numbers
    takes_strings = True

    operator: CustomOperator
    options: Any
    outputs: tuple[TensorInfo, ...]

    def details(self) -> dict[str, str]:
        return {"Operator": self.operator.name}

    def infer(self, *inputs: TensorInfo | None) -> Sequence[TensorInfo]:
        if self.operator.infer is None:
            return self.outputs
        try:
            found = self.operator.infer(self.options, *inputs)
        except ArmnnError:
            raise
        except Exception as error:
            raise LayerValidationError(f"the infer function of {self.operator.name!r} raised {error!r}") from error
        listed = found if isinstance(found, Sequence) else [found]
        require(all(isinstance(info, TensorInfo) for info in listed), "its infer function must return TensorInfo")
        return listed
