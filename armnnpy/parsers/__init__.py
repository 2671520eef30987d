"""From a .tflite file to a Network. Nothing else in the package knows flatbuffers."""

from armnnpy.network import Network
from armnnpy.options import Limits
from armnnpy.parsers.source import ModelSource, open_source
from armnnpy.utils import forks


@forks.loading()
def parse(source: ModelSource, limits: Limits | None = None) -> Network:
    """Reads a path or the bytes of a .tflite file. Constants are views of the file's bytes, not copies."""
    from armnnpy.parsers.tflite.parser import read_model  # the schema is slow to import

    return read_model(open_source(source), limits or Limits())


__all__ = ["ModelSource", "parse"]
