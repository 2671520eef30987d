"""Every workload runs on its own: created from a factory and executed, with no call to `chain`."""

import ast
import contextlib
import inspect
import sys

import numpy as np
import pytest
from harness.compare import assert_same, random_array
from harness.quantized import one_layer, quantization, weighted_layer

import armnnpy as nn
from armnnpy.backends import LoadContext, Workload, registry
from armnnpy.backends.state import State
from armnnpy.runtime.parts import partition

ACCELERATED = ["CpuAcc", "GpuAcc", "Hexagon"]
IMAGE = (1, 5, 6, 7)


def matrix_product(rng):
    return one_layer(rng, nn.BatchMatMulDescriptor(), "float32", (2, 3, 5), (2, 5, 4))


def inverted_bottleneck(rng):
    """Its wide tensors outgrow the caches, so CpuAcc joins the layers into a chain.

    The first layer's type has no class of its own, so the chain's class runs it.
    """
    network = nn.Network()
    x = network.add_input(nn.TensorInfo((1, 160, 160, 4)))
    for descriptor, shape in [
        (nn.TransposeConvolution2dDescriptor(), (96, 1, 1, 4)),
        (nn.DepthwiseConvolution2dDescriptor(padding="same"), (1, 3, 3, 96)),
        (nn.Convolution2dDescriptor(), (4, 1, 1, 96)),
    ]:
        x = network.add(descriptor, x, random_array(rng, shape, "float32"))
    network.add_output(x)
    return network


def several_layers(rng):
    """Each workload reads what the one before it left in the backend's memory."""
    network = nn.Network()
    x = network.add_input(nn.TensorInfo(IMAGE, "int8", quantization(rng, "int8")))
    x = network.add(nn.Pooling2dDescriptor("max", (2, 2)), x)
    x = network.add(nn.MeanDescriptor((1,)), x)
    network.add_output(network.add(nn.ReduceDescriptor("min", (1,)), x))
    return network


def order_and_choice(rng):
    """A running sum, its largest values, and a branch."""
    network = nn.Network()
    sums = network.add(nn.CumulativeSumDescriptor(1), network.add_input(nn.TensorInfo((3, 20))))
    best, _ = network.add(nn.TopKDescriptor(4), sums)
    branches = [one_layer(rng, nn.SoftmaxDescriptor(beta), "float32", best.shape) for beta in (1.0, 2.0)]
    network.add_output(network.add(nn.IfDescriptor(*branches), network.add_input(nn.TensorInfo((), "bool")), best))
    return network


def dynamic_range(rng):
    network = nn.Network()
    weights = network.add_constant(rng.integers(-127, 128, (9, 20), "int8"), nn.Quantization(0.01))
    network.add_output(network.add(nn.FullyConnectedDescriptor(), network.add_input(nn.TensorInfo((3, 20))), weights))
    return network


def byte_networks(rng):
    """Networks that every backend takes."""
    convolution, depthwise = nn.Convolution2dDescriptor(padding="same"), nn.DepthwiseConvolution2dDescriptor()
    return [
        one_layer(rng, nn.ElementwiseBinaryDescriptor("add"), "int8", IMAGE, IMAGE),
        one_layer(rng, nn.SoftmaxDescriptor(), "uint8", (3, 20), output=nn.Quantization(1 / 256)),
        weighted_layer(rng, convolution, "int8", IMAGE, (9, 3, 3, 7)),
        weighted_layer(rng, depthwise, "int8", IMAGE, (1, 3, 3, 7), 3),
        weighted_layer(rng, nn.FullyConnectedDescriptor(), "int8", (3, 20), (9, 20)),
        several_layers(rng),
    ]


def table_classes(backend):
    table = registry.create_backend(backend).workloads
    assert {"Mean", "Pooling2d"} <= table.by_layer.keys()
    return {*table.by_layer.values(), *table.by_family.values()}


def run_one_by_one(rng, network, backend_id):
    """Compares two runs with CpuRef's, and returns the classes of the workloads."""
    with contextlib.ExitStack() as stack:
        reference = stack.enter_context(nn.load(network, ["CpuRef"]))
        optimized = nn.optimize(network, [backend_id], nn.Options(threads=1))
        stack.callback(optimized.planner.close)
        plan = optimized.plan
        ((backend, part),) = partition(plan).parts.items()
        factory = backend.create_factory(part, LoadContext(State(), load_subnetwork=None))
        stack.callback(factory.close)
        inputs, outputs = ([factory.handle(tensor) for tensor in each] for each in (plan.inputs, plan.outputs))
        workloads = [factory.create_workload(layer) for layer in part.layers.values()]
        for _ in range(2):
            arrays = [random_array(rng, tensor.shape, tensor.dtype) for tensor in plan.inputs]
            for handle, array in zip(inputs, arrays):
                handle.write(array)
            for workload in workloads:
                workload.execute()
            results = [handle.read() for handle in outputs]
            assert_same(results, reference.run(*arrays), who=f"{backend_id}: {workloads}")
            assert all(np.ptp(result.astype(float)) > 0 for result in results), "a constant result shows nothing"
        return {type(workload) for workload in workloads}


@pytest.mark.parametrize("backend", ["CpuRef", *ACCELERATED])
def test_each_workload_runs_on_its_own(require, rng, backend):
    require(backend)
    networks = byte_networks(rng)
    if backend != "Hexagon":
        networks.append(matrix_product(rng))
        networks.append(dynamic_range(rng))
        networks.append(one_layer(rng, nn.AttentionDescriptor(), "float32", (2, 5, 8), (2, 7, 8), (2, 7, 4)))
    if backend == "CpuAcc":
        networks.append(inverted_bottleneck(rng))
        networks.append(order_and_choice(rng))
    executed = set()
    for network in networks:
        executed |= run_one_by_one(rng, network, backend)
    if backend in ACCELERATED:
        assert executed == table_classes(backend)


def class_statement(kind):
    """The statement in its module that defines the class. One made by `type()` has none."""
    module = ast.parse(inspect.getsource(sys.modules[kind.__module__]))
    return next((each for each in module.body if isinstance(each, ast.ClassDef) and each.name == kind.__name__), None)


@pytest.mark.parametrize("backend", ACCELERATED)
def test_each_workload_class_is_written_out_and_has_methods(backend):
    listed = table_classes(backend)
    for kind in {base for each in listed for base in each.__mro__ if issubclass(base, Workload)}:
        statement = class_statement(kind)
        assert statement is not None, f"{kind.__name__} has no class statement"
        assert any(isinstance(each, ast.FunctionDef) for each in statement.body), f"{kind.__name__} does nothing"
    assert not any(map(inspect.isabstract, listed))
