"""The machine code of one model's kernels, which its plans and streams share."""

import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.toolchain import Toolchain
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.llvm import Function
from armnnpy.errors import InvalidArgumentError

Emitter = Callable[[Frame, Any], None]
"""Writes one variant of a kernel's loops into a frame."""


class KernelLibrary:
    def __init__(self, toolchain: Toolchain, hvx: bool, dump_dir: str | os.PathLike[str] | None) -> None:
        self.hvx = hvx
        self._toolchain, self._dump_dir = toolchain, dump_dir
        self._code = weakref.WeakKeyDictionary[Kernel, bytes]()

    def build(self, kernel: Kernel, emit: Emitter) -> bytes:
        """The kernel's linked code. It is emitted and compiled only the first time."""
        if kernel not in self._code:
            self._code[kernel] = self._toolchain.code(self._function(kernel, emit))
        return self._code[kernel]

    def dump(self, name: str, kernel: Kernel, emit: Emitter) -> None:
        """Writes the kernel's assembly and object file, if the `dump_dir` option asks for them."""
        if self._dump_dir is None:
            return
        folder, function = Path(self._dump_dir), self._function(kernel, emit)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.s").write_text(self._toolchain.assembly(function))
            (folder / f"{name}.o").write_bytes(self._toolchain.object_file(function))
        except OSError as error:
            raise InvalidArgumentError(
                f"Hexagon cannot write to its dump_dir {folder}: {error.strerror}. Choose a folder that it can."
            ) from None

    def _function(self, kernel: Kernel, emit: Emitter) -> Function:
        frame = Frame(kernel, self.hvx)
        emit(frame, kernel)
        return frame.function
