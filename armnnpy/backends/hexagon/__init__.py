"""Hexagon v66 HVX code, generated with LLVM and emulated by QEMU. None of it has run on hardware.

Start at `workloads`: each class rewrites its kernels with `passes`, emits them with `codegen`, and runs in `runtime`.
"""

from armnnpy.backends.hexagon.backend import HexagonBackend
from armnnpy.backends.hexagon.blocked import add_blocked_average, pack_blocks, unpack_blocks

__all__ = ["add_blocked_average", "pack_blocks", "unpack_blocks"]
