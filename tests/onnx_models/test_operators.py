"""Forms of operators that exporters write and the standard's tests lack: constant parameters and symbolic sizes."""

import itertools

import numpy as np
import pytest
from harness import random_array
from harness.onnx_files import check_onnx, model_of

import armnnpy


def floats(rng, *shape):
    return random_array(rng, shape, "float32")


def check_node(rng, node, shapes, opset=20, outputs="y", backends=("CpuRef", "CpuAcc"), **weights):
    """Checks nodes that make their outputs from `x`, whose sizes are all symbolic, at each shape."""
    sizes, results = ",".join("?" * len(shapes[0])), ", ".join(f"float[] {name}" for name in outputs)
    data = model_of(f"(float[{sizes}] x) => ({results}) {{ {node} }}", opset, **weights)
    return check_onnx(data, *([floats(rng, *shape)] for shape in shapes), backends=backends)


@pytest.mark.parametrize(
    ("attributes", "weights"),
    [
        ('auto_pad="SAME_LOWER", strides=[2, 1]', (6, 4, 2, 4)),
        ('auto_pad="SAME_UPPER", strides=[2, 3], group=2', (6, 2, 3, 2)),
        ("pads=[1, 0, 2, 1], dilations=[2, 1], group=4", (8, 1, 3, 2)),
        ("pads=[2, 1], strides=[2]", (6, 4, 3)),
        ("pads=[1, 0, 1, 0, 1, 1]", (6, 4, 2, 2, 2)),
    ],
)
def test_convolution(rng, attributes, weights):
    shapes = [(1, 4, 7, 6, 3)[: len(weights)], (2, 4, 8, 5, 4)[: len(weights)]]
    parameters = {"w": floats(rng, *weights), "b": floats(rng, weights[0])}
    check_node(rng, f"y = Conv<{attributes}>(x, w, b)", shapes, **parameters)


@pytest.mark.parametrize(
    ("attributes", "weights", "channels"),
    [
        ("strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1]", (4, 3, 3, 3), 3),
        ("strides=[3, 2], output_padding=[2, 1]", (4, 3, 2, 3), 3),
        ('strides=[2, 2], auto_pad="SAME_LOWER"', (4, 3, 3, 5), 3),
        ("strides=[2, 1], group=2, dilations=[1, 2], pads=[0, 1, 2, 0]", (4, 3, 3, 2), 6),
        ("strides=[4], pads=[2, 2]", (4, 3, 8), 3),
    ],
)
def test_transposed_convolution(rng, attributes, weights, channels):
    shapes = [(1, 4, 5, 4)[: len(weights)], (2, 4, 3, 6)[: len(weights)]]
    parameters = {"w": floats(rng, *weights), "b": floats(rng, channels)}
    check_node(rng, f"y = ConvTranspose<{attributes}>(x, w, b)", shapes, **parameters)


@pytest.mark.parametrize(
    "pool",
    [
        "MaxPool<kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1, pads=[1, 0, 1, 1]>",
        "AveragePool<kernel_shape=[3, 3], strides=[2, 3], ceil_mode=1, pads=[1, 1, 1, 1], count_include_pad=1>",
        'AveragePool<kernel_shape=[2, 3], strides=[1, 2], auto_pad="SAME_LOWER">',
        "MaxPool<kernel_shape=[2, 2], dilations=[2, 1], pads=[1, 0, 0, 1]>",
    ],
)
def test_pooling(rng, pool):
    check_node(rng, f"y = {pool}(x)", [(1, 3, 7, 8), (2, 3, 6, 9)])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(rng, mode):
    alignments, scales = ("asymmetric", "pytorch_half_pixel", "align_corners"), ([1, 1, 2, 2], [1, 1, 0.75, 1.5])
    for alignment, factors in itertools.product(alignments, scales):
        node = (
            f'y = Resize<mode="{mode}", coordinate_transformation_mode="{alignment}", nearest_mode="floor">(x, "", s)'
        )
        backends = ("CpuRef", "CpuAcc") if alignment == "asymmetric" else ("CpuRef",)
        check_node(rng, node, [(1, 2, 4, 6), (1, 2, 8, 2)], backends=backends, s=np.float32(factors))


