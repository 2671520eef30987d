"""A loaded model: what `armnnpy.load` returns."""

from __future__ import annotations

import dataclasses
import functools
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from armnnpy.errors import ExecutionError, InvalidArgumentError, UnsupportedError, out_of_memory, unknown_name
from armnnpy.options import Limits, Options
from armnnpy.runtime.arguments import accept, accept_outputs, in_order, ready_form, wrong_output
from armnnpy.runtime.bindings import Binding
from armnnpy.runtime.origin import MAIN, EntryStream, Origin
from armnnpy.runtime.queue import RunQueue
from armnnpy.runtime.runnable import RunnablePlan
from armnnpy.tensor import Array, Shape, TensorInfo
from armnnpy.utils import forks

if TYPE_CHECKING:
    from concurrent.futures import Future

    from armnnpy.metadata import Metadata
    from armnnpy.network import Network
    from armnnpy.optimizer import OptimizedNetwork, Placement
    from armnnpy.profiling import Profiler

_NDARRAY = np.ndarray  # saves each run a look-up


class Runtime:
    """Loads optimized networks."""

    def load(self, optimized: OptimizedNetwork) -> Model:
        from armnnpy.optimizer import OptimizedNetwork
        from armnnpy.runtime.planned import PlannedOrigin

        if not isinstance(optimized, OptimizedNetwork):
            raise InvalidArgumentError(f"Runtime.load takes the result of optimize, not {type(optimized).__name__}.")
        return Model(PlannedOrigin(optimized))


class _Contents(NamedTuple):
    """All that an open model holds on to."""

    origin: Origin
    stream: EntryStream


