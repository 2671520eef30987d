"""Windows 10 and later."""

import ctypes
import functools
import mmap
import struct
import sys
from ctypes import wintypes
from typing import Any

from armnnpy.system.base import System, Waiting, WaitKind, function_address

assert sys.platform == "win32"

_MEM_COMMIT_AND_RESERVE, _MEM_RELEASE = 0x3000, 0x8000
_PAGE_READWRITE, _PAGE_EXECUTE_READ = 0x04, 0x20
_INFINITE = 0xFFFF_FFFF
_THIS_PROCESS = wintypes.HANDLE(-1)
_CPU_SET = struct.Struct("<I8xHB3xB")
"""SYSTEM_CPU_SET_INFORMATION's size, group, logical processor and efficiency class."""
_MEMORY_COUNTERS = struct.Struct("8xN56x")
"""PROCESS_MEMORY_COUNTERS's peak working set."""


class Windows(System):
    has_win64_calls = True

    @functools.cached_property
    def _kernel(self) -> Any:
        library, pointer, size = ctypes.WinDLL("kernel32", use_last_error=True), wintypes.LPVOID, ctypes.c_size_t
        library.VirtualAlloc.restype = library.CreateThread.restype = pointer
        library.VirtualAlloc.argtypes = [pointer, size, wintypes.DWORD, wintypes.DWORD]
        library.VirtualProtect.argtypes = [pointer, size, wintypes.DWORD, pointer]
        library.VirtualFree.argtypes = [pointer, size, wintypes.DWORD]
        library.FlushInstructionCache.argtypes = [wintypes.HANDLE, pointer, size]
        library.CreateThread.argtypes = [pointer, size, pointer, pointer, wintypes.DWORD, pointer]
        library.WaitForSingleObject.argtypes = [wintypes.HANDLE, wintypes.DWORD]
        library.CloseHandle.argtypes = [wintypes.HANDLE]
        return library

    @property
    def processor_name(self) -> str:
        import winreg

        try:
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"HARDWARE\DESCRIPTION\System\CentralProcessor\0") as key:
                return str(winreg.QueryValueEx(key, "ProcessorNameString")[0]).strip()
        except OSError:
            return self.architecture

    def cores(self) -> int:
        return self._affinity().bit_count() or super().cores()

    def fast_cores(self) -> int:
        mask = self._affinity()
        classes = [rank for core, rank in self._efficiency_classes().items() if mask >> core & 1]
        return classes.count(max(classes)) if classes else self.cores()

    def peak_memory(self) -> int:
        counters = ctypes.create_string_buffer(_MEMORY_COUNTERS.size)
        self._kernel.K32GetProcessMemoryInfo(_THIS_PROCESS, counters, len(counters))
        return int(_MEMORY_COUNTERS.unpack(counters.raw)[0])

    def map_data(self, size: int, huge_pages: bool) -> mmap.mmap:
        return mmap.mmap(-1, size)  # large pages would need a privilege

    def map_code(self, content: bytes) -> int:
        kernel, size = self._kernel, len(content)
        if not (address := kernel.VirtualAlloc(None, size, _MEM_COMMIT_AND_RESERVE, _PAGE_READWRITE)):
            raise ctypes.WinError(ctypes.get_last_error())
        ctypes.memmove(address, content, size)
        if not kernel.VirtualProtect(address, size, _PAGE_EXECUTE_READ, ctypes.byref(wintypes.DWORD())):
            error = ctypes.WinError(ctypes.get_last_error())
            self.unmap_code(address, size)
            raise error
        kernel.FlushInstructionCache(_THIS_PROCESS, address, size)
        return int(address)

    def unmap_code(self, address: int, size: int) -> None:
        self._kernel.VirtualFree(address, 0, _MEM_RELEASE)

    def start_thread(self, function: int, argument: Any) -> int | None:
        return self._kernel.CreateThread(None, 0, function, argument, 0, None)

    def join_thread(self, handle: int) -> None:
        self._kernel.WaitForSingleObject(handle, _INFINITE)
        self._kernel.CloseHandle(handle)

    def prepare_waiting(self, mutex: int, condition: int) -> Waiting:
        kernel, waits, ticks_per_second = self._kernel, ctypes.WinDLL("api-ms-win-core-synch-l1-2-0"), ctypes.c_int64()
        kernel.QueryPerformanceFrequency(ctypes.byref(ticks_per_second))
        functions = waits.WaitOnAddress, waits.WakeByAddressAll, kernel.SwitchToThread, kernel.QueryPerformanceCounter
        tick = max(10**9 // ticks_per_second.value, 1)
        return Waiting(WaitKind.WINDOWS, *map(function_address, functions), clock_setting=tick)

    def _affinity(self) -> int:
        """A bit for each core of its group that this process may use, or 0 if it spans several groups."""
        own, whole = ctypes.c_size_t(), ctypes.c_size_t()
        self._kernel.GetProcessAffinityMask(_THIS_PROCESS, ctypes.byref(own), ctypes.byref(whole))
        return own.value

    def _efficiency_classes(self) -> dict[int, int]:
        """The efficiency class of each core of the first processor group. Faster cores have a higher one."""
        table, size = ctypes.create_string_buffer(1 << 16), wintypes.ULONG()
        if not self._kernel.GetSystemCpuSetInformation(table, len(table), ctypes.byref(size), _THIS_PROCESS, 0):
            return {}
        classes, position = {}, 0
        while position < size.value:
            length, group, core, rank = _CPU_SET.unpack_from(table, position)
            if group == 0:
                classes[core] = rank
            position += length
        return classes

    def _machine(self) -> str:
        # The build's own, since `platform.machine()` names the hardware under an emulated x86-64 Python.
        return "arm64" if "(ARM64)" in sys.version else "amd64"
