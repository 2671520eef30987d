"""macOS, written from Apple's documents. It has never run on a Mac."""

import ctypes
import functools
import sys

from armnnpy.system.posix import Posix


class MacOs(Posix):
    _rusage_unit = 1

    @property
    def processor_name(self) -> str:
        return self._sysctl("machdep.cpu.brand_string").rstrip(b"\0").decode(errors="replace") or self.architecture

    @functools.cached_property
    def processor_features(self) -> frozenset[str]:
        if self.architecture != "aarch64":
            return super().processor_features
        return frozenset({"asimd", "asimddp", "asimdhp"})  # every Apple silicon Mac has these

    def fast_cores(self) -> int:
        return self._number("hw.perflevel0.logicalcpu") or self.cores()

    def second_level_cache(self) -> int | None:
        sharers = self._number("hw.perflevel0.cpusperl2") if self.architecture == "aarch64" else 0
        size = self._number("hw.perflevel0.l2cachesize")
        return size // sharers if size and sharers else None

    def map_code(self, content: bytes) -> int:
        address = super().map_code(content)
        self._libc.sys_icache_invalidate(ctypes.c_void_p(address), ctypes.c_size_t(len(content)))
        return address

    def _number(self, name: str) -> int:
        return int.from_bytes(self._sysctl(name), sys.byteorder)

    def _sysctl(self, name: str) -> bytes:
        """A setting's value, or nothing where this release lacks it."""
        value = ctypes.create_string_buffer(256)
        size = ctypes.c_size_t(len(value))
        failed = self._libc.sysctlbyname(name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0))
        return b"" if failed else value.raw[: size.value]
