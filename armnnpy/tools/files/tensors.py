"""Tensors in .npy, .npz and raw files."""

import io
import tokenize
import zipfile
import zlib

import numpy as np

from armnnpy.errors import InvalidArgumentError
from armnnpy.runtime.bindings import Binding
from armnnpy.tensor import Array
from armnnpy.tools.files.fitting import describe, flat_shape

_NUMPY_DAMAGE = (ValueError, EOFError, OSError, MemoryError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)


def is_npz(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def is_npy(data: bytes) -> bool:
    return data.startswith(b"\x93NUMPY")


def parse_numpy(data: bytes, name: object) -> dict[str, Array]:
    """The arrays of a .npz file by name, or the one array of a .npy file."""
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except _NUMPY_DAMAGE as error:
        raise InvalidArgumentError(f"numpy cannot read {name}: {error}. Save it again, as plain numbers.") from None
    if not all(isinstance(array, np.ndarray) and array.dtype.kind in "biufcSU" for array in arrays.values()):
        raise InvalidArgumentError(f"{name} has something other than numbers or strings. Save it with numpy.save.")
    return arrays


def parse_raw(data: bytes, name: object, binding: Binding) -> Array:
    """Little-endian values of the input's own type."""
    if len(data) % binding.dtype.itemsize or flat_shape(len(data) // binding.dtype.itemsize, binding) is None:
        raise InvalidArgumentError(
            f"{name} has {len(data):,} bytes, but {describe(binding)}, which is {binding.info.nbytes:,} bytes. "
            "Give raw values of that size, or a .npy, .npz, text, image or WAV file."
        )
    return np.frombuffer(data, binding.dtype.newbyteorder("<"))
