"""Turns a function from one byte to another into a look-up in a table of 256 entries."""

from typing import TypeGuard

import numpy as np

from armnnpy.compiler.ir.expr import Checked, Expr, Load, load, loads_in, lookup, nodes
from armnnpy.compiler.ir.interpreter import interpret
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.passes.requantize import has_channel_arrays
from armnnpy.quantization.tables import every_value

TABLE_BYTES = 256


def is_lookup(node: Expr) -> TypeGuard[Load]:
    """Whether the node reads a table of 256 bytes."""
    if not isinstance(node, Load) or not node.args:
        return False
    info = node.view.tensor.info
    return info.size == info.nbytes == TABLE_BYTES and not (node.view.offset or any(node.view.strides))


def as_table(kernel: Kernel) -> Map | None:
    """The kernel as a single look-up, if each output byte is the same function of one input byte."""
    if not isinstance(kernel, Map) or kernel.output.dtype.itemsize > 1:
        return None
    reads = [node for node in loads_in([kernel.epilogue]) if not node.args]
    if len({_walk(node.view) for node in reads}) != 1 or not all(map(_is_pointwise, nodes([kernel.epilogue]))):
        return None
    source = reads[0].view
    if source.dtype.name not in ("uint8", "int8"):
        return None
    table = interpret(kernel.epilogue, dict.fromkeys(reads, every_value(source.dtype))).astype(kernel.output.dtype)
    return Map(kernel.output, lookup(table, load(source) - np.iinfo(source.dtype).min, kernel.output.shape))


def _is_pointwise(node: Expr) -> bool:
    """Whether the node is the same function at every index, and safe on any byte."""
    if isinstance(node, Load) and node.args:
        return is_lookup(node) and node.view.tensor.is_constant
    return not (isinstance(node, Checked) or has_channel_arrays(node))


def _walk(view: View) -> tuple[object, ...]:
    """A key that is equal for views that visit the same elements in the same order."""
    return view.tensor, view.offset, *(stride for size, stride in zip(view.shape, view.strides) if size > 1)
