"""Descriptors, with their shape inference: one file for each family. `catalog` lists the public ones."""

from typing import TYPE_CHECKING

from armnnpy.utils import lazy

if TYPE_CHECKING:
    from armnnpy.layers.catalog import *
else:
    __getattr__, __dir__ = lazy.exports(__name__, {"catalog": lazy.EVERYTHING})
