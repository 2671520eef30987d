"""Chains of sliding kernels, in every way that they can be cut into bands and shared among threads."""

import numpy as np
import pytest
from harness import TYPES, ModelWriter

import armnnpy
from armnnpy.backends.cpu.codegen import costs
from armnnpy.backends.cpu.codegen.winograd import WinogradStage
from armnnpy.backends.cpu.passes import chains
from armnnpy.backends.cpu.targets import host_targets
from armnnpy.backends.cpu.workloads import sliding

pytestmark = pytest.mark.backend("CpuAcc")


def add_window(w, x, kind, size, stride=1, dilation=1, channels=None, same=True, activation=0):
    images, height, width, depth = w.shape(x)
    reach = np.subtract(size, 1) * dilation + 1
    same = same or bool(np.any(reach > (height, width)))
    extent = -((np.where(same, 0, reach - 1) - (height, width)) // stride)
    options = {"padding": int(not same), "strideH": stride, "strideW": stride, "fusedActivationFunction": activation}
    if kind.endswith("POOL_2D"):
        y = w.like(x, (images, *extent, depth))
        return w.op(kind, [x], y, "Pool2DOptions", filterHeight=size[0], filterWidth=size[1], **options)
    options |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
    if kind == "CONV_2D":
        y = w.tensor((images, *extent, channels), w.dtype(x))
        return w.op(kind, [x, *w.parameters(x, (channels, *size, depth))], y, "Conv2DOptions", **options)
    inputs, y = [x, *w.parameters(x, (1, *size, depth), axis=3)], w.tensor((images, *extent, depth), w.dtype(x))
    return w.op(kind, inputs, y, "DepthwiseConv2DOptions", depthMultiplier=1, **options)


def random_chain(rng, dtype):
    w, widths = ModelWriter(rng), [3, 8, 13, 16, 24, 40, 72]
    x = first = w.input((rng.integers(1, 3), *rng.integers(9, 30, 2), rng.choice(widths)), dtype)
    for _ in range(3):
        kind = rng.choice(["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D"], p=[0.5, 0.36, 0.07, 0.07])
        size = [(1, 1), (3, 3), (3, 3), (5, 5), (2, 3)][rng.integers(5)]
        stride, dilation = rng.choice([1, 1, 1, 2], 2)
        dilation = 1 if kind.endswith("POOL_2D") else dilation
        x = add_window(w, x, kind, size, stride, dilation, rng.choice(widths), rng.random() < 0.7, rng.integers(4))
        if rng.random() < 0.3:
            gate = w.tensor(w.shape(x), dtype, *{"int8": (1 / 256, -128), "uint8": (1 / 256, 0)}.get(dtype, ()))
            x = w.op("MUL", [x, w.op("LOGISTIC", [x], gate)], w.tensor(w.shape(x), dtype), "MulOptions")
        if w.shape(x) == w.shape(first):
            x = w.op("ADD", [x, first], w.tensor(w.shape(x), dtype), "AddOptions")
    return w.finish(x)


@pytest.fixture
def cases(request):
    return range(12 if request.config.getoption("--all-cases") else 2)


@pytest.fixture
def any_strategy(monkeypatch, rng):
    """Long chains, short bands and any split, whatever the cost model would choose."""

    def choose(stages, target, threads):
        channels = stages[-1].kernel.output.shape[3]
        splits = channels > costs.channel_multiple(target) and all(stage.is_channelwise for stage in stages[1:])
        return costs.Strategy(1.0, int(rng.integers(1, 7)), threads, splits and rng.random() < 0.5)

    for module in (chains, sliding):
        monkeypatch.setattr(module, "best_strategy", choose)


def options_for(target):
    return {"backend_options": {"CpuAcc": {"target": target.name}}}


@pytest.mark.parametrize("target", host_targets(), ids=str)
@pytest.mark.parametrize("dtype", TYPES)
def test_chains_agree_with_the_reference(check, rng, cases, any_strategy, dtype, target):
    for case in cases:
        check.on("CpuAcc", random_chain(rng, dtype), threads=1 + case % 3, **options_for(target))


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_winograd_agrees_with_the_reference(check, rng, cases, any_strategy, monkeypatch, dtype, size):
    chosen = []

    def forced(kernel, target):
        chosen.append(WinogradStage(kernel, target, size))
        return chosen[-1] if chosen[-1].is_exact() else WinogradStage(kernel, target, 2)

    monkeypatch.setattr(sliding.CpuConvolution2dWorkload, "stage", staticmethod(forced))
    for case in cases:
        w, target = ModelWriter(rng), host_targets()[case * 3 % len(host_targets())]
        x = w.input((1 + case % 2, *rng.integers(3, 20, 2), rng.integers(8, 50)), dtype)
        for _ in range(2):
            x = add_window(w, x, "CONV_2D", (3, 3), channels=rng.integers(8, 50), same=rng.random() < 0.7)
        check.on("CpuAcc", w.finish(x), threads=1 + case % 2, **options_for(target))
    assert chosen


@pytest.mark.parametrize(("depth", "weight"), [(8, 127), (256, 127), (64, -128)])
def test_extreme_sums_stay_exact(check, rng, depth, weight):
    """Winograd's gain would overflow on the deeper ones, which must then be multiplied directly."""
    w = ModelWriter(rng)
    x = w.input((1, 16, 16, depth), "int8", 1.0, 127)
    parameters = w.constant(np.full((64, 3, 3, depth), weight), "int8", 1.0), w.constant([0] * 64, "int32", 1.0)
    y = w.tensor((1, 16, 16, 64), "int8", 9.0 * depth * 300)
    model = w.finish(w.op("CONV_2D", [x, *parameters], y, "Conv2DOptions", strideH=1, strideW=1))
    check.on("CpuAcc", model, *([np.full(w.shape(x), value, "int8")] for value in (-128, 127)))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("target", [each for each in host_targets() if each.lanes > 4], ids=str)
def test_an_inverted_bottleneck_is_one_workload(rng, target, threads):
    """Narrower vectors are so bound by arithmetic that a chain need not pay."""
    w = ModelWriter(rng)
    x = w.input((1, 112, 112, 16))
    x = add_window(w, x, "CONV_2D", (1, 1), channels=96)
    x = add_window(w, x, "DEPTHWISE_CONV_2D", (3, 3))
    file = w.finish(add_window(w, x, "CONV_2D", (1, 1), channels=16))
    model = armnnpy.load(file, ["CpuAcc"], threads=threads, profile=True, **options_for(target))
    model.run(np.zeros((1, 112, 112, 16), "float32"))
    assert model.profiler.as_json().count("Workload_Execute") == 1
    assert len(model.placement) == 3


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_gated_activation_joins_its_convolution(check, rng, dtype):
    w = ModelWriter(rng)
    x = add_window(w, w.input((1, 9, 9, 8), dtype), "CONV_2D", (1, 1), channels=40)
    gate = w.op("LOGISTIC", [x], w.tensor(w.shape(x), dtype, *[1 / 256, -128] * (dtype == "int8")))
    model = w.finish(w.op("MUL", [x, gate], w.tensor(w.shape(x), dtype), "MulOptions"))
    check(model)
    profile = check.on("CpuAcc", model, check.random_inputs(armnnpy.load(model)), profile=True).profiler.as_json()
    assert profile.count("Workload_Execute") == 1
