"""Each kernel as a GPU gets it, at small odd shapes. test_oclgrind.py runs these again with access checks."""

import numpy as np
import pytest
from gpu.networks import ATTENTIONS, attention, convolve, network_of
from harness import ModelWriter, single_operator

import armnnpy
from armnnpy import (
    ArgMinMaxDescriptor,
    AttentionDescriptor,
    BatchMatMulDescriptor,
    ElementwiseBinaryDescriptor,
    LayerNormalizationDescriptor,
    MeanDescriptor,
    Network,
    ReduceDescriptor,
    SoftmaxDescriptor,
    TensorInfo,
)
from armnnpy.backends.cl.codegen import reduce_shape
from armnnpy.backends.cl.passes import separable as fusion
from armnnpy.layers.packed import PackedFullyConnectedDescriptor

pytestmark = pytest.mark.usefixtures("any_variant")


@pytest.mark.parametrize(
    ("dtype", "multiple", "groups", "storage"),
    [
        ("float32", 1, 1, "buffer"),
        ("float32", 4, 2, "image"),
        ("int8", 16, 1, "buffer"),
        ("int8", 1, 3, "buffer"),
        ("uint8", 1, 1, "buffer"),
        ("uint8", 8, 1, "buffer"),
        ("uint8", 4, 1, "image"),
    ],
)
def test_convolution(on_gpu, pretend, rng, cases, dtype, multiple, groups, storage):
    for _ in cases:
        pretend(units=int(rng.choice([1, 8, 132])))
        w, depth = ModelWriter(rng), int(rng.integers(2, 6)) * multiple
        count = int(rng.integers(1, 10)) * (4 if storage == "image" else 3)
        x = w.input((rng.integers(1, 3), *rng.integers(3, 8, 2), depth * groups), dtype)
        y = convolve(w, x, count * groups, rng.integers(1, 4, 2), int(rng.integers(1, 3)), groups)
        on_gpu(w.finish(y), storage=storage)


@pytest.mark.parametrize(("dtype", "channels", "storage"), [("float32", 7, "buffer"), ("uint8", 12, "image")])
def test_depthwise_and_pooling(on_gpu, pretend, rng, cases, dtype, channels, storage):
    pretend()
    for case in cases:
        w, stride = ModelWriter(rng), int(rng.integers(1, 3))
        x = w.input((2, *rng.integers(5, 10, 2), channels), dtype)
        y = convolve(w, x, channels, rng.integers(1, 4, 2), stride, depthwise=True)
        name = ["MAX_POOL_2D", "AVERAGE_POOL_2D"][(case + channels) % 2]
        options = {"strideH": 1, "strideW": stride, "filterHeight": 2, "filterWidth": 3}
        on_gpu(single_operator(w, name, [y], w.like(y, ()), "Pool2DOptions", **options), storage=storage)


@pytest.mark.parametrize(
    ("dtype", "storage", "fast_math"),
    [("int8", "buffer", False), ("float32", "image", True), ("float32", "buffer", True)],
)
def test_inverted_residual(on_gpu, pretend, rng, cases, dtype, storage, fast_math):
    for _ in cases:
        pretend(units=int(rng.choice([1, 8, 132])))
        w, (narrow, wide) = ModelWriter(rng), (8 * int(n) for n in rng.integers(1, 6, 2))
        x = w.input((1, *rng.integers(3, 8, 2), narrow), dtype)
        y = convolve(w, convolve(w, convolve(w, x, wide), wide, (3, 3), depthwise=True), narrow)
        model = single_operator(w, "ADD", [x, y], w.tensor(w.shape(x), dtype), "AddOptions")
        on_gpu(model, storage=storage, fast_math=fast_math, tolerance=5e-3 if fast_math else None)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_matmul(on_gpu, pretend, rng, cases, dtype):
    pretend(units=4)
    for _ in cases:
        rows, depth, columns = (int(n) for n in rng.integers(1, 25, 3))
        flip = bool(rng.integers(2))
        right = (3, columns, depth) if flip else (3, depth, columns)
        infos = TensorInfo((2, 1, rows, depth), dtype), TensorInfo(right, dtype)
        on_gpu(network_of(BatchMatMulDescriptor(transpose_right=flip), *infos))


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention(on_gpu, pretend, rng, cases, name):
    for _ in cases:
        pretend(units=int(rng.choice([1, 132])), max_group=32)
        sizes = (int(rng.integers(1, most)) for most in (20, 90, 14, 14))
        model = on_gpu(*attention(rng, name, *sizes), profile=True, storage="image" if name == "plain" else "buffer")
        assert "attention GWS" in model.profiler.as_json()


