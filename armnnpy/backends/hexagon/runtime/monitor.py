"""The program that the emulator runs: it maps the shared memory, then runs lists of kernel calls.

Every message, both ways on standard input, is one 32-bit word. The first is the memory's file descriptor, and is
answered with the address that it was mapped at. Each later one is the address of a list of calls that ends with 0,
and is echoed when they are done. A call is the words: code address, three counts, arguments.
"""

import struct
from collections.abc import Sequence

from armnnpy.backends.hexagon.codegen.toolchain import Toolchain
from armnnpy.backends.hexagon.runtime.memory import BASE, CODE_BYTES, TOTAL_BYTES
from armnnpy.compiler.llvm import I32, Function, Value, Variable

COUNTERS = {"packets": 20, "instructions": 21, "HVX instructions": 22}
"""The control registers in which QEMU, and no real DSP, counts."""
COUNTS_OFFSET = 4
"""Where in a call, in bytes, the monitor writes how far each counter advanced."""

_ORIGIN, _STUBS_AT, _STUB_BYTES, _ENTRY_AT = 0x10000, 0x80, 16, 0x100
_SYSTEM_CALLS = {"read": 63, "write": 64, "exit": 94, "mmap": 222}
_READ_WRITE, _READ_EXECUTE, _SHARED_FIXED = 3, 5, 0x11

# llvmlite has no Hexagon assembler, so what IR cannot say is written as instruction words.
_SET_R6, _TRAP, _READ_CONTROL, _RETURN = 0x7800C006, 0x5400C004, 0x6A00C000, 0x529FC000
_STUBS = {name: (_SET_R6 | number << 5, _TRAP, _RETURN) for name, number in _SYSTEM_CALLS.items()} | {
    name: (_READ_CONTROL | register << 16, _RETURN) for name, register in COUNTERS.items()
}


def call_words(code: int, arguments: Sequence[int]) -> list[int]:
    """The words of a call to the code at this address."""
    counts = [0] * len(COUNTERS)
    return [code, *counts, *arguments]


def executable(toolchain: Toolchain) -> bytes:
    """The monitor, as a static ELF file of one segment."""
    stubs = b"".join(struct.pack(f"<{len(words)}I", *words).ljust(_STUB_BYTES, b"\0") for words in _STUBS.values())
    body = stubs.ljust(_ENTRY_AT - _STUBS_AT, b"\0") + toolchain.code(_main())
    size, hexagon, v66 = _STUBS_AT + len(body), 164, 0x66
    header = struct.pack(
        "<16sHHIIIIIHHHHHH", b"\x7fELF\1\1\1", 2, hexagon, 1, _ORIGIN + _ENTRY_AT, 52, 0, v66, 52, 32, 1, 40, 0, 0
    )
    segment = struct.pack("<8I", 1, 0, _ORIGIN, _ORIGIN, size, size, _READ_EXECUTE, 0x10000)
    return (header + segment).ljust(_STUBS_AT, b"\0") + body


def _main() -> Function:
    function = Function("monitor", [], I32)

    def stub(name: str, *arguments: Value | int) -> Value:
        address = function.constant(I32, _ORIGIN + _STUBS_AT + _STUB_BYTES * list(_STUBS).index(name))
        values = (each if isinstance(each, Value) else function.constant(I32, each) for each in arguments)
        return function.call(address.pointing_to(I32).address, I32, *values)

    message = function.stack(I32)
    stub("read", 0, message.address, 4)
    memory = message.load(align=4)
    stub("mmap", BASE, TOTAL_BYTES, _READ_WRITE, _SHARED_FIXED, memory, 0)
    message.store(stub("mmap", BASE, CODE_BYTES, _READ_EXECUTE, _SHARED_FIXED, memory, 0), 4)
    with function.forever() as leave_if:
        stub("write", 0, message.address, 4)
        leave_if(stub("read", 0, message.address, 4) < 4)
        entry = Variable(message.load(align=4))
        with function.forever() as finish_if:
            address = entry.get().pointing_to(I32).load(align=4)
            finish_if(address.equals(0))
            call = address.pointing_to(I32)
            before = [stub(name) for name in COUNTERS]
            function.call_void(call.load(align=4).pointing_to(I32).address, (call + 1 + len(COUNTERS)).address)
            after = [stub(name) for name in COUNTERS]
            for slot, (start, stop) in enumerate(zip(before, after), 1):
                (call + slot).store(stop - start, 4)
            entry.set(entry.get() + 4)
    stub("exit", 0)
    return function
