"""The lowering's scalar operations, as OpenCL C."""

import math
from collections.abc import Sequence

from armnnpy.backends.cl.codegen.access import VALUE_TYPES
from armnnpy.compiler.ir.expr import Expr, Op, Type

_FUNCTIONS = (Op.FLOOR, Op.CEIL, Op.TRUNC, Op.SQRT, Op.EXP, Op.LOG, Op.TANH, Op.ERF, Op.SIN, Op.COS)

_ANY: dict[str, str] = {
    Op.SELECT: "{0} ? {1} : {2}",
    Op.LESS: "{0} < {1}",
    Op.LESS_EQUAL: "{0} <= {1}",
    Op.EQUAL: "{0} == {1}",
    Op.MIN: "{1} < {0} ? {1} : {0}",
    Op.MAX: "{1} > {0} ? {1} : {0}",
}
_FLOAT: dict[str, str] = {
    **_ANY,
    **{op: f"{op.value}({{0}})" for op in _FUNCTIONS},
    Op.ADD: "{0} + {1}",
    Op.SUB: "{0} - {1}",
    Op.MUL: "multiply({0}, {1})",
    Op.DIV: "divide({0}, {1})",
    Op.NEG: "-{0}",
    Op.ABS: "fabs({0})",
    Op.ROUND_EVEN: "rint({0})",
    Op.GELU: "multiply(0.5f * {0}, 1.0f + erf({0} * M_SQRT1_2_F))",
    Op.POW: "pow({0}, {1})",
}
# C leaves signed overflow undefined, so what may wrap is done without a sign.
_INTEGER: dict[str, str] = {
    **_ANY,
    Op.ADD: "({t})((u{t}){0} + (u{t}){1})",
    Op.SUB: "({t})((u{t}){0} - (u{t}){1})",
    Op.MUL: "({t})((u{t}){0} * (u{t}){1})",
    Op.DIV: "{1} == -1 ? ({t})-(u{t}){0} : {0} / {1}",
    Op.NEG: "({t})-(u{t}){0}",
    Op.ABS: "({t})({0} < 0 ? -(u{t}){0} : (u{t}){0})",
    Op.AND: "{0} & {1}",
    Op.OR: "{0} | {1}",
    Op.XOR: "{0} ^ {1}",
    Op.SHIFT_LEFT: "({t})((u{t}){0} << {1})",
    Op.SHIFT_RIGHT: "{0} >> {1}",
    Op.BIT_LENGTH: "({t})(8 * sizeof({t})) - clz({0})",
    Op.HIGH_PRODUCT: "(int)(((long){0} * {1} + (1 << 30)) >> 31)",
}


def literal(value: float, kind: Type) -> str:
    if kind is Type.FLOAT:
        if not math.isfinite(value):
            return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "(-INFINITY)"
        return f"({float(value).hex()}f)"
    suffix = "L" if kind is Type.LONG else ""
    # The lowest integer has no literal of its own type.
    return f"({int(value) + 1}{suffix} - 1)" if value < 0 else f"{int(value)}{suffix}"


def operation(node: Expr, arguments: Sequence[str]) -> str:
    """The value of a node that neither loads nor checks, given the names of its arguments."""
    kind = VALUE_TYPES[node.type]
    if node.op is Op.CAST:
        return f"{arguments[0]} != 0" if node.type is Type.BOOL else f"({kind}){arguments[0]}"
    return (_FLOAT if node.type is Type.FLOAT else _INTEGER)[node.op].format(*arguments, t=kind)
