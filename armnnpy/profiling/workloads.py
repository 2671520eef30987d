"""What a profiler records about a workload."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from armnnpy.layers.shapes import is_dynamic
from armnnpy.network import Layer, Tensor
from armnnpy.profiling.cost import arithmetic, bytes_moved, multiply_adds
from armnnpy.tensor import type_name

_WEIGHTED = {"Convolution2d", "Convolution3d", "DepthwiseConvolution2d", "FullyConnected", "TransposeConvolution2d"}


class TensorSummary(NamedTuple):
    """A tensor as a profile lists it. `name` is the one that the model's file gives it."""

    name: str
    shape: tuple[int, ...]
    dtype: str

    @staticmethod
    def of(tensor: Tensor) -> "TensorSummary":
        return TensorSummary(tensor.name, tensor.shape, type_name(tensor.dtype))

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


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
    operator: str
    """The types of the covered layers that have multiply-adds, or else that of the workload's own layer."""
    arithmetic: str
    """The element type of the multiply-adds, if it has any."""
    inputs: tuple[TensorSummary, ...]
    outputs: tuple[TensorSummary, ...]

    @staticmethod
    def of(workload: str, backend: str, layer: Layer, sources: Mapping[int, Layer], caveat: str = "") -> "WorkloadInfo":
        """`sources` holds the layers by GUID as they were before the backend rewrote them."""
        details: dict[str, object] = {"Caveat": caveat} if caveat else {}
        for role, tensors in (("Input", layer.inputs), ("Output", layer.outputs)):
            details |= {f"{role} {index}": _tensor_details(tensor) for index, tensor in enumerate(tensors) if tensor}
        details |= _parameters(sources.get(layer.guid)) | layer.descriptor.details()
        covered = [sources[each.guid] for each in layer.covered if each.guid in sources]
        multiplying = [each for each in covered if multiply_adds(each)]
        return WorkloadInfo(
            name=workload,
            guid=layer.guid,
            backend=backend,
            layers=tuple(each.name for each in layer.covered),
            details=details,
            multiply_adds=sum(map(multiply_adds, multiplying)),
            bytes_moved=bytes_moved(layer),
            operator=" + ".join(sorted({each.type for each in multiplying})) or layer.type,
            arithmetic=arithmetic(max(multiplying, key=multiply_adds)) if multiplying else "",
            inputs=tuple(TensorSummary.of(tensor) for tensor in layer.operands if not tensor.is_constant),
            outputs=tuple(map(TensorSummary.of, layer.outputs)),
        )

    def label(self, stage: str) -> str:
        return f"{'+'.join(self.layers)}_{self.name}_{stage}"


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