@pytest.mark.parametrize(
    ("equation", "weights"),
    [("bhqd,bhkd->bhqk", (2, 3, 6, 5)), ("...d,de", (5, 2)), ("abcd,db->ca", (5, 3)), ("a...,...->...a", (3, 1, 5))],
)
def test_einsum(rng, equation, weights):
    check_node(rng, f'y = Einsum<equation="{equation}">(x, w)', [(2, 3, 4, 5)], w=floats(rng, *weights))


@pytest.mark.parametrize("lengths", ['""', "n"])
@pytest.mark.parametrize(
    ("cell", "gates"), [("RNN<", 1), ("GRU<", 3), ("GRU<linear_before_reset=1, ", 3), ("LSTM<", 4)]
)
def test_recurrent(rng, cell, gates, lengths):
    node = f'y, h = {cell}hidden_size=3, direction="bidirectional">(x, w, r, b, {lengths})'
    weights = {"w": floats(rng, 2, 3 * gates, 4), "r": floats(rng, 2, 3 * gates, 3), "b": floats(rng, 2, 6 * gates)}
    check_node(rng, node, [(5, 2, 4), (3, 2, 4)], outputs="yh", n=np.int32([3, 2]), **weights)


def test_old_opsets_have_attributes_where_new_ones_have_inputs(rng):
    nodes = """
        a = Pad<pads=[0, 0, 1, 0, 2, -1], value=0.5>(x)  b = Slice<starts=[1], ends=[-1], axes=[2]>(a)
        c = Clip<min=-1.0, max=1.5>(b)  d = Softmax(c)  e = Unsqueeze<axes=[0]>(d)
        f = Upsample<scales=[1.0, 1.0, 2.0, 3.0]>(e)  g, h = Split<axis=1, split=[1, 1]>(f)
        y = ReduceSum<axes=[0, 3], keepdims=0>(h)
    """
    check_node(rng, nodes, [(2, 3, 5), (2, 4, 6)], opset=7)


def test_a_loop_stops_by_its_condition_and_reads_outer_values(rng):
    nodes = """
        step = Abs(x)
        y, z = Loop(most, yes, x) <body = body(int64 i, bool c, float[] v) => (bool more, float[] w, float[] item) {
            w = Add(v, step)  item = Neg(w)  total = ReduceSum<keepdims=0>(w)  more = Less(total, limit) }>
    """
    weights = {"most": np.int64(50), "yes": np.True_, "limit": np.float32(40)}
    check_node(rng, nodes, [(2, 3), (4, 2)], outputs="yz", **weights)


@pytest.mark.parametrize(("start", "stride", "backend"), [(0, 1, "CpuAcc"), (2, 1, "CpuAcc"), (0, 2, "CpuRef")])
def test_a_loop_that_counts_in_its_state_is_compiled(rng, start, stride, backend):
    """As tf2onnx writes a recurrent layer. A counter that skips must not be taken for one of the rounds."""
    nodes = """
        shape = Shape(x)  n = Gather(shape, zero)  first = Less(start, n)  h0 = Gather(x, zero)
        t9, z, n9, w9, y = Loop("", first, start, h0, n, w) <
            body = body(int64 i, bool c, int64 t, float[] h, int64 n, float[] w)
                => (bool more, int64 t1, float[] h1, int64 n, float[] w, float[] item) {
            t1 = Add(t, stride)  row = Gather(x, t)  mixed = MatMul(h, w)  h1 = Add(mixed, row)  item = Tanh(h1)
            a = Cast<to=1>(t1)  b = Cast<to=1>(n)  more = Less(a, b) }>
    """
    numbers = {name: np.int64(value) for name, value in (("zero", 0), ("start", start), ("stride", stride))}
    data = model_of(f"(float[7, 1, 4] x) => (float[] y, float[] z) {{ {nodes} }}", w=floats(rng, 4, 4) / 8, **numbers)
    model = check_onnx(data, [floats(rng, 7, 1, 4)])
    assert {each.backend for each in model.placement if each.type == "While"} == {backend}


