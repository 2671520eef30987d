"""Maps from one byte to another as tables of 256 entries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armnnpy.compiler.ir.expr import Expr, Op, load, lookup, nodes
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.view import View
from armnnpy.quantization import fixed_point
from armnnpy.quantization.tables import every_value

_BYTES = ("uint8", "int8")
_EXACT: dict[Op, Callable[..., Any]] = {
    Op.CAST: np.asarray,
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.MIN: np.minimum,
    Op.MAX: np.maximum,
    Op.TRUNC: np.trunc,
    Op.SHIFT_LEFT: np.left_shift,
    Op.SHIFT_RIGHT: np.right_shift,
}


def is_lookup(node: Expr) -> bool:
    """Whether the node reads a table of 256 bytes."""
    if node.op is not Op.LOAD or not node.args:
        return False
    view = node.value
    return view.tensor.info.size == view.tensor.info.nbytes == 256 and not (view.offset or any(view.strides))


def as_table(kernel: Kernel) -> Map | None:
    """The kernel as a single look-up, if it is such a map and numpy can repeat its steps exactly."""
    steps = nodes([kernel.epilogue])
    reads = [node.value for node in steps if node.op is Op.LOAD and not node.args]
    if not isinstance(kernel, Map) or len(set(map(_walk, reads))) != 1:
        return None
    source = reads[0]
    if source.dtype.name not in _BYTES or kernel.output.dtype.name not in _BYTES:
        return None
    values: dict[Expr, Any] = {}
    for node in steps:
        args = [values[arg] for arg in node.args]
        if node.op is Op.CONST:
            value = node.value
        elif node.op is Op.LOAD and not args:
            value = every_value(source.dtype)
        elif is_lookup(node) and node.value.tensor.is_constant:
            value = node.value.tensor.data.take(args[0], mode="clip")
        elif node.op is Op.RESCALE and all(array.size == 1 for array in node.value):
            value = fixed_point.rescale(*args, *node.value)
        elif node.op in _EXACT:
            value = _EXACT[node.op](*args)
        else:
            return None
        values[node] = np.asarray(value).astype(node.type.value)
    table, index = values[kernel.epilogue].astype(kernel.output.dtype), load(source) - np.iinfo(source.dtype).min
    return Map(kernel.output, lookup(table, index, kernel.output.shape))


def _walk(view: View) -> tuple[object, ...]:
    """What decides the elements that a view visits."""
    return view.tensor, view.offset, *(stride for size, stride in zip(view.shape, view.strides) if size > 1)
