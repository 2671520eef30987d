"""Operators that resize images."""

from typing import Any

import tflite

from armnnpy.layers import ResizeDescriptor, ResizeMethod
from armnnpy.parsers.tflite.operator import Operator, operator


def _resize(method: ResizeMethod, kind: Any) -> None:
    @operator(f"RESIZE_{method.name}", ResizeDescriptor((13, 13), method))
    def read(op: Operator) -> None:
        options = op.options(kind)
        op.emit(ResizeDescriptor((1, 1), method, options.AlignCorners(), options.HalfPixelCenters()), size=1)


_resize(ResizeMethod.BILINEAR, tflite.ResizeBilinearOptions)
_resize(ResizeMethod.NEAREST_NEIGHBOR, tflite.ResizeNearestNeighborOptions)
