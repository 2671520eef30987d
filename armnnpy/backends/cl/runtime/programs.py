"""Building programs, through a cache in memory and one on disk."""

import contextlib
import linecache
import threading
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from armnnpy.backends.cache import DiskCache
from armnnpy.backends.cl.runtime.device import Device, Process, opencl
from armnnpy.backends.cl.runtime.parallel_builds import LEAST_SHARE, Worker, shares_for_workers
from armnnpy.backends.cl.traits import Dot

KEPT_PROGRAMS = 512

_BUILDER = "armnnpy GpuAcc builder"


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
        self._workers: dict[str, Worker] = {}
        self._background: dict[str, Future[Any]] = {}
        self._flags = ["-w"]
        if device.traits.exact_division:
            self._flags.append("-cl-fp32-correctly-rounded-divide-sqrt")
        # Drivers default to OpenCL C 1.2, in which Intel's does not declare the Khronos dot product.
        if dot is Dot.KHR and not device.handle.version.startswith(("OpenCL 1.", "OpenCL 2.")):
            self._flags.append("-cl-std=CL3.0")

    def kernel(self, text: str, name: str) -> Any:
        """A new kernel object, with no arguments set."""
        with _recent.lock:
            return new_kernel(self._known(text) or self._build(text), name)

    def has(self, text: str) -> bool:
        """Whether the program needs no building."""
        with _recent.lock:
            return bool(self._known(text))

    def build_in_background(self, text: str) -> Future[Any]:
        """The program, as another process builds it, or None if that fails. All of a model's streams share one build.

        This process waits for it before it exits, so that the next one finds the program in the cache.
        """
        future = Future[Any]()
        if self._background.setdefault(text, future) is future:
            try:
                threading.Thread(target=self._await_worker, args=(text, future), name=_BUILDER, daemon=False).start()
            except RuntimeError:  # this process may start no more threads
                future.set_result(None)
        return self._background[text]

    @contextlib.contextmanager
    def building(self, texts: Sequence[str]) -> Iterator[bool]:
        """Lets other processes start on the programs that `kernel` is about to be asked for.

        Yields whether building them will take a second or more.
        """
        missing = [text for text in dict.fromkeys(texts) if not self.has(text)]
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._workers.clear)
            with contextlib.suppress(OSError):  # what no worker takes is built here
                for share in shares_for_workers(missing):
                    self._workers |= dict.fromkeys(share, Worker(self._device, self._flags, share, cleanup))
            yield sum(map(len, missing)) >= LEAST_SHARE

    def _key(self, text: str) -> str:
        return f"OpenCL program 1\n{self._device.identity}\n{self._flags}\n{text}"

    def _known(self, text: str) -> Any:
        """The program, if it is in memory or on disk."""
        program = _recent.programs.pop(self._recent_key(text), None)
        program = program or self._from_binary(self._cache.get(self._key(text)))
        return program and self._remember(text, program)

    def _recent_key(self, text: str) -> str:
        # Another cache folder must be filled too, so it is part of what is remembered.
        return f"{self._cache.folder}\n{id(self._device)}\n{self._key(text)}"

    def _remember(self, text: str, program: Any) -> Any:
        _recent.programs[self._recent_key(text)] = program
        if len(_recent.programs) > KEPT_PROGRAMS:
            _recent.programs.popitem(last=False)
        return program

    def _await_worker(self, text: str, future: Future[Any]) -> None:
        binary = None
        if not self.has(text):
            with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
                binary = Worker(self._device, self._flags, [text], cleanup).binary(text)
        with _recent.lock:
            future.set_result(self._known(text) or self._adopt(text, binary))

    def _build(self, text: str) -> Any:
        binary = self._workers[text].binary(text) if text in self._workers else None
        return self._adopt(text, binary) or self._remember(text, self._compile(self._key(text), text))

    def _adopt(self, text: str, binary: bytes | None) -> Any:
        """The program from a worker's binary, which is then kept. None if there is none, or the driver refuses it."""
        if not binary or not (program := self._from_binary(binary)):
            return None
        self._cache.put(self._key(text), binary)
        return self._remember(text, program)

    def _from_binary(self, binary: bytes | None) -> Any:
        cl = opencl()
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


def new_kernel(program: Any, name: str) -> Any:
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
