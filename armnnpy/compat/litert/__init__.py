"""Stands in for `ai_edge_litert.interpreter` and `tflite_runtime.interpreter`, and has LiteRT's `CompiledModel`."""

from armnnpy.compat.litert.compiled_model import CompiledModel, HardwareAccelerator, TensorBuffer
from armnnpy.compat.litert.delegate import Delegate, load_delegate
from armnnpy.compat.litert.interpreter import Interpreter, OpResolverType, SignatureRunner

__all__ = [
    "CompiledModel",
    "Delegate",
    "HardwareAccelerator",
    "Interpreter",
    "OpResolverType",
    "SignatureRunner",
    "TensorBuffer",
    "load_delegate",
]
