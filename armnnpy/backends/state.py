"""The values of a model's variables in one stream."""

from collections.abc import ItemsView, Mapping

import numpy as np

from armnnpy.tensor import Array, Variable


class State:
    """Host arrays, one for each variable. That of a variable with a static shape never moves."""

    def __init__(self, initial: "State | None" = None) -> None:
        self._initial = initial
        self._values: dict[Variable, Array] = {}

    @staticmethod
    def holding(values: Mapping[Variable, Array]) -> "State":
        state = State()
        state._values.update(values)
        return state

    def items(self) -> ItemsView[Variable, Array]:
        return self._values.items()

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, variable: Variable) -> Array:
        if variable not in self._values:
            self._values[variable] = self._start(variable).copy()
        return self._values[variable]

    def assign(self, variable: Variable, value: Array) -> None:
        if variable.info.is_static:
            self[variable][...] = value.reshape(variable.info.shape)
        else:
            self._values[variable] = value.copy()

    def reset(self) -> None:
        for variable in self._values:
            self.assign(variable, self._start(variable))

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
