"""Convolution as a matrix product that reads each pixel's window in place."""

import functools
from dataclasses import dataclass

import numpy as np

from armnnpy.backends.cpu.codegen.calls import Address, Call, Routine, RoutineBuilder, Scratch
from armnnpy.backends.cpu.codegen.epilogue import bind_epilogue
from armnnpy.backends.cpu.codegen.fast_math import float_instruction
from armnnpy.backends.cpu.codegen.formula import Access
from armnnpy.backends.cpu.codegen.gemm import Runs, choose_tile
from armnnpy.backends.cpu.codegen.packed import PackedProduct, Walk
from armnnpy.backends.cpu.codegen.stage import (
    NO_PADS,
    Binding,
    Format,
    RowMaker,
    Stage,
    centred_range,
    centred_weights,
    integer_epilogue,
    sum_reach,
    with_accumulator,
)
from armnnpy.backends.cpu.isa.base import MatrixInstruction
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.expr import Expr, Type, accumulator, load
from armnnpy.compiler.ir.kernels import Convolution
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.llvm import I32
from armnnpy.sizes import Span, is_fixed, typical
from armnnpy.tensor import Array
from armnnpy.utils.integers import ceil_div


@dataclass(frozen=True)
class OffsetsRoutine(Routine):
    """Takes the counts of rows and columns, their strides, and a table to fill with each pixel's offset."""

    def emit(self, code: RoutineBuilder) -> None:
        rows, columns, row_stride, column_stride = (code.number() for _ in range(4))
        table = code.pointer(I32)
        with code.loop(0, rows) as row, code.loop(0, columns) as column:
            table[row * columns + column] = (row * row_stride + column * column_stride).convert(I32)


