"""Operators that users register."""

import numpy as np

from armnnpy.backends.ref.workload import RefWorkload
from armnnpy.custom import CustomDescriptor
from armnnpy.tensor import Array
from armnnpy.utils.strings import as_strings


class RefCustomWorkload(RefWorkload[CustomDescriptor]):
    def compute(self, *arrays: Array | None) -> list[Array]:
        operator = self.descriptor.operator
        try:
            results = operator.compute(self.descriptor.options, *map(_read_only, arrays))
            # Copies, because the function may keep its arrays and change them later.
            listed = [np.array(result) for result in (results if isinstance(results, list | tuple) else [results])]
        except Exception as error:
            raise self.failure(f"{operator.name!r} raised {error!r}") from error
        if len(listed) != len(self.outputs):
            raise self.failure(f"{operator.name!r} gave {len(listed)} outputs, not {len(self.outputs)}")
        for array, info in zip(listed, self.outputs):
            if not np.can_cast(array.dtype, info.dtype, "same_kind") or (info.is_static and array.shape != info.shape):
                raise self.failure(f"{operator.name!r} gave {array.dtype}{list(array.shape)}, not {info}")
        owner = f"The result of {operator.name!r}"
        return [as_strings(array, owner) if info.is_string else array for array, info in zip(listed, self.outputs)]


def _read_only(array: Array | None) -> Array | None:
    return None if array is None else np.broadcast_to(array, array.shape)
