"""3x3 convolution with up to four times fewer multiplications. In integers it is exact."""

import numpy as np

from armnnpy.backends.cpu.codegen import outliers
from armnnpy.backends.cpu.codegen.calls import Address, Call
from armnnpy.backends.cpu.codegen.emit_expr import padded_lanes
from armnnpy.backends.cpu.codegen.epilogue import Epilogue, bind_epilogue
from armnnpy.backends.cpu.codegen.fast_math import rounding_instruction
from armnnpy.backends.cpu.codegen.formula import Access
from armnnpy.backends.cpu.codegen.gemm import choose_tile
from armnnpy.backends.cpu.codegen.packed import PackedProduct, Walk
from armnnpy.backends.cpu.codegen.scheduler import Scheduler, ScratchSpace
from armnnpy.backends.cpu.codegen.stage import (
    Binding,
    Format,
    RowMaker,
    Stage,
    centred_weights,
    integer_epilogue,
    sum_reach,
    with_accumulator,
)
from armnnpy.backends.cpu.codegen.transforms import InputRoutine, OutputRoutine, Transform
from armnnpy.backends.cpu.isa.base import FMA
from armnnpy.backends.cpu.targets import Target
from armnnpy.compiler.ir.arithmetic import per_channel
from armnnpy.compiler.ir.expr import Expr, Type, accumulator
from armnnpy.compiler.ir.kernels import Convolution
from armnnpy.compiler.ir.view import View
from armnnpy.sizes import Span, is_fixed
from armnnpy.utils.integers import align, ceil_div

_FEWEST_CHANNELS = 8
# For one register of channels in a tile, by the tile's size.
_TRANSFORM_CYCLES = {2: 20, 4: 80}


