"""Checks the arguments of a run. The advice in each refusal must be safe to follow to the letter."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from armnnpy.errors import InvalidArgumentError, unknown_name
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import STRING, Array, Shape, TensorInfo
from armnnpy.utils.strings import as_strings

_READ_INPUT = "armnnpy.tools.read_input(model, picture) resizes and scales it"


def in_order(
    bindings: Sequence[Binding], positions: Mapping[str, int], values: Sequence[Any], named: Mapping[str, Any]
) -> list[Any]:
    """One value for each input, from values by position, then by name. A lone mapping counts as names."""
    if len(values) == len(bindings) and not named and all(type(value) is np.ndarray for value in values):
        return list(values)
    pairs = list(named.items())
    if len(values) == 1 and isinstance(values[0], Mapping):
        pairs, values = [*values[0].items(), *pairs], ()
    if len(values) > len(bindings) or (len(values) < len(bindings) and not pairs):
        listed = ", ".join(f"{binding.name} {binding.info}" for binding in bindings)
        raise InvalidArgumentError(f"The model takes {len(bindings)} inputs ({listed}), not {len(values)}.")
    given = dict(enumerate(values))
    for name, value in pairs:
        if name not in positions:
            raise unknown_name("input", name, positions)
        if positions[name] in given:
            raise InvalidArgumentError(f"Input {name!r} is given twice. Give it once, by position or by name.")
        given[positions[name]] = value
    if missing := [repr(binding.name) for position, binding in enumerate(bindings) if position not in given]:
        raise InvalidArgumentError(f"The model also needs {', '.join(missing)}. Give every input.")
    return [given[position] for position in range(len(bindings))]


def ready_form(x: Binding | Array) -> tuple[Shape | None, np.dtype[Any]]:
    """The shape and type with which an array needs no `accept`. No shape will do for strings: each is checked."""
    return None if x.dtype == STRING else x.shape, x.dtype


def accept(binding: Binding, value: object) -> Array:
    """The value as an array that fits the input. It is converted only where nothing is lost, and else not copied."""
    if binding.dtype == STRING:
        array = as_strings(value, f"Input {binding.name!r}")
    elif type(value) is np.ndarray and value.dtype == binding.dtype:
        array = value
    else:
        array = _with_type(binding, value, view_of(value, f"Input {binding.name!r}"))
    if not binding.takes_shape(array.shape):
        wanted = ", ".join("any" if axis in binding.dynamic_axes else str(n) for axis, n in enumerate(binding.shape))
        raise InvalidArgumentError(
            f"Input {binding.name!r} must have the shape ({wanted}), not {array.shape}. "
            f"{_shape_advice(binding, value, array.shape)}."
        )
    return array


def accept_outputs(infos: Sequence[TensorInfo], out: object) -> list[Array]:
    """Views of the caller's arrays for a run's outputs. A shape that depends on the data is checked after the run."""
    if not isinstance(out, list | tuple) or len(out) != len(infos):
        raise InvalidArgumentError(f"out must be a list of an array for each output: {', '.join(map(str, infos))}.")
    arrays: list[Array] = []
    for position, (info, value) in enumerate(zip(infos, out)):
        array = view_of(value, f"out[{position}]", may_copy=False)
        if not array.flags.writeable:
            raise InvalidArgumentError(f"out[{position}] is read-only. Give an array that can be written.")
        if array.dtype != info.dtype or (array.shape != info.shape and info.is_static):
            raise wrong_output(position, info, array)
        if any(np.shares_memory(array, other) for other in arrays):
            raise InvalidArgumentError(f"out[{position}] overlaps an earlier one. Give each output its own memory.")
        arrays.append(array)
    return arrays


def wrong_output(position: int, info: TensorInfo, array: Array) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"out[{position}] must be {info}, not {array.dtype} of the shape {array.shape}. "
        f"np.empty({info.shape}, '{info.dtype}') makes one."
    )


def view_of(value: Any, title: str, may_copy: bool = True) -> Array:
    """An array over the memory of a numpy, DLPack or buffer object. With `may_copy`, anything that numpy takes."""
    if type(value) is np.ndarray:
        return value
    if getattr(value, "requires_grad", False):
        raise InvalidArgumentError(f"{title} requires a gradient, which armnnpy does not compute. Pass its .detach().")
    try:
        if isinstance(value, np.ndarray) or (may_copy and hasattr(value, "__array__")):
            return np.asarray(value)
        if hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
        if _is_buffer(value):
            return np.asarray(memoryview(value))
        if may_copy:
            return np.asarray(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InvalidArgumentError(
            f"{title} cannot be read as an array: {str(error).rstrip('.')}. "
            "Give a dense array in the host's memory, of a type that numpy has."
        ) from None
    raise InvalidArgumentError(f"{title} must be a numpy, DLPack or buffer object, not {type(value).__name__}.")


def _is_buffer(value: Any) -> bool:
    """Whether it is a plain buffer, such as bytes or an `array.array`, rather than a library's array."""
    if not hasattr(value, "__array__"):
        with contextlib.suppress(TypeError, ValueError), memoryview(value):
            return True
    return False


