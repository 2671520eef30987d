"""Telling a model's format from its first bytes, and what a file is when it is not a model."""

import re

from armnnpy.errors import ParseError

HEAD_BYTES = 512
_MARK = slice(4, 8)
_ONNX = rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]"
"""A protocol buffer that starts with an IR version, and then another field of a model."""

_DOWNLOAD = "Download the raw file, not the page that shows it."
_UNPACK = "Unpack it, and load the model inside."
_CONVERT = "Convert it to .tflite with LiteRT's converter."

# The first pattern that matches the start of the file says what it is, and what to do.
_OTHER_FORMATS = [
    (rb"\Z", "empty", "Export or download it again."),
    (rb"\x89armnnpy", "a package, which is a program", "To run it, give `load` its path, which must end in .armnnpy."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the model with git lfs pull."),
    (rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]", "a web page (HTML or XML)", _DOWNLOAD),
    (rb"\s*[{\[]\s*[\"{]", "JSON text, perhaps a server's error message", _DOWNLOAD),
    (rb"\0{0,4}PK\x03\x04", "a zip archive", f"{_UNPACK} A Keras or PyTorch model must be converted."),
    (rb"\x1f\x8b\x08", "a gzip archive", _UNPACK),
    (rb"BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!", "a compressed archive", _UNPACK),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb"\x89HDF", "an HDF5 file, probably a Keras model", _CONVERT),
    (rb"GGUF|.{8}\{\"", "a GGUF or safetensors file of weights", "Export the whole model as .tflite."),
    (rb"\x08\x01\x12[\x80-\xff]", "a TensorFlow SavedModel", _CONVERT),
    (_ONNX, "an ONNX model", "Open it with armnnpy.load."),
    (rb"\x89PNG|\xff\xd8\xff|\x93NUMPY|RIFF|BM", "a picture, a recording or an array", "Give the model first."),
    (rb".{0,7}\Z", "truncated to a few bytes", "Export or download it again."),
]


def is_onnx(head: bytes) -> bool:
    """`head` is the file's first HEAD_BYTES."""
    return head[_MARK] != b"TFL3" and re.match(_ONNX, head) is not None


def require_model(name: str, head: bytes) -> None:
    if not is_onnx(head):
        require_tflite(name, head, "a .tflite or .onnx model")


def require_tflite(name: str, head: bytes, wanted: str = "a .tflite model") -> None:
    if head[_MARK] == b"TFL3":
        return
    for pattern, kind, remedy in _OTHER_FORMATS:
        if re.match(pattern, head, re.DOTALL):
            raise ParseError(f"{name} is not {wanted}: it is {kind}. {remedy}")
    raise ParseError(f"{name} is not {wanted}: it lacks the TFL3 mark. Export or download it again.")
