"""The `qemu-hexagon` child process."""

import contextlib
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from typing import BinaryIO

from armnnpy.backends.hexagon.runtime.memory import BASE
from armnnpy.errors import BackendUnavailableError, ExecutionError
from armnnpy.system.memory_files import open_memory_file

_WORD = struct.Struct("<I")
_START_TIMEOUT = 30


def find_emulator() -> str:
    if sys.platform != "linux":
        raise BackendUnavailableError("qemu-hexagon runs only on Linux", "Use Linux, with its qemu-user package.")
    path = shutil.which("qemu-hexagon") or shutil.which("qemu-hexagon-static")
    if path is None:
        raise BackendUnavailableError(
            "the emulator qemu-hexagon is not on PATH", "Install the qemu-user package: apt install qemu-user."
        )
    return path


class Emulator:
    """Runs the monitor, from the first request until `stop` or a failure. One thread at a time may use it."""

    def __init__(self, path: str, monitor: bytes, memory: BinaryIO) -> None:
        self._path, self._monitor, self._memory = path, monitor, memory
        self._process: subprocess.Popen[bytes] | None = None
        self._files = contextlib.ExitStack()

    def request(self, calls: int, timeout: float) -> None:
        """Runs the list of calls at this address."""
        try:
            if self._process is None:
                self._start()
            self._exchange(calls, calls, timeout)
        except BaseException:
            # After Ctrl-C too: a late answer must not pass for that of the next request.
            self.stop()
            raise

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
        self.disown()

    def disown(self) -> None:
        """Lets go of the process without touching it, as a forked child must."""
        if self._process is not None and self._process.returncode is None:
            self._process.returncode = 0  # or dropping it would warn that it still runs
        self._process = None
        self._files.close()

    def _start(self) -> None:
        try:
            self._spawn()
        except OSError as error:
            raise ExecutionError(
                f"The emulator {self._path} cannot start: {error.strerror}. Check the qemu-user package."
            ) from None
        self._exchange(self._memory.fileno(), BASE, _START_TIMEOUT)

    def _spawn(self) -> None:
        import fcntl
        import resource

        with contextlib.ExitStack() as lent:
            self._channel, channel = socket.socketpair()
            self._files.enter_context(self._channel)
            lent.enter_context(channel)
            lifeline, held = os.pipe()
            lent.callback(os.close, lifeline)
            self._files.callback(os.close, held)
            self._log = self._files.enter_context(open_memory_file("armnnpy-hexagon-log"))
            program = lent.enter_context(open_memory_file("armnnpy-hexagon-monitor"))
            program.write(self._monitor)
            self._process = subprocess.Popen(
                [self._path, f"/proc/self/fd/{program.fileno()}"],
                stdin=channel.fileno(),
                stdout=self._log,
                stderr=self._log,
                pass_fds=(program.fileno(), self._memory.fileno(), lifeline),
                env={name: value for name, value in os.environ.items() if not name.startswith("QEMU_")},
                start_new_session=True,  # Ctrl-C at a terminal is for Python alone
            )
            # The system kills it when the pipe loses its writer, however this process ends and however busy that one
            # is. PR_SET_PDEATHSIG would also kill it when the thread that started it ends.
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, self._process.pid)
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
            with contextlib.suppress(OSError):  # a core file would hold all of the shared memory
                resource.prlimit(self._process.pid, resource.RLIMIT_CORE, (0, 0))

    def _exchange(self, word: int, expected: int, timeout: float) -> None:
        self._channel.settimeout(timeout)
        try:
            self._channel.sendall(_WORD.pack(word), socket.MSG_NOSIGNAL)
            answer = self._channel.recv(_WORD.size)
        except TimeoutError:
            raise ExecutionError(
                f"The Hexagon emulator gave no answer in {timeout:.3g} s, and was stopped. The next run starts it "
                "again. On a slow machine, pass backend_options={'Hexagon': {'timeout': SECONDS}}."
            ) from None
        except ConnectionError:
            answer = b""
        if answer != _WORD.pack(expected):
            what = "could not map its memory" if answer else self._describe_exit()
            raise ExecutionError(f"The Hexagon emulator {what}. The next run starts it again.")

    def _describe_exit(self) -> str:
        assert self._process is not None
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        said = " ".join(os.pread(self._log.fileno(), 300, 0).decode(errors="replace").split())
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"{how} ({said})" if said else how