@pytest.mark.parametrize("mask_type", ["bool", "float32"])
def test_attention_skips_hidden_keys_unless_a_row_sees_none(on_gpu, pretend, rng, mask_type):
    pretend(units=1, max_group=8, sequences=False)
    rows, keys = int(rng.integers(2, 5)), int(rng.integers(512, 520))
    query, key, value = (rng.normal(size=(1, count, 4)).astype("float32") for count in (rows, keys, keys))
    visible = abs(np.arange(keys) - rng.integers(140, 240, (rows, 1))) <= 9
    masks = [visible, visible & (np.arange(rows) != 1)[:, None]]
    mask, blind = masks if mask_type == "bool" else (np.where(each, 0, -1e30).astype(mask_type) for each in masks)
    infos = (TensorInfo(array.shape, array.dtype) for array in (query, key, value, mask))
    network = network_of(AttentionDescriptor(masked_score=-1e30), *infos)
    model = on_gpu(network, [query, key, value, mask], [query, key, value, blind])
    [clean] = model.run(query, key, value, mask)
    for array in (key, value):
        array[:, :128] = array[:, 256:] = np.nan
    assert np.array_equal(model.run(query, key, value, mask)[0], clean)


@pytest.mark.parametrize(
    ("bits", "depth", "blocks", "asymmetric", "max_group"),
    [(8, 37, 1, True, 32), (4, 70, 1, False, 1), (4, 96, 2, True, 64), (2, 128, 2, False, 16), (8, 640, 2, True, 4)],
)
def test_narrow_weights(on_gpu, pretend, rng, cases, bits, depth, blocks, asymmetric, max_group):
    for _ in cases:
        pretend(units=int(rng.choice([1, 132])), max_group=max_group)
        network, rows, columns = Network(), int(rng.integers(3, 9 if blocks == 1 else 20)), int(rng.integers(1, 40))
        values = rng.integers(0, 256, (columns, depth * bits // 8), "uint8")
        scales = rng.uniform(0.01, 0.05, (columns, blocks)).astype("float16" if blocks > 1 else "float32")
        layer, x = PackedFullyConnectedDescriptor(bits, asymmetric_inputs=asymmetric), TensorInfo((rows, depth))
        network.add_output(network.add(layer, network.add_input(x), values, scales, np.ones(columns, "float32")))
        array = rng.normal(0.3, size=x.shape).astype("float32")
        array[1], array[2, -1] = 0, np.nan
        assert "dynamic_range GWS" in on_gpu(network, [array], profile=True).profiler.as_json()


@pytest.mark.parametrize("is_norm_needed", [False, True])
def test_a_norm_and_a_gate_join_the_products_after_them(on_gpu, pretend, rng, is_norm_needed):
    pretend(units=3, max_group=32)
    network = Network()

    def project(x, columns):
        values, scales = rng.integers(0, 256, (columns, x.shape[-1]), "uint8"), np.full((columns, 1), 0.01, "float32")
        return network.add(PackedFullyConnectedDescriptor(8), x, values, scales)

    x, gamma = network.add_input(TensorInfo((2, 22))), rng.normal(size=22).astype("float32")
    norm = network.add(LayerNormalizationDescriptor(center=False), x, gamma)
    gated = network.add(ElementwiseBinaryDescriptor("mul"), project(norm, 12), project(norm, 12))
    for output in [project(gated, 5), *[norm] * is_norm_needed]:
        network.add_output(output)
    # A last bit of the norm's sum can move a whole step.
    assert ("reduce GWS" in on_gpu(network, tolerance=2e-2, profile=True).profiler.as_json()) == is_norm_needed
    gate, up, down = (step.layer for step in armnnpy.optimize(network, "GpuAcc").plan.steps[-3:])
    assert gate.outputs[0] in down.operands and gate.outputs[0] not in up.operands


@pytest.mark.parametrize(("local_bytes", "kernel"), [(32768, "attention"), (1024, "matmul")])
def test_attention_within_the_least_limits(on_gpu, pretend, rng, local_bytes, kernel):
    """OpenCL's full profile promises 32 kB of local memory, and its embedded one too little for a tile of keys."""
    pretend(max_group=1, local_bytes=local_bytes, dot=None, tensor_cores=False, exact_division=False)
    model = on_gpu(*attention(rng, "grouped", 3, 11, 6, 5), profile=True)
    assert f"{kernel} GWS" in model.profiler.as_json()


@pytest.mark.parametrize(("dtype", "channels", "storage"), [("float32", 3, "buffer"), ("int8", 8, "image")])
def test_merged_maps(on_gpu, pretend, rng, dtype, channels, storage):
    pretend(units=1)
    w = ModelWriter(rng)
    x = w.input((1, 15, 13, channels), dtype)
    pads = w.constant([[0, 0], [1, 2], [3, 0], [0, 4]], "int32")
    model = on_gpu(single_operator(w, "PAD", [x, pads], w.like(x, ()), "PadOptions"), storage=storage, profile=True)
    assert model.profiler.as_json().count("OpenClKernelTimer") == 1


REDUCTIONS = {
    "rows": (MeanDescriptor((1,)), (5, 136), "float16"),
    "a tail": (ReduceDescriptor("euclidean_norm"), (1031,), "float32"),
    "columns": (ReduceDescriptor("variance", (1,)), (3, 23, 20), "float32"),
    "short rows": (ReduceDescriptor("logsumexp", (1,)), (301, 7), "float32"),
    "short narrow rows": (MeanDescriptor((1,)), (1031, 7), "float16"),
    "scattered": (ReduceDescriptor("min", (0, 2)), (4, 3, 9, 5), "int32"),
    "chunks": (ReduceDescriptor("std", (1,)), (2, 4099), "float32"),
    "moments of three channels": (ReduceDescriptor("variance", (1,)), (2, 1100, 3), "float32"),
    "exponentials in chunks": (ReduceDescriptor("logsumexp", (0, 2)), (5, 2, 803), "float32"),
    "exponentials in columns": (ReduceDescriptor("logsumexp", (0,)), (37, 24), "float16"),
    "three channels": (ArgMinMaxDescriptor("max", 1), (2, 2048, 3), "int8"),
    "softmax": (SoftmaxDescriptor(), (3, 77), "float32"),
    "long softmax": (SoftmaxDescriptor(), (1, 4100), "float32"),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reduction(on_gpu, pretend, monkeypatch, cases, name):
    monkeypatch.setattr(reduce_shape, "_SMALLEST_CHUNKED", 4000)
    descriptor, shape, dtype = REDUCTIONS[name]
    for case in cases:
        pretend(units=1 + case % 3, max_group=128 if "narrow" in name else 64)
        on_gpu(network_of(descriptor, TensorInfo(shape, dtype)), storage="image" if name == "columns" else "buffer")


def test_the_least_device_that_opencl_allows(on_gpu, pretend, rng):
    pretend(max_group=1, local_bytes=1024, dot=None, tensor_cores=False, exact_division=False, image_size=(8, 8))
    w = ModelWriter(rng)
    y = convolve(w, w.input((1, 9, 5, 4)), 8, (3, 3))
    mean = w.op("MEAN", [y, w.constant([1, 2], "int32")], w.tensor((1, 8)), "ReducerOptions")
    on_gpu(w.finish(mean), storage="image")


def test_division_is_exact_without_the_device_s_help(on_gpu, pretend, rng):
    pretend(exact_division=False)
    w = ModelWriter(rng)
    model = single_operator(w, "QUANTIZE", [w.input((510,))], w.tensor((510,), "int8", 0.037), "QuantizeOptions")
    on_gpu(model, [(np.arange(-255, 255) * np.float32(0.037) / 2).astype("float32")])


@pytest.mark.parametrize(("dtype", "storage"), [("float32", "image"), ("uint8", "buffer")])
def test_depthwise_fused_into_pointwise(on_gpu, pretend, monkeypatch, rng, cases, dtype, storage):
    monkeypatch.setattr(fusion, "_pays", lambda *_: True)
    for _ in cases:
        pretend(units=int(rng.choice([1, 8, 132])))
        w, channels = ModelWriter(rng), 4 * int(rng.integers(1, 12))
        x = w.input((2, *rng.integers(3, 8, 2), channels), dtype)
        y = convolve(w, x, channels, rng.integers(1, 4, 2), int(rng.integers(1, 3)), depthwise=True)
        model = on_gpu(w.finish(convolve(w, y, int(rng.integers(1, 30)))), storage=storage, profile=True)
        assert "separable" in model.profiler.as_json()


@pytest.mark.parametrize("depth", [3, 8, 20])
def test_fast_math_convolutions(on_gpu, pretend, rng, cases, depth):
    """The first reads float32 and the second float16. On an NVIDIA card both use tensor cores."""
    for _ in cases:
        pretend(units=int(rng.choice([1, 8, 132])))
        w = ModelWriter(rng)
        y = convolve(w, w.input((1, *rng.integers(3, 8, 2), depth)), depth, rng.integers(1, 4, 2))
        on_gpu(w.finish(convolve(w, y, int(rng.integers(1, 40)), (2, 3))), fast_math=True, tolerance=5e-3)
