"""From a .tflite or .onnx file to a Network. Nothing else in the package knows a format."""

from __future__ import annotations

from typing import TYPE_CHECKING

from armnnpy.errors import UnsupportedError
from armnnpy.options import Limits
from armnnpy.parsers.source import ModelFile, ModelSource, open_source
from armnnpy.utils import forks

if TYPE_CHECKING:
    from armnnpy.network import Network


def parse(source: ModelSource, limits: Limits | None = None) -> Network:
    """Reads a path or the bytes of a .tflite or .onnx file. A .tflite file's constants are views, not copies."""
    return parse_file(open_source(source), limits or Limits())


@forks.loading()
def parse_file(file: ModelFile, limits: Limits) -> Network:
    import importlib.util
    from pathlib import Path

    if not file.is_onnx:
        from armnnpy.parsers.tflite.parser import read_model  # the schemas are slow to import

        return read_model(file, limits)
    if importlib.util.find_spec("onnx") is None:
        raise UnsupportedError(f"{file.name} is an ONNX model. To read it, run: pip install 'armnnpy[onnx]'")
    from armnnpy.parsers.onnx.parser import read_onnx_model

    folder = Path(file.name).parent if file.is_path else None
    return read_onnx_model(file, folder, limits)


__all__ = ["ModelSource", "parse"]
