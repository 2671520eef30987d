"""Checking a driver on a few small layers the first time that it is used, since some miscompile correct kernels."""

import dataclasses
from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from armnnpy.backends import registry
from armnnpy.backends.accelerated import KernelBackend
from armnnpy.backends.cache import DiskCache, source_digest
from armnnpy.backends.cl.context import ClContext
from armnnpy.backends.cl.factory import ClWorkloadFactory
from armnnpy.backends.cl.tuning import Tuner
from armnnpy.backends.contract import LoadContext, Part
from armnnpy.backends.state import State
from armnnpy.descriptor import Descriptor
from armnnpy.errors import BackendUnavailableError, ExecutionError
from armnnpy.layers import (
    BatchMatMulDescriptor,
    Convolution2dDescriptor,
    DepthwiseConvolution2dDescriptor,
    SoftmaxDescriptor,
)
from armnnpy.network import Layer, Network, Tensor
from armnnpy.tensor import Array, Quantization, Shape, TensorInfo

_PASSED = b"passed"
_TOLERANCE = 1e-4
"""The share of the largest output by which a float may be off. Integers must be equal."""
_REMEDY = "Update the driver, set GpuAcc's vendor_paths to False, or choose another device or backend."

_verdicts: dict[str, bytes] = {}
"""What this process has found out, for when the cache folder cannot be written."""


def check_driver(backend: KernelBackend, cl: ClContext, cache: DiskCache) -> None:
    """Raises BackendUnavailableError if the driver gives a wrong answer. `backend` must have the default options.

    The verdict is kept in the cache, until the device, its driver, the paths in use or the kernels change.
    """
    paths = cl.traits.dot, cl.traits.tensor_cores, cl.traits.sequences, cl.uses_images
    key = f"OpenCL verdict 1\n{cl.device.identity}\n{paths}\n{source_digest('backends/cl', 'compiler')}"
    verdict = cache.get(key)
    if verdict is None:
        try:
            verdict = _verdicts[key] = _verdicts.get(key) or _judge(backend, cl)
        except ExecutionError as error:  # no verdict: the device may only be out of memory for now
            cause = f"the check of its driver did not run: {error}".removesuffix(".")
            raise BackendUnavailableError(cause, "The next load tries it again.") from None
        cache.put(key, verdict)
    if verdict != _PASSED:
        driver = f"driver {cl.device.handle.driver_version} of {cl.device.name}"
        raise BackendUnavailableError(f"{driver} gives wrong answers for a {verdict.decode()}", _REMEDY)


def _judge(backend: KernelBackend, cl: ClContext) -> bytes:
    """`_PASSED`, or the type and kind of the first layer on which the device and CpuRef disagree."""
    rng = np.random.default_rng(0)
    layers = list(_layers(rng))
    inputs = {x: _noise(rng, x.shape, x.dtype.name) for layer in layers for x in layer.operands if not x.is_constant}
    for layer, found in zip(layers, _run(backend, cl, layers, inputs)):
        constants = [dataclasses.replace(x, data=inputs.get(x, x.data)) for x in layer.operands]
        expected = registry.evaluate(dataclasses.replace(layer, inputs=[*constants]))
        assert expected is not None
        allowed = _TOLERANCE * np.abs(expected[0]).max() if found.dtype.kind == "f" else 0
        if not np.allclose(found, expected[0], rtol=0, atol=allowed):
            return f"{layer.type} layer in {found.dtype}".encode()
    return _PASSED


def _layers(rng: np.random.Generator) -> Iterator[Layer]:
    """Windows with padding, tiles with ragged edges, byte products, and a reduction in two stages."""
    image, pads, steps = TensorInfo((2, 5, 6, 8)), ((1, 1), (1, 1)), Quantization(1 / 64)
    yield _layer(Convolution2dDescriptor(padding=pads), image, _noise(rng, (12, 3, 3, 8)))
    yield _layer(DepthwiseConvolution2dDescriptor(padding=pads), image, _noise(rng, (1, 3, 3, 8)))
    filters = Network().add_constant(_noise(rng, (12, 3, 3, 8), "int8"), Quantization(1 / 1024))
    yield _layer(Convolution2dDescriptor(padding=pads), TensorInfo(image.shape, "int8", steps), filters)
    yield _layer(BatchMatMulDescriptor(), TensorInfo((2, 5, 8)), TensorInfo((2, 8, 7)))
    yield _layer(SoftmaxDescriptor(), TensorInfo((3, 77)))


def _layer(descriptor: Descriptor, *operands: TensorInfo | Tensor | Array) -> Layer:
    network = Network()
    network.add(descriptor, *(network.add_input(x) if isinstance(x, TensorInfo) else x for x in operands))
    return network.layers[0]


def _noise(rng: np.random.Generator, shape: Shape, dtype: str = "float32") -> Array:
    values = rng.integers(-127, 128, shape) if dtype == "int8" else rng.uniform(-1, 1, shape)
    return values.astype(dtype)


def _run(backend: KernelBackend, cl: ClContext, layers: list[Layer], inputs: dict[Tensor, Array]) -> list[Array]:
    """Each layer's output, computed as a model's would be, but never tuned."""
    lowered, outputs = [backend.lowered(layer) for layer in layers], [layer.outputs[0] for layer in layers]
    part = Part(dict(enumerate(lowered)), dict.fromkeys([*inputs, *outputs], (0, len(layers))), inputs, outputs)
    untuned = dataclasses.replace(cl, tuner=Tuner(None, False, 0, cl.device.identity))
    factory = ClWorkloadFactory(backend, untuned, part, LoadContext(State(), _no_subnetworks))
    try:
        run = factory.chain([factory.create_workload(layer) for layer in lowered])
        for tensor, array in inputs.items():
            factory.handle(tensor).write(array)
        run()
        return [factory.handle(tensor).read() for tensor in outputs]
    finally:
        factory.close()


def _no_subnetworks(network: Network) -> NoReturn:
    raise AssertionError("none of the checked layers has a subnetwork")
