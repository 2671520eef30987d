"""Writes the files that users keep, for test_stored.py to open with later versions.

Run it once for each release: `PYTHONPATH=CHECKOUT_OF_THE_RELEASE python tests/stored/record.py tests/stored/COMMIT`.
"""

import pickle
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import armnnpy as nn
from armnnpy.backends.cl.runtime.device import open_device
from armnnpy.backends.cl.traits import Traits

DIGITS = Path(__file__).parents[2] / "examples" / "digits.tflite"

# A kernel's variants depend on the device, so tuning always sees the same imaginary one.
TRAITS = Traits(units=2, max_group=64, local_bytes=32768, max_arguments=128, image_size=(2048, 2048))


def stateful_network():
    """A running total of a convolution's means."""
    network, rng = nn.Network(), np.random.default_rng(0)
    x = network.add_input(nn.TensorInfo((1, 6, 6, 2)), "image")
    convolution = nn.Convolution2dDescriptor(padding="same", activation=nn.Clamp(0, 6))
    features = network.add(convolution, x, rng.normal(0, 0.2, (4, 3, 3, 2)).astype("float32"))
    total = nn.Variable("total", nn.TensorInfo((1, 4)))
    mean, before = network.add(nn.MeanDescriptor((1, 2)), features), network.add(nn.ReadVariableDescriptor(total))
    after = network.add(nn.ElementwiseBinaryDescriptor("add"), before, mean)
    network.add(nn.AssignVariableDescriptor(total), after)
    network.add_output(network.add(nn.SoftmaxDescriptor(), after))
    network.add_output(network.add(nn.ReduceDescriptor("variance", (3,)), features))
    return network


def tunable_network():
    """A kernel of each family that has variants."""
    network, rng = nn.Network(), np.random.default_rng(0)

    def weights(*shape):
        return rng.normal(0, 0.2, shape).astype("float32")

    x = network.add_input(nn.TensorInfo((1, 12, 12, 8)))
    x = network.add(nn.Convolution2dDescriptor(padding="same"), x, weights(16, 3, 3, 8))
    x = network.add(nn.DepthwiseConvolution2dDescriptor(padding="same"), x, weights(1, 3, 3, 16))
    x = network.add(nn.Convolution2dDescriptor(), x, weights(16, 1, 1, 16))
    x = network.add(nn.Pooling2dDescriptor("max", (2, 2), (2, 2)), x)
    x = network.add(nn.DepthwiseConvolution2dDescriptor(padding="same"), x, weights(1, 3, 3, 16))
    x = network.add(nn.MeanDescriptor((1,)), x)
    network.add_output(network.add(nn.BatchMatMulDescriptor(), x, network.add_input(nn.TensorInfo((1, 16, 8)))))
    return network


TUNED = {
    "buffers": (tunable_network(), "buffer", False),
    "fast_images": (tunable_network(), "image", True),
    "quantized": (DIGITS, "buffer", False),
}
"""For each tuning file: the model, GpuAcc's storage, and fast_math."""


def load_tuned(name, file):
    """Tunes whatever the file lacks, and adds it to the file."""
    model, storage, fast_math = TUNED[name]
    own = {"storage": storage, "tuning_level": 1, "tuning_file": file}
    with mock.patch.multiple(open_device(None), traits=TRAITS, dots=[], create=True):
        return nn.load(model, ["GpuAcc"], fast_math=fast_math, backend_options={"GpuAcc": own})


def results(model):
    """The outputs of two runs, as one row."""
    arrays = [(np.arange(np.prod(each.shape)) % 7).reshape(each.shape).astype(each.dtype) for each in model.inputs]
    return np.concatenate([output.ravel() for _ in range(2) for output in model.run(*arrays)]).astype("float32")


def record(folder):
    folder.mkdir()
    for name, source in {"file": DIGITS, "network": stateful_network()}.items():
        model = nn.load(source, threads=1, limits=nn.Limits(layers=500))
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        np.save(folder / f"{name}.npy", results(model))
    profiled = nn.load(stateful_network(), profile=True)
    results(profiled)
    (folder / "profile.json").write_text(profiled.profiler.as_json())
    for name in TUNED:
        load_tuned(name, folder / f"tuning_{name}.json")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
