"""Whole command buffers in the disk cache, so that a second load neither lowers, fuses, plans nor packs.

An entry is a line of JSON, then the command buffer's four arrays, then each of its owners that is code or constants.
"""

import io
import json
import weakref
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from armnnpy.backends.cache import DiskCache
from armnnpy.backends.contract import Support
from armnnpy.backends.cpu.codegen.calls import FAULT, Scratch
from armnnpy.backends.cpu.memory import ALIGNMENT, allocate
from armnnpy.backends.cpu.runtime.command_buffer import CommandBuffer, Owner
from armnnpy.backends.cpu.runtime.fingerprint import Fingerprinter, UnknownValueError
from armnnpy.compiler.ir.control import Alias
from armnnpy.compiler.ir.layer import LoweredLayer, StateTensor
from armnnpy.layers.control import with_inner_layers
from armnnpy.network import Layer, Tensor
from armnnpy.tensor import Shape, TensorInfo

_FORMAT = 2
_MOST_BYTES = 32 << 20
"""Larger weights would crowd the cache, and reading them back is no quicker than packing them."""


@dataclass(eq=False)
class CachedLayer(LoweredLayer):
    """A layer whose calls are already in a command buffer. It has no kernels."""

    commands: CommandBuffer = field(kw_only=True, repr=False)
    written: list[Tensor] = field(kw_only=True, repr=False)
    lifetimes: Sequence[tuple[float, float]] = field(kw_only=True, repr=False)
    checks: bool = field(kw_only=True)

    @property
    def targets(self) -> list[Tensor]:
        return self.written

    @property
    def target_lifetimes(self) -> Sequence[tuple[float, float]]:
        return self.lifetimes

    @property
    def checks_indices(self) -> bool:
        return self.checks


class _Run(NamedTuple):
    """Neighbouring layers before any rewriting, and the numbers by which an entry refers to their parts."""

    key: str
    layers: list[Layer]
    numbers: Fingerprinter


class ProgramCache:
    """`context` must name all else that shapes a command buffer: the generator, the target and the options."""

    def __init__(self, cache: DiskCache | None, context: str) -> None:
        self._cache, self._context = cache, f"{_FORMAT} {context}"
        self._digests: Any = weakref.WeakKeyDictionary()
        self._awaited = weakref.WeakKeyDictionary[Layer, _Run]()

    def support(self, layers: Sequence[Layer], decide: Callable[[], list[Support]]) -> list[Support]:
        run = self._identify("support", layers, ())
        if run is None or self._cache is None:
            return decide()
        if (stored := self._cache.get(run.key)) is not None:
            return list(map(Support, json.loads(stored)))
        answers = decide()
        self._cache.put(run.key, json.dumps([answer.reason for answer in answers]).encode())
        return answers

    def rewrite(self, layers: list[Layer], needed: Collection[Tensor], anew: Callable[[], list[Layer]]) -> list[Layer]:
        """The layers from the cache, or else rewritten anew. `keep` later brings their command buffer."""
        run = self._identify("commands", layers, needed)
        if run is None or self._cache is None:
            return anew()
        if (stored := self._cache.get(run.key)) is not None:
            return list(_decode(run, stored))
        rewritten = anew()
        self._awaited[rewritten[0]] = run
        return rewritten

    def keep(self, layers: Sequence[LoweredLayer], commands: CommandBuffer) -> None:
        run = self._awaited.pop(layers[0], None)
        packed = sum(owner.nbytes for owner in commands.owners if isinstance(owner, np.ndarray))
        if run is not None and self._cache is not None and packed <= 2 * _MOST_BYTES:
            self._cache.put(run.key, _encode(run, layers, commands))

    def _identify(self, subject: str, layers: Sequence[Layer], needed: Collection[Tensor]) -> _Run | None:
        constants = {tensor for layer in with_inner_layers(layers) for tensor in layer.operands if tensor.is_constant}
        if self._cache is None or sum(tensor.info.nbytes for tensor in constants) > _MOST_BYTES:
            return None
        numbers = Fingerprinter(self._digests)
        try:
            key = f"{subject} {self._context} {numbers.digest(layers, needed)}"
        except UnknownValueError:
            return None
        return _Run(key, [each for layer in layers for each in (layer, *layer.absorbed)], numbers)


