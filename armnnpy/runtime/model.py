"""A loaded model: what `armnnpy.load` returns."""

import contextlib
import dataclasses
import functools
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from armnnpy.backends.state import State
from armnnpy.errors import ExecutionError, InvalidArgumentError, out_of_memory, unknown_name
from armnnpy.metadata import Metadata, TensorMetadata
from armnnpy.network import Network
from armnnpy.optimizer import OptimizedNetwork, Placement, optimize_at
from armnnpy.options import Limits, Options
from armnnpy.parsers import parse
from armnnpy.profiling import Profiler
from armnnpy.runtime.bindings import Binding, accept, binding_of, ready_form
from armnnpy.runtime.loaded import LoadedPlan
from armnnpy.runtime.stream import Stream
from armnnpy.tensor import Array, Shape
from armnnpy.utils import forks


class Runtime:
    """Loads optimized networks."""

    def load(self, optimized: OptimizedNetwork) -> "Model":
        if not isinstance(optimized, OptimizedNetwork):
            raise InvalidArgumentError(f"Runtime.load takes the result of optimize, not {type(optimized).__name__}.")
        with contextlib.closing(Stream(optimized.planner, State())) as setup:
            for initializer in optimized.network.initializers:
                setup.loaded(initializer, ()).run(())
        return Model(optimized, setup.state)


class _Contents(NamedTuple):
    """All that an open model holds on to."""

    optimized: OptimizedNetwork
    initial: State
    stream: Stream


