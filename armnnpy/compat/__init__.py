"""Facades for programs that were written for PyArmNN (`pyarmnn`) or LiteRT (`litert`).

`serve` puts them behind the originals' own names, for programs that nobody edits.
"""

from armnnpy.compat.serving import serve

__all__ = ["serve"]
