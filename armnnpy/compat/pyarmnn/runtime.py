"""Optimize, and the runtime that loads and runs its result."""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from armnnpy.backends import registry
from armnnpy.backends.support import list_backends
from armnnpy.compat import overrides
from armnnpy.compat.errors import raising, require_type
from armnnpy.compat.pyarmnn.builder import BoundNetwork
from armnnpy.compat.pyarmnn.network import INetwork
from armnnpy.compat.pyarmnn.options import (
    BackendId,
    CreationOptions,
    INetworkProperties,
    OptimizerOptions,
    engine_options,
)
from armnnpy.compat.pyarmnn.profiler import IProfiler
from armnnpy.compat.pyarmnn.tensors import ConstTensor, Tensor, TensorInfo, from_engine
from armnnpy.errors import ArmnnWarning
from armnnpy.optimizer import OptimizedNetwork
from armnnpy.runtime import Binding, Model, Runtime
from armnnpy.runtime.origin import Origin
from armnnpy.runtime.planned import PlannedOrigin
from armnnpy.runtime.storage.model_cache import open_model
from armnnpy.runtime.storage.recipe import Recipe
from armnnpy.tensor import Array
from armnnpy.utils.files import PathLike, write_text


class IDeviceSpec:
    def __init__(self, options: CreationOptions) -> None:
        self._options = options

    def __str__(self) -> str:
        return f"IDeviceSpec {{ supportedBackends: [{', '.join(map(str, self.GetSupportedBackends()))}]}}"

    def GetSupportedBackends(self) -> tuple[BackendId, ...]:
        return tuple(BackendId(info.id) for info in list_backends() if info.available)


class IOptimizedNetwork:
    def __init__(self, optimized: Origin | OptimizedNetwork, bound: BoundNetwork) -> None:
        self._origin = optimized if isinstance(optimized, Origin) else PlannedOrigin(optimized)
        self._bound = bound

    @property
    def _optimized(self) -> OptimizedNetwork:
        return self._origin.optimized

    def SerializeToDot(self, fileName: PathLike) -> None:
        from armnnpy.tools.graphviz import to_dot  # the tools are slow to import

        with raising(RuntimeError):
            write_text(fileName, to_dot({"": self._optimized.plan}))


def Optimize(
    network: INetwork,
    backendPreferences: Sequence[BackendId],
    deviceSpec: IDeviceSpec,
    options: OptimizerOptions | None = None,
) -> tuple[IOptimizedNetwork, tuple[str, ...]]:
    """The messages say which layers a backend declined, and why. An absent backend gets an ArmnnWarning instead."""
    require_type(network, INetwork)
    require_type(deviceSpec, IDeviceSpec)
    if not all(isinstance(backend, BackendId) for backend in backendPreferences):
        raise TypeError("The backends must be a list of BackendId, such as [BackendId('CpuAcc')].")
    backends = _known([str(backend) for backend in backendPreferences])
    with raising(RuntimeError):
        bound = network._bound()
        settings = engine_options(deviceSpec._options, options or OptimizerOptions(), backends)
        backends, settings = overrides.active.apply(backends, settings)
        if bound.package is None:
            origin = open_model(bound.network, Recipe(backends), settings)
        else:
            origin = bound.package.origin_of(bound.network, backends, settings)
    messages = tuple(
        f"WARNING: Layer {record.layer} of type {record.type} is not supported on requested backend {backend} "
        f"(reason: {reason}), falling back to the next backend."
        for record in origin.first_placement()
        for backend, reason in record.declined.items()
        if not reason.startswith(registry.ABSENT)
    )
    return IOptimizedNetwork(origin, bound), messages


def _known(names: list[str]) -> list[str]:
    """Arm NN skips a backend that it was built without, such as EthosNAcc."""
    ids = registry.backend_ids()
    known = [name for name in names if name in ids]
    if not known:
        raise RuntimeError(f"None of the preferred backends {names} are supported. There are {', '.join(ids)}.")
    for name in sorted(set(names) - set(known)):
        warnings.warn(f"There is no backend {name!r}, so it is skipped.", ArmnnWarning, stacklevel=3)
    return known


