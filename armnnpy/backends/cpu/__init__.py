"""CpuAcc: machine code generated for each layer's shape and for this processor.

`passes` rewrite the lowered kernels. `workloads` schedule each as calls to routines, which `codegen` writes in the
instructions of an `isa`. `runtime` records those calls in a command buffer, turns that into a `Segment` of plain data,
which can be stored, and runs it on threads in one native call.
"""

from typing import TYPE_CHECKING

from armnnpy.utils import lazy

if TYPE_CHECKING:
    from armnnpy.backends.cpu.backend import CpuBackend as CpuBackend
else:
    __getattr__, __dir__ = lazy.exports(__name__, {"backend": "CpuBackend"})
