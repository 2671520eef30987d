"""Every way of storing weights, on every layer that has them."""

import tracemalloc

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import ModelWriter, random_array, single_operator
from harness.writer import table

import armnnpy

LAYERS = ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"]

MAY_TIE = pytest.mark.fixed_seed("an input within a rounding of a tie between two steps may go either way in LiteRT")


def layer_case(w, name, dtype, depth=None):
    """An input, the weights' shape and channel axis, and a function that finishes the model from weights and bias."""
    rng = w.rng
    depth, count, size = depth or 2 * rng.integers(1, 20), 2 * rng.integers(1, 10), rng.integers(1, 4, 2)
    options = {"fusedActivationFunction": int(rng.integers(2))}
    if name == "FULLY_CONNECTED":
        x, shape, kind = w.input((rng.integers(1, 5), depth), dtype), (count, depth), "FullyConnectedOptions"
    else:
        x, shape = w.input((rng.integers(1, 3), 5, 6, depth), dtype), (count, *size, depth)
        kind = {"CONV_2D": "Conv2DOptions", "TRANSPOSE_CONV": "TransposeConvOptions"}.get(name)
        options |= {"padding": int(rng.integers(2)) * (name != "TRANSPOSE_CONV"), "strideH": 1, "strideW": 2}
    if name == "DEPTHWISE_CONV_2D":
        shape, kind, options["depthMultiplier"] = (1, *size, depth), "DepthwiseConv2DOptions", 1

    def finish(weights, bias, output=None, **more):
        inputs = [x, weights, *([] if bias is None else [bias])]
        if name == "TRANSPOSE_CONV":
            inputs[:2] = w.constant([w.shape(x)[0], 5, 12, count], "int32"), weights, x
        return single_operator(w, name, inputs, w.tensor((), output or dtype), kind, **options, **more)

    return x, shape, 3 * (name == "DEPTHWISE_CONV_2D"), finish


def store(w, tensor, data, kind=None):
    w.buffers[w.table.tensors[tensor].buffer].data = np.frombuffer(data.tobytes(), "uint8")
    if kind:
        w.table.tensors[tensor].type = getattr(fb.TensorType, kind)


