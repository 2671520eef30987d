"""Choosing a buffer or an image, and an element type, for each tensor."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from armnnpy.backends.cl.codegen import attention_tensor_cores
from armnnpy.backends.cl.codegen.convolution import suits_tensor_cores
from armnnpy.backends.cl.codegen.indexing import is_aligned, rows_and_columns
from armnnpy.backends.cl.codegen.layout import TEXEL, Layout, Layouts
from armnnpy.backends.cl.codegen.source import Target
from armnnpy.backends.cl.traits import Traits
from armnnpy.compiler.ir.kernels import Attention, Convolution, DynamicRangeProduct, Kernel, Reduce, Sliding
from armnnpy.compiler.ir.layer import StateTensor
from armnnpy.compiler.ir.view import SizeTable
from armnnpy.network import Tensor
from armnnpy.sizes import is_fixed


def choose_layouts(
    kernels: Iterable[Kernel], visible: Collection[Tensor], traits: Traits, *, images: bool, halves: bool
) -> Layouts:
    """With `halves`, floats that the host does not see may be float16.

    Those are the results of convolutions and pooling, and what tensor cores read, which they would round anyway.
    """
    rounded: set[Tensor] = set()
    writers: dict[Tensor, list[Kernel]] = {}
    crowded: set[Tensor] = set()
    for kernel in kernels:
        read = [tensor for tensor in dict.fromkeys(view.tensor for view in kernel.sources) if not tensor.is_constant]
        rounded.update(_tensor_core_operands(kernel, traits) if halves else ())
        crowded.update(read[traits.max_images :])
        crowded.update({kernel.output.tensor}.intersection(read))  # a kernel may either read an image or write it
        for tensor in read:
            writers.setdefault(tensor, [])
        writers.setdefault(kernel.output.tensor, []).append(kernel)
    layouts = Layouts()
    for tensor, own in writers.items():
        if isinstance(tensor, StateTensor | SizeTable):
            continue
        narrow = halves and tensor.dtype == "float32" and tensor not in visible
        narrow &= all(isinstance(kernel, Sliding) for kernel in own) or tensor in rounded
        dtype = np.dtype("float16") if narrow else tensor.dtype
        fits = images and tensor not in crowded and all(map(_writes_texels, own))
        layouts[tensor] = Layout(dtype, _image_size(tensor, traits) if fits else None)
    return layouts


def _tensor_core_operands(kernel: Kernel, traits: Traits) -> list[Tensor]:
    """What the kernel gives to tensor cores with `fast_math`."""
    if isinstance(kernel, Attention) and attention_tensor_cores.suits(kernel, traits):
        return [kernel.query.tensor, kernel.key.tensor, kernel.value.tensor]
    if isinstance(kernel, Convolution) and suits_tensor_cores(kernel, Target(traits, Layouts(), fast_math=True)):
        return [kernel.source.tensor]
    return []


def _writes_texels(kernel: Kernel) -> bool:
    if isinstance(kernel, Reduce | Attention | DynamicRangeProduct):  # these may store one element at a time
        return False
    if isinstance(kernel, Convolution) and len(kernel.weights) // kernel.groups % TEXEL:
        return False
    output = kernel.output
    return bool(output.shape) and output.shape[-1] % TEXEL == 0 and is_aligned(output, rows_and_columns(output), TEXEL)


def _image_size(tensor: Tensor, traits: Traits) -> tuple[int, int] | None:
    """A row of the image is a row of pixels where that fits, so that neighbours stay near each other."""
    shape = tensor.shape
    if not shape or not is_fixed(*shape) or shape[-1] % TEXEL or tensor.dtype.itemsize > 4:
        return None
    for axes in (2, 1, 3):
        width = math.prod(shape[-axes:]) // TEXEL
        height = tensor.info.size // TEXEL // width
        if width <= traits.image_size[0] and height <= traits.image_size[1]:
            return width, height
    return None
