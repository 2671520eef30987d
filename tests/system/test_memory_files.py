import ctypes
import errno
import os
import sys

import pytest

from armnnpy.system.memory_files import open_memory_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory files are Linux's")


def test_a_memory_file_needs_no_help_from_python(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with open_memory_file("label") as file:
        file.write(b"unbuffered")
        assert os.pread(file.fileno(), 20, 0) == b"unbuffered"
        assert not os.get_inheritable(file.fileno())
        assert "memfd:label" in os.readlink(f"/proc/self/fd/{file.fileno()}")


def test_a_refusal_keeps_its_error_number():
    with pytest.raises(OSError, match="Invalid argument") as raised:
        open_memory_file("too long" * 100)
    assert raised.value.errno == errno.EINVAL


def test_a_c_library_without_the_call_is_named(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda *arguments, **options: object())
    with pytest.raises(OSError, match="no memfd_create"):
        open_memory_file("label")
