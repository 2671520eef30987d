"""Quantized ONNX models become integer layers, which round ties to even on every backend."""

import numpy as np
import pytest
from harness import assert_same, random_array
from harness.onnx_files import check_onnx, expected_of, model_of

import armnnpy

BACKENDS = ["CpuRef", "CpuAcc", "GpuAcc", "Hexagon"]


def weighted_inputs(data):
    """The type that each convolution or dense layer reads."""
    layers = [layer for layer in armnnpy.parse(data).layers if layer.inputs[1:] and layer.type[:4] in "ConvDeptFull"]
    return [layer.operands[0].dtype.name for layer in layers]


def parameters(rng, dtype, shape):
    """Scales that are powers of two, so that float arithmetic is exact too and many results are ties."""
    scales, middle = 2.0 ** -rng.integers(1, 4, shape[0]), 128 * (dtype == "uint8")
    return {
        "s": np.float32(0.5),
        "t": np.float32(2),
        "z": np.array(middle - 3, dtype),
        "w": rng.integers(-4, 5, shape).astype("int8"),
        "ws": np.float32(scales),
        "wz": np.zeros(shape[0], "int8"),
        "b": rng.integers(-99, 99, shape[0]).astype("int32"),
        "bs": np.float32(scales / 2),
    }


@pytest.mark.parametrize("backend", BACKENDS)
def test_pairs_around_float_layers_fold(rng, require, backend):
    require(backend)
    graph = """(float[1, 4, 6, 6] x) => (uint8[] y) {
        q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)
        fw = DequantizeLinear<axis=0>(w, ws, wz)  fb = DequantizeLinear<axis=0>(b, bs)
        c = Conv<pads=[1, 1, 1, 1]>(a, fw, fb)  r = Relu(c)  qr = QuantizeLinear(r, t, z)
        d = DequantizeLinear(qr, t, z)  p = MaxPool<kernel_shape=[3, 3], strides=[3, 3]>(d)
        qp = QuantizeLinear(p, t, z)  e = DequantizeLinear(qp, t, z)
        f = Flatten(e)  fv = DequantizeLinear(v, small)  m = MatMul(f, fv)  y = QuantizeLinear(m, t, z) }"""
    dense = {"v": rng.integers(-2, 3, (20, 40)).astype("int8"), "small": np.float32(0.25)}
    data = model_of(graph, **parameters(rng, "uint8", (5, 4, 3, 3)), **dense)
    assert weighted_inputs(data) == ["int8", "int8"]
    check_onnx(data, [np.float32(rng.integers(-80, 80, (1, 4, 6, 6)) / 4)], backends=[backend])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(("attributes", "shape"), [("group=4", (4, 1, 2, 2)), ("strides=[2]", (6, 4, 3))])
def test_linear_operators(rng, dtype, attributes, shape):
    sizes = (2, 4, 7, 5)[: len(shape)]
    graph = f"""({dtype}{list(sizes)} x) => ({dtype}[] y, {dtype}[] sum) {{
        y = QLinearConv<{attributes}>(x, s, z, w, ws, wz, t, z, b)
        sum = com.microsoft.QLinearAdd(y, t, z, y, s, z, odd, z) }}"""
    data = model_of(graph, odd=np.float32(3.37), **parameters(rng, dtype, shape))
    assert weighted_inputs(data) == ["int8"]
    check_onnx(data, [(rng.integers(-60, 60, sizes) + 128 * (dtype == "uint8")).astype(dtype)])


def test_scales_of_any_value_give_onnx_runtimes_bits_but_for_a_rare_step(rng):
    graph = "(uint8[64, 30] x) => (uint8[] y) { y = QLinearMatMul(x, s, z, w, ws, wz, t, z) }"
    scales = dict(zip(("s", "ws", "t"), np.float32(rng.uniform(0.8, 1.2, 3) * [0.03, 0.01, 0.2])))
    data = model_of(graph, z=np.uint8(117), w=random_array(rng, (30, 20), "uint8"), wz=np.uint8(131), **scales)
    x = random_array(rng, (64, 30), "uint8")
    reference, accelerated = (armnnpy.load(data, backend).run(x) for backend in BACKENDS[:2])
    assert_same(accelerated, reference)
    assert np.abs(reference[0].astype(int) - expected_of(data, [x])[0]).sum() <= 2


@pytest.mark.parametrize("zero", [np.int8(0), np.int8(-5), np.uint8(131)])
def test_dynamic_quantization(rng, zero):
    graph = """(float[?, 4, ?, 6] x) => (int32[] y, int32[] c, float s) {
        q, s, z = DynamicQuantizeLinear(x)
        y = MatMulInteger(q, v, z, wz)  c = ConvInteger<pads=[1, 1, 1, 0]>(q, w, z, wz) }"""
    w, v = (rng.integers(0, 60, shape).astype(zero.dtype) for shape in ((3, 4, 2, 2), (6, 9)))
    runs = [[random_array(rng, shape, "float32")] for shape in ((1, 4, 5, 6), (2, 4, 3, 6))]
    check_onnx(model_of(graph, w=w, v=v, wz=zero), *runs)