class Model:
    """A network ready to run, with its own state. Calls from several threads take turns."""

    def __init__(self, optimized: OptimizedNetwork, initial: State) -> None:
        network, plan = optimized.network, optimized.plan
        self.inputs: list[Binding] = [
            binding_of(tensor, network.dynamic_axes.get(source, ()))
            for tensor, source in zip(plan.inputs, network.inputs)
        ]
        self.outputs: list[Binding] = [binding_of(tensor) for tensor in plan.outputs]
        self.profiler: Profiler = optimized.planner.profiler
        stream = Stream(optimized.planner, State(initial))
        self._contents: _Contents | None = _Contents(optimized, initial, stream)
        self._last_placement: list[Placement] = []
        self._lock, self._is_torn = threading.Lock(), False
        forks.notify_in_child(self)
        self._close = weakref.finalize(self, stream.close)
        self._close.atexit = False
        self._expected = list(map(ready_form, self.inputs))
        self._first: LoadedPlan | None = None
        if not optimized.is_deferred:
            self._first = stream.loaded(network, tuple(binding.shape for binding in self.inputs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A model pickles as what it was loaded from, so the copy starts with fresh state and an empty profile."""
        optimized, network = self._optimized, self._network
        source = network.file.content() if network.file and optimized.is_whole_file else network
        options = dataclasses.asdict(optimized.planner.options)
        shapes = [binding.shape for binding in self.inputs]
        return _unpickle_v1, (source, optimized.planner.backend_ids, options, shapes, optimized.signature_shapes)

    @functools.cached_property
    def metadata(self) -> Metadata:
        """The descriptions, labels and normalization that are packed in the model's file."""
        if self._network.file is None:
            blank = (TensorMetadata(),)
            return Metadata(inputs=blank * len(self.inputs), outputs=blank * len(self.outputs))
        return self._network.file.metadata(len(self.inputs), len(self.outputs))

    @property
    def placement(self) -> list[Placement]:
        """Where each layer that computes runs, fused ones included."""
        contents = self._contents
        return list(self._last_placement) if contents is None else contents.stream.placement()

    @property
    def signatures(self) -> Mapping[str, "SignatureRunner"]:
        """For each signature's key, a function from named arrays to named arrays."""
        return _Signatures({key: SignatureRunner(self, key) for key in self._network.signatures})

    def run(self, *arrays: Any) -> list[Array]:
        """Takes one array for each input, and returns the outputs, which belong to the caller."""
        with self._lock:
            # Tiny models feel every line here, so the usual case comes first and does no more than it must.
            loaded = self._first
            if loaded is not None and len(arrays) == len(self._expected) and not self.profiler.enabled:
                for array, (shape, dtype) in zip(arrays, self._expected):
                    if type(array) is not np.ndarray or array.shape != shape or array.dtype != dtype:
                        break
                else:
                    try:
                        return loaded.run(arrays)
                    except MemoryError:
                        raise out_of_memory("run the model") from None
            return self._run(self._network, self.inputs, arrays)

    def reset(self) -> None:
        """Returns every variable to its value just after loading."""
        with self._lock:
            self._open().stream.state.reset()
            self._is_torn = False

    def stream(self) -> "Model":
        """Another runner, with fresh state and its own working memory, that shares this one's code and weights."""
        contents = self._open()
        return Model(contents.optimized, contents.initial)

    def close(self) -> None:
        """Frees this stream's memory now. The last stream to close also frees the code, weights and threads."""
        with self._lock:
            self._last_placement, self._first = self.placement, None
            self._close()
            self._contents = None

    @property
    def _optimized(self) -> OptimizedNetwork:
        return self._open().optimized

    @property
    def _network(self) -> Network:
        return self._optimized.network

    def _run(self, network: Network, bindings: Sequence[Binding], values: Sequence[Any]) -> list[Array]:
        optimized, _, stream = self._open()
        if self._is_torn:
            raise ExecutionError("The process forked during a run, which left the state half updated. Call reset().")
        if len(values) != len(bindings):
            listed = ", ".join(f"{binding.name} {binding.info}" for binding in bindings)
            raise InvalidArgumentError(f"The model takes {len(bindings)} inputs ({listed}), not {len(values)}.")
        arrays = [accept(binding, value) for binding, value in zip(bindings, values)]
        shapes = tuple(array.shape for array in arrays)
        if network is optimized.network:
            self._first = None  # loading another plan may evict it
        loaded = stream.loaded(network, shapes)
        if network is optimized.network:
            self._expected = list(map(ready_form, arrays))
            self._first = loaded  # last, so that Ctrl-C cannot pair it with another plan's shapes
        try:
            return loaded.run_profiled(arrays) if self.profiler.enabled else loaded.run(arrays)
        except MemoryError:
            raise out_of_memory("run the model") from None

    def _open(self) -> _Contents:
        if (contents := self._contents) is None:
            raise ExecutionError("The model is closed. Load it again.")
        return contents

    def _after_fork(self) -> None:
        if forks.is_held(self._lock):
            self._lock, self._first = threading.Lock(), None
            self._is_torn = self._contents is not None and len(self._contents.stream.state) > 0


def _unpickle_v1(
    source: bytes | Network,
    backends: list[str],
    fields: dict[str, Any],
    shapes: list[Shape],
    signature_shapes: dict[str, tuple[Shape, ...]],
) -> Model:
    """Stored pickles call this by name, so it must stay as it is. Another format needs another function."""
    options = Options(limits=Limits(**fields.pop("limits")), **fields)
    network = source if isinstance(source, Network) else parse(source, options.limits)
    optimized = optimize_at(network, backends, options, tuple(shapes))
    optimized = dataclasses.replace(optimized, is_whole_file=network is not source, signature_shapes=signature_shapes)
    return Runtime().load(optimized)


class SignatureRunner:
    """Calls one signature with named arrays. `inputs` and `outputs` hold its bindings by name."""

    def __init__(self, model: Model, key: str) -> None:
        signature = model._network.signatures[key]
        network = signature.network
        self._model, self._signature = model, signature
        self._bindings, outputs = model.inputs, model.outputs
        if network is not model._network:
            self._bindings = [binding_of(tensor, network.dynamic_axes.get(tensor, ())) for tensor in network.inputs]
            for position, shape in enumerate(model._optimized.signature_shapes.get(key, ())):
                self._bindings[position] = dataclasses.replace(self._bindings[position], shape=shape)
            outputs = [binding_of(tensor) for tensor in network.outputs]
        self.inputs = {name: self._bindings[position] for name, position in signature.inputs.items()}
        self.outputs = {name: outputs[position] for name, position in signature.outputs.items()}

    def __call__(self, /, **arrays: Any) -> dict[str, Array]:
        signature = self._signature
        signature.network.require_runnable()
        for name in arrays.keys() - signature.inputs.keys():
            raise unknown_name("signature input", name, signature.inputs)
        if missing := signature.inputs.keys() - arrays.keys():
            raise InvalidArgumentError(f"The signature also needs {', '.join(sorted(missing))}. Pass each by name.")
        values = [arrays[name] for name in sorted(arrays, key=signature.inputs.__getitem__)]
        with self._model._lock:
            outputs = self._model._run(signature.network, self._bindings, values)
        return {name: outputs[position] for name, position in signature.outputs.items()}


class _UnknownSignatureError(InvalidArgumentError, KeyError):
    __str__ = InvalidArgumentError.__str__


class _Signatures(dict[str, SignatureRunner]):
    def __missing__(self, key: str) -> SignatureRunner:
        raise _UnknownSignatureError(str(unknown_name("signature", key, self)))
