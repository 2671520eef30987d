"""What a profiler records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from armnnpy.layers.shapes import is_dynamic
from armnnpy.network import Layer, Tensor
from armnnpy.profiling.cost import bytes_moved, multiply_adds
from armnnpy.tensor import type_name

OPTIMIZE, LOAD, INFERENCE = "optimize_measurements", "loaded_network_measurements", "inference_measurements"
COPY = "CopyMemGeneric_Execute"
PREPARE_INPUTS, PREPARE_OUTPUTS, ALLOCATION = "PrepareInputs", "PrepareOutputs", "Working Memory Allocation"
"""Arm NN prepares these in each run. Here loading has done nearly all of it, but readers of the format expect them."""

_WEIGHTED = {"Convolution2d", "Convolution3d", "DepthwiseConvolution2d", "FullyConnected", "TransposeConvolution2d"}


class Measurement(NamedTuple):
    """A figure that a workload adds to its event, such as a kernel's time on the device."""

    name: str
    value: float
    unit: str = "us"


@dataclass(frozen=True, eq=False)
class WorkloadInfo:
    """Which workload an event belongs to. It holds text alone, so a profile keeps no weights alive."""

    name: str
    guid: int
    backend: str
    layers: tuple[str, ...]
    details: dict[str, object]
    multiply_adds: int
    bytes_moved: int

    @staticmethod
    def of(workload: str, backend: str, layer: Layer, sources: Mapping[int, Layer], caveat: str = "") -> "WorkloadInfo":
        """`sources` holds the layers by GUID as they were before the backend rewrote them."""
        details: dict[str, object] = {"Caveat": caveat} if caveat else {}
        for role, tensors in (("Input", layer.inputs), ("Output", layer.outputs)):
            details |= {f"{role} {index}": _tensor_details(tensor) for index, tensor in enumerate(tensors) if tensor}
        details |= _parameters(sources.get(layer.guid)) | layer.descriptor.details()
        names = tuple(covered.name for covered in layer.covered)
        work = sum(multiply_adds(sources[each.guid]) for each in layer.covered if each.guid in sources)
        return WorkloadInfo(workload, layer.guid, backend, names, details, work, bytes_moved(layer))

    def label(self, stage: str) -> str:
        return f"{'+'.join(self.layers)}_{self.name}_{stage}"


@dataclass(slots=True)
class Event:
    """One timed scope. Times are readings of the monotonic clock in microseconds."""

    label: str
    workload: WorkloadInfo | None = None
    start: float = 0.0
    stop: float = 0.0
    measurements: list[Measurement] = field(default_factory=list)
    children: list["Event"] = field(default_factory=list)


def _parameters(layer: Layer | None) -> dict[str, object]:
    if layer is None or is_dynamic(layer):
        return {}
    weighted = zip(("Weights 0", "Bias 0"), layer.inputs[1:]) if layer.type in _WEIGHTED else ()
    tensors = {role: _tensor_details(tensor) for role, tensor in weighted if tensor}
    return {**tensors, **layer.descriptor.geometry(layer.input_infos)}


def _tensor_details(tensor: Tensor) -> dict[str, str]:
    return {
        "Shape": f"[{','.join(map(str, tensor.shape))}]",
        "DataType": _data_type(type_name(tensor.dtype), tensor.info.is_quantized),
        "Num Dims": str(tensor.info.rank),
    }


def _data_type(name: str, quantized: bool) -> str:
    """Arm NN's name for an element type."""
    if quantized and name in ("uint8", "int8", "int16"):
        return {"uint8": "QAsymmU8", "int8": "QAsymmS8", "int16": "QSymmS16"}[name]
    return "Boolean" if name == "bool" else name.replace("uint", "unsigned").replace("int", "signed").title()