class WinogradStage(Stage[Convolution]):
    def __init__(self, kernel: Convolution, target: Target, size: int) -> None:
        super().__init__(kernel, target)
        self.transform = Transform(size, kernel.source.dtype.kind != "f")
        if self.transform.is_integer:
            self.instruction = target.int16_instruction
        else:  # larger tiles would magnify the rounding to 16 bits too much
            self.instruction = rounding_instruction(kernel, target) if size == 2 else FMA
        self.row_multiple, self._across = size, ceil_div(self.window.output[1], size)
        (top, bottom), (left, _) = self.window.pads
        # A last tile reads below the image. Unless those rows are filled, stale values would spoil its rounding.
        rows = top, bottom + size - 1
        right = self._across * size + 2 - left - kernel.source.shape[2]
        self.format = Format(kernel.source.dtype.name, 0, (rows, (left, right)), kernel.source_zero)
        count, _, _, depth = kernel.weights.shape
        self._positions, element = self.transform.span**2, np.dtype(self.instruction.dtype).itemsize
        self.weight_bytes = self._positions * count * depth * element
        self.scratch_per_row = self._positions * self._across * (depth * element + count * 4) // size
        per_register = 2 * target.lanes if self.transform.is_integer else target.lanes
        registers_in, registers_out = ceil_div(depth, per_register), ceil_div(count, target.lanes)
        self._per_tile: float = (registers_in + registers_out) * _TRANSFORM_CYCLES[size]
        self._per_tile += registers_out * (size * size * self.epilogue_cycles() + self._positions)

    @staticmethod
    def applies(kernel: Convolution) -> bool:
        window, (count, _, _, depth) = kernel.window, kernel.weights.shape
        if not is_fixed(*window.output):  # its routines are made for one width
            return False
        is_plain = (window.size, window.stride, window.dilation) == ((3, 3), (1, 1), (1, 1))
        return is_plain and min(count, depth) >= _FEWEST_CHANNELS and kernel.source.dtype.name != "int16"

    @property
    def reads_in_place(self) -> bool:
        return False  # the last tiles reach past the source

    def is_exact(self) -> bool:
        """Whether transformed filters fit int16, and sums survive the gain in 32 bits. Floats only need be finite."""
        if not self.transform.is_integer:
            return bool(np.isfinite(self.kernel.weights).all())
        sizes = np.abs(centred_weights(self.kernel), dtype=np.int16)
        growth = np.abs(self.transform.filter_matrix()).sum(1).max() ** 2
        farthest, gain = 255 if self.kernel.source.dtype == np.uint8 else 128, self.transform.gain**2
        reach = farthest * int(sizes.sum((1, 2, 3), np.int64).max())
        return bool(int(sizes.max()) * growth < 2**15 and reach * (gain & -gain) < 2**31)

    def cycles(self, rows: int) -> float:
        tiles, (count, _, _, depth) = ceil_div(rows, self.row_multiple) * self._across, self.kernel.weights.shape
        _, per_word = choose_tile(tiles, count, self.instruction, self.target, False)
        return self._positions * (per_word * (depth / self.instruction.group + 1) + 40) + tiles * self._per_tile

    def bind(self, binding: Binding) -> RowMaker:
        kernel, transform, scheduler = self.kernel, self.transform, binding.scheduler
        count, _, _, depth = kernel.weights.shape
        usual, most = (ceil_div(rows, transform.size) * self._across for rows in (binding.rows, binding.most_rows))
        inputs = self._matrices(binding.space, most, depth, self.instruction.dtype)
        products = self._matrices(binding.space, most, count, "int32" if transform.is_integer else "float32")
        packed = scheduler.once(
            kernel.weights,
            (transform, kernel.weight_zero, self.instruction, usual),
            lambda: self._pack(usual, scheduler),
        )
        plain, _ = bind_epilogue(
            products.reshape((1, *products.shape)), accumulator(Type.holding(products.dtype)), self.target
        )
        epilogue, operands = bind_epilogue(binding.output, self._epilogue(binding.epilogue), self.target)
        source = Access(self.format.dtype, binding.source.strides)
        forward = InputRoutine(transform, self._across, depth, source, Access(inputs.dtype.name, inputs.strides))
        back = OutputRoutine(transform, self.window.output[1], count, Access("", products.strides), epilogue)

        def make(image: int, rows: Span, corner: Address, target: Address) -> list[Call]:
            down = ceil_div(rows.count, transform.size)
            calls = [Call(forward, [down, corner, Address.of(inputs)])]
            for position, product in enumerate(packed):
                walks = [Walk(Address.of(view, position), view.strides[1]) for view in (inputs, products)]
                calls += product.calls(down * self._across, (), plain, walks)
            others = (Address.of(view, image, rows.start) for view in operands)
            return [*calls, Call(back, [rows.count, Address.of(products), target, *others])]

        if transform.is_integer or transform.size != outliers.TILE or self.target.fast_math:
            return make
        return self._guarded(make, binding, epilogue, operands)

    def _guarded(self, make: RowMaker, binding: Binding, epilogue: Epilogue, operands: list[View]) -> RowMaker:
        """Adds the calls that find the tiles with an outlier, and compute them again."""
        weights, scheduler, width = self.kernel.weights, binding.scheduler, self.window.output[1]
        count, _, _, depth = weights.shape
        source = Access(self.format.dtype, binding.source.strides)
        energies = binding.space.view((outliers.covered(binding.most_rows), outliers.covered(width)), "float32")
        taps = scheduler.once(weights, "channels last", lambda: scheduler.constant(np.moveaxis(weights, 0, 3)))
        measure = outliers.EnergyRoutine(outliers.covered(width), depth, source)
        repair = outliers.RepairRoutine(width, depth, count, source, epilogue)

        def make_guarded(image: int, rows: Span, corner: Address, target: Address) -> list[Call]:
            others = (Address.of(view, image, rows.start) for view in operands)
            return [
                Call(measure, [outliers.covered(rows.count), corner, Address.of(energies)]),
                *make(image, rows, corner, target),
                Call(repair, [rows.count, Address.of(energies), corner, Address(taps), target, *others]),
            ]

        return make_guarded

    def _matrices(self, space: ScratchSpace, tiles: int, channels: int, dtype: str) -> View:
        """[position, tile, channel]. An odd count of lines in each matrix spreads them over the cache's sets."""
        line = 64 // np.dtype(dtype).itemsize
        step = min(padded_lanes(channels), align(channels, line))
        size = (align(tiles * step, line) // line | 1) * line
        return View(
            space.view((self._positions, size), dtype).tensor, (self._positions, tiles, channels), (size, step, 1)
        )

    def _pack(self, tiles: int, scheduler: Scheduler) -> list[PackedProduct]:
        count, _, _, depth = self.kernel.weights.shape
        matrix = self.transform.filter_matrix()
        # Integer results stay below 2^15, so float32 holds them too.
        taps = centred_weights(self.kernel).reshape(count, 9, depth).swapaxes(0, 1).astype(np.float32, order="C")
        bias = np.zeros(count, np.int32 if self.transform.is_integer else np.float32)
        filters = (row @ taps.reshape(9, -1) for row in np.kron(matrix, matrix).astype(np.float32))
        return [
            PackedProduct(
                each.reshape(count, 1, depth), bias, self.instruction, tiles, False, scheduler, self.weight_bytes
            )
            for each in filters
        ]

    def _epilogue(self, epilogue: Expr) -> Expr:
        kernel, shape = self.kernel, self.kernel.output.shape
        if not self.transform.is_integer:
            return with_accumulator(epilogue, accumulator(Type.FLOAT) + per_channel(kernel.bias, np.float32, shape))
        filters, gain = centred_weights(kernel).reshape(len(kernel.weights), -1), self.transform.gain**2
        epilogue, bias = integer_epilogue(kernel, epilogue, sum_reach(kernel, filters), self.target)
        bias = bias - kernel.source_zero * filters.sum(1, np.int64)
        # The gain's odd factor has an inverse in wrapping arithmetic.
        twos = (gain & -gain).bit_length() - 1
        inverse = np.uint32(pow(gain >> twos, -1, 2**32)).astype(np.int32).item()
        return with_accumulator(
            epilogue, (accumulator(Type.INT) * inverse >> twos) + per_channel(bias, np.int32, shape)
        )
