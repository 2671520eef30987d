"""Which kernels Hexagon generates."""

import math

import numpy as np

from armnnpy.backends.hexagon.codegen.folds import FOLDS
from armnnpy.backends.hexagon.codegen.scalar import OPERATIONS
from armnnpy.backends.hexagon.codegen.vector import ends_in_vectors
from armnnpy.backends.hexagon.passes.half import is_half_copy, is_half_sum
from armnnpy.backends.hexagon.passes.legalize import known_divisors, without_floats
from armnnpy.backends.hexagon.passes.prepare import padded_shape
from armnnpy.backends.hexagon.runtime.memory import TOTAL_BYTES
from armnnpy.compiler.ir.expr import Expr, Op, Type, nodes
from armnnpy.compiler.ir.kernels import Convolution, Depthwise, Kernel, Map, Pool, Reduce, Sliding, Weighted
from armnnpy.compiler.ir.layer import StateTensor

_LARGEST_TENSOR = TOTAL_BYTES // 4
_KNOWN = {*OPERATIONS, Op.CONST, Op.LOAD, Op.ACCUMULATOR, Op.CAST, Op.RESCALE, Op.RESCALE_EXACT}


def decline(kernel: Kernel) -> str | None:
    kernel = without_floats(kernel)
    views, half = [kernel.output, *kernel.sources], is_half_copy(kernel) or is_half_sum(kernel)
    for view in views:
        table = view.tensor.is_constant and view.dtype.kind in "iu"
        if not (half or table or view.dtype.name in ("uint8", "int8")):
            return f"it computes in uint8 and int8, and averages float16, but this layer needs {view.dtype} kernels"
        if isinstance(view.tensor, StateTensor):
            return "it keeps no state between runs"
    if max(_working_bytes(kernel), *(view.tensor.info.nbytes for view in views)) > _LARGEST_TENSOR:
        return f"its tensors hold {_LARGEST_TENSOR >> 20} MiB at most"
    return _decline_family(kernel) or next(
        filter(None, (_decline_node(n, half) for n in nodes(kernel.expressions))), None
    )


def _working_bytes(kernel: Kernel) -> int:
    """The most that the padded or regrouped copy of a window's source can take."""
    if not isinstance(kernel, Sliding):
        return 0
    batch, height, _, channels = shape = padded_shape(kernel)
    runs = batch * height * kernel.window.output[1] * kernel.window.size[1]
    return max(math.prod(shape), runs * (channels + 3) if isinstance(kernel, Convolution) else 0)


def _decline_family(kernel: Kernel) -> str | None:
    if not isinstance(kernel, Map | Reduce | Pool | Depthwise | Convolution):
        return f"it has no {type(kernel).__name__} kernel"
    if isinstance(kernel, Reduce):
        return next((f"it has no {fold} reduction" for fold, _ in kernel.stages if fold not in FOLDS), None)
    if isinstance(kernel, Weighted):
        for zero, dtype in ((kernel.source_zero, kernel.source.dtype), (kernel.weight_zero, kernel.weights.dtype)):
            if dtype.itemsize != 1 or not np.iinfo(dtype).min <= zero <= np.iinfo(dtype).max:
                return "it multiplies only 8-bit values with 8-bit zero points"
    return None


def _decline_node(node: Expr, half: bool) -> str | None:
    if node.type is Type.FLOAT and not half:
        return "this layer computes in floats, which HVX v66 lacks"
    if node.op is Op.CHECKED:
        return "it takes no indices that must be checked during a run"
    if node.op not in _KNOWN:
        return f"it has no {node.op} operation"
    if node.op is Op.DIV and node.type is not Type.FLOAT and known_divisors(node.args[1]) is None:
        return "it divides only 32-bit values by positive constants"
    return None


def is_worth_fusing(kernel: Kernel) -> bool:
    """Not if a large table or a strided view would take the whole epilogue out of HVX."""
    axis = max((axis for axis, size in enumerate(kernel.output.shape) if size > 1), default=None)
    return axis is None or ends_in_vectors(kernel, axis)
