"""From a network to a plan: fixed shapes, small passes, and a backend for each layer."""

from armnnpy.optimizer.plan import Placement, Plan, Step
from armnnpy.optimizer.planner import OptimizedNetwork, Planner, optimize, optimize_at

__all__ = ["OptimizedNetwork", "Placement", "Plan", "Planner", "Step", "optimize", "optimize_at"]