class Model:
    """A network ready to run, with its own state. Calls from several threads take turns."""

    def __init__(self, origin: Origin) -> None:
        main = origin.interface.entries[MAIN]
        self.inputs: list[Binding] = list(main.inputs)
        self.outputs: list[Binding] = list(main.outputs)
        self.profiler: Profiler = origin.profiler
        self._describe_to_profiler(origin)
        stream = origin.new_stream()
        self._contents: _Contents | None = _Contents(origin, stream)
        self._last_placement: list[Placement] = []
        self._lock, self._is_torn = threading.Lock(), False
        self._queue = RunQueue()
        forks.notify_in_child(self)
        self._close = weakref.finalize(self, stream.close)
        self._close.atexit = False
        self._expected = list(map(ready_form, self.inputs))
        self._first: RunnablePlan | None = None
        if not origin.interface.is_deferred:
            self._first = stream.prepare(MAIN, main.shapes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A model pickles as what it was loaded from, so the copy starts with fresh state and an empty profile."""
        if (package := self._open().origin.package()) is not None:
            return _unpickle_package_v1, package
        optimized, network = self._optimized, self._network
        source = network.file.content() if network.file and optimized.is_whole_file else network
        options = dataclasses.asdict(optimized.planner.options)
        own = tuple(binding.shape for binding in self.inputs), optimized.signature_shapes
        shapes, signature_shapes = optimized.given_shapes or own
        return _unpickle_v1, (source, optimized.planner.backend_ids, options, list(shapes), signature_shapes)

    @functools.cached_property
    def metadata(self) -> Metadata:
        """The descriptions, labels and normalization that are packed in the model's file."""
        return self._open().origin.metadata()

    @property
    def placement(self) -> list[Placement]:
        """Where each layer that computes runs, fused ones included."""
        contents = self._contents
        return list(self._last_placement) if contents is None else contents.stream.placement()

    @property
    def signatures(self) -> Mapping[str, SignatureRunner]:
        """For each signature's key, a function from named arrays to named arrays."""
        return _Signatures({key: SignatureRunner(self, key) for key in self._open().origin.interface.signatures})

    def run(self, /, *arrays: Any, out: Sequence[Any] | None = None, **named: Any) -> list[Array]:
        """Runs the model, and returns its outputs, which belong to the caller.

        Args:
            arrays: The inputs in order, or one dict of them by name. Each is a numpy, DLPack or buffer object.
            out: An array for each output. The run fills these and returns them, instead of making new ones.
            named: Inputs by the name of their tensor, or by a signature's name for it.
        """
        with self._lock:
            # Tiny models feel every line here, so the usual case comes first and does no more than it must.
            loaded, expected = self._first, self._expected
            if loaded is not None and len(arrays) == len(expected) and not named and not self.profiler.enabled:
                position = 0
                for array in arrays:
                    shape, dtype = expected[position]
                    if type(array) is not _NDARRAY or array.shape != shape or array.dtype != dtype:
                        break
                    position += 1  # noqa: SIM113  (zip and enumerate are slower)
                else:
                    try:
                        return loaded.run(arrays) if out is None else _run_into(loaded, arrays, out, profiled=False)
                    except MemoryError:
                        raise out_of_memory("run the model") from None
            values = in_order(self.inputs, self._open().origin.interface.input_positions, arrays, named)
            return self._run(MAIN, self.inputs, values, out)

    def run_async(self, /, *arrays: Any, out: Sequence[Any] | None = None, **named: Any) -> Future[list[Array]]:
        """Queues a `run` on the model's own thread, and returns its future at once. Queued runs keep their order.

        The arrays are not copied, so leave them unchanged until the future is done. It also carries any error.
        """
        return self._queue.submit(self.run, *arrays, out=out, **named)

    def reset(self) -> None:
        """Returns every variable, carried state included, to its value just after loading."""
        with self._lock:
            self._open().stream.state.reset()
            self._is_torn = False

    def stream(self) -> Model:
        """Another runner, with fresh state and its own working memory, that shares this one's code and weights."""
        return Model(self._open().origin)

    def close(self) -> None:
        """Finishes queued runs and frees this stream's memory. The last stream also frees code, weights and threads."""
        self._queue.close()
        with self._lock:
            self._last_placement, self._first = self.placement, None
            self._close()
            self._contents = None

    @property
    def _optimized(self) -> OptimizedNetwork:
        return self._open().origin.optimized

    @property
    def _network(self) -> Network:
        return self._optimized.network

    def _run(
        self, entry: int, bindings: Sequence[Binding], values: Sequence[Any], out: Sequence[Any] | None = None
    ) -> list[Array]:
        origin, stream = self._open()
        if self._is_torn:
            raise ExecutionError("The process forked during a run, which left the state half updated. Call reset().")
        self._describe_to_profiler(origin)  # it may have been enabled since the load
        arrays = [accept(binding, value) for binding, value in zip(bindings, values)]
        shapes = tuple(array.shape for array in arrays)
        if entry == MAIN:
            self._first = None  # loading another plan may evict it
        loaded = stream.prepare(entry, shapes)
        if entry == MAIN and not loaded.is_open:  # the stream counts the runs of an open plan
            self._expected = list(map(ready_form, arrays))
            self._first = loaded  # last, so that Ctrl-C cannot pair it with another plan's shapes
        try:
            if out is not None:
                return _run_into(loaded, arrays, out, self.profiler.enabled)
            return loaded.run_profiled(arrays) if self.profiler.enabled else loaded.run(arrays)
        except MemoryError:
            raise out_of_memory("run the model") from None

    def _describe_to_profiler(self, origin: Origin) -> None:
        if self.profiler.enabled and not self.profiler.about:
            self.profiler.about = origin.about()

    def _prepared(self, shapes: tuple[Shape, ...]) -> RunnablePlan:
        """The plan that a run at these shapes will use."""
        with self._lock:
            self._first = None  # loading another plan may evict it
            return self._open().stream.prepare(MAIN, shapes)

    def _open(self) -> _Contents:
        if (contents := self._contents) is None:
            raise ExecutionError("The model is closed. Load it again.")
        return contents

    def _after_fork(self) -> None:
        self._queue = RunQueue()  # the parent's thread is not in this process
        if forks.is_held(self._lock):
            self._lock, self._first = threading.Lock(), None
            self._is_torn = self._contents is not None and len(self._contents.stream.state) > 0


def _run_into(loaded: RunnablePlan, arrays: Sequence[Array], out: Sequence[Any], profiled: bool) -> list[Array]:
    """Fills the caller's arrays: in place where that is safe, and otherwise by copying the finished results."""
    targets = accept_outputs(loaded.output_infos, out)
    if loaded.has_static_outputs and not profiled and all(_is_importable(target, arrays) for target in targets):
        loaded.run_into(arrays, targets)
        return list(out)
    results = loaded.run_profiled(arrays) if profiled else loaded.run(arrays)
    for position, (target, result) in enumerate(zip(targets, results)):
        if target.shape != result.shape:
            raise wrong_output(position, TensorInfo(result.shape, result.dtype), target)
        target[...] = result
    return list(out)


def _is_importable(target: Array, inputs: Sequence[Array]) -> bool:
    return target.flags.carray and not any(np.may_share_memory(target, array) for array in inputs)


def _unpickle_v1(
    source: bytes | Network,
    backends: list[str],
    fields: dict[str, Any],
    shapes: list[Shape],
    signature_shapes: dict[str, tuple[Shape, ...]],
) -> Model:
    """Stored pickles call this by name, so it must stay as it is. Another format needs another function."""
    from armnnpy.parsers.source import open_source
    from armnnpy.runtime.storage.model_cache import open_model
    from armnnpy.runtime.storage.recipe import Recipe

    recipe = Recipe(backends, shapes_in_order=(shapes, signature_shapes))
    return Model(open_model(open_source(source) if isinstance(source, bytes) else source, recipe, _options(fields)))


def _unpickle_package_v1(content: bytes, name: str, fields: dict[str, Any], may_compile: bool) -> Model:
    """Stored pickles call this by name too. A pickle is already a program, so its bytes may be a package."""
    from armnnpy.runtime.storage.archive import Archive
    from armnnpy.runtime.storage.package import Package

    options = _options(fields)
    package = Package(Archive.copying(content, name), options.limits)
    return Model(package.origin(package.recipe, options, may_compile))


def _options(fields: dict[str, Any]) -> Options:
    return Options(limits=Limits(**fields.pop("limits")), **fields)


class SignatureRunner:
    """Calls one signature with named arrays. `inputs` and `outputs` hold its bindings by name."""

    def __init__(self, model: Model, key: str) -> None:
        interface = model._open().origin.interface
        self._model, self._signature = model, interface.signatures[key]
        self._entry = entry = interface.entries[self._signature.entry]
        self.inputs = {name: entry.inputs[position] for name, position in self._signature.inputs.items()}
        self.outputs = {name: entry.outputs[position] for name, position in self._signature.outputs.items()}

    def __call__(self, /, **arrays: Any) -> dict[str, Array]:
        signature, entry = self._signature, self._entry
        if entry.refusal:
            raise UnsupportedError(entry.refusal)
        for name in arrays.keys() - signature.inputs.keys():
            raise unknown_name("signature input", name, signature.inputs)
        if missing := signature.inputs.keys() - arrays.keys():
            raise InvalidArgumentError(f"The signature also needs {', '.join(sorted(missing))}. Pass each by name.")
        values = in_order(entry.inputs, signature.inputs, (), arrays)
        with self._model._lock:
            outputs = self._model._run(signature.entry, entry.inputs, values)
        return {name: outputs[position] for name, position in signature.outputs.items()}


class _UnknownSignatureError(InvalidArgumentError, KeyError):
    __str__ = InvalidArgumentError.__str__


class _Signatures(dict[str, SignatureRunner]):
    def __missing__(self, key: str) -> SignatureRunner:
        raise _UnknownSignatureError(str(unknown_name("signature", key, self)))
