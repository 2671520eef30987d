"""Variables stay on the device, and whoever else looks still sees their values."""

import numpy as np
import pytest

import armnnpy
from armnnpy import ElementwiseBinaryDescriptor, Network, TensorInfo
from armnnpy.backends.cl import ClBackend
from armnnpy.backends.cl.runtime.variables import DeviceVariables
from armnnpy.backends.contract import Support
from armnnpy.layers import AssignVariableDescriptor, ReadVariableDescriptor
from armnnpy.network import Signature, Variable

ADD, X = ElementwiseBinaryDescriptor("add"), np.float32([1, 2, 3])


def adder(variable):
    network = Network()
    total = network.add(ADD, network.add(ReadVariableDescriptor(variable)), network.add_input(TensorInfo((3,)), "x"))
    network.add(AssignVariableDescriptor(variable), total)
    network.add_output(total, "total")
    return network


@pytest.fixture
def variable():
    return Variable("total", TensorInfo((3,)))


@pytest.fixture
def copies(monkeypatch):
    """The direction of each copy of a variable."""
    found, copy = [], DeviceVariables._copy

    def record(self, values, *, to_device):
        values = list(values)
        found.extend("up" if to_device else "down" for _ in values)
        copy(self, values, to_device=to_device)

    monkeypatch.setattr(DeviceVariables, "_copy", record)
    return found


def multiples(model, runs):
    return [(model.run(X)[0] / X).tolist() for _ in range(runs)]


def test_a_variable_moves_only_at_first_and_after_a_reset(variable, copies):
    model = armnnpy.load(adder(variable), ["GpuAcc"])
    assert multiples(model, 3) == [[1] * 3, [2] * 3, [3] * 3] and copies == ["up"]
    assert multiples(model.stream(), 1) == [[1] * 3] and multiples(model, 1) == [[4] * 3]
    model.reset()
    assert multiples(model, 2) == [[1] * 3, [2] * 3] and copies == ["up"] * 3


def test_signatures_share_it_on_the_device(variable, copies):
    network = adder(variable)
    own = {"first": network, "second": adder(variable)}
    network.signatures = {name: Signature(each, {"x": 0}, {"total": 0}) for name, each in own.items()}
    model = armnnpy.load(network, ["GpuAcc"])
    assert [model.signatures[name](x=X)["total"][0] for name in ("first", "second", "first")] == [1, 2, 3]
    assert copies == ["up"]


def test_whoever_takes_the_array_may_read_and_write_it_from_then_on(variable):
    model = armnnpy.load(adder(variable), ["GpuAcc"])
    multiples(model, 2)
    array = model._open().stream.state[variable]
    assert np.array_equal(array, 2 * X)
    array[...] = 10 * X
    assert multiples(model, 1) == [[11] * 3] and np.array_equal(array, 11 * X)


@pytest.mark.parametrize("declined", ["ReadVariable", "AssignVariable"])
@pytest.mark.parametrize("other", ["CpuRef", "CpuAcc"])
def test_another_backend_shares_it(variable, monkeypatch, require, declined, other):
    require(other)
    ask = ClBackend.is_layer_supported
    monkeypatch.setattr(
        ClBackend,
        "is_layer_supported",
        lambda self, layer: Support("no") if layer.type == declined else ask(self, layer),
    )
    model = armnnpy.load(adder(variable), ["GpuAcc", other])
    assert {record.type for record in model.placement if record.backend == other} == {declined}
    assert multiples(model, 3) == [[1] * 3, [2] * 3, [3] * 3]


def test_what_an_initializer_stores_on_the_device_is_the_start_of_every_stream(variable):
    network, initializer = adder(variable), Network()
    initializer.add(AssignVariableDescriptor(variable), 5 * X)
    network.initializers = [initializer]
    model = armnnpy.load(network, ["GpuAcc"])
    assert multiples(model, 2) == [[6] * 3, [7] * 3] and multiples(model.stream(), 1) == [[6] * 3]