class _Loaded(NamedTuple):
    model: Model
    inputs: list[tuple[int, Binding]]
    outputs: list[tuple[int, Binding]]


class IRuntime:
    def __init__(self, options: CreationOptions | None = None) -> None:
        options = options or CreationOptions()
        require_type(options, CreationOptions)
        if options.m_ProfilingOptions.m_TimelineEnabled and not options.m_ProfilingOptions.m_EnableProfiling:
            raise RuntimeError("m_TimelineEnabled needs m_EnableProfiling. Set both or neither.")
        self._spec = IDeviceSpec(options)
        self._networks: dict[int, _Loaded] = {}
        self._ids = itertools.count()

    def GetDeviceSpec(self) -> IDeviceSpec:
        return self._spec

    def LoadNetwork(
        self, network: IOptimizedNetwork, networkProperties: INetworkProperties | None = None
    ) -> tuple[int, str]:
        """The network's id, and an empty message."""
        require_type(network, IOptimizedNetwork)
        origin, bound = network._origin, network._bound
        origin.profiler.enabled = bool(networkProperties and networkProperties.m_ProfilingEnabled)
        with raising(RuntimeError):
            # A profile shows each step of loading, which a model from the cache would skip.
            is_anew = origin.profiler.enabled and bound.package is None
            model = Runtime().load(origin.optimized) if is_anew else Model(origin)
        overrides.active.watch(model, (len(bound.network.layers), *map(str, (*model.inputs, *model.outputs))))
        inputs, outputs = zip(bound.input_ids, model.inputs), zip(bound.output_ids, model.outputs)
        number = next(self._ids)
        self._networks[number] = _Loaded(model, list(inputs), list(outputs))
        return number, ""

    def UnloadNetwork(self, networkId: int) -> None:
        self._loaded(networkId).model.close()
        del self._networks[networkId]

    def GetInputTensorInfo(self, networkId: int, layerId: int) -> TensorInfo:
        return from_engine(_by_id(dict(self._loaded(networkId).inputs), layerId, "input").info, is_constant=True)

    def GetOutputTensorInfo(self, networkId: int, layerId: int) -> TensorInfo:
        return from_engine(_by_id(dict(self._loaded(networkId).outputs), layerId, "output").info)

    def GetProfiler(self, networkId: int) -> IProfiler:
        return IProfiler(self._loaded(networkId).model.profiler)

    def EnqueueWorkload(
        self,
        networkId: int,
        inputTensors: Sequence[tuple[int, ConstTensor]],
        outputTensors: Sequence[tuple[int, Tensor]],
    ) -> None:
        """Runs the network, and fills the output tensors."""
        model, inputs, outputs = self._loaded(networkId)
        sources, targets = _memories(inputs, inputTensors, "input"), _memories(outputs, outputTensors, "output")
        with raising(RuntimeError):
            results = model.run(*sources)
        for target, result in zip(targets, results):
            target[...] = result

    def _loaded(self, number: int) -> _Loaded:
        if number not in self._networks:
            raise RuntimeError(f"No network with the id {number} is loaded. The ids are {list(self._networks)}.")
        return self._networks[number]


def _by_id(items: dict[int, Any], binding_id: int, role: str) -> Any:
    if binding_id not in items:
        raise RuntimeError(f"No {role} has the binding id {binding_id}. The ids are {list(items)}.")
    return items[binding_id]


def _memories(bindings: list[tuple[int, Binding]], given: Sequence[tuple[int, Any]], role: str) -> list[Array]:
    """The tensors' memory in the network's order and shapes. As in Arm NN, only the sizes must match."""
    tensors, arrays = dict(given), []
    for binding_id, binding in bindings:
        memory = _by_id(tensors, binding_id, f"{role} tensor").get_memory_area()
        if memory is None or memory.dtype != binding.dtype or memory.size != binding.info.size:
            raise RuntimeError(f"The {role} with the binding id {binding_id} must be {binding.info}.")
        arrays.append(memory.reshape(binding.shape))
    return arrays
