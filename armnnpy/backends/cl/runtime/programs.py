"""Building programs, through a cache in memory and one on disk."""

import contextlib
import linecache
import threading
import warnings
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from armnnpy.backends.cache import DiskCache
from armnnpy.backends.cl.runtime.device import Device, Process, opencl
from armnnpy.backends.cl.traits import Dot

KEPT_PROGRAMS = 512


class _Recent:
    """The programs that this process used last. Drivers leak a little with each build, so models share them."""

    def __init__(self) -> None:
        self.programs = OrderedDict[str, Any]()
        self.lock = threading.Lock()
        Process.owners.add(self)


_recent = _Recent()


class Compiler:
    def __init__(self, device: Device, cache: DiskCache, dot: Dot | None = None) -> None:
        self._device, self._cache = device, cache
        self._flags = ["-w"]
        if device.traits.exact_division:
            self._flags.append("-cl-fp32-correctly-rounded-divide-sqrt")
        # Drivers default to OpenCL C 1.2, in which Intel's does not declare the Khronos dot product.
        if dot is Dot.KHR and not device.handle.version.startswith(("OpenCL 1.", "OpenCL 2.")):
            self._flags.append("-cl-std=CL3.0")

    def kernel(self, text: str, name: str) -> Any:
        """A new kernel object, with no arguments set."""
        key = f"OpenCL program 1\n{self._device.identity}\n{self._flags}\n{text}"
        # Another cache folder must be filled too, so it is part of what is remembered.
        remembered = f"{self._cache.folder}\n{id(self._device)}\n{key}"
        with _recent.lock:
            program = _recent.programs.pop(remembered, None) or self._stored(key) or self._compile(key, text)
            _recent.programs[remembered] = program
            if len(_recent.programs) > KEPT_PROGRAMS:
                _recent.programs.popitem(last=False)
            return _new_kernel(program, name)

    def _stored(self, key: str) -> Any:
        cl, binary = opencl(), self._cache.get(key)
        if not binary:
            return None
        with contextlib.suppress(cl.Error), _quiet():  # a driver may refuse a binary that it once gave
            return cl.Program(self._device.context, [self._device.handle], [binary]).build(self._flags)
        return None

    def _compile(self, key: str, text: str) -> Any:
        cl = opencl()
        with _quiet():
            program = cl.Program(self._device.context, text).build(self._flags, cache_dir=False)
        if self._cache.folder:
            self._store(key, program)
        return program

    def _store(self, key: str, program: Any) -> None:
        with contextlib.suppress(opencl().Error):
            self._cache.put(key, bytes(program.get_info(opencl().program_info.BINARIES)[0]))


def _new_kernel(program: Any, name: str) -> Any:
    """pyopencl writes Python code for each kernel object, whose text would stay in `linecache` for ever."""
    kernel = opencl().Kernel(program, name)
    for file in list(linecache.cache):
        if "pyopencl invoker" in file:
            linecache.cache.pop(file, None)
    return kernel


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Some drivers log every successful build, and pyopencl warns of each log."""
    with warnings.catch_warnings(action="ignore", category=opencl().CompilerWarning):
        yield
