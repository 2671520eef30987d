"""From a .tflite or .onnx file to a Network. Nothing else in the package knows a format."""

import importlib.util
import os
from pathlib import Path

from armnnpy.errors import UnsupportedError
from armnnpy.network import Network
from armnnpy.options import Limits
from armnnpy.parsers.source import ModelSource, open_source
from armnnpy.utils import forks


@forks.loading()
def parse(source: ModelSource, limits: Limits | None = None) -> Network:
    """Reads a path or the bytes of a .tflite or .onnx file. A .tflite file's constants are views, not copies."""
    file = open_source(source)
    if not file.is_onnx:
        from armnnpy.parsers.tflite.parser import read_model  # the schemas are slow to import

        return read_model(file, limits or Limits())
    if importlib.util.find_spec("onnx") is None:
        raise UnsupportedError(f"{file.name} is an ONNX model. To read it, run: pip install 'armnnpy[onnx]'")
    from armnnpy.parsers.onnx.parser import read_onnx_model

    folder = Path(file.name).parent if isinstance(source, str | os.PathLike) else None
    return read_onnx_model(file, folder, limits or Limits())


__all__ = ["ModelSource", "parse"]
