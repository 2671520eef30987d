"""Compiling ahead of time, perhaps for another processor. Nothing here runs code or needs working memory."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from armnnpy.backends.accelerated import KernelWorkload
from armnnpy.backends.cache import DiskCache
from armnnpy.backends.contract import TensorHandle
from armnnpy.backends.cpu.factory import ProgramFactory
from armnnpy.errors import ExecutionError, InvalidArgumentError
from armnnpy.network import Tensor
from armnnpy.tensor import Array


class RequiredCache(DiskCache):
    """Where the entries are the whole point, one that cannot be written is an error."""

    def put(self, key: str, data: bytes) -> bool:
        if not super().put(key, data):
            problem = f"Cannot write to the cache in {self.folder}" if self.folder else "There is no home folder"
            raise InvalidArgumentError(f"{problem}. Name a cache folder that is writable and has room.")
        return True


class CompilingFactory(ProgramFactory):
    def handle(self, tensor: Tensor) -> TensorHandle:
        return _NoHandle()

    def chain(self, workloads: Sequence[KernelWorkload]) -> Callable[[], object]:
        self.program.commands([workload.layer for workload in workloads])
        return _refuse


class _NoHandle(TensorHandle):
    def write(self, array: Array) -> None:
        _refuse()

    def read(self) -> Array:
        _refuse()


def _refuse() -> NoReturn:
    raise ExecutionError("This model was loaded with CpuAcc's compile_only option. Load it without that to run it.")