@pytest.mark.parametrize(("to", "start", "stop"), [(1, 10**8, 10**8 + 11), (6, 0, 2**32 + 3), (7, -1, 2**63 - 1)])
def test_a_loop_with_extreme_bounds_is_not_miscounted(rng, to, start, stop):
    """Float32 rounds the first pair, int32 wraps the second stop, and the third pair's difference overflows."""
    nodes = f"""
        t9, y = Loop(most, yes, start, x) <
            body = body(int64 i, bool c, int64 t, float[] h) => (bool more, int64 t1, float[] h1) {{
            t1 = Add(t, one)  h1 = Add(h, x)  a = Cast<to={to}>(t1)  b = Cast<to={to}>(stop)  more = Less(a, b) }}>
    """
    numbers = {"most": np.int64(20), "yes": np.array(True), "start": np.int64(start), "one": np.int64(1)}
    data = model_of(f"(float[2] x, int64 stop) => (float[] y) {{ {nodes} }}", **numbers)
    check_onnx(data, [floats(rng, 2), np.array(stop, "int64")])


@pytest.mark.parametrize("node", ["STFT(x, hop, window)", 'STFT<onesided=0>(x, hop, "", size)', "DFT(x, size)"])
def test_fourier_transforms(rng, node):
    weights = {"hop": np.int64(5), "size": np.int64(20), "window": floats(rng, 20)}
    model = check_node(rng, f"y = {node}", [(1, 64, 1), (2, 47, 1)], **weights)
    assert {each.backend for each in model.placement} == {"CpuAcc"}


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomNormalLike<mean=3.0, scale=2.0{}>(x)", 3, 2),
        ("RandomUniform<shape=[200, 200], low=1.0, high=7.0{}>()", 4, 3**0.5),
    ],
)
def test_random_numbers_repeat_only_with_a_seed(node, mean, deviation):
    def two_runs(seed):
        model = armnnpy.load(model_of(f"(float[?, ?] x) => (float[] y) {{ y = {node.format(seed)} }}"))
        return [model.run(np.zeros((200, 200), "float32"))[0] for _ in range(2)]

    first, second = two_runs(", seed=0.0")
    assert first.shape == (200, 200) and (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.05)
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(two_runs(", seed=0.0"), [first, second])
    assert not np.array_equal(two_runs(""), two_runs(""))


def test_assignment_through_a_boolean_mask(rng):
    """PyTorch's `x[mask] = -x[mask]`, whose rank follows only from that of the mask."""
    nodes = """
        mask = Greater(x, zero)  found = NonZero(mask)  places = Transpose<perm=[1, 0]>(found)
        picked = GatherND(x, places)  negated = Neg(picked)  y = ScatterND(x, places, negated)
    """
    check_node(rng, nodes, [(2, 3, 4), (1, 5, 2)], zero=np.float32(0))


