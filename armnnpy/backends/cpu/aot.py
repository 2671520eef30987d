"""Compiling ahead of time, perhaps for another processor. Nothing here runs code or needs working memory."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from armnnpy.backends.accelerated import KernelWorkload
from armnnpy.backends.contract import TensorHandle
from armnnpy.backends.cpu.factory import ProgramFactory
from armnnpy.errors import ExecutionError
from armnnpy.network import Tensor
from armnnpy.tensor import Array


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
