"""Each capability that a backend lists is shown to hold."""

import tracemalloc

import numpy as np
import pytest
from harness import assert_same

import armnnpy
from armnnpy import ElementwiseBinaryDescriptor, Network, TensorInfo
from armnnpy.backends.registry import backend_ids

X = np.arange(6, dtype="float32").reshape(2, 3)
BYTES = X.astype("uint8")


def adding(x, constant):
    network = Network()
    steps = armnnpy.Quantization(1.0) if x.dtype == "uint8" else None
    given = network.add_input(TensorInfo(x.shape, x.dtype, steps))
    network.add_output(network.add(ElementwiseBinaryDescriptor("add"), given, network.add_constant(constant, steps)))
    return network


def peak_allocation(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def computed_weights(backend):
    network = Network()
    x, weights = (network.add_input(TensorInfo(X.shape)) for _ in range(2))
    network.add_output(network.add(armnnpy.FullyConnectedDescriptor(), x, weights))
    assert_same(armnnpy.load(network, backend).run(X, X), [X @ X.T])


def constant_inputs(backend):
    assert_same(armnnpy.load(adding(BYTES, BYTES), backend).run(BYTES), [2 * BYTES])


def float16(backend):
    network, x = Network(), np.arange(32, dtype="float16").reshape(1, 2, 2, 8)
    network.add_output(network.add(armnnpy.MeanDescriptor((1, 2)), network.add_input(TensorInfo(x.shape, x.dtype))))
    assert_same(armnnpy.load(network, backend).run(x), [x.mean(axis=(1, 2))])


def asynchronous(backend):
    with armnnpy.load(adding(BYTES, BYTES), backend) as model, model.stream() as other:
        futures = [runner.run_async(step * BYTES) for step, runner in enumerate([model, other] * 3)]
    for step, future in enumerate(futures):
        assert_same(future.result(0), [(step + 1) * BYTES])


def imported_tensors(backend):
    x = np.ones((512, 512), "float32")
    model, out = armnnpy.load(adding(x, np.float32(2)), backend), np.zeros_like(x)
    assert peak_allocation(lambda: model.run(x, out=[out])) < x.nbytes / 8 < peak_allocation(lambda: model.run(x))
    assert (out == 3).all()
    # Copying through the backend's own memory would allocate nothing either, but would need room for both.
    assert arena_bytes(model) < x.nbytes


def arena_bytes(model):
    [factory] = model._first._factories.values()
    return factory.program.layout.arena_bytes


def softmaxes(network, tensor, count):
    for axis in range(count):  # alternating axes cannot be fused
        tensor = network.add(armnnpy.SoftmaxDescriptor(axis=axis % 2), tensor)
    return tensor


def packing(backend):
    """Two large tensors, then four small ones that are alive together, fit in little more than the large two."""
    network, large = Network(), TensorInfo((256, 256))
    x = softmaxes(network, network.add_input(large), 6)
    narrow = network.add(armnnpy.FullyConnectedDescriptor(), x, np.ones((64, 256), "float32"))
    parts = [network.add(armnnpy.SoftmaxDescriptor(beta=beta, axis=0), narrow) for beta in (1.0, 2.0, 3.0, 4.0)]
    network.add_output(network.add(armnnpy.AddNDescriptor(), *parts))
    assert arena_bytes(armnnpy.load(network, backend, threads=1, passes=False)) < 2.3 * large.nbytes


PROOFS = {
    "NonConstWeights": computed_weights,
    "ConstantTensorsAsInputs": constant_inputs,
    "HasFp16": float16,
    "AsyncExecution": asynchronous,
    "PreImportIOTensors": imported_tensors,
    "SingleAxisPacking": packing,
    "MultiAxisPacking": packing,
}


@pytest.mark.parametrize("backend", backend_ids())
def test_every_listed_capability_holds(backend, require):
    require(backend)
    listed = [name for name, has in armnnpy.backend_info(backend).capabilities.items() if has]
    assert listed
    for proof in dict.fromkeys(PROOFS[name] for name in listed):
        proof(backend)
