"""Finding the first layer at which two engines disagree."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from armnnpy.api import load
from armnnpy.backends.registry import REFERENCE
from armnnpy.errors import InvalidArgumentError
from armnnpy.layers import ReadVariableDescriptor
from armnnpy.network import Layer, Network, Signature, Tensor
from armnnpy.parsers import ModelSource, parse
from armnnpy.tensor import STRING, Array
from armnnpy.tools.engines import (
    LITERT_GPU,
    ONNX_RUNTIME,
    PEERS,
    engine_id,
    require_available,
    require_readable,
    require_used,
    with_fallback,
)
from armnnpy.tools.plain import plain
from armnnpy.tools.samples import Paths, first_sample
from armnnpy.tools.worker import Worker


@dataclass(frozen=True)
class Difference:
    """How one tensor differs between the two engines. `layer` and `type` are those of the layer that makes it."""

    layer: str
    type: str
    tensor: str
    shapes: tuple[tuple[int, ...], tuple[int, ...]]
    differing: int
    """How many values are further apart than the tolerance. If the shapes differ, all of them."""
    largest: float
    """The largest difference. For a quantized tensor it is in steps."""
    relative: float
    """`largest` over the largest magnitude in the second engine's tensor."""
    backends: tuple[str, str]
    """Where the layer ran on each side. CpuRef takes what a backend declines."""


@dataclass(frozen=True)
class Comparison:
    engines: tuple[str, str]
    layers: list[Difference]
    """Every computed tensor of the main network. Reading them all keeps layers from fusing."""
    outputs: list[Difference]
    """The outputs of the model as it normally runs, fused."""

    @property
    def first_difference(self) -> Difference | None:
        """The first tensor that differs, or None. It is among `outputs` if only the fused model differs."""
        return next((each for each in (*self.layers, *self.outputs) if each.differing), None)

    def as_dict(self) -> dict[str, Any]:
        return plain({"first_difference": self.first_difference, **vars(self)})


def compare(
    source: ModelSource | Network,
    engines: str | Iterable[str] = ("CpuAcc", REFERENCE),
    *,
    inputs: Paths | Sequence[Array] = (),
    tolerance: float = 1e-4,
    **options: Any,
) -> Comparison:
    """Runs two engines on the same inputs, and compares each layer's result.

    Args:
        source: A path, the bytes of a model file, or a Network.
        engines: Two backend ids, or one and "LiteRT", which stands for its reference kernels, or "OnnxRuntime".
            A lone backend is compared with CpuRef.
        inputs: The arrays or the files for one run. The default is seeded random values.
        tolerance: How far floats may differ, as a share of the tensor's largest magnitude. Integers must be equal.
        options: Other keywords of `armnnpy.load`.
    """
    ids = [engine_id(name) for name in (engines.split(",") if isinstance(engines, str) else engines)]
    if len(ids) not in (1, 2) or LITERT_GPU in ids:
        raise InvalidArgumentError(f"compare takes two backends, or one and LiteRT or OnnxRuntime, not {ids}.")
    if not tolerance >= 0:
        raise InvalidArgumentError(f"tolerance must be 0 or more, not {tolerance}.")
    first, second = [*ids, REFERENCE][:2]
    if isinstance(source, Network) and {first, second} & set(PEERS):
        raise InvalidArgumentError("LiteRT and ONNX Runtime run only files. Compare a Network on two backends.")
    if {first, second} & set(PEERS):
        options.setdefault("reference_arithmetic", True)  # LiteRT runs its reference kernels here
    network = source if isinstance(source, Network) else parse(source, options.get("limits"))
    with load(network, REFERENCE, **options) as model:
        arrays = first_sample(model, inputs)
    makers = _comparable(network)

    def results_on(engine: str) -> _Results:
        if isinstance(source, Network) or engine not in PEERS:
            return _on_backend(engine, network, list(makers), arrays, options)
        require_readable([engine], network.file.content() if network.file else source)
        if engine == ONNX_RUNTIME:
            return _on_onnx_runtime(source, network, list(makers), arrays)
        return _on_litert(network, list(makers), arrays)

    (ours, our_places), (theirs, their_places) = map(results_on, (first, second))
    comparison = Comparison((first, second), layers=[], outputs=[])
    for position, (tensor, a, b) in enumerate(zip([*makers, *network.outputs], ours, theirs)):
        if a is not None and b is not None:
            name, kind = (makers[tensor].name, makers[tensor].type) if tensor in makers else (tensor.name, "Output")
            places = our_places.get(name, first), their_places.get(name, second)
            found = Difference(name, kind, tensor.name, (a.shape, b.shape), *_measure(a, b, tolerance), places)
            (comparison.layers if position < len(makers) else comparison.outputs).append(found)
    return comparison