def narrow(w, weights, bits=4):
    """Keeps the top bits of int8 weights, and packs them."""
    fields = (w.stored(weights).ravel() >> (8 - bits)).view("uint8") & (2**bits - 1)
    fields = np.pad(fields, (0, -len(fields) % (8 // bits))).reshape(-1, 8 // bits)
    store(w, weights, (fields << np.arange(0, 8, bits)).sum(1).astype("uint8"), f"INT{bits}")


@pytest.mark.parametrize(
    ("name", "bias_type"),
    [(name, kind) for name in LAYERS for kind in ("int64", "int32") if (name, kind) != ("DEPTHWISE_CONV_2D", "int32")],
)
def test_16x8(check, rng, name, bias_type):
    for case in range(6):
        w = ModelWriter(rng)
        # The long sums of the first case are not sure to fit in 32 bits.
        x, shape, axis, finish = layer_case(w, name, "int16", 1200 if case == 0 else None)
        weights, bias = w.parameters(x, shape, axis, per_channel=case % 2 == 0)
        if bias_type == "int32":
            store(w, bias, w.stored(bias).astype("int32"), "INT32")
        stated = {"quantizedBiasType": fb.TensorType.INT32} if bias_type == "int32" else {}
        optional = name in ("FULLY_CONNECTED", "TRANSPOSE_CONV") and case > 3
        check(finish(weights, None if optional else bias, **stated))


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("name", LAYERS)
@MAY_TIE
def test_hybrid(check, rng, name, per_channel):
    if not per_channel and name in ("DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"):
        pytest.skip("LiteRT reads a scale for each channel")
    for case in range(6):
        w = ModelWriter(rng)
        x, shape, axis, finish = layer_case(w, name, "float32")
        options = {"asymmetricQuantizeInputs": case % 2 == 0} if name == "FULLY_CONNECTED" else {}
        model = finish(w.hybrid_weights(shape, axis, per_channel), w.parameters(x, shape, axis)[1], **options)
        noise = random_array(rng, w.shape(x), "float32")
        check(model, [noise], [np.abs(noise)], [-np.abs(noise)], [noise * 0], [noise + 1])


@MAY_TIE
def test_hybrid_fully_connected_with_a_fused_tanh(check, rng):
    w = ModelWriter(rng)
    inputs, options = [w.input((3, 8)), w.hybrid_weights((4, 8))], {"fusedActivationFunction": 4}
    check(single_operator(w, "FULLY_CONNECTED", inputs, w.tensor(()), "FullyConnectedOptions", **options))


@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
@MAY_TIE
def test_hybrid_weights_of_old_files_are_signed(check, rng, name):
    w = ModelWriter(rng)
    x, shape, axis, finish = layer_case(w, name, "float32")
    weights = w.hybrid_weights(shape, axis)
    w.table.tensors[weights].type = fb.TensorType.UINT8
    check(finish(weights, w.parameters(x, shape, axis)[1]))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize("name", LAYERS[:3])
def test_int4(check, rng, name, dtype):
    if name == "DEPTHWISE_CONV_2D" and dtype != "int8":
        pytest.skip("LiteRT has no such kernel")
    for case in range(8):
        w = ModelWriter(rng)
        x, shape, axis, finish = layer_case(w, name, dtype, [None, 64][case % 2])
        weights, bias = w.parameters(x, shape, axis)
        weights = w.hybrid_weights(shape, axis, True) if dtype == "float32" else weights
        narrow(w, weights)
        options = {"asymmetricQuantizeInputs": case % 4 < 2} if name == "FULLY_CONNECTED" else {}
        check(finish(weights, bias, **options))


def in_blocks(w, shape, size, kind="BlockwiseQuantization"):
    weights = w.hybrid_weights(shape)
    narrow(w, weights)
    scales = w.constant(w.rng.uniform(0.01, 0.05, (shape[0], shape[1] // 32)), "float16")
    details = table(kind, scales=scales, zeroPoints=-1, blockSize=size)
    code = getattr(fb.QuantizationDetails, kind)
    w.table.tensors[weights].quantization = table("QuantizationParameters", details=details, detailsType=code)
    return weights


def test_fully_connected_with_a_scale_for_each_block(check, rng):
    for blocks in (1, 2, 5):
        w = ModelWriter(rng)
        x, shape = w.input((2, 3, 32 * blocks)), (rng.integers(4, 20), 32 * blocks)
        inputs = [x, in_blocks(w, shape, 32), w.parameters(x, shape)[1]]
        model = single_operator(w, "FULLY_CONNECTED", inputs, w.tensor(()), "FullyConnectedOptions", keepNumDims=True)
        check(model, resolver="BUILTIN_WITHOUT_DEFAULT_DELEGATES")  # the reference kernels lack it


def test_packed_weights_are_never_widened(rng):
    w = ModelWriter(rng)
    weights = in_blocks(w, (2048, 1024), 32)
    rows = w.op("EMBEDDING_LOOKUP", [w.input((1,), "int32"), weights], w.tensor((1, 1024)))
    content = w.finish(w.op("FULLY_CONNECTED", [rows, weights, -1], w.tensor((1, 2048)), "FullyConnectedOptions"))
    armnnpy.parse(content)  # for its imports
    tracemalloc.start()
    network = armnnpy.parse(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(content) / 2
    assert max(tensor.info.nbytes for tensor in network.tensors()) == 2048 * 1024 // 2


def test_embeddings_with_a_scale_for_each_block(check, rng):
    w = ModelWriter(rng)
    model = single_operator(w, "EMBEDDING_LOOKUP", [w.input((4,), "int32"), in_blocks(w, (9, 64), 32)], w.tensor(()))
    check(model, [np.array([8, 0, 3, 3], "int32")])


@pytest.mark.parametrize(
    ("size", "kind", "problem"),
    [(16, "BlockwiseQuantization", "blocks of 16"), (32, "MultiAxisQuantization", "several axes")],
)
def test_blocks_that_cannot_be_read_are_refused(rng, size, kind, problem):
    w = ModelWriter(rng)
    _, shape, _, finish = layer_case(w, "FULLY_CONNECTED", "float32", 64)
    with pytest.raises(armnnpy.ArmnnError, match=problem):
        armnnpy.load(finish(in_blocks(w, shape, size, kind), None))


def test_weights_in_another_file_are_refused(rng):
    w = ModelWriter(rng)
    _, shape, _, finish = layer_case(w, "FULLY_CONNECTED", "float32")
    with pytest.raises(armnnpy.UnsupportedError, match="another file"):
        armnnpy.load(finish(w.tensor(shape, externalBuffer=1), None))


def test_int2(check, rng):
    w = ModelWriter(rng)
    x, shape, axis, finish = layer_case(w, "FULLY_CONNECTED", "int8", 24)
    weights, bias = w.parameters(x, shape, axis)
    narrow(w, weights, 2)
    check(finish(weights, bias))


def test_fully_connected_from_uint8_to_int16(check, rng):
    w = ModelWriter(rng)
    x, shape, axis, finish = layer_case(w, "FULLY_CONNECTED", "uint8")
    check(finish(*w.parameters(x, shape, axis, per_channel=False), "int16"))


@pytest.mark.parametrize("batch", [1, 4])
def test_shuffled_weights(check, rng, batch):
    w, shape = ModelWriter(rng), (4 * rng.integers(20, 90), 16 * rng.integers(2, 5))
    x = w.input((batch, shape[1]), "uint8", 1 / 128, 128)
    weights, bias = w.parameters(x, shape)
    w.table.tensors[weights].quantization.zeroPoint[:] = 128
    outputs = [w.tensor((), "int16", 2**-12), w.like(x)]
    w.op("FULLY_CONNECTED", [x, weights, bias], outputs, "FullyConnectedOptions", weightsFormat=1)
    check(w.finish(outputs[0]))


@pytest.mark.parametrize("name", LAYERS)
def test_float16_behind_dequantize(check, rng, name):
    w = ModelWriter(rng)
    x, shape, axis, finish = layer_case(w, name, "float32")
    halves = [w.constant(w.stored(tensor), "float16") for tensor in w.parameters(x, shape, axis)]
    model = finish(*(w.op("DEQUANTIZE", [half], w.tensor(w.shape(half))) for half in halves))
    check(model)
    assert len(armnnpy.load(model, "CpuRef").placement) == 1


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8", "int16"])
@pytest.mark.parametrize("name", LAYERS)
def test_weights_that_are_inputs(check, rng, name, dtype):
    w = ModelWriter(rng)
    x, shape, axis, finish = layer_case(w, name, dtype)
    parameters = w.parameters(x, shape, axis)
    values = [w.stored(tensor) for tensor in parameters]
    for tensor in parameters:
        w.table.tensors[tensor].buffer = 0
        w.table.inputs.append(tensor)
    noise = random_array(rng, w.shape(x), dtype)
    check(finish(*parameters), [noise, *values], [noise, *(np.flip(array).copy() for array in values)])


def make_sparse(w, tensor, block, compressed):
    """Zeroes about half of the blocks along the last axis, and stores the rest with these levels compressed."""
    dense = w.stored(tensor)
    blocks = dense.reshape(*dense.shape[:-1], -1, block)
    blocks = blocks * (w.rng.random((*blocks.shape[:-1], 1)) < 0.5)
    nodes, levels = [blocks], []
    for axis, size in enumerate(blocks.shape[:-1]):
        children = [[i for i in range(size) if axis not in compressed or node[i].any()] for node in nodes]
        level = {"denseSize": size}
        if axis in compressed:
            starts = np.cumsum([0, *map(len, children)])
            level = {
                "format": fb.DimensionType.SPARSE_CSR,
                "arraySegmentsType": fb.SparseIndexVector.Int32Vector,
                "arraySegments": table("Int32Vector", values=starts.tolist()),
                "arrayIndicesType": fb.SparseIndexVector.Uint8Vector,
                "arrayIndices": table("Uint8Vector", values=[i for kept in children for i in kept]),
            }
        levels.append(table("DimensionMetadata", **level))
        nodes = [node[i] for node, kept in zip(nodes, children) for i in kept]
    levels += [table("DimensionMetadata", denseSize=block)] * (block > 1)
    w.table.tensors[tensor].sparsity = table(
        "SparsityParameters",
        traversalOrder=list(range(len(levels))),
        blockMap=[dense.ndim - 1] * (block > 1),
        dimMetadata=levels,
    )
    store(w, tensor, np.array(nodes, dense.dtype))
    return blocks.reshape(dense.shape)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_densify(check, rng, dtype):
    for block, compressed in [(1, {2}), (4, {2}), (2, {0, 2}), (1, {1})]:
        w = ModelWriter(rng)
        sparse = w.constant(random_array(rng, (3, 5, 8), dtype), scale=0.5 * (dtype == "int8"))
        want = make_sparse(w, sparse, block, compressed)
        np.testing.assert_array_equal(check(single_operator(w, "DENSIFY", [sparse], w.like(sparse)))[0], want)


@pytest.mark.parametrize(("dtype", "block"), [("float32", 1), ("float32", 4), ("int8", 16), ("hybrid", 16)])
def test_sparse_fully_connected(check, rng, dtype, block):
    w = ModelWriter(rng)
    x, shape, axis, finish = layer_case(w, "FULLY_CONNECTED", "int8" if dtype == "int8" else "float32", 64)
    weights, bias = w.parameters(x, shape, axis, per_channel=False)
    weights = w.hybrid_weights(shape) if dtype == "hybrid" else weights
    make_sparse(w, weights, block, {1})
    check(finish(weights, bias))


def test_sparse_indices_out_of_range_are_refused(rng):
    w = ModelWriter(rng)
    sparse = w.constant(np.ones((4, 8), "float32"))
    make_sparse(w, sparse, 1, {1})
    w.table.tensors[sparse].sparsity.dimMetadata[1].arrayIndices.values[0] = 8
    with pytest.raises(armnnpy.ParseError, match="sparse"):
        armnnpy.parse(single_operator(w, "DENSIFY", [sparse], w.like(sparse)))
