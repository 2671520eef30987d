"""When each tensor is in use within one layer, so that those inside a loop or a branch can share memory."""

from collections.abc import Iterable, Sequence

from armnnpy.compiler.ir.control import Control, For, Point, While
from armnnpy.compiler.ir.kernels import Kernel
from armnnpy.compiler.ir.view import View
from armnnpy.network import Tensor


def lifetimes_within(kernels: Sequence[Kernel]) -> dict[Tensor, tuple[float, float]]:
    """The first and the last use of each tensor, as fractions below 1 of the way through the kernels."""
    walk = _Walk()
    walk.visit(kernels)
    return {tensor: (first / walk.now, last / walk.now) for tensor, (first, last) in walk.spans.items()}


class _Walk:
    def __init__(self) -> None:
        self.now = 0
        self.spans: dict[Tensor, tuple[int, int]] = {}
        self._parents: dict[Tensor, Tensor] = {}
        """The tensor whose memory each alias is."""

    def visit(self, kernels: Iterable[Kernel]) -> None:
        for kernel in kernels:
            if isinstance(kernel, Control):
                self._visit_control(kernel)
                continue
            if isinstance(kernel, Point):
                self._parents[kernel.output.tensor] = self._memory(kernel.items)
            self._use([*kernel.targets, *kernel.sources])

    def _visit_control(self, control: Control) -> None:
        own = [control.output, control.verdict] if isinstance(control, While) else [control.output]
        own += [view for carry in control.carried for view in carry] if isinstance(control, For) else []
        self._use(own)
        # Whatever exists before a loop may be wanted again in its next round.
        lasting = [view for view in (*control.targets, *control.sources) if self._memory(view) in self.spans]
        self.visit(control.inner)
        self._use([*own, *lasting])

    def _use(self, views: Iterable[View]) -> None:
        for tensor in map(self._memory, views):
            first, _ = self.spans.get(tensor, (self.now, self.now))
            self.spans[tensor] = first, self.now
        self.now += 1

    def _memory(self, view: View) -> Tensor:
        return self._parents.get(view.tensor, view.tensor)
