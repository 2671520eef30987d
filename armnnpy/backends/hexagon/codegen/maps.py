"""Emits a `Map`, whose lanes run along its last axis."""

from armnnpy.backends.hexagon.codegen.frame import Frame
from armnnpy.backends.hexagon.codegen.scalar import Scalar
from armnnpy.backends.hexagon.codegen.vector import Block
from armnnpy.compiler.ir.kernels import Map


def emit_vector_map(frame: Frame, kernel: Map) -> None:
    *rows, length = kernel.output.shape
    for row in frame.each(rows):
        for start, count in frame.blocks(length):
            Block(frame, [*row, start], len(rows), count).store(kernel.output, kernel.epilogue)


def emit_scalar_map(frame: Frame, kernel: Map) -> None:
    for index in frame.each(kernel.output.shape):
        Scalar(frame, index).store(kernel.output, kernel.epilogue)
