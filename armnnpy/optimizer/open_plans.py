"""The plans with run-time sizes that one network has, and what making them has shown about its axes."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from armnnpy.errors import ArmnnError
from armnnpy.network import Network
from armnnpy.optimizer.plan import Plan
from armnnpy.sizes import ReplanError
from armnnpy.sizes.scope import SMALLEST
from armnnpy.sizes.shapes import Axis, OpenShapes
from armnnpy.tensor import Shape

T = TypeVar("T")

KEPT_OPEN_PLANS = 4


class OpenPlan(NamedTuple):
    shapes: OpenShapes
    plan: Plan


class OpenPlans:
    """One network's latest plans with run-time sizes. Streams share them, under the planner's lock."""

    def __init__(self, network: Network, first_shapes: tuple[Shape, ...]) -> None:
        self.plans = deque[OpenPlan](maxlen=KEPT_OPEN_PLANS)
        self.reasons: dict[Axis, str] = {}
        """Why an axis was not left open."""
        self._pinned: set[Axis] = set()
        """The axes that no later attempt opens. An equation that fixed one may have held only by chance."""
        self._network, self._first_shapes = network, first_shapes
        self._varied: set[Axis] = set()

    def make(
        self, shapes: tuple[Shape, ...], plan: Callable[[tuple[Shape, ...]], Plan], load: Callable[[Plan], T]
    ) -> tuple[OpenPlan, T] | None:
        """A new plan that serves these shapes and others, and its loaded form. None if they need a plan of their own.

        Loading is part of the attempt, because generating code can add guards too.
        """
        if not all(size for shape in shapes for size in shape):
            return None
        axes = self._axes_to_open(shapes)
        open_shapes = OpenShapes(shapes, axes)
        while open_shapes.is_open:
            try:
                made = OpenPlan(open_shapes, plan(open_shapes.begin()))
                loaded = load(made.plan)
            except ReplanError as error:
                fixed = open_shapes.learn(error)
                self.reasons |= dict.fromkeys(fixed, f"{error.culprit or 'the plan'}: {error}")
                self._pinned.update(fixed if error.is_pinned else ())
                continue
            except ArmnnError:
                return None  # the plan for just these shapes may still fit, or else gives the reason in plain numbers
            except (AssertionError, AttributeError, TypeError, ValueError) as error:
                # Code that was written for plain numbers met a Size. A plan for each size is slower to make, but right.
                self.reasons |= dict.fromkeys(axes, f"the plan: it cannot be made with a run-time size ({error!r})")
                self._pinned.update(axes)
                return None
            open_shapes.finish()
            self.plans.appendleft(made)
            return made, loaded
        return None

    def _axes_to_open(self, shapes: tuple[Shape, ...]) -> list[Axis]:
        """The dynamic axes that are not pinned, and whose size is at least 2.

        Marking every axis of an input as dynamic, as the LiteRT facade does, says nothing about which will change. Of
        such an input, only the axes that have already changed are opened.
        """
        axes = []
        for position, (tensor, shape, first) in enumerate(zip(self._network.inputs, shapes, self._first_shapes)):
            dynamic = self._network.dynamic_axes.get(tensor, ())
            self._varied.update((position, axis) for axis in dynamic if shape[axis] != first[axis])
            likely = [axis for axis in dynamic if len(dynamic) < len(shape) or (position, axis) in self._varied]
            axes += [(position, axis) for axis in likely if shape[axis] >= SMALLEST]
        return [axis for axis in axes if axis not in self._pinned]
