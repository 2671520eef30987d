"""A profile in Chrome's trace event format."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from armnnpy.profiling.events import INFERENCE, LOAD, OPTIMIZE
from armnnpy.profiling.scopes import Scope

STAGE_TITLES = {OPTIMIZE: "Optimize", LOAD: "Load", INFERENCE: "Inference"}
_ROUNDING = 1e-2


class Span(NamedTuple):
    """One time that a scope ran. `depth` counts from its outermost event."""

    start: float
    stop: float
    depth: int
    scope: Scope

    @property
    def title(self) -> str:
        return STAGE_TITLES.get(self.scope.label, self.scope.title)


def lanes(roots: Sequence[Scope]) -> list[list[tuple[int, Span]]]:
    """Spans with their level of nesting. Those that overlap without nesting ran on other threads, and get new lanes."""
    spans = [
        Span(start, start + length, depth, scope)
        for root in roots
        for depth, scope in root.walk()
        for start, length in zip(scope.starts, scope.durations)
    ]
    placed: list[list[tuple[int, Span]]] = []
    stacks: list[list[Span]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.stop, span.depth)):
        for stack in stacks:
            while stack and stack[-1].stop <= span.start + _ROUNDING:
                stack.pop()
        fitting = [lane for lane, stack in enumerate(stacks) if stack and _is_inside(span, stack[-1])]
        lane = next(iter(fitting or [lane for lane, stack in enumerate(stacks) if not stack]), len(stacks))
        if lane == len(stacks):
            placed.append([])
            stacks.append([])
        placed[lane].append((len(stacks[lane]), span))
        stacks[lane].append(span)
    return placed


def to_trace(roots: Sequence[Scope]) -> str:
    placed = lanes(roots)
    origin = placed[0][0][1].start if placed else 0
    events = [
        {
            "name": span.title,
            "cat": span.scope.backend or "armnnpy",
            "ph": "X",
            "ts": round(span.start - origin, 3),
            "dur": round(span.stop - span.start, 3),
            "pid": 1,
            "tid": lane,
            "args": {key: value for key, value in span.scope.fields.items() if value and key != "type"},
        }
        for lane, spans in enumerate(placed, 1)
        for _, span in spans
    ]
    process = {"name": "process_name", "ph": "M", "pid": 1, "args": {"name": "armnnpy"}}
    return json.dumps({"traceEvents": [process, *events], "displayTimeUnit": "ms"})


def _is_inside(span: Span, outer: Span) -> bool:
    # An outermost event may have run within one of the user's, or be the load that a run of a new shape needs.
    is_related = span.depth == outer.depth + 1 if span.depth else span.scope is not outer.scope
    return is_related and span.stop <= outer.stop + _ROUNDING
