"""Asking backends what they can do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from armnnpy.backends import registry
from armnnpy.backends.contract import Capability, Option, Support
from armnnpy.descriptor import Descriptor, infer_outputs
from armnnpy.errors import BackendUnavailableError, InvalidArgumentError, LayerValidationError
from armnnpy.layers.shapes import resolve
from armnnpy.network import Layer, Tensor
from armnnpy.options import Options
from armnnpy.tensor import TensorInfo


@dataclass(frozen=True)
class BackendInfo:
    """A backend on this machine. An absent one has a `cause` and a `remedy`."""

    id: str
    summary: str
    available: bool
    devices: list[dict[str, Any]]
    capabilities: dict[str, bool]
    options: dict[str, Option]
    cause: str = ""
    remedy: str = ""
    caveat: str = ""
    """Why its times must not be read as a device's, if it is emulated."""


def backend_info(backend: str, options: Options | None = None) -> BackendInfo:
    """Tries to open the backend, and reports what it found."""
    backend_id = registry.canonical_id(backend)
    try:
        instance = registry.create_backend(backend_id, options)
    except BackendUnavailableError as error:
        return BackendInfo(backend_id, "", False, [], {}, {}, error.cause, error.remedy)
    capabilities = {str(capability): capability in instance.capabilities for capability in Capability}
    known = dict(instance.known_options)
    info = BackendInfo(backend_id, instance.summary, False, [], capabilities, known, caveat=instance.caveat)
    try:
        instance.open()
        return replace(info, available=True, devices=instance.devices())
    except BackendUnavailableError as error:
        return replace(info, cause=error.cause, remedy=error.remedy)
    finally:
        instance.close()


def list_backends() -> list[BackendInfo]:
    """Every known backend, absent ones too."""
    return [backend_info(backend_id) for backend_id in registry.backend_ids()]


def is_layer_supported(
    backend: str,
    descriptor: Descriptor,
    inputs: Sequence[TensorInfo | None],
    outputs: Sequence[TensorInfo] | None = None,
    *,
    options: Options | None = None,
) -> Support:
    """Whether the backend would take this layer: true, or false with a `.reason`.

    Weights and biases are taken to be constants. The outputs are inferred unless they are given.
    """
    if not isinstance(descriptor, Descriptor) or not _are_infos(inputs) or not _are_infos(outputs or ()):
        raise InvalidArgumentError("is_layer_supported takes a backend id, a descriptor and a list of TensorInfo.")
    try:
        instance = registry.create_backend(backend, options)
        instance.open()
    except BackendUnavailableError as error:
        return Support(f"{registry.canonical_id(backend)} is not available: {error}")
    try:
        return instance.is_layer_supported(probe_layer(descriptor, inputs, outputs))
    except LayerValidationError as error:
        return Support(str(error))
    finally:
        instance.close()


def probe_layer(
    descriptor: Descriptor, inputs: Sequence[TensorInfo | None], outputs: Sequence[TensorInfo] | None = None
) -> Layer:
    """A layer that exists only to be validated. Its weights are ones that take no memory."""
    tensors = [None if info is None else Tensor(info) for info in inputs]
    for index, tensor in enumerate(tensors):
        if tensor is not None and index in descriptor.weight_inputs and tensor.info.is_static:
            tensor.data = np.broadcast_to(np.ones((), tensor.dtype), tensor.shape)
    if outputs is None:
        outputs = infer_outputs(descriptor, [i if i is None or i.is_static else _guess(i) for i in inputs])
        stated = None
    else:
        stated = [info.shape for info in outputs]
    layer = resolve(Layer(descriptor, tensors, [Tensor(info) for info in outputs], descriptor.layer_type), tensors)
    found = [tensor.shape for tensor in layer.outputs]
    if stated not in (None, found) and all(tensor.info.is_static for tensor in layer.outputs):
        raise LayerValidationError(f"its outputs have the shapes {found}, not {stated}")
    return layer


def _guess(info: TensorInfo) -> TensorInfo:
    return info.with_shape(map(abs, info.shape))


def _are_infos(infos: object) -> bool:
    return isinstance(infos, Sequence) and all(info is None or isinstance(info, TensorInfo) for info in infos)
