"""Compiling ahead of time, perhaps for another processor. Nothing here runs code or needs working memory."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from armnnpy.backends.cache import DiskCache
from armnnpy.backends.contract import Backend, LoadContext, Part, TensorHandle, WorkloadFactory
from armnnpy.backends.cpu.runtime.program import Program
from armnnpy.errors import ExecutionError, InvalidArgumentError
from armnnpy.network import Tensor
from armnnpy.tensor import Array

if TYPE_CHECKING:
    from armnnpy.backends.cpu.workloads import CpuWorkload


class RequiredCache(DiskCache):
    """Where the entries are the whole point, one that cannot be written is an error."""

    def put(self, key: str, data: bytes) -> bool:
        if not super().put(key, data):
            problem = f"Cannot write to the cache in {self.folder}" if self.folder else "There is no home folder"
            raise InvalidArgumentError(f"{problem}. Name a cache folder that is writable and has room.")
        return True


class CompilingFactory(WorkloadFactory):
    def __init__(self, backend: Backend, part: Part, context: LoadContext, program: Program) -> None:
        super().__init__(backend, part, context)
        self.program = program

    def handle(self, tensor: Tensor) -> TensorHandle:
        return _NoHandle()

    def chain(self, workloads: Sequence["CpuWorkload"]) -> Callable[[], object]:
        self.program.script([workload.layer for workload in workloads])
        for workload in workloads:
            workload.call = _refuse
        return _refuse


class _NoHandle(TensorHandle):
    def write(self, array: Array) -> None:
        _refuse()

    def read(self) -> Array:
        _refuse()


def _refuse() -> NoReturn:
    raise ExecutionError("This model was loaded with CpuAcc's compile_only option. Load it without that to run it.")
