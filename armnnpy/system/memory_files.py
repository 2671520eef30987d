"""Files that live in memory and have no path, so that they can be mapped or handed to a child process."""

import ctypes
import errno
import os
from typing import BinaryIO

_MFD_CLOEXEC = 1


def open_memory_file(name: str) -> BinaryIO:
    """A new, empty, unbuffered file to read and write. The name only labels it in /proc.

    Raises OSError where the system refuses such files or has none.
    """
    # Portable builds of Python lack os.memfd_create even where the C library has the call.
    try:
        memfd_create = ctypes.CDLL(None, use_errno=True).memfd_create
    except AttributeError:
        raise OSError(errno.ENOSYS, "the C library has no memfd_create") from None
    descriptor = memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return open(descriptor, "r+b", buffering=0)
