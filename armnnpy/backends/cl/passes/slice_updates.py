"""Turning writes through an alias, which OpenCL cannot bind during a run, into maps that work out their own place."""

import dataclasses

from armnnpy.backends.cl.codegen.maps import ShiftedMap
from armnnpy.compiler.ir.control import Point
from armnnpy.compiler.ir.expr import Type, map_views
from armnnpy.compiler.ir.layer import LoweredLayer


def with_shifted_maps(layer: LoweredLayer) -> LoweredLayer:
    """Merges the three kernels of a layer from `update_in_place` into one `ShiftedMap`. Other layers are kept.

    The three are a map that finds an offset, a `Point` at that offset, and a map that writes through it.
    """
    if len(layer.kernels) != 3 or not isinstance(point := layer.kernels[1], Point):
        return layer
    offset, _, write = layer.kernels
    output = dataclasses.replace(write.output, tensor=point.items.tensor)
    shift = map_views(offset.epilogue, lambda view: view.broadcast(output.shape)).cast(Type.INT)
    return dataclasses.replace(layer, kernels=[ShiftedMap(output, write.epilogue, shift)])
