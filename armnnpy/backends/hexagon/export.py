"""Hexagon's part of a plan in an export: its kernels, and a list of calls that a C function walks."""

from armnnpy.backends.accelerated import KernelBackend, buffer_blocks
from armnnpy.backends.contract import Part
from armnnpy.backends.export.image import ExportedFunction, ExportedPart, Exporter, Image, Place
from armnnpy.backends.hexagon.codegen.frame import arguments
from armnnpy.backends.hexagon.codegen.hvx import WIDTH
from armnnpy.backends.hexagon.codegen.library import KernelLibrary
from armnnpy.backends.hexagon.codegen.toolchain import SCALAR
from armnnpy.backends.hexagon.runtime.memory import SLACK
from armnnpy.backends.hexagon.workloads.base import HexagonWorkload
from armnnpy.backends.memory_plan import plan_memory
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import I32


class HexagonExporter(Exporter):
    def __init__(self, name: str, backend: KernelBackend, library: KernelLibrary) -> None:
        super().__init__(Image(name, I32), SCALAR, "Hexagon v66 with 128-byte HVX" if library.hvx else "Hexagon v66")
        self._backend, self._library = backend, library

    def add(self, part: Part) -> ExportedPart:
        image, backend, library = self.image, self._backend, self._library
        offsets, size = plan_memory(buffer_blocks(part, SLACK), WIDTH)
        arena = image.reserve(size)

        def address(view: View) -> Place:
            tensor = view.tensor
            start = arena.after(offsets[tensor]) if tensor.data is None else image.add_data(tensor.data)
            return start.after(view.offset * view.dtype.itemsize)

        calls: list[Place] = []
        for layer in part.layers.values():
            kind = backend.workload_type(layer)
            assert kind is not None and issubclass(kind, HexagonWorkload)
            for kernel in backend.lowered(layer).kernels:
                code = image.add_code(library.build(kernel, kind.pick_variant(kernel, library.hvx)), WIDTH)
                calls += [code, image.add_words(list(map(address, arguments(kernel))))]
        listed = image.add_words(calls)

        def run(code: ExportedFunction) -> None:
            words = code.at(listed, I32)
            with code.loop(0, len(calls), 2) as index:
                kernel, addresses = ((words + index + each).load(align=4).pointing_to(I32).address for each in (0, 1))
                code.call_void(kernel, addresses)

        return ExportedPart({tensor: arena.after(offsets[tensor]) for tensor in (*part.imports, *part.exports)}, run)
