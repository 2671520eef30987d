"""CpuRef's memory: a numpy array for each live tensor."""

from collections.abc import Callable, Sequence

from armnnpy.backends.contract import Backend, LoadContext, Part, TensorHandle, WorkloadFactory
from armnnpy.network import Layer, Tensor
from armnnpy.tensor import Array


class RefTensorHandle(TensorHandle):
    def __init__(self, values: dict[Tensor, Array], tensor: Tensor) -> None:
        self._values, self._tensor = values, tensor

    def write(self, array: Array) -> None:
        self._values[self._tensor] = array

    def read(self) -> Array:
        return self._values[self._tensor].copy()

    def read_into(self, array: Array) -> None:
        array[...] = self._values[self._tensor]


class RefWorkloadFactory(WorkloadFactory):
    """Holds one stream's arrays. numpy allocates each result, and it is dropped after its last use."""

    def __init__(self, backend: Backend, part: Part, context: LoadContext) -> None:
        super().__init__(backend, part, context)
        self.backend = backend
        self.values: dict[Tensor, Array] = {}
        self.axes: list[int] = []
        """The size of each open axis, in a plan with run-time sizes."""
        self.dying: dict[Layer, list[Tensor]] = {}
        for tensor, (_, last) in part.lifetimes.items():
            if tensor not in part.exports:
                self.dying.setdefault(part.layers[last], []).append(tensor)

    def resize(self, axes: Sequence[int]) -> None:
        self.axes[:] = axes

    def handle(self, tensor: Tensor) -> TensorHandle:
        return RefTensorHandle(self.values, tensor)

    def release_calls(self) -> Sequence[Callable[[], object]]:
        return [self.values.clear]