def test_a_models_own_function_takes_attributes(rng):
    function = """<domain: "local", opset_import: ["": 20]>
        Leak <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
    graph = "(float[5] x) => (float[5] y) { h = local.Leak<slope=0.5>(x)  y = local.Leak(h) }"
    check_onnx(model_of(graph, functions=function), [floats(rng, 5)])


def test_an_output_may_be_an_input_a_constant_or_another_output(rng):
    graph = """(float[2] x) => (float[2] a, float[2] b, float[2] c, float[2] d) {
        a = Identity(x)  b = Identity(w)  c = Neg(x)  d = Identity(c) }"""
    model = check_onnx(model_of(graph, w=floats(rng, 2)), [floats(rng, 2)])
    assert [each.name for each in (*model.inputs, *model.outputs)] == list("xabcd")


def test_shape_arithmetic_and_attention_stay_on_the_accelerated_backend(rng):
    nodes = """
        s = Shape<end=2>(x)  t = Concat<axis=0>(s, heads)  r = Reshape(x, t)
        q = Transpose<perm=[0, 2, 1, 3]>(r)  k = Transpose<perm=[0, 2, 3, 1]>(r)
        p = MatMul(q, k)  a = Softmax(p)  o = MatMul(a, q)  m = Transpose<perm=[0, 2, 1, 3]>(o)  y = Reshape(m, same)
    """
    model = check_node(rng, nodes, [(2, 5, 8), (3, 7, 8)], heads=np.int64([2, 4]), same=np.int64([0, 0, -1]))
    assert {each.backend for each in model.placement} == {"CpuAcc"}
    assert "Attention" in {each.type for each in model.placement}


def test_only_the_ends_of_a_channels_first_network_are_transposed(rng):
    graph = """(float[1, 3, 8, 8] x) => (float[] y) {
        a = Conv<pads=[1, 1, 1, 1]>(x, w)  b = Add(a, bias)  c = Relu(b)  g = GlobalAveragePool(c)  d = Mul(c, g)
        p = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(d)  u = Resize(p, "", twice)  j = Concat<axis=1>(u, c)
        l, r = Split<axis=1, num_outputs=2>(j)  m = Sub(l, r)  n = InstanceNormalization(m, scale, scale)
        e = Slice(n, one, three, one)  f = Pad(e, pads)  h = Conv(f, v)  y = Softmax<axis=1>(h) }"""
    weights = {"w": floats(rng, 4, 3, 3, 3), "v": floats(rng, 5, 2, 1, 1), "bias": floats(rng, 4, 1, 1)}
    weights |= {"scale": floats(rng, 4), "twice": np.float32([1, 1, 2, 2]), "pads": np.int64([0, 0, 1, 0, 0, 0, 0, 2])}
    data = model_of(graph, one=np.int64([1]), three=np.int64([3]), **weights)
    check_onnx(data, [floats(rng, 1, 3, 8, 8)])
    types = [step.layer.type for step in armnnpy.optimize(armnnpy.parse(data), "CpuRef").plan.steps]
    assert types[:3] == ["Transpose", "Convolution2d", "Mean"]  # the bias and the ReLU have joined the convolution
    assert [index for index, name in enumerate(types) if name == "Transpose"] == [0, len(types) - 1]


@pytest.mark.parametrize(("divisor", "functions"), [(2**0.5, ["Activation"]), (1.4, [])])
def test_gelu_spelled_with_erf_is_one_layer(rng, divisor, functions):
    nodes = "a = Div(x, d)  e = Erf(a)  s = Add(e, one)  p = Mul(x, s)  y = Mul(p, half)"
    model = check_node(rng, nodes, [(3, 9)], d=np.float32(divisor), one=np.float32(1), half=np.float32(0.5))
    assert [each.type for each in model.placement if not each.type.startswith("Elementwise")] == functions


def test_attention_is_one_layer(rng):
    node = "y = Attention<is_causal=1, q_num_heads=2, kv_num_heads=2>(x, x, x)"
    model = check_node(rng, node, [(2, 5, 8), (1, 9, 8)], opset=23)
    assert "Softmax" not in {each.type for each in model.placement}


def test_suppression_of_many_boxes(rng):
    node = "i = NonMaxSuppression<center_point_box=1>(boxes, x, most, overlap, least)  y = Cast<to=1>(i)"
    limits = {"most": np.int64([70]), "overlap": np.float32([0.2]), "least": np.float32([-1.5])}
    check_node(rng, node, [(2, 3, 600)], boxes=np.abs(floats(rng, 2, 600, 4) * np.float32([5, 5, 1, 1])), **limits)
