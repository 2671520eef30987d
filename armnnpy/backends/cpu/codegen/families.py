"""Each kernel family as tasks."""

from collections.abc import Callable
from typing import Any

from armnnpy.backends.cpu.codegen.calls import Task
from armnnpy.backends.cpu.codegen.chain import Chain, schedule_sliding
from armnnpy.backends.cpu.codegen.emit_expr import SUPPORTED_OPS
from armnnpy.backends.cpu.codegen.map import schedule_map
from armnnpy.backends.cpu.codegen.matmul import schedule_matmul
from armnnpy.backends.cpu.codegen.reduce import schedule_reduce
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.compiler.ir.expr import nodes, views_in
from armnnpy.compiler.ir.kernels import Convolution, Depthwise, Kernel, Map, MatMul, Pool, Reduce, Sliding

_FAMILIES: dict[type[Kernel], Callable[[Any, Scheduler], list[Task]]] = {
    **dict.fromkeys((Chain, Convolution, Depthwise, Pool), schedule_sliding),
    Map: schedule_map,
    MatMul: schedule_matmul,
    Reduce: schedule_reduce,
}


def schedule(kernel: Kernel, scheduler: Scheduler) -> list[Task]:
    return _FAMILIES[type(kernel)](kernel, scheduler)


def decline(kernel: Kernel) -> str | None:
    if type(kernel) not in _FAMILIES:
        return f"it has no {type(kernel).__name__} kernel"
    missing = {node.op for node in nodes(kernel.expressions)} - SUPPORTED_OPS
    return f"it cannot compute {', '.join(sorted(missing))}" if missing else None


def has_fast_epilogue(kernel: Kernel) -> bool:
    """Whether the kernel's vectors run along memory in its output and in its epilogue's operands."""
    if not isinstance(kernel, Sliding) or kernel.output.shape[3] == 1:
        return True
    return kernel.output.strides[3] == 1 and all(view.strides[3] in (0, 1) for view in views_in([kernel.epilogue]))
