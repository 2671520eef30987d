"""What a trial reading of a Loop's body shows: which values never change, and whether its rounds can be counted.

Exporters often pass weights as state, and end a loop on `counter + 1 < length`. Seen through, such a loop has constant
weights and fixed shapes, so that an accelerated backend can take it.
"""

from collections.abc import Sequence

from armnnpy import layers
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Origin, Value
from armnnpy.parsers.onnx.control_flow import inputs_like
from armnnpy.parsers.onnx.node import Subgraph

_COUNTING_TYPES = {"int32", "int64", "float32", "float64"}
_FARTHEST_CAST_START = 2**22
"""A counter that starts this near zero stays exact in all of those types, within the default limit on rounds."""


class LoopAnalysis:
    """Follows a Loop's carried values through one round, in a network that is then dropped."""

    def __init__(self, body: Subgraph, condition: Value, carried: Sequence[Value]) -> None:
        builder, self._zero = condition.builder, condition.builder.constant(0, "int64")
        with builder.subnetwork("trial") as self._frame:
            self._index, self._condition, *inputs = inputs_like(builder, [self._zero, condition, *carried])
            self._verdict, *results = body(self._index, self._condition, *inputs)
        self._initial, self._following = dict(zip(inputs, carried)), dict(zip(inputs, results))
        self.is_unchanged = [self._following.get(each) is each for each in inputs]
        """For each carried value, whether the body passes it on as it came."""

    def bounds(self) -> list[Value] | None:
        """Counts of rounds, the least of which ends the loop if it starts. None if something else may end it."""
        return self._bounds(self._verdict)

    def _bounds(self, verdict: Value) -> list[Value] | None:
        if verdict is self._condition or is_true(verdict):
            return []
        match verdict.origin:
            case Origin(
                layers.LogicalBinaryDescriptor(layers.LogicalBinaryOperation.AND), (Value() as a, Value() as b)
            ):
                first, second = self._bounds(a), self._bounds(b)
                return None if first is None or second is None else first + second
            case Origin(layers.ComparisonDescriptor(layers.ComparisonOperation.LESS), (Value() as a, Value() as b)):
                return self._rounds_while_less(a, b)
        return None

    def _rounds_while_less(self, a: Value, b: Value) -> list[Value] | None:
        """The bound from `a < b`, if `a` is a counter's next value and `b` never changes."""
        counter = _uncast(a, may_wrap=True)
        start, stop = self._start_of(counter), self._invariant(_uncast(b, may_wrap=False))
        if start is None or stop is None or not start.dtype.kind == stop.dtype.kind == "i":
            return None
        if counter is not a and (start.data is None or abs(start.data.item()) > _FARTHEST_CAST_START):
            return None
        first, end = _scalar(start), _scalar(stop)
        if start.data is None or start.data.item() < 0:  # the difference could overflow, if the stop means "no limit"
            end = fn.minimum(end, fn.minimum(first, 0) + (2**63 - 1))
        return [fn.maximum(end - first, 1)]

    def _start_of(self, following: Value) -> Value | None:
        """A counter's first value, given its value for the next round."""
        match following.origin:
            case Origin(layers.ElementwiseBinaryDescriptor(layers.BinaryOperation.ADD), (Value() as a, Value() as b)):
                if b.data is not None and (b.data == 1).all():
                    if _uncast(a, may_wrap=True) is self._index:
                        return self._zero
                    if self._following.get(a) is following:
                        return self._initial[a]
        return None

    def _invariant(self, value: Value) -> Value | None:
        """The value outside the loop, if it is the same in every round."""
        if self._following.get(value) is value:
            return self._initial[value]
        return value if value.data is not None or value.network is not self._frame.network else None


def is_true(value: Value) -> bool:
    return value.data is not None and bool(value.data.all())


def _uncast(value: Value, may_wrap: bool) -> Value:
    """The integer that the value was cast from. `may_wrap` also sees through a cast from int64 to int32."""
    match value.origin:
        case Origin(layers.CastDescriptor(), (Value() as source,)):
            types = source.dtype.name, value.dtype.name
            if set(types) <= _COUNTING_TYPES and source.dtype.kind == "i" and (may_wrap or types != ("int64", "int32")):
                return _uncast(source, may_wrap)
    return value


def _scalar(value: Value) -> Value:
    return fn.reshape(value, ()).cast("int64")