def _comparable(network: Network) -> dict[Tensor, Layer]:
    """The tensors to compare, with their layers: those that LiteRT still holds after a run.

    It overwrites recurrent state, and leaves a loop's unused results unwritten.
    """
    used = {*network.outputs, *(tensor for layer in network.layers for tensor in layer.operands)}
    return {
        tensor: layer
        for layer in network.layers
        for tensor in layer.outputs
        if not isinstance(layer.descriptor, ReadVariableDescriptor)
        and (tensor in used or not layer.descriptor.subnetworks)
    }


_Results = tuple[Sequence[Array | None], dict[str, str]]
"""The inner tensors followed by the outputs, and each layer's backend."""


def _on_backend(
    backend: str, network: Network, inner: list[Tensor], arrays: list[Array], options: dict[str, Any]
) -> _Results:
    require_available(backend, options)
    exposed = copy.copy(network)
    exposed.outputs = inner
    # Signatures give the inputs other names, which `input_shapes` may use.
    exposed.signatures = {
        key: Signature(exposed, each.inputs, {}) for key, each in network.signatures.items() if each.network is network
    }
    with load(network, with_fallback(backend), **options) as model:
        outputs = model.run(*arrays)
        require_used(backend, model, options)
    with load(exposed, with_fallback(backend), **options) as model:
        return [*model.run(*arrays), *outputs], {record.layer: record.backend for record in model.placement}


def _on_litert(network: Network, inner: list[Tensor], arrays: list[Array]) -> _Results:
    assert network.file is not None
    with Worker("LiteRT") as worker:
        worker.start(_LiteRtTensors, network.file.content(), arrays)
        return worker.call("read", [tensor.index for tensor in (*inner, *network.outputs)]), {}


def _on_onnx_runtime(source: ModelSource, network: Network, inner: list[Tensor], arrays: list[Array]) -> _Results:
    # The steps towards a node's output bear the node's name, which may be the output's too.
    named = {tensor.name: tensor for tensor in inner}
    names = [tensor.name if named[tensor.name] is tensor else None for tensor in inner]
    with Worker(ONNX_RUNTIME) as worker:
        worker.start(_onnx_runtime_tensors, network.file.content() if network.file else source, arrays)
        return worker.call("read", [*names, *(tensor.name for tensor in network.outputs)]), {}


def _onnx_runtime_tensors(source: ModelSource, arrays: list[Array]) -> object:
    from armnnpy.tools.onnx_runtime import OnnxRuntimeTensors

    return OnnxRuntimeTensors(source, arrays)


class _LiteRtTensors:
    """Runs LiteRT's reference kernels inside a worker process, and keeps every tensor."""

    def __init__(self, content: bytes, arrays: list[Array]) -> None:
        from armnnpy.tools.litert import LiteRt

        self._engine = LiteRt(content, [array.shape for array in arrays], 1, reference=True, keep_all=True)
        self._engine.run(*arrays)

    def read(self, indices: list[int | None]) -> list[Array | None]:
        return [None if index is None else self._engine.tensor(index) for index in indices]


def _measure(a: Array, b: Array, tolerance: float) -> tuple[int, float, float]:
    if a.shape != b.shape:
        return max(a.size, b.size, 1), np.inf, np.inf
    if b.dtype == STRING:
        differing = int(np.sum(a != b))
        return (differing, np.inf, np.inf) if differing else (0, 0.0, 0.0)
    wide = np.result_type(a, b, np.float64)
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(np.abs(a.astype(wide) - b.astype(wide)), nan=np.inf, posinf=np.inf)
    both_nan = (a != a) & (b != b)
    gaps = np.where((a == b) | both_nan, 0, gaps)
    magnitudes = np.abs(b.astype(wide))
    scale = float(np.max(magnitudes, where=np.isfinite(magnitudes), initial=0))
    largest = float(gaps.max(initial=0))
    if b.dtype.kind in "fc":
        rounding = 2 * float(np.finfo(b.dtype).eps) if tolerance else 0
        differs = gaps > max(tolerance, rounding) * scale
    else:
        differs = a != b
    if not scale:
        return int(np.sum(differs)), largest, np.inf if largest else 0.0
    return int(np.sum(differs)), largest, largest / scale
