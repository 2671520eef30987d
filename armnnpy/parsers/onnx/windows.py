"""The attributes that convolutions and pooling share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from armnnpy.errors import ParseError
from armnnpy.layers import Padding
from armnnpy.parsers.onnx import functions as fn
from armnnpy.parsers.onnx.builder import Value
from armnnpy.parsers.onnx.node import Node


@dataclass(frozen=True)
class Sliding:
    """How a window slides over `x`. Layers have no 1D form, so such an input is given a height of 1."""

    x: Value
    is_flat: bool
    strides: list[int]
    dilations: list[int]
    auto_pad: str
    explicit_pads: list[tuple[int, int]]

    @staticmethod
    def of(node: Node, x: Value, axes: int) -> "Sliding":
        strides, dilations = node.get("strides") or [1] * axes, node.get("dilations") or [1] * axes
        auto_pad = node.get("auto_pad") and node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        listed = node.get("pads") or [0] * 2 * axes
        if not len(strides) == len(dilations) == len(listed) / 2 == axes > 0 or min(*strides, *dilations) < 1:
            raise ParseError(f"its strides, dilations and pads do not fit {axes} spatial axes")
        pads = [(0, 0)] * axes if auto_pad == "VALID" else list(zip(listed[:axes], listed[axes:]))
        if axes == 1:
            return Sliding(fn.unsqueeze(x, 2), True, [1, *strides], [1, *dilations], auto_pad, [(0, 0), *pads])
        return Sliding(x, False, strides, dilations, auto_pad, pads)

    @property
    def extent(self) -> Value:
        return fn.cut(fn.shape_of(self.x), 2)

    def lifted(self, weights: Value) -> Value:
        return fn.unsqueeze(weights, 2) if self.is_flat else weights

    def restored(self, result: Value) -> Value:
        return fn.squeeze(result, 2) if self.is_flat else result

    def reach(self, size: Value) -> Value:
        """How far a window of this size spans."""
        return (size - 1) * self.dilations + 1

    def padding(self, size: Value) -> Any:
        """The value for a descriptor's `padding`, for a window of this size."""
        return Padding.SAME if self.auto_pad == "SAME_UPPER" else self.pads(size)

    def pads(self, size: Value) -> Value:
        """A (before, after) row for each spatial axis."""
        if self.auto_pad not in ("SAME_UPPER", "SAME_LOWER"):
            return fn.integers(self.x, self.explicit_pads)
        return self.halves(fn.maximum(self.reach(size) - 1 - (self.extent - 1) % self.strides, 0))

    def halves(self, total: Value) -> Value:
        """Each axis's total padding as (before, after)."""
        smaller, larger = total // 2, total - total // 2
        return fn.stack([smaller, larger] if self.auto_pad == "SAME_UPPER" else [larger, smaller], 1)


def for_all_axes(pads: Value) -> Value:
    """Spatial pads, after those of the batch and the channels."""
    return fn.concat([fn.integers(pads, np.zeros((2, 2))), pads])
