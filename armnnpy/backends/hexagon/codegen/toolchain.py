"""Compiles functions for Hexagon v66."""

from armnnpy.backends.cache import DiskCache, source_digest
from armnnpy.compiler.llvm import Function
from armnnpy.compiler.llvm.compiler import Machine, compile_assembly, compile_object, compiler_version
from armnnpy.compiler.llvm.linker import link

# From v68 on, LLVM uses HVX float instructions, which QEMU lacks.
SCALAR = Machine("hexagon-unknown-linux-musl", "hexagonv66", "-small-data")
_VECTOR = SCALAR._replace(features="+hvxv66,+hvx-length128b,-small-data")


class Toolchain:
    def __init__(self, cache: DiskCache, hvx: bool) -> None:
        self._cache, self._machine = cache, _VECTOR if hvx else SCALAR

    def object_file(self, function: Function) -> bytes:
        key = f"{compiler_version()} {source_digest('compiler/llvm')} {self._machine}\n{function.definition()}"
        if (elf := self._cache.get(key)) is None:
            elf = compile_object([function], self._machine)
            self._cache.put(key, elf)
        return elf

    def assembly(self, function: Function) -> str:
        return compile_assembly([function], self._machine)

    def code(self, function: Function) -> bytes:
        """An image that runs at any address that is a multiple of a vector's width."""
        return link(self.object_file(function))
