"""What armnnpy asks of an operating system: executable memory, threads, waiting and the processor's features."""

import ctypes
import functools
import mmap
import os
import sys
from abc import ABC, abstractmethod
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from armnnpy.system import cpuid

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


class WaitKind(IntEnum):
    """How a thread sleeps until a word changes."""

    FUTEX = 0
    CONDITION = 1
    WINDOWS = 2


class Waiting(NamedTuple):
    """What generated code calls to sleep, wake others, give up its core and read the time. Most are addresses.

    | kind      | wait              | wake                   | yield_core     | clock                   |
    | FUTEX     | syscall           | syscall                | sched_yield    | clock_gettime           |
    | CONDITION | pthread_cond_wait | pthread_cond_broadcast | sched_yield    | clock_gettime           |
    | WINDOWS   | WaitOnAddress     | WakeByAddressAll       | SwitchToThread | QueryPerformanceCounter |
    """

    kind: WaitKind
    wait: int = 0
    wake: int = 0
    yield_core: int = 0
    clock: int = 0
    clock_setting: int = 0
    """The clock's id, or on Windows the nanoseconds in one of its ticks."""
    lock: int = 0
    unlock: int = 0
    """These two are for a condition's mutex."""


class System(ABC):
    is_tested: ClassVar[bool] = True
    """Whether generated code is known to run on this system."""
    has_win64_calls: ClassVar[bool] = False
    """Whether C functions follow Microsoft's x86-64 convention, and not the one that generated code has."""
    map_code_remedy: ClassVar[str] = "Allow this program to run generated code, or use another backend."

    @property
    def architecture(self) -> str:
        """This process's instruction set, as Linux names it."""
        machine = self._machine().lower()
        machine = _ARCHITECTURES.get(machine, machine)
        return machine if sys.maxsize > 2**32 else f"32-bit {machine}"

    @property
    def processor_name(self) -> str:
        return self.architecture

    @functools.cached_property
    def processor_features(self) -> frozenset[str]:
        """The instruction set extensions that code may use, as Linux names them."""
        if self.architecture != "x86_64":
            return frozenset()
        try:
            return cpuid.read_features(self.map_code, self.unmap_code, self.has_win64_calls)
        except OSError:  # no generated code can run, which loading it will report
            return frozenset()

    def cores(self) -> int:
        """How many logical cores this process may run on."""
        return os.cpu_count() or 1

    def fast_cores(self) -> int:
        """How many cores this process can keep busy, without the slow ones of a big.LITTLE or hybrid processor."""
        return self.cores()

    def second_level_cache(self) -> int | None:
        """The bytes of it that a fast core has to itself, or its share of a common one. None where that is unknown."""
        return None

    @abstractmethod
    def peak_memory(self) -> int:
        """The most bytes that this process has had resident."""

    @abstractmethod
    def map_data(self, size: int, huge_pages: bool) -> mmap.mmap:
        """Zeroed memory, which a forked child does not share."""

    @abstractmethod
    def map_code(self, content: bytes) -> int:
        """The address of an executable copy, which is never writable as well. Raises OSError where that is refused."""

    @abstractmethod
    def unmap_code(self, address: int, size: int) -> None: ...

    @abstractmethod
    def start_thread(self, function: int, argument: Any) -> int | None:
        """Calls a native function on a new thread that handles no signals. Gives its handle, or None if it fails."""

    @abstractmethod
    def join_thread(self, handle: int) -> None: ...

    @abstractmethod
    def prepare_waiting(self, mutex: int, condition: int) -> Waiting:
        """Each address is of 128 bytes, where a system that waits on a condition sets one up."""

    @abstractmethod
    def _machine(self) -> str: ...


def function_address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
