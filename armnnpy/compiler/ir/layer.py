"""A layer as the kernels that compute it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from armnnpy.compiler.ir.control import Alias, Control
from armnnpy.compiler.ir.expr import Op
from armnnpy.compiler.ir.kernels import Kernel, Map, Reduce
from armnnpy.compiler.ir.lifetimes import lifetimes_within
from armnnpy.compiler.ir.view import SizeTable
from armnnpy.network import Layer, Tensor, Variable


class DeclinedError(Exception):
    """Raised while lowering, with the reason why the layer cannot be expressed."""


@dataclass(eq=False)
class StateTensor(Tensor):
    """The memory of a variable, which lasts from run to run: `LoadContext.state[variable]`."""

    variable: Variable | None = None


@dataclass(eq=False)
class LoweredLayer(Layer):
    """A layer, and any that it absorbed, as kernels to run in order. Its tensors are those that outlive it."""

    kernels: list[Kernel] = field(default_factory=list, repr=False)

    @property
    def family(self) -> type[Kernel]:
        """The class of the kernel that does its main work: a product or a window, else a reduction, else a map."""
        kinds = [type(kernel) for kernel in self.kernels]
        return max(kinds, key=lambda kind: (kind not in (Map, Reduce), kind is Reduce), default=Map)

    @property
    def targets(self) -> list[Tensor]:
        """The tensors that it writes, temporaries and state included."""
        return [tensor for tensor in tensors_written(self.kernels) if not isinstance(tensor, Alias)]

    @property
    def target_lifetimes(self) -> Sequence[tuple[float, float]]:
        """From which fraction of the layer's work to which each target is in use. Only loops and branches tell."""
        if not any(isinstance(kernel, Control) for kernel in self.kernels):
            return [(0, 0)] * len(self.targets)
        lifetimes = lifetimes_within(self.kernels)
        return [lifetimes[tensor] for tensor in self.targets]

    @property
    def checks_indices(self) -> bool:
        return any(kernel.uses(Op.CHECKED) for kernel in self.kernels)


def tensors_written(kernels: Sequence[Kernel]) -> list[Tensor]:
    return list(dict.fromkeys(view.tensor for kernel in kernels for view in kernel.targets))


def tensors_read(kernels: Sequence[Kernel]) -> list[Tensor]:
    """The tensors, constants aside, that these kernels read but do not write."""
    written = set(tensors_written(kernels))
    read = dict.fromkeys(view.tensor for kernel in kernels for view in kernel.sources)
    return [t for t in read if t not in written and not t.is_constant and not isinstance(t, SizeTable)]
