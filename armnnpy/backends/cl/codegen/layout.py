"""How a tensor is stored on the device: in a buffer, or in an image."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from armnnpy.network import Tensor

TEXEL = 4
"""An image holds a tensor's elements in their usual order, four channels to a texel."""


class Layout(NamedTuple):
    dtype: np.dtype[Any]
    image: tuple[int, int] | None = None
    """The width and height in texels. None means a buffer."""


class Layouts(dict[Tensor, Layout]):
    """A tensor that is not listed is a buffer of its own type."""

    def __missing__(self, tensor: Tensor) -> Layout:
        return Layout(tensor.dtype)


def count_images(layouts: Mapping[Tensor, Layout], tensors: Iterable[Tensor]) -> int:
    return sum(layouts[tensor].image is not None for tensor in set(tensors))