def _encode(run: _Run, layers: Sequence[LoweredLayer], commands: CommandBuffer) -> bytes:
    positions = {layer.guid: position for position, layer in enumerate(run.layers)}
    numbers = {tensor: number for number, tensor in enumerate([FAULT, *run.numbers.tensors])}
    known = len(numbers)

    def listed(tensors: Sequence[Tensor | None]) -> list[int | None]:
        return [None if tensor is None else numbers.setdefault(tensor, len(numbers)) for tensor in tensors]

    def described(owner: Owner) -> tuple[str, int | None]:
        if isinstance(owner, Scratch):
            return "scratch", owner.info.nbytes
        if isinstance(owner, Alias):
            return "alias", 0
        if isinstance(owner, Tensor):
            return "tensor", listed([owner])[0]
        return "code" if isinstance(owner, bytes) else "constants", len(owner)

    def declared(tensor: Tensor) -> tuple[Shape, str, int | None]:
        variable = tensor.variable if isinstance(tensor, StateTensor) else None
        return tensor.shape, tensor.dtype.name, None if variable is None else run.numbers.variables[variable]

    header: dict[str, Any] = {
        "layers": [
            {
                "covers": [positions[each.guid] for each in (layer, *layer.absorbed)],
                "tensors": [listed(layer.inputs), listed(layer.outputs), listed(layer.targets)],
                "lifetimes": layer.target_lifetimes,
                "checks": layer.checks_indices,
            }
            for layer in layers
        ],
        "owners": list(map(described, commands.owners)),
        "arrays": [array.shape for array in commands.arrays],
    }
    header["new tensors"] = list(map(declared, list(numbers)[known:]))
    pieces: list[Any] = [*commands.arrays, *(owner for owner in commands.owners if not isinstance(owner, Tensor))]
    return b"".join([json.dumps(header).encode(), b"\n", *pieces])


def _decode(run: _Run, stored: bytes) -> list[CachedLayer]:
    file = io.BytesIO(stored)
    header, variables = json.loads(file.readline()), list(run.numbers.variables)
    tensors = [FAULT, *run.numbers.tensors]
    for shape, dtype, variable in header["new tensors"]:
        info = TensorInfo(shape, dtype)
        tensors.append(Tensor(info) if variable is None else StateTensor(info, variable=variables[variable]))

    def filled(array: Any) -> Any:
        file.readinto(array)
        return array

    readers: dict[str, Callable[[int], Owner]] = {
        "scratch": lambda size: Scratch(TensorInfo((size,), "uint8")),
        "alias": lambda _: Alias(TensorInfo(())),
        "tensor": tensors.__getitem__,
        "code": file.read,
        "constants": lambda size: filled(allocate(size + ALIGNMENT)[:size]),
    }
    words, bounds, table, counts = (filled(np.empty(shape, np.int64)) for shape in header["arrays"])
    commands = CommandBuffer(words, bounds, table, counts, [readers[kind](number) for kind, number in header["owners"]])

    def cached(entry: dict[str, Any]) -> CachedLayer:
        own, *absorbed = (run.layers[position] for position in entry["covers"])
        lists: list[Any] = [[None if n is None else tensors[n] for n in numbers] for numbers in entry["tensors"]]
        inputs, outputs, written = lists
        basics = own.descriptor, inputs, outputs, own.name, own.guid, absorbed
        return CachedLayer(
            *basics, commands=commands, written=written, lifetimes=entry["lifetimes"], checks=entry["checks"]
        )

    return list(map(cached, header["layers"]))
