"""How `armnnpy.load` gets from a source to an optimized network. Stored models keep it, to take that way late."""

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from armnnpy.options import Limits, Options
from armnnpy.parsers.source import ModelFile

if TYPE_CHECKING:
    from armnnpy.network import Network
    from armnnpy.optimizer import OptimizedNetwork

Source: TypeAlias = "ModelFile | Network"


class Recipe(NamedTuple):
    """The arguments of `load` that are not `Options`."""

    backends: list[str]
    input_shapes: Mapping[str, Sequence[int]] | None = None
    outputs: Sequence[str] | None = None
    carry: bool | Mapping[str, str] | None = None
    shapes_in_order: Sequence[Any] | None = None
    """In place of `input_shapes`, since names need not be distinct: the fields of a `FirstShapes`."""

    def optimize(self, source: Source, options: Options) -> "OptimizedNetwork":
        from armnnpy.optimizer.carry import with_carried_state
        from armnnpy.optimizer.input_shapes import FirstShapes, first_shapes
        from armnnpy.optimizer.outputs import with_outputs
        from armnnpy.optimizer.planner import optimize_given

        network, shapes = parsed(source, options.limits), {} if self.input_shapes is None else self.input_shapes
        is_whole_file = network is not source and self.outputs is None and not self.carry
        if self.carry:
            network, shapes = with_carried_state(network, self.carry, shapes)
        if self.outputs is not None:
            network = with_outputs(network, self.outputs)
        if self.shapes_in_order is None:
            given = first_shapes(network, shapes)
        else:
            main, others = self.shapes_in_order
            given = FirstShapes(tuple(map(tuple, main)), {key: tuple(map(tuple, own)) for key, own in others.items()})
        return dataclasses.replace(optimize_given(network, self.backends, options, given), is_whole_file=is_whole_file)

    def as_json(self) -> dict[str, Any]:
        """Raises TypeError for an argument that is not made of plain values."""
        return dict(zip(self._fields, _plain(self)))


def parsed(source: Source, limits: Limits) -> "Network":
    from armnnpy.parsers import parse_file

    return parse_file(source, limits) if isinstance(source, ModelFile) else source


def is_whole(source: Source, network: "Network") -> bool:
    """Whether the source is all that the network was made from. An ONNX file may have its weights in other files."""
    return not isinstance(source, ModelFile) or network.file is not None


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return [_plain(item) for item in value]
    return operator.index(value)
