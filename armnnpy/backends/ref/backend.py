"""CpuRef's side of the backend contract."""

import dataclasses
import platform
from collections.abc import Sequence
from typing import Any

import numpy as np

from armnnpy.backends.contract import Backend, Capability, LoadContext, Part
from armnnpy.backends.ref.factory import RefWorkloadFactory
from armnnpy.backends.ref.workload import WORKLOADS, RefWorkload
from armnnpy.backends.state import State
from armnnpy.backends.stored import RestoreContext, RestoredPart, RestoredRun, StoredPart
from armnnpy.descriptor import Descriptor, LateDescriptor
from armnnpy.layers.control import of_unknown_shape
from armnnpy.layers.shapes import check_sizes, has_open_sizes, resolve
from armnnpy.network import Layer, Network, Tensor
from armnnpy.sizes import binder, is_fixed
from armnnpy.tensor import Array, TensorInfo


class RefDynamicWorkload(RefWorkload[Any]):
    """A layer whose input shapes or parameters depend on data: each run resolves it anew."""

    def __init__(self, layer: Layer, factory: RefWorkloadFactory) -> None:
        super().__init__(layer, factory)
        self._backend = factory.backend
        self._scratch = RefWorkloadFactory(factory.backend, _NO_PART, factory.context)
        self._last: tuple[object, RefWorkload[Any]] | None = None
        self.outputs = [info if is_fixed(*info.shape) else of_unknown_shape(info) for info in self.outputs]
        self._axes, self._bind = factory.axes, binder(layer.descriptor)

    @classmethod
    def decline(cls, layer: Layer) -> str | None:
        descriptor = layer.descriptor
        template = descriptor.template if isinstance(descriptor, LateDescriptor) else descriptor
        return None if _workload_for(template) else f"CpuRef has no {layer.type} workload"

    def compute(self, *arrays: Array | None) -> list[Array]:
        late = len(self.descriptor.fields) if isinstance(self.descriptor, LateDescriptor) else 0
        operands, fields = arrays[: len(arrays) - late], arrays[len(arrays) - late :]
        key = [a is None or a.shape for a in arrays], [a is None or a.tobytes() for a in fields], [*self._axes]
        if self._last is None or self._last[0] != key:
            self._last = key, self._configure_for(arrays, len(operands))
        return self._last[1].evaluate(operands)

    def _configure_for(self, arrays: tuple[Array | None, ...], first_field: int) -> RefWorkload[Any]:
        inputs = list(self.layer.inputs)
        for index, (tensor, array) in enumerate(zip(inputs, arrays)):
            if tensor is not None and array is not None and not tensor.is_constant:
                info = TensorInfo(array.shape, array.dtype, tensor.info.quantization)
                data = array.copy() if index >= first_field else None  # the workload outlasts this run
                inputs[index] = dataclasses.replace(tensor, info=info, data=data)
        layer = resolve(dataclasses.replace(self.layer, descriptor=self._bind(*self._axes)), inputs)
        check_sizes(layer, self._backend.options.limits)
        if not (support := self._backend.is_layer_supported(layer)):
            raise self.failure(support.reason)
        workload: Any = self._scratch.create_workload(layer)
        return workload


class RefSizedWorkload(RefDynamicWorkload):
    """A layer with run-time sizes. Its types are known, so it is validated as it would be at fixed sizes."""

    @classmethod
    def validate(cls, layer: Layer, backend: object) -> str | None:
        kind = _workload_for(layer.descriptor)
        return super().validate(layer, backend) if kind is None else kind.validate(layer, backend)


class RefBackend(Backend):
    id = "CpuRef"
    summary = "Plain numpy: every layer, and the specification for the other backends"
    capabilities = frozenset(
        {
            Capability.NON_CONST_WEIGHTS,
            Capability.CONSTANT_TENSORS_AS_INPUTS,
            Capability.ASYNC_EXECUTION,
            Capability.HAS_FP16,
        }
    )
    takes_dynamic_layers = takes_run_time_sizes = True

    def devices(self) -> list[dict[str, Any]]:
        return [{"name": f"numpy {np.__version__} on {platform.machine()}"}]

    def workload_type(self, layer: Layer) -> type[RefWorkload[Any]] | None:
        if isinstance(layer.descriptor, LateDescriptor) or not all(t.info.is_static for t in layer.operands):
            return RefDynamicWorkload
        if has_open_sizes(layer):
            return RefSizedWorkload
        return _workload_for(layer.descriptor)

    def create_factory(self, part: Part, context: LoadContext) -> RefWorkloadFactory:
        return _StorableFactory(self, part, context)

    def evaluate(self, layer: Layer) -> list[Array]:
        """The outputs of a layer that has only constant inputs, and neither state nor subnetworks."""
        workload: Any = self.create_factory(_NO_PART, LoadContext(State(), _no_subnetworks)).create_workload(layer)
        return workload.evaluate([tensor and tensor.data for tensor in layer.inputs])


class _StorableFactory(RefWorkloadFactory):
    def _store(self, tensors: Sequence[Tensor], runs: Sequence[Sequence[Any]]) -> StoredPart:
        return _StoredLayers(self.part, list(tensors), [[(type(each), each.layer) for each in run] for run in runs])


class _StoredLayers(StoredPart):
    """The layers themselves, each with its workload class, so that restoring them imports only their families."""

    def __init__(self, part: Part, tensors: list[Tensor], runs: list[list[tuple[type, Layer]]]) -> None:
        self._part, self._tensors, self._runs = part, tensors, runs

    def restore(self, context: RestoreContext) -> RestoredPart:
        lent = LoadContext(context.state, context.load_subnetwork)
        factory = RefWorkloadFactory(RefBackend(context.options, {}), self._part, lent)
        runs = []
        for run in self._runs:
            workloads = [kind(layer, factory) for kind, layer in run]
            runs.append(RestoredRun(factory.chain(workloads), [each.execute for each in workloads].__getitem__))
        return RestoredPart(list(map(factory.handle, self._tensors)), runs, factory.release_calls(), factory.resize)


_NO_PART = Part({}, {}, (), ())


def _no_subnetworks(network: Network) -> Any:
    raise AssertionError("layers with subnetworks are never folded")


def _workload_for(descriptor: Descriptor) -> type[RefWorkload[Any]] | None:
    import armnnpy.backends.ref.families  # noqa: F401  (a stored model imports only the families that it uses)

    return next((WORKLOADS[kind] for kind in type(descriptor).__mro__ if kind in WORKLOADS), None)
