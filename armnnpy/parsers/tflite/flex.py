"""The FlexBuffers maps in which custom operators keep their options."""

import struct
from typing import Any

from armnnpy.errors import ParseError


def read_map(data: bytes, subject: str = "the custom options") -> dict[str, Any]:
    """No bytes are an empty map. An error calls the bytes `subject`."""
    from flatbuffers import flexbuffers

    budget = len(data)

    def value_of(node: Any) -> Any:
        # Entries may share what they point to, so a few bytes could otherwise unfold without end.
        nonlocal budget
        budget -= 1
        if budget < 0:
            raise ValueError
        if node.IsMap:
            return {key.AsKey: value_of(value) for key, value in zip(node.AsMap.Keys, node.AsMap.Values)}
        if node.IsVector:
            return [value_of(item) for item in node.AsVector]
        value = node.Value
        budget -= len(value) // 64 if isinstance(value, list | str | bytes) else 0
        return value

    try:
        options = value_of(flexbuffers.GetRoot(data)) if data else {}
    except (struct.error, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise ParseError(f"{subject} are not a FlexBuffers map")
    return options
