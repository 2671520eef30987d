"""CpuAcc: machine code generated for each layer's shape and for this processor.

`passes` rewrite the lowered kernels. `workloads` schedule each as calls to routines, which `codegen` writes in the
instructions of an `isa`. `runtime` records those calls in a command buffer, keeps it in the program cache, and runs it
on threads in one native call. `factory` gives it one stream's memory.
"""

from typing import TYPE_CHECKING

from armnnpy.utils import lazy

if TYPE_CHECKING:
    from armnnpy.backends.cpu.backend import CpuBackend as CpuBackend
else:
    __getattr__, __dir__ = lazy.exports(__name__, {"backend": "CpuBackend"})
