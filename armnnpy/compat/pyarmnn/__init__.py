"""PyArmNN 23.08's names, for `import armnnpy.compat.pyarmnn as ann`. It also takes 20.08's weights as arguments."""

from armnnpy.compat.pyarmnn import constants, descriptors
from armnnpy.compat.pyarmnn.constants import *
from armnnpy.compat.pyarmnn.descriptors import *
from armnnpy.compat.pyarmnn.lstm_params import LstmInputParams, QuantizedLstmInputParams
from armnnpy.compat.pyarmnn.network import INetwork
from armnnpy.compat.pyarmnn.options import (
    BackendId,
    BackendOption,
    BackendOptions,
    CreationOptions,
    ExternalProfilingOptions,
    INetworkProperties,
    OptimizerOptions,
)
from armnnpy.compat.pyarmnn.parser import (
    ICaffeParser,
    IDeserializer,
    IOnnxParser,
    ITfLiteParser,
    ITfParser,
    TfLiteParserOptions,
)
from armnnpy.compat.pyarmnn.profiler import IProfiler, ProfilerData, get_profiling_data
from armnnpy.compat.pyarmnn.runtime import IDeviceSpec, IOptimizedNetwork, IRuntime, Optimize
from armnnpy.compat.pyarmnn.slots import IConnectableLayer, IInputSlot, IOutputSlot
from armnnpy.compat.pyarmnn.tensors import (
    ConstTensor,
    Tensor,
    TensorInfo,
    TensorShape,
    dequantize,
    make_input_tensors,
    make_output_tensors,
    quantize,
    workload_tensors_to_ndarray,
)
from armnnpy.compat.pyarmnn.views import ConcatDescriptor, CreateDescriptorForConcatenation, SplitterDescriptor

__all__ = [
    "ARMNN_VERSION",
    "BackendId",
    "BackendOption",
    "BackendOptions",
    "ConcatDescriptor",
    "ConstTensor",
    "CreateDescriptorForConcatenation",
    "CreationOptions",
    "ExternalProfilingOptions",
    "GetMajorVersion",
    "GetMinorVersion",
    "GetVersion",
    "ICaffeParser",
    "IConnectableLayer",
    "IDeserializer",
    "IDeviceSpec",
    "IInputSlot",
    "INetwork",
    "INetworkProperties",
    "IOnnxParser",
    "IOptimizedNetwork",
    "IOutputSlot",
    "IProfiler",
    "IRuntime",
    "ITfLiteParser",
    "ITfParser",
    "LstmInputParams",
    "Optimize",
    "OptimizerOptions",
    "ProfilerData",
    "QuantizedLstmInputParams",
    "SplitterDescriptor",
    "Tensor",
    "TensorInfo",
    "TensorShape",
    "TfLiteParserOptions",
    "dequantize",
    "get_profiling_data",
    "make_input_tensors",
    "make_output_tensors",
    "quantize",
    "workload_tensors_to_ndarray",
]
__all__ += constants.__all__
__all__ += descriptors.__all__

# The version of Arm NN's interface in release 23.08, which programs test for.
ARMNN_VERSION = __version__ = "33.0.0"


def GetVersion() -> str:
    return ARMNN_VERSION


def GetMajorVersion() -> str:
    return ARMNN_VERSION.split(".")[0]


def GetMinorVersion() -> str:
    return ARMNN_VERSION.split(".")[1]
