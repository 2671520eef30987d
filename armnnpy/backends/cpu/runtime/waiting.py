"""Generated code's calls to the operating system: to sleep, wake, yield and read the clock.

Each call is emitted for every kind of system, and a word in memory picks one. So the same code runs on all of them.
"""

from contextlib import AbstractContextManager

from armnnpy.backends.cpu.codegen.calls import RoutineBuilder
from armnnpy.backends.cpu.words import CONDITION, MUTEX
from armnnpy.compiler.llvm import I32, I64, PTR, Pointer, Value, Variable
from armnnpy.system.base import Waiting, WaitKind

_FUTEX_WAIT, _FUTEX_WAKE, _EVERY_THREAD = 128, 129, (1 << 31) - 1
_INFINITE = 0xFFFF_FFFF


class Waiter:
    """Emits waits for one word to change. The word only grows."""

    def __init__(self, code: RoutineBuilder, words: Pointer, watched: Pointer) -> None:
        self._code, self._words, self._watched = code, words, watched
        self._mutex, self._condition = (words + MUTEX).address, (words + CONDITION).address

    def sleep(self, seen: Value) -> None:
        """Sleeps until `wake`, unless the word has changed from `seen`. It may also return early."""
        code = self._code
        with self._on(WaitKind.FUTEX):
            self._futex("wait", _FUTEX_WAIT, seen & 0xFFFFFFFF)  # a futex is the word's low half
        with self._on(WaitKind.CONDITION):
            self._call("lock", self._mutex)
            with code.when(atomic_load(self._watched).equals(seen)):
                self._call("wait", self._condition, self._mutex)
            self._call("unlock", self._mutex)
        with self._on(WaitKind.WINDOWS):
            unwanted = code.stack(I64)
            unwanted.store(seen)
            size, timeout = code.as_index(8), code.as_index(_INFINITE).convert(I32)
            self._call_windows("wait", self._watched.address, unwanted.address, size, timeout)

    def wake(self) -> None:
        """Wakes every sleeper, after the word has changed."""
        with self._on(WaitKind.FUTEX):
            self._futex("wake", _FUTEX_WAKE, self._code.as_index(_EVERY_THREAD))
        with self._on(WaitKind.CONDITION):
            # A thread that saw the old word holds the mutex until it sleeps.
            self._call("lock", self._mutex)
            self._call("unlock", self._mutex)
            self._call("wake", self._condition)
        with self._on(WaitKind.WINDOWS):
            self._call_windows("wake", self._watched.address)

    def yield_core(self) -> None:
        with self._on_posix():
            self._call("yield_core")
        with self._on(WaitKind.WINDOWS):
            self._call_windows("yield_core")

    def nanoseconds(self) -> Value:
        code = self._code
        time, result = code.stack(I64, 2), Variable(code.as_index(0))
        with self._on_posix():
            self._call("clock", self._field("clock_setting"), time.address)
            result.set(time[0] * 1_000_000_000 + time[1])
        with self._on(WaitKind.WINDOWS):
            self._call_windows("clock", time.address)
            result.set(time[0] * self._field("clock_setting"))
        return result.get()

    def _on(self, kind: WaitKind) -> AbstractContextManager[None]:
        return self._code.when(self._field("kind").equals(int(kind)))

    def _on_posix(self) -> AbstractContextManager[None]:
        return self._code.when(~self._field("kind").equals(int(WaitKind.WINDOWS)))

    def _futex(self, name: str, operation: int, value: Value) -> None:
        number, kind, no_timeout = map(self._code.as_index, (self._code.target.architecture.futex_call, operation, 0))
        self._call(name, number, self._watched.address, kind, value, no_timeout)

    def _call_windows(self, name: str, *arguments: Value) -> None:
        self._call(name, *arguments, convention=self._code.target.architecture.windows_convention)

    def _call(self, name: str, *arguments: Value, convention: str = "") -> None:
        function = self._words.cast(PTR)[Waiting._fields.index(name)]
        self._code.call_void(function, *arguments, convention=convention)

    def _field(self, name: str) -> Value:
        return self._words[Waiting._fields.index(name)]


def atomic_load(word: Pointer) -> Value:
    return word.address.function.emit(I64, f"load atomic i64, {word.address} seq_cst, align 8")
