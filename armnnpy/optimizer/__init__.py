"""From a network to a plan: fixed shapes, small passes, and a backend for each layer."""

from typing import TYPE_CHECKING

from armnnpy.utils import lazy

if TYPE_CHECKING:
    from armnnpy.optimizer.plan import Placement as Placement
    from armnnpy.optimizer.plan import Plan as Plan
    from armnnpy.optimizer.plan import Step as Step
    from armnnpy.optimizer.planner import OptimizedNetwork as OptimizedNetwork
    from armnnpy.optimizer.planner import Planner as Planner
    from armnnpy.optimizer.planner import optimize as optimize
    from armnnpy.optimizer.planner import optimize_at as optimize_at
else:
    __getattr__, __dir__ = lazy.exports(
        __name__, {"plan": "Placement Plan Step", "planner": "OptimizedNetwork Planner optimize optimize_at"}
    )
