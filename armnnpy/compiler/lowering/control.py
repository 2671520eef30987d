"""Variables, and the lists that loops fill."""

from collections.abc import Iterator

from armnnpy.compiler.ir.expr import load, select
from armnnpy.compiler.ir.kernels import Kernel, Map
from armnnpy.compiler.ir.layer import StateTensor
from armnnpy.compiler.ir.view import View
from armnnpy.compiler.lowering.common import copy, index_within, position, spread
from armnnpy.compiler.lowering.lower import lowers, need
from armnnpy.layers import AssignVariableDescriptor, ReadVariableDescriptor
from armnnpy.layers.control import SetItemDescriptor
from armnnpy.network import Tensor, Variable


@lowers(ReadVariableDescriptor)
def read_variable(descriptor: ReadVariableDescriptor, output: Tensor) -> Iterator[Kernel]:
    yield copy(View.of(output), _memory(descriptor.variable))


@lowers(AssignVariableDescriptor)
def assign_variable(descriptor: AssignVariableDescriptor, outputs: list[Tensor], value: Tensor) -> Iterator[Kernel]:
    memory = _memory(descriptor.variable)
    yield copy(memory, View.of(value, memory.shape))


@lowers(SetItemDescriptor)
def set_item(
    descriptor: SetItemDescriptor, output: Tensor, items: Tensor, index: Tensor, item: Tensor
) -> Iterator[Kernel]:
    count, shape = items.shape[0], items.shape
    chosen = position(0, shape).equals(index_within(View.of(index, ()).broadcast(shape), count))
    yield Map(View.of(output), select(chosen, spread(item, output), load(View.of(items))))


def _memory(variable: Variable) -> View:
    need(variable.info.is_static, "its variable changes size")
    return View.of(StateTensor(variable.info, variable.name, variable=variable))
