"""A fast, bit-exact inference engine for .tflite models, built the way Arm NN is.

The public surface is `__all__` here, `armnnpy.backends`, `armnnpy.tools` and `armnnpy.compat`.
Other modules may change.
"""

from typing import TYPE_CHECKING

from armnnpy.utils import lazy

if TYPE_CHECKING:
    from armnnpy.api import load as load
    from armnnpy.backends import Support as Support
    from armnnpy.backends.support import BackendInfo as BackendInfo
    from armnnpy.backends.support import backend_info as backend_info
    from armnnpy.backends.support import is_layer_supported as is_layer_supported
    from armnnpy.backends.support import list_backends as list_backends
    from armnnpy.custom import register_operator as register_operator
    from armnnpy.descriptor import Descriptor as Descriptor
    from armnnpy.errors import ArmnnError as ArmnnError
    from armnnpy.errors import ArmnnWarning as ArmnnWarning
    from armnnpy.errors import BackendUnavailableError as BackendUnavailableError
    from armnnpy.errors import ExecutionError as ExecutionError
    from armnnpy.errors import InvalidArgumentError as InvalidArgumentError
    from armnnpy.errors import LayerValidationError as LayerValidationError
    from armnnpy.errors import LimitError as LimitError
    from armnnpy.errors import ParseError as ParseError
    from armnnpy.errors import UnsupportedError as UnsupportedError
    from armnnpy.layers import *
    from armnnpy.metadata import Metadata as Metadata
    from armnnpy.metadata import TensorMetadata as TensorMetadata
    from armnnpy.network import Layer as Layer
    from armnnpy.network import Network as Network
    from armnnpy.network import Tensor as Tensor
    from armnnpy.network import Variable as Variable
    from armnnpy.optimizer import OptimizedNetwork as OptimizedNetwork
    from armnnpy.optimizer import Placement as Placement
    from armnnpy.optimizer import optimize as optimize
    from armnnpy.options import Limits as Limits
    from armnnpy.options import Options as Options
    from armnnpy.parsers import parse as parse
    from armnnpy.profiling import LayerTime as LayerTime
    from armnnpy.profiling import Measurement as Measurement
    from armnnpy.profiling import Profile as Profile
    from armnnpy.profiling import Profiler as Profiler
    from armnnpy.runtime import Binding as Binding
    from armnnpy.runtime import Model as Model
    from armnnpy.runtime import Runtime as Runtime
    from armnnpy.tensor import Quantization as Quantization
    from armnnpy.tensor import TensorInfo as TensorInfo
    from armnnpy.utils.version import __version__ as __version__
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "api": "load",
            "backends": "Support",
            "backends.support": "BackendInfo backend_info is_layer_supported list_backends",
            "custom": "register_operator",
            "descriptor": "Descriptor",
            "errors": "ArmnnError ArmnnWarning BackendUnavailableError ExecutionError InvalidArgumentError "
            "LayerValidationError LimitError ParseError UnsupportedError",
            "layers": lazy.EVERYTHING,
            "metadata": "Metadata TensorMetadata",
            "network": "Layer Network Tensor Variable",
            "optimizer": "OptimizedNetwork Placement optimize",
            "options": "Limits Options",
            "parsers": "parse",
            "profiling": "LayerTime Measurement Profile Profiler",
            "runtime": "Binding Model Runtime",
            "tensor": "Quantization TensorInfo",
            "utils.version": "__version__",
        },
    )
