"""Measures the most arithmetic and memory traffic that a model's backends reach on their devices."""

import dataclasses
from collections.abc import Callable

import numpy as np

from armnnpy.errors import InvalidArgumentError, UnsupportedError
from armnnpy.layers import ElementwiseUnaryDescriptor, FullyConnectedDescriptor, UnaryOperation
from armnnpy.network import Network, Tensor
from armnnpy.optimizer import optimize
from armnnpy.options import Limits, Options
from armnnpy.profiling import LayerTime
from armnnpy.profiling.roofline import Peaks
from armnnpy.runtime import Model, Runtime
from armnnpy.tensor import Quantization, TensorInfo

_DEPTH = 512
_ROWS = (512, 8192, 65536)
"""The products to try in turn, until one is long enough to time."""
_LONG_ENOUGH = 400
"""In microseconds."""
_SIZES = (2 << 20, 32 << 20)
"""The bytes to move: an amount that caches hold, and one that few do."""
_LARGE_SIZE = 256 << 20
"""Measured only for a model that has a layer beyond the other sizes."""
_LAYERS = 3
"""A probe repeats its layer, so that one of them touches only the backend's own memory."""
_RUNS = 5


def measure_peaks(model: Model) -> None:
    """Adds to the model's profile what its backends reach at best, so that reports say what bounds each layer.

    Call it after the profiled runs. For each backend that they used, it times large matrix products and copies with
    the model's own options, which takes about a second. An emulated backend is left out.
    """
    if not isinstance(model, Model) or not model.profiler.about:
        raise InvalidArgumentError("measure_peaks takes a model that was loaded with profile=True, and has run.")
    planner = model._optimized.planner
    options = dataclasses.replace(planner.options, profile=True, passes=False, limits=Limits())
    workloads = model.profiler.workloads()
    for backend in planner.backends:
        own = [info for info in workloads if info.backend == backend.id]
        if own and not backend.caveat:
            types = sorted({info.arithmetic for info in own if info.multiply_adds})
            sizes = [*_SIZES, _LARGE_SIZE] if max(info.bytes_moved for info in own) > _SIZES[-1] else list(_SIZES)
            if peaks := _peaks(backend.id, options, types, sizes):
                model.profiler.about["backends"][backend.id]["peaks"] = peaks._asdict()


def _peaks(backend: str, options: Options, types: list[str], sizes: list[int]) -> Peaks | None:
    gflops, gbps = dict[str, float](), dict[int, float]()
    for dtype in types:
        for rows in _ROWS:
            if best := _fastest(_products(dtype, rows), backend, options):
                gflops[dtype] = max(best.gflops or 0, gflops.get(dtype, 0))
            if best is None or (best.kernel_time or best.time) > _LONG_ENOUGH:
                break
    for size in sizes:
        if best := _fastest(_copies(size), backend, options):
            gbps[size] = best.gbps or 0
    return Peaks(gflops, gbps) if gbps else None


def _fastest(network: Network, backend: str, options: Options) -> LayerTime | None:
    """The best single time of any of the probe's layers. None if the backend does not run them."""
    try:
        model = Runtime().load(optimize(network, backend, options))
    except UnsupportedError:
        return None
    with model:
        x, found = np.ones(model.inputs[0].shape, model.inputs[0].dtype), []
        for _ in range(_RUNS):
            model.profiler.clear()
            model.run(x)
            found += [layer for layer in model.profiler.report().layers if layer.gbps]
    return max(found, key=lambda layer: layer.gbps or 0, default=None)


def _products(dtype: str, rows: int) -> Network:
    noise = np.random.default_rng(0).integers(-64, 64, (_DEPTH, _DEPTH))
    is_float = np.dtype(dtype).kind == "f"
    info = TensorInfo((rows, _DEPTH), dtype, None if is_float else Quantization(1.0))
    weights = (noise / 1024).astype(dtype) if is_float else noise.astype(np.int8)
    steps = None if is_float else Quantization(1 / 1024)
    return _repeated(
        info, lambda network, x: network.add(FullyConnectedDescriptor(), x, network.add_constant(weights, steps))
    )


def _copies(size: int) -> Network:
    """Layers that read half of these bytes and write the other half."""
    negate = ElementwiseUnaryDescriptor(UnaryOperation.NEG)
    return _repeated(TensorInfo((size // 8,), "float32"), lambda network, x: network.add(negate, x))


def _repeated(info: TensorInfo, add_layer: Callable[[Network, Tensor], Tensor]) -> Network:
    network = Network()
    tensor = network.add_input(info)
    for _ in range(_LAYERS):
        tensor = add_layer(network, tensor)
    network.add_output(tensor)
    return network
