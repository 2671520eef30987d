"""Checking that a vendor's instructions build and give the right answer before kernels rely on them."""

import dataclasses

import numpy as np

from armnnpy.backends.cache import DiskCache
from armnnpy.backends.cl.codegen.layout import Layouts
from armnnpy.backends.cl.codegen.linking import single_program
from armnnpy.backends.cl.codegen.source import Source, Target
from armnnpy.backends.cl.runtime.device import Device, opencl
from armnnpy.backends.cl.runtime.memory import Memory
from armnnpy.backends.cl.runtime.programs import Compiler
from armnnpy.backends.cl.traits import Dot, Traits
from armnnpy.compiler.ir.view import View


def probed_traits(device: Device, cache: DiskCache) -> Traits:
    """The device's traits, with the first of its dot products that works."""
    dot = next((dot for dot in device.dots if _works(dot, device, cache)), None)
    return dataclasses.replace(device.traits, dot=dot, tensor_cores=device.traits.tensor_cores and dot is not None)


def _works(dot: Dot, device: Device, cache: DiskCache) -> bool:
    cl, compiler = opencl(), Compiler(device, cache, dot)
    source = Source(Target(device.traits, Layouts()))
    source.operand(View.temporary((3,), np.int32).tensor, written=True)
    source.define(**{f"DOT_{dot}".upper(): 1})
    source.include("dot", "probe")
    words = np.array([-128, 127, -3, 5, -128, -128, 7, 11, 9, 0, 0, 0], np.int8).view(np.int32)
    try:
        kernel = compiler.kernel(single_program(source.code("probe", 1, 1), device.traits), "probe")
        memory, queue = Memory.holding(device, words, writable=True), cl.CommandQueue(device.context)
        kernel.set_arg(0, memory.handle)
        cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
        cl.enqueue_copy(queue, words, memory.handle)
    except cl.Error:
        return False
    return bool(words[0] == 128 * 128 - 127 * 128 - 3 * 7 + 5 * 11 + 9)