def _is_picture(value: object) -> bool:
    return hasattr(value, "getbands")  # a PIL image, without importing Pillow


def _with_type(binding: Binding, value: object, array: Array) -> Array:
    if _is_buffer(value) and array.shape == (binding.info.size,) and array.dtype == binding.dtype:
        return array.reshape(binding.shape)  # most buffers cannot state a shape
    if np.can_cast(array.dtype, binding.dtype):
        return array.astype(binding.dtype, copy=False)
    # Python's numbers have no width of their own, so their values decide.
    is_python = isinstance(value, list | tuple | int | float) and array.dtype.kind in "iuf"
    if is_python and (binding.dtype.kind in "fc" or _survives(array, binding.dtype)):
        with np.errstate(all="ignore"):
            return array.astype(binding.dtype)
    found = array.dtype if array.dtype.kind in "biufc" else f"a {type(value).__name__} of {array.dtype.name}"
    raise InvalidArgumentError(
        f"Input {binding.name!r} must be {binding.dtype}, not {found}. {_type_advice(binding, value, array)}."
    )


def _survives(array: Array, dtype: np.dtype[Any]) -> bool:
    """Whether `astype` keeps the values, apart from rounding one float to another."""
    if array.dtype.kind == "c" and dtype.kind != "c":
        return False
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    if dtype.kind in "fc":
        return np.array_equal(np.isfinite(converted), np.isfinite(array))
    return np.array_equal(converted, array)


def _type_advice(binding: Binding, value: object, array: Array) -> str:
    if isinstance(value, Mapping):
        return "To give inputs by name, pass the dict as the only argument"
    if array.dtype.kind not in "biufc":
        return "Give an array of numbers. armnnpy.tools.read_input(model, path) reads one from a file"
    if _is_picture(value):
        return _READ_INPUT
    if _is_buffer(value) and array.dtype == np.uint8:
        return _bytes_advice(binding)
    if binding.quantization is not None:
        # No cast is advised: it would wrap pixels, and take real values for stored ones.
        return f"If it holds real values, use the input's .quantize(array). If it is a picture, {_READ_INPUT}"
    if _survives(array, binding.dtype) and array.dtype != np.uint8:
        return f"Convert it with .astype('{binding.dtype}')"
    return f"A cast may change its values, so scale them as in training. If it is a picture, {_READ_INPUT}"


def _bytes_advice(binding: Binding) -> str:
    return (
        f"If the bytes are the tensor as it is stored, use np.frombuffer(data, '{binding.dtype}') and give that its "
        f"shape. If they are pixels, make a PIL image of them: {_READ_INPUT}"
    )


def _shape_advice(binding: Binding, value: object, shape: Shape) -> str:
    if _is_picture(value):
        return _READ_INPUT
    if _is_buffer(value) and shape == (binding.info.nbytes,):
        return _bytes_advice(binding)
    have, wanted = ([size for size in each if size != 1] for each in (shape, binding.shape))
    if have == wanted:
        return f"Reshape it to {binding.shape}"
    if binding.takes_shape((1, *shape)):
        return "Add the batch axis, with array[None]"
    if sorted(have) == sorted(wanted):
        return "Its axes are in another order, so transpose it. Reshaping would scramble the values"
    return f"Load the model with input_shapes for another size. If it is a picture, {_READ_INPUT}"
