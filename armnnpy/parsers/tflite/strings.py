"""String constants. A buffer holds their number, the offset of each and of their end, and then their bytes."""

import itertools

import numpy as np

from armnnpy.errors import ParseError
from armnnpy.tensor import STRING, Array, TensorInfo


def unpack_strings(raw: Array, info: TensorInfo, name: str) -> Array:
    content, header_bytes = raw.tobytes(), 4 * (info.size + 2)
    if not info.is_static or len(content) < header_bytes:
        raise ParseError(f"tensor {name!r} is {info}, but its buffer has {len(content)} bytes")
    count, *offsets = np.frombuffer(content, "<i4", info.size + 2).tolist()
    if count != info.size:
        raise ParseError(f"tensor {name!r} is {info}, but its buffer has {count} strings")
    if any(start > end for start, end in itertools.pairwise([header_bytes, *offsets, len(content)])):
        raise ParseError(f"the strings of tensor {name!r} overlap, or lie outside their buffer")
    return np.array([content[start:end] for start, end in itertools.pairwise(offsets)], STRING).reshape(info.shape)
