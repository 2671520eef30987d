"""Products of two computed matrices."""

import math

from armnnpy.backends.cl.codegen.access import VALUE_TYPES
from armnnpy.backends.cl.codegen.common import biased_epilogue, unroll
from armnnpy.backends.cl.codegen.source import KernelCode, Signature, Source, Target
from armnnpy.backends.cl.codegen.tiling import ProductShape, Tiling, define_finish, define_tile
from armnnpy.compiler.ir.expr import load
from armnnpy.compiler.ir.kernels import MatMul
from armnnpy.sizes import common_divisor


def generate(kernel: MatMul, tiling: Tiling, target: Target) -> KernelCode:
    source, product, batch = Source(target), product_of(kernel), kernel.output.shape[:-2]
    index = {"group": range(len(batch)), "row": [len(batch)], "column": [len(batch) + 1]}
    for name, view, zero, lanes in (
        ("left", kernel.left, kernel.left_zero, product.step),
        ("right", kernel.right, kernel.right_zero, 4),
    ):
        view = view.broadcast((*batch, *view.shape[-2:]))
        value = load(view) - zero
        source.value_function(Signature(name, index, lanes), value, view)
    define_tile(source, product, tiling, VALUE_TYPES[value.type])
    source.define(UNROLL_STEPS=unroll(tiling.ahead))
    define_finish(source, biased_epilogue(kernel, None), kernel.output, index)
    source.include("matmul")
    return source.code("matmul", tiling.work_groups(product), tiling.threads(product), tiling.local_bytes(product))


def product_of(kernel: MatMul) -> ProductShape:
    *batch, rows, columns = kernel.output.shape
    depth = kernel.left.shape[-1]
    step = common_divisor(depth, 4)
    dtype = kernel.left.dtype
    return ProductShape(math.prod(batch), rows, columns, depth // step, step, step * dtype.itemsize, dtype.kind != "f")
