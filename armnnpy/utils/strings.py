"""The values of string tensors: numpy arrays of Python `bytes`, which may have any length and any content."""

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.tensor import STRING, Array

BYTES_PER_STRING = 41
"""The memory that a string takes besides its characters: a pointer, and the header of a Python object."""


def as_strings(value: object, owner: str) -> Array:
    """A new array of `bytes`, from `bytes` or `str` in nested lists or in an array. Text is encoded as UTF-8."""
    try:
        items = np.array(value, STRING)
    except ValueError as error:
        raise InvalidArgumentError(f"{owner} must be an array of strings: {error}") from None
    return np.array([_encoded(item, owner) for item in items.flat], STRING).reshape(items.shape)


def _encoded(item: object, owner: str) -> bytes:
    if isinstance(item, bytes):
        return bytes(item)
    if not isinstance(item, str):
        raise InvalidArgumentError(f"{owner} must hold strings, not {type(item).__name__}. Give bytes or str.")
    try:
        return item.encode()
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{owner} holds {item[:40]!r}, which has no UTF-8 form. Give bytes.") from None