class ConvolutionStage(Stage[Convolution]):
    def __init__(self, kernel: Convolution, target: Target) -> None:
        super().__init__(kernel, target)
        source, zero = kernel.source.dtype, kernel.source_zero
        pads = self.window.pads if any(map(any, self.window.pads)) else NO_PADS
        count, height, width, depth = kernel.weights.shape
        self._weight_offset = 0
        """An offset subtracted from the weights so that they fit int8. The sums are corrected for it."""
        if source.kind == "f":
            self.instruction, shift = float_instruction(kernel, target), 0
        elif (
            source.itemsize == 1
            and target.int8_instruction.group == 4
            and (not _weight_offset(kernel) or count > target.lanes)
        ):
            self.instruction, self._weight_offset = _byte_instruction(kernel, target), _weight_offset(kernel)
            shift = int(np.iinfo(self.instruction.dtype).min) - int(np.iinfo(source).min)
        else:
            self.instruction, shift = target.int16_instruction, -zero if source.itemsize == 1 else 0
        self.format = Format(self.instruction.dtype, shift, pads, zero + shift, self.instruction.is_bfloat16)
        self.weight_bytes = kernel.weights.size * np.dtype(self.instruction.weight_dtype).itemsize
        self._words = height * ceil_div(width * depth, self.instruction.group)
        self._finish = self.epilogue_cycles() * ceil_div(len(kernel.weights), target.lanes)

    @property
    def reads_in_place(self) -> bool:
        # A partial word would read past the tensor's end.
        return super().reads_in_place and self.kernel.source.shape[3] % self.instruction.group == 0

    def cycles(self, rows: int) -> float:
        pixels = rows * typical(self.window.output[1])
        _, cycles = choose_tile(
            pixels, len(self.kernel.weights), self.instruction, self.target, self.window.size != (1, 1)
        )
        return cycles * (self._words + 1) + pixels * self._finish + 60

    def bind(self, binding: Binding) -> RowMaker:
        kernel, window, scheduler = self.kernel, self.window, binding.scheduler
        runs, length = self._runs(binding.source)
        filters, bias, expression = self._filters(binding.epilogue, length)
        _, row, pixel, _ = binding.source.strides
        corners = Access("", (0, row * window.stride[0], pixel * window.stride[1], 1))
        has_table, pixels = _linear_step(corners, window.output) is None, typical(binding.rows * window.output[1])
        packed = scheduler.once(
            kernel.weights,
            (bias.tobytes(), kernel.weight_zero, self.instruction, length, pixels, has_table),
            lambda: PackedProduct(filters, bias, self.instruction, pixels, has_table, scheduler),
        )
        if self._weight_offset:
            # The correction is the offset times each window's sum, which a product with one filter of ones gives.
            line = binding.space.view((binding.most_rows, window.output[1]), "int32")
            sums = View(line.tensor, kernel.output.shape, (0, window.output[1], 1, 0))
            ones, no_bias = np.ones((1, *filters.shape[1:]), np.int8), np.zeros(1, np.int32)
            summer = PackedProduct(ones, no_bias, self.target.int8_instruction, pixels, has_table, scheduler)
            scaled, _ = bind_epilogue(sums.slice(3, 0, 1), accumulator(Type.INT) * self._weight_offset, self.target)
            expression = with_accumulator(expression, accumulator(Type.INT) + load(sums))
        epilogue, operands = bind_epilogue(binding.output, expression, self.target)

        @functools.cache
        def step(access: Access, rows: int) -> int | Address:
            """The elements from pixel to pixel, or else a table of each one's offset."""
            linear = _linear_step(access, window.output)
            if linear is not None:
                return linear
            if not is_fixed(rows, window.output[1], *access.strides):
                return Address.of(binding.space.view((rows, window.output[1]), "int32"))
            offsets = np.add.outer(np.arange(rows) * access.strides[1], np.arange(window.output[1]) * access.strides[2])
            return Address(scheduler.constant(offsets.astype(np.int32)))

        def make(image: int, rows: Span, source: Address, target: Address) -> list[Call]:
            others = [
                Address.of(v) if isinstance(v.tensor, Scratch) else Address.of(v, image, rows.start) for v in operands
            ]
            accesses, count = (corners, *epilogue.accesses), rows.count * window.output[1]
            most = max(rows.count, binding.rows) if is_fixed(rows.count, binding.rows) else binding.most_rows
            steps = [step(access, most) for access in accesses]
            calls = [
                Call(OffsetsRoutine(), [rows.count, window.output[1], *access.strides[1:3], table])
                for access, table in dict(zip(accesses, steps)).items()
                if isinstance(table, Address) and isinstance(table.owner, Scratch)
            ]
            walks = list(map(Walk, [source, target, *others], steps))
            if self._weight_offset:
                calls += summer.calls(count, runs, scaled, [walks[0], Walk(Address.of(sums), 1)])
            return calls + packed.calls(count, runs, epilogue, walks)

        return make

    def _runs(self, source: View) -> tuple[Runs, int]:
        """The loops over a window, and the length of the adjacent elements inside them."""
        (_, height, width, length), (_, row, pixel, _) = self.kernel.weights.shape, source.strides
        runs = [(height, row * self.window.dilation[0]), (width, pixel * self.window.dilation[1])]
        while runs and (runs[-1][0] == 1 or runs[-1][1] == length):
            length *= runs.pop()[0]
        return tuple(runs), length

    def _filters(self, epilogue: Expr, length: int) -> tuple[Array, Array, Expr]:
        """The [channel, run, element] filters for this stage's format, with their bias and epilogue."""
        kernel = self.kernel
        filters, bias = centred_weights(kernel).reshape(len(kernel.weights), -1), kernel.bias
        if not self.instruction.is_float:
            epilogue, bias = integer_epilogue(kernel, epilogue, sum_reach(kernel, filters), self.target)
            if self.format.fill:
                bias = (bias - self.format.fill * filters.sum(1, np.int64)).astype(np.int32)
            if self._weight_offset:
                filters = np.subtract(
                    filters, self._weight_offset, out=np.empty_like(filters, np.int8), casting="unsafe"
                )
        return filters.reshape(len(filters), -1, length), bias, epilogue


def _byte_instruction(kernel: Convolution, target: Target) -> MatrixInstruction:
    """The one for a block of pixels, unless half of it would be idle, or too few channels repay interleaving them."""
    block, (count, _, width, depth) = target.int8_block_instruction, kernel.weights.shape
    if block is None or count <= target.lanes:
        return target.int8_instruction
    pixels = typical(kernel.window.output[0] * kernel.window.output[1])
    return block if 2 * pixels > block.rows and 2 * width * depth > block.group else target.int8_instruction


def _linear_step(access: Access, extent: tuple[int, ...]) -> int | None:
    """The elements from each pixel to the next, if that holds across the ends of rows too."""
    _, row, pixel, _ = access.strides
    if extent[1] == 1:
        return row
    return pixel if extent[0] == 1 or row == pixel * extent[1] else None


def _weight_offset(kernel: Convolution) -> int:
    """The smallest offset that brings the weights, less their zero point, into the range of int8."""
    if kernel.weights.dtype == np.int8 and kernel.weight_zero == 0:
        return 0
    low, high = centred_range(kernel)
    return max(high - 127, 0) + min(low + 128, 0)
