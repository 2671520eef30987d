"""Writes the plans that a model has loaded into an archive."""

import hashlib
import io
import itertools
import pickle
import types
from collections import Counter
from collections.abc import Mapping
from typing import Any

from armnnpy.backends import registry
from armnnpy.custom import CustomOperator
from armnnpy.errors import UnsupportedError
from armnnpy.network import Layer, Network
from armnnpy.runtime.loaded import LoadedPlan
from armnnpy.runtime.planned import PlannedOrigin
from armnnpy.runtime.storage.archive import ArchiveWriter
from armnnpy.runtime.storage.formats import Head, Pickled, VariableKey
from armnnpy.runtime.stored_plan import StoredPlan
from armnnpy.sizes import map_leaves
from armnnpy.sizes.shapes import OpenShapes
from armnnpy.tensor import Array, Shapes, Variable

_OWN_PACKAGES = {"armnnpy", "builtins", "collections", "copyreg", "functools", "numpy"}


class UnstorableError(UnsupportedError):
    """A model holds something whose meaning is outside armnnpy, such as a custom operator's function."""


class Recorder:
    """The plans of one optimized network, which share their packed weights."""

    def __init__(self, origin: PlannedOrigin, initial: Mapping[VariableKey, Array] | None = None) -> None:
        self._variables = variables_of(origin.optimized.network)
        self._keys = {variable: key for key, variable in self._variables.items()}
        if initial is None:
            initial = {self._keys[variable]: value for variable, value in origin.initial.items()}
        planner, initializers = origin.optimized.planner, origin.optimized.network.initializers
        setup = {record.backend for each in initializers for record in planner.plan(each, ()).placement}
        [device] = planner.backends[0].devices()
        self._head = Head(
            origin.interface, self._variables, dict(initial), device["target"], registry.REFERENCE in setup, {}, {}
        )
        self.plans: dict[int, tuple[Shapes, StoredPlan]] = {}
        self.open_plans: dict[int, list[tuple[OpenShapes, StoredPlan]]] = {}

    def add_open_plan(self, entry: int, shapes: OpenShapes, loaded: LoadedPlan) -> None:
        """Raises UnstorableError, and adds nothing, if its sizes need a function that cannot be stored."""
        pair = shapes, loaded.stored()
        pickled(ArchiveWriter(), pair, self._keys)
        self.open_plans.setdefault(entry, []).append(pair)

    def add_to(self, writer: ArchiveWriter) -> Pickled:
        """Gives the head's place in the archive."""
        plans = {entry: (shapes, pickled(writer, plan, self._keys)) for entry, (shapes, plan) in self.plans.items()}
        open_plans = {
            entry: [pickled(writer, pair, self._keys) for pair in pairs] for entry, pairs in self.open_plans.items()
        }
        every = [plan for _, plan in itertools.chain(self.plans.values(), *self.open_plans.values())]
        uses_reference = self._head.uses_reference or any(registry.REFERENCE in plan.backends for plan in every)
        head = self._head._replace(plans=plans, open_plans=open_plans, uses_reference=uses_reference)
        return pickled(writer, head, None)


def variables_of(network: Network) -> dict[VariableKey, Variable]:
    """The network's variables, with those of its signatures, initializers and subnetworks."""
    found: list[Variable] = []
    networks = list(dict.fromkeys([network, *(each.network for each in network.signatures.values())]))
    networks += network.initializers
    for each in networks:
        for layer in each.layers:
            map_leaves(layer.descriptor, Variable, lambda variable: found.append(variable) or variable)  # type: ignore[func-returns-value]
            networks += [inner for inner in layer.descriptor.subnetworks if inner not in networks]
    counts, keyed = Counter[str](), {}
    for variable in dict.fromkeys(found):
        keyed[variable.name, counts[variable.name]] = variable
        counts[variable.name] += 1
    return keyed


def pickled(writer: ArchiveWriter, value: object, keys: Mapping[Variable, VariableKey] | None) -> Pickled:
    """Adds a value to the archive, with each array as a section. With `keys`, variables are stored as those."""
    file, arrays = io.BytesIO(), list[tuple[int, int]]()

    def add_array(buffer: pickle.PickleBuffer) -> None:
        arrays.append((writer.add(buffer.raw()), buffer.raw().nbytes))

    class Pickler(_OwnPickler):
        def persistent_id(self, value: object) -> VariableKey | None:
            return keys[value] if type(value) is Variable and keys is not None else None

    Pickler(file, 5, buffer_callback=add_array).dump_own(value)
    return writer.add(file.getvalue()), arrays


def network_digest(network: Network) -> str:
    """The same for networks that were built in the same way. Raises UnstorableError."""
    digest, file = hashlib.sha256(), io.BytesIO()

    class Pickler(_OwnPickler):
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, Layer | Network):
                return super().reducer_override(value)
            passing = {"guid", "file", "weight_store", "_known"}
            return type(value), (), [pair for pair in vars(value).items() if pair[0] not in passing]

    if network.weight_store is not None:
        network.weight_store.check()
    Pickler(file, 5, buffer_callback=lambda buffer: digest.update(hashlib.sha256(buffer.raw()).digest())).dump_own(
        network
    )
    digest.update(file.getvalue())
    return digest.hexdigest()


class _OwnPickler(pickle.Pickler):
    """Refuses code from other packages, which may be something else by the time that the pickle is read."""

    def dump_own(self, value: object) -> None:
        try:
            self.dump(value)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UnstorableError(f"The model cannot be stored: {error}. Load it from its file instead.") from None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CustomOperator):
            raise pickle.PicklingError(f"its custom operator {value.name!r} is a Python function")
        if isinstance(value, type | types.FunctionType) and value.__module__.partition(".")[0] not in _OWN_PACKAGES:
            raise pickle.PicklingError(f"it uses {value.__qualname__}, which is not part of armnnpy")
        return NotImplemented
