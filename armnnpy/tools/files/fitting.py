"""Giving an array the shape, type and quantization of a model's input."""

import math

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import Array, Shape


def fit_shape(array: Array, name: object, binding: Binding) -> Array:
    """Adds or drops axes of size 1, or folds a flat array. It never guesses an order of axes."""
    for shape in (array.shape, (1, *array.shape), (*array.shape, 1), (1, *array.shape, 1)):
        if binding.takes_shape(shape):
            return array.reshape(shape)
    have, wanted = squeezed(array.shape), squeezed(binding.shape)
    if have == wanted or (len(wanted) == 1 and array.size == wanted[0]):
        return array.reshape(binding.shape)
    if len(have) <= 1 and (folded := flat_shape(array.size, binding)):
        return array.reshape(folded)
    held = f"{array.size:,} values" if len(have) <= 1 else f"the shape {array.shape}"
    raise InvalidArgumentError(
        f"{name} has {held}, but {describe(binding)}, which is {binding.info.size:,} values. "
        "Reshape it, or load the model with another input shape."
    )


def fit_type(array: Array, name: object, binding: Binding) -> Array:
    """Floats may round to a narrower float. Any other change of value is refused."""
    dtype = binding.dtype
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise InvalidArgumentError(f"{name} holds complex numbers, but {describe(binding)}. Save real ones.")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    lost = np.isfinite(array) & ~np.isfinite(converted) if dtype.kind in "fc" else converted != array
    if lost.any():
        remedy = "If these are real values, ask for --quantize" if binding.quantization else "Convert it first"
        raise InvalidArgumentError(f"{name} holds {array[lost][0]}, but {describe(binding)}. {remedy}.")
    return converted


def flat_shape(size: int, binding: Binding) -> Shape | None:
    """The input's shape that holds this many values. Only a lone open axis, or the one after the batch, may grow."""
    if size == binding.info.size:
        return binding.shape
    free = [axis for axis in binding.dynamic_axes if axis] or binding.dynamic_axes
    if len(free) != 1:
        return None
    before, after = binding.shape[: free[0]], binding.shape[free[0] + 1 :]
    step = math.prod(before + after)
    return (*before, size // step, *after) if step and size % step == 0 else None


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def describe(binding: Binding) -> str:
    return f"input {binding.name!r} is {binding.info}"
