"""What depends on the operating system. `host` is the `System` that this process runs on."""

import sys

from armnnpy.system.base import System

host: System
if sys.platform == "linux":
    from armnnpy.system.linux import Linux

    host = Linux()
elif sys.platform == "win32":
    from armnnpy.system.windows import Windows

    host = Windows()
elif sys.platform == "darwin":
    from armnnpy.system.macos import MacOs

    host = MacOs()
else:
    from armnnpy.system.posix import Posix

    host = Posix()
