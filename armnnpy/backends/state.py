"""The values of a model's variables in one stream."""

from abc import ABC, abstractmethod
from collections.abc import ItemsView, Iterable, Mapping

import numpy as np

from armnnpy.tensor import Array, TensorInfo, Variable

_LINE, _PAGE = 64, 4096


class Mirror(ABC):
    """Variables in a device's own memory."""

    def __init__(self) -> None:
        self.current: set[Variable] = set()
        """The variables whose value is here. The host's array of such a one is out of date."""

    @abstractmethod
    def upload(self, values: Iterable[tuple[Variable, Array]]) -> None:
        """Copies each array to its variable, and waits for that."""

    @abstractmethod
    def download(self, values: Iterable[tuple[Variable, Array]]) -> None:
        """Copies each variable to its array, and waits for that."""


class State:
    """Host arrays, one for each variable. That of a variable with a static shape never moves.

    A variable that only one device uses stays in that device's `Mirror`. Whoever asks for its array may keep that and
    write to it, so from then on the variable only visits the device, for one call at a time.
    """

    def __init__(self, initial: "State | None" = None) -> None:
        self._initial = initial
        self._values: dict[Variable, Array] = {}
        self._on_host: set[Variable] = set()
        self.mirror: Mirror | None = None

    @staticmethod
    def holding(values: Mapping[Variable, Array]) -> "State":
        state = State()
        state._values.update(values)
        return state

    def items(self) -> ItemsView[Variable, Array]:
        return {variable: self[variable] for variable in self._values}.items()

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, variable: Variable) -> Array:
        if variable not in self._on_host:
            if self.mirror and variable in self.mirror.current:
                self.mirror.download([(variable, self._values[variable])])
                self.mirror.current.remove(variable)
            self._on_host.add(variable)
        return self._array(variable)

    def to_mirror(self, used: frozenset[Variable]) -> None:
        """Before a call on the device: gives it those of these variables that it lacks."""
        assert self.mirror is not None
        if missing := used - self.mirror.current:
            self.mirror.upload((variable, self._array(variable)) for variable in missing)
            self.mirror.current |= missing - self._on_host

    def from_mirror(self, written: frozenset[Variable]) -> None:
        """After a call on the device: takes back those of these variables that live on the host."""
        assert self.mirror is not None
        if visitors := written & self._on_host:
            self.mirror.download((variable, self._array(variable)) for variable in visitors)

    def drop_mirror(self) -> None:
        """Brings every variable to the host, so that the values outlast the device's memory."""
        if self.mirror:
            self.mirror.download((variable, self._values[variable]) for variable in self.mirror.current)
        self.mirror = None

    def assign(self, variable: Variable, value: Array) -> None:
        if variable.info.is_static:
            self[variable][...] = value.reshape(variable.info.shape)
        else:
            self._values[variable] = value.copy()

    def reset(self) -> None:
        if self.mirror:
            self.mirror.current.clear()
        for variable, value in self._values.items():
            if self._starts_as_zero_bytes(variable):
                _clear(value)
            elif variable.info.is_static:
                value[...] = self._start(variable)
            else:
                self._values[variable] = self._start(variable).copy()

    def _array(self, variable: Variable) -> Array:
        if variable not in self._values:
            is_zero = self._starts_as_zero_bytes(variable)
            self._values[variable] = _zeros(variable.info) if is_zero else self._start(variable).copy()
        return self._values[variable]

    def _starts_as_zero_bytes(self, variable: Variable) -> bool:
        info, is_initialized = variable.info, self._initial is not None and variable in self._initial._values
        return info.is_static and not (is_initialized or info.is_string or np.any(info.zero_point))

    def _start(self, variable: Variable) -> Array:
        if self._initial is not None and variable in self._initial._values:
            return self._initial._values[variable]
        info = variable.info
        zero: object = b"" if info.is_string else 0
        if info.quantization is not None:
            zero = info.quantization.arrays(info.rank)[1]
        return np.full([max(size, 0) for size in info.shape], zero, info.dtype)


class RenamedState(State):
    """Another state's values, for a second parse of its model, which has variables of its own."""

    def __init__(self, state: State, originals: Mapping[Variable, Variable]) -> None:
        super().__init__()
        self._state, self._originals = state, originals

    def __getitem__(self, variable: Variable) -> Array:
        return self._state[self._originals.get(variable, variable)]

    def assign(self, variable: Variable, value: Array) -> None:
        self._state.assign(self._originals.get(variable, variable), value)

    def _array(self, variable: Variable) -> Array:
        self._on_host.add(variable)  # the other state's users see only the host's array
        return self[variable]


def _zeros(info: TensorInfo) -> Array:
    """They start on a cache line. The system gives memory only to the pages that are written."""
    memory = np.zeros(info.nbytes + _LINE, np.uint8)
    return np.ndarray(info.shape, info.dtype, memory, -memory.ctypes.data % _LINE)


def _clear(value: Array) -> None:
    """Leaves pages of zeros alone, so that the unused part of a long cache still takes no memory."""
    memory = value.reshape(-1).view(np.uint8)
    whole = memory.size - memory.size % _PAGE
    pages = memory[:whole].view(np.uint64).reshape(-1, _PAGE // 8)
    pages[pages.max(axis=1) > 0] = 0
    memory[whole:] = 0
