"""From a prepared kernel to its function."""

from armnnpy.backends.hexagon.codegen import product, reduction
from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.scalar import Scalar
from armnnpy.backends.hexagon.codegen.vector import Block, ends_in_vectors
from armnnpy.compiler.ir.kernels import Kernel, Reduce
from armnnpy.compiler.llvm import Function


def generate(kernel: Kernel, hvx: bool) -> Function:
    frame = Frame(kernel, hvx)
    if isinstance(kernel, product.Product):
        product.generate(frame, kernel)
    elif isinstance(kernel, Reduce):
        reduction.generate(frame, kernel)
    else:
        _generate_map(frame, kernel)
    return frame.function


def _generate_map(frame: Frame, kernel: Kernel) -> None:
    *rows, length = kernel.output.shape
    if frame.hvx and ends_in_vectors(kernel, len(rows)):
        for row in frame.each(rows):
            for start, count in frame.blocks(length):
                Block(frame, [*row, start], len(rows), count).store(kernel.output, kernel.epilogue)
    else:
        for index in frame.each(kernel.output.shape):
            Scalar(frame, index).store(kernel.output, kernel.epilogue)
