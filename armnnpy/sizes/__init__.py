"""Run-time sizes: integers that one plan leaves open, so that it serves inputs of many shapes.

The code that plans for fixed shapes also plans for these, with a `Size` in place of an `int`. A `Size` carries its
value for the input at hand. Ordering it records a guard, which a later input must meet to use the plan. Turning it
into a plain number gives up, and that axis is then planned for each size.
"""

from armnnpy.sizes.functions import (
    Span,
    at_least,
    binder,
    common_divisor,
    evaluator,
    has_sizes,
    is_fixed,
    loop_round,
    map_leaves,
    maximum,
    minimum,
    modest,
    quotient,
    split_round,
    typical,
    upper_bound,
)
from armnnpy.sizes.size import ReplanError, Size, blaming

__all__ = [
    "ReplanError",
    "Size",
    "Span",
    "at_least",
    "binder",
    "blaming",
    "common_divisor",
    "evaluator",
    "has_sizes",
    "is_fixed",
    "loop_round",
    "map_leaves",
    "maximum",
    "minimum",
    "modest",
    "quotient",
    "split_round",
    "typical",
    "upper_bound",
]
