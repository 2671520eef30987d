"""Finds out which of a model's dynamic axes cannot be run-time sizes, and why."""

import functools

from armnnpy.backends import LoadContext
from armnnpy.backends.state import State
from armnnpy.network import Network
from armnnpy.optimizer import Plan, Planner
from armnnpy.optimizer.open_plans import OpenPlans
from armnnpy.runtime.parts import partition
from armnnpy.sizes import blaming
from armnnpy.sizes.scope import SMALLEST
from armnnpy.tensor import Shape

_TRIAL_SIZE = 96
"""In place of a placeholder. It divides often enough for a network that halves its input and doubles it again."""


def axes_planned_per_size(network: Network, shapes: tuple[Shape, ...], planner: Planner) -> dict[str, str]:
    """The reason for each dynamic axis that needs a new plan at each size, by a name such as "image[1]"."""
    dynamic = [network.dynamic_axes.get(tensor, ()) for tensor in network.inputs]
    reasons = {(position, axis): planner.why_sizes_are_fixed for position, own in enumerate(dynamic) for axis in own}
    if reasons and not planner.why_sizes_are_fixed:
        trial = tuple(
            tuple(_TRIAL_SIZE if axis in own and size < SMALLEST else size for axis, size in enumerate(shape))
            for shape, own in zip(shapes, dynamic)
        )
        plans = OpenPlans(network, tuple((0,) * len(shape) for shape in shapes))
        plans.make(trial, functools.partial(planner.make_plan, network), _configure)
        reasons = plans.reasons
    return {f"{network.inputs[position].name}[{axis}]": reason for (position, axis), reason in sorted(reasons.items())}


def _configure(plan: Plan) -> None:
    """Configures each workload, which may be what needs a fixed size. CpuAcc compiles nothing yet."""
    for backend, part in partition(plan).parts.items():
        factory = backend.create_factory(part, LoadContext(State(), lambda network: list))
        for layer in part.layers.values():
            with blaming(layer):
                factory.create_workload(layer)
