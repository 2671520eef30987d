"""A fast, bit-exact inference engine for .tflite models, built the way Arm NN is.

The public surface is `__all__` here, `armnnpy.backends`, `armnnpy.tools` and `armnnpy.compat`.
Other modules may change.
"""

from armnnpy import layers
from armnnpy.api import load
from armnnpy.backends import Support
from armnnpy.backends.support import BackendInfo, backend_info, is_layer_supported, list_backends
from armnnpy.custom import register_operator
from armnnpy.descriptor import Descriptor
from armnnpy.errors import (
    ArmnnError,
    ArmnnWarning,
    BackendUnavailableError,
    ExecutionError,
    InvalidArgumentError,
    LayerValidationError,
    LimitError,
    ParseError,
    UnsupportedError,
)
from armnnpy.layers import *
from armnnpy.metadata import Metadata, TensorMetadata
from armnnpy.network import Layer, Network, Tensor, Variable
from armnnpy.optimizer import OptimizedNetwork, Placement, optimize
from armnnpy.options import Limits, Options
from armnnpy.parsers import parse
from armnnpy.profiling import LayerTime, Measurement, Profile, Profiler
from armnnpy.runtime import Binding, Model, Runtime
from armnnpy.tensor import Quantization, TensorInfo
from armnnpy.utils.version import __version__

__all__ = [
    "ArmnnError",
    "ArmnnWarning",
    "BackendInfo",
    "BackendUnavailableError",
    "Binding",
    "Descriptor",
    "ExecutionError",
    "InvalidArgumentError",
    "Layer",
    "LayerTime",
    "LayerValidationError",
    "LimitError",
    "Limits",
    "Measurement",
    "Metadata",
    "Model",
    "Network",
    "OptimizedNetwork",
    "Options",
    "ParseError",
    "Placement",
    "Profile",
    "Profiler",
    "Quantization",
    "Runtime",
    "Support",
    "Tensor",
    "TensorInfo",
    "TensorMetadata",
    "UnsupportedError",
    "Variable",
    "backend_info",
    "is_layer_supported",
    "list_backends",
    "load",
    "optimize",
    "parse",
    "register_operator",
]
__all__ += layers.__all__
