"""Routines as machine code: from the disk cache, or else from LLVM."""

import functools
from collections.abc import Iterable

from armnnpy.backends.cache import DiskCache, source_digest
from armnnpy.backends.cpu.codegen.calls import Routine, RoutineBuilder
from armnnpy.backends.cpu.codegen.templates import Template, templates_of
from armnnpy.backends.cpu.processors import default_threads
from armnnpy.backends.cpu.runtime import dispatch
from armnnpy.backends.cpu.runtime.threads import Dispatcher
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.llvm.compiler import compile_object, compiler_version
from armnnpy.compiler.llvm.linker import link
from armnnpy.errors import BackendUnavailableError
from armnnpy.utils.progress import Progress

_MOST_COMPILERS = 6
"""With more, they would only wait for the GIL to write their IR."""


class Library:
    def __init__(self, target: Target, cache: DiskCache) -> None:
        self.target, self._cache = target, cache
        self.identity = f"{source_digest('backends/cpu', 'compiler')} {compiler_version()} {target}"

    def images(self, routines: Iterable[Routine]) -> dict[Routine, bytes]:
        cached = {routine: self._cache.get(self._key(routine)) for routine in routines}
        missing = [routine for routine, image in cached.items() if image is None]
        compiled = self._compile_all(missing) if missing else {}
        return {routine: image or compiled[routine] for routine, image in cached.items()}

    @functools.cached_property
    def dispatcher(self) -> Dispatcher:
        return Dispatcher(tuple(self.images(dispatch.ROUTINES).values()), self.target.architecture.code_alignment)

    def _compile_all(self, routines: list[Routine]) -> dict[Routine, bytes]:
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(min(default_threads(), _MOST_COMPILERS), "armnnpy compiler")
        templates, compiled = templates_of(routines), dict[Routine, bytes]()
        progress = Progress("Compiling for CpuAcc", len(templates))
        try:
            try:
                results = pool.map(self._compile, templates)
            except RuntimeError:  # this process may start no more threads
                results = map(self._compile, templates)
            for _ in templates:
                with progress.step():
                    compiled |= next(results)
        finally:
            pool.shutdown(cancel_futures=True)
        return compiled

    def _compile(self, template: Template) -> dict[Routine, bytes]:
        try:
            code = link(compile_object([generate(template.routine, self.target)], self.target.machine))
        except (ImportError, OSError) as error:
            raise BackendUnavailableError(f"LLVM cannot be loaded: {error}", "Run pip install llvmlite.") from error
        images = {routine: code + table for routine, table in template.tables.items()}
        for routine, image in images.items():
            self._cache.put(self._key(routine), image)
        return images

    def _key(self, routine: Routine) -> str:
        return f"{self.identity} {routine}"


def generate(routine: Routine, target: Target) -> RoutineBuilder:
    code = RoutineBuilder(target)
    routine.emit(code)
    return code
