"""The workload of loops and branches."""

import math
from collections.abc import Sequence

from armnnpy.backends.cpu.codegen.bands import Chain
from armnnpy.backends.cpu.codegen.calls import Address
from armnnpy.backends.cpu.codegen.control import Instruction, Opcode, Step
from armnnpy.backends.cpu.codegen.scheduler import Scheduler
from armnnpy.backends.cpu.workloads.base import CpuKernelWorkload
from armnnpy.backends.cpu.workloads.map import CpuMapWorkload
from armnnpy.compiler.ir.control import Control, For, Point, Switch, While, leaves
from armnnpy.compiler.ir.expr import Const, Load, load
from armnnpy.compiler.ir.kernels import Kernel, Map, MatMul, Pool, Reduce, Weighted
from armnnpy.compiler.ir.view import View

_CALL_CYCLES = 32
_PRODUCTS_PER_CYCLE = 8


class CpuControlWorkload(CpuKernelWorkload):
    """Puts jumps around the steps of its blocks, so that the whole loop or branch runs inside one native call."""

    family = Control

    @classmethod
    def schedule(cls, kernel: Control | Point, scheduler: Scheduler, *blocks: list[Step]) -> list[Step]:
        counter = Address.of(kernel.output)
        match kernel:
            case For():
                copies = [Map(current, load(following)) for current, following in kernel.carried]
                body = [*blocks[0], *(task for copy in copies for task in CpuMapWorkload.schedule(copy, scheduler))]
                leave = Instruction(Opcode.JUMP_IF_REACHED, [len(body) + 2, counter, kernel.count])
                return _loop(kernel, [leave, *body])
            case While():
                condition, body = blocks
                leave = Instruction(Opcode.JUMP_UNLESS, [len(body) + 2, counter, Address.of(kernel.verdict)])
                return _loop(kernel, [*condition, leave, *body])
            case Switch():
                choice = CpuMapWorkload.schedule(Map(kernel.output, kernel.epilogue), scheduler)
                return [*choice, *_branches(counter, blocks)]
        assert isinstance(kernel, Point)
        return [_point(kernel)]


def _loop(kernel: Control, steps: list[Step]) -> list[Step]:
    counter, work = Address.of(kernel.output), _CALL_CYCLES + sum(map(_cycles, leaves(kernel.inner)))
    return [Instruction(Opcode.CLEAR, [counter]), *steps, Instruction(Opcode.NEXT_ROUND, [-len(steps), counter, work])]


def _branches(counter: Address, blocks: Sequence[list[Step]]) -> list[Step]:
    """Each block but the last is skipped if the counter is past its number, and otherwise skips the later ones."""
    later = blocks[-1]
    for number in reversed(range(len(blocks) - 1)):
        skip = Instruction(Opcode.JUMP_IF_REACHED, [len(blocks[number]) + 2, counter, number + 1])
        later = [skip, *blocks[number], Instruction(Opcode.JUMP, [len(later) + 1]), *later]
    return later


def _point(kernel: Point) -> Instruction:
    index, items = kernel.epilogue, kernel.items
    assert isinstance(index, Load | Const)
    counter = index.view if isinstance(index, Load) else View.constant(index.value, "int64")
    step = items.strides[0] * items.dtype.itemsize
    return Instruction(Opcode.POINT, [Address.of(kernel.output), Address.of(counter), Address.of(items), step])


def _cycles(kernel: Kernel) -> int:
    """A rough cost, which only decides how often a loop pauses."""
    results = kernel.output.size
    match kernel:
        case Chain():
            return sum(map(_cycles, kernel.kernels))
        case Weighted():
            terms = results * (kernel.weights.size // kernel.bias.size)
        case Pool():
            terms = results * math.prod(kernel.window.size)
        case MatMul():
            terms = results * kernel.left.shape[-1]
        case Reduce():
            terms = math.prod(kernel.shape)
        case _:
            terms = sum(view.size for view in kernel.sources)
    return _CALL_CYCLES + results + terms // _PRODUCTS_PER_CYCLE
