"""Compares CpuAcc with CpuRef on a small model: `python -m armnnpy.tools.cpu_check [TARGET [CACHE_FOLDER]]`.

CpuAcc runs this in a child process before it first trusts an operating system where it has never been tested.
"""

import sys
import time

import numpy as np

from armnnpy.api import load
from armnnpy.backends import registry
from armnnpy.errors import ArmnnError
from armnnpy.layers import Convolution2dDescriptor, DepthwiseConvolution2dDescriptor, SoftmaxDescriptor
from armnnpy.network import Network
from armnnpy.tensor import Quantization, TensorInfo

_SHAPE = 1, 32, 32, 24
"""Enough work for two threads to share."""
_RUNS = 10
_PAUSE_SECONDS = 0.005
"""Long enough for the worker to fall asleep, so that each run must wake it."""


def main(target: str | None = None, cache_dir: str | None = None) -> None:
    rng = np.random.default_rng(0)
    network, own = _network(rng), {"target": target, "check_first": False}
    arrays = rng.uniform(-1, 1, _SHAPE).astype("float32"), rng.integers(-128, 128, _SHAPE, "int8")
    floats, integers = load(network, [registry.REFERENCE]).run(*arrays)
    model = load(network, ["CpuAcc"], threads=2, cache_dir=cache_dir, backend_options={"CpuAcc": own})
    for _ in range(_RUNS):
        found_floats, found_integers = model.run(*arrays)
        if not np.allclose(found_floats, floats, rtol=0, atol=1e-4) or not np.array_equal(found_integers, integers):
            sys.exit("its answers were wrong")
        time.sleep(_PAUSE_SECONDS)


def _network(rng: np.random.Generator) -> Network:
    network, depth, pads = Network(), _SHAPE[-1], ((1, 1), (1, 1))
    x = network.add_input(TensorInfo(_SHAPE))
    for descriptor, filters in ((Convolution2dDescriptor, depth), (DepthwiseConvolution2dDescriptor, 1)):
        x = network.add(descriptor(padding=pads), x, rng.uniform(-0.2, 0.2, (filters, 3, 3, depth)).astype("float32"))
    network.add_output(network.add(SoftmaxDescriptor(), x))
    steps = network.add_input(TensorInfo(_SHAPE, "int8", Quantization(1 / 64)))
    weights = network.add_constant(rng.integers(-127, 128, (depth, 3, 3, depth), "int8"), Quantization(1 / 2048))
    network.add_output(network.add(Convolution2dDescriptor(padding=pads), steps, weights))
    return network


if __name__ == "__main__":
    try:
        main(*sys.argv[1:3])
    except ArmnnError as error:
        sys.exit(str(error))
