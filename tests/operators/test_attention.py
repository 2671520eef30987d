"""The Attention layer: CpuRef against its definition, and the other backends against CpuRef."""

import numpy as np
import pytest
from harness.compare import assert_same
from harness.networks import single_layer

import armnnpy
from armnnpy import AttentionDescriptor, TensorInfo
from armnnpy.backends.cpu.targets import host_targets

LOWEST = np.finfo("float32").min


def layer_on(descriptor, *arrays):
    return single_layer(descriptor, *(TensorInfo(array.shape, array.dtype) for array in arrays))


def operands(rng, descriptor, heads=(2, 2), rows=5, keys=7, depth=8, width=8):
    query, key, value = (
        rng.normal(size=shape).astype("float32")
        for shape in ((2, heads[0], rows, depth), (2, heads[1], keys, depth), (2, heads[1], keys, width))
    )
    key = key.swapaxes(2, 3).copy() if descriptor.transpose_key else key
    return [query, key, value.swapaxes(2, 3).copy() if descriptor.transpose_value else value]


def band(rows, keys, hidden, reach):
    """Each row sees a few keys up to its own place, so that whole blocks are hidden on both sides."""
    behind = np.linspace(0, keys - 1, rows).astype(int)[:, None] - np.arange(keys)
    visible = (behind >= 0) & (behind < reach)
    return visible if hidden is None else np.where(visible, 0, hidden).astype("float32")


def test_the_reference_follows_the_definition(rng):
    descriptor = AttentionDescriptor(soft_cap=2.0)
    query, key, value = arrays = operands(rng, descriptor, heads=(6, 2), rows=300, width=3)
    mask = rng.normal(size=(6, 300, 7)).astype("float32")
    [got] = armnnpy.load(layer_on(descriptor, *arrays, mask), ["CpuRef"]).run(*arrays, mask)
    for image, head in np.ndindex(2, 6):
        scores = query[image, head].astype("float64") @ key[image, head // 3].T / np.sqrt(8)
        powers = np.exp(2 * np.tanh(scores / 2) + mask[head])
        want = powers / powers.sum(1, keepdims=True) @ value[image, head // 3]
        np.testing.assert_allclose(got[image, head], want, atol=2e-6)


# The descriptor; the heads, rows, keys, depth and width; and what the mask hides with.
CASES = {
    "one of each": (AttentionDescriptor(), ((1, 1), 1, 1, 1, 1), False),
    "odd lengths": (AttentionDescriptor(0.3), ((2, 2), 131, 149, 19, 21), False),
    "causal, grouped": (AttentionDescriptor(transpose_value=True), ((6, 2), 87, 203, 8, 8), -np.inf),
    "bool mask, capped": (AttentionDescriptor(1.0, 3.0, transpose_key=True), ((2, 2), 29, 150, 8, 8), None),
    "one token": (AttentionDescriptor(transpose_value=True), ((6, 2), 1, 1100, 37, 8), -1e9),
    "two tokens": (AttentionDescriptor(1.0, 3.0, transpose_key=True), ((2, 2), 2, 1111, 8, 85), None),
}


def case(rng, name):
    descriptor, sizes, hidden = CASES[name]
    arrays, (rows, keys) = operands(rng, descriptor, *sizes), sizes[1:3]
    if hidden is not False:
        arrays.append(band(max(rows, 2), keys, hidden, keys // 3)[-rows:])
    return layer_on(descriptor, *arrays), arrays


@pytest.mark.parametrize("name", CASES)
def test_backends_agree(check, rng, name):
    check(*case(rng, name))


@pytest.mark.parametrize("name", CASES)
def test_each_vector_width_agrees(check, rng, name):
    for target in {(target.lanes, target.registers): target for target in host_targets()}.values():
        check.on("CpuAcc", *case(rng, name), threads=2, backend_options={"CpuAcc": {"target": target.name}})


def test_between_casts_from_and_to_float16(check, rng):
    arrays = [array.astype("float16") for array in operands(rng, AttentionDescriptor())]
    network = armnnpy.Network()
    inputs = [network.add_input(TensorInfo(array.shape, array.dtype)) for array in arrays]
    widened = [network.add(armnnpy.CastDescriptor("float32"), each) for each in inputs]
    network.add_output(network.add(armnnpy.CastDescriptor("float16"), network.add(AttentionDescriptor(), *widened)))
    check.on("CpuAcc", network, arrays)


@pytest.mark.parametrize("rows", [3, 20])
@pytest.mark.parametrize("shape", [(150,), (2, 1, 1, 150), (2, None, 150), (2, 1, None, 150), (None, 1)])
def test_masks_broadcast(check, rng, rows, shape):
    mask = rng.normal(size=[size or rows for size in shape]).astype("float32")
    mask[..., 16:48] = -np.inf
    mask[..., 1:16] = mask[..., 48:] = 0
    mask.reshape(-1, mask.shape[-1])[:rows, 128:] = -np.inf  # so that heads differ in what they may skip
    arrays = [*operands(rng, AttentionDescriptor(), rows=rows, keys=150), mask]
    check.on("CpuAcc", layer_on(AttentionDescriptor(), *arrays), arrays)


@pytest.mark.parametrize("rows", [3, 20])
@pytest.mark.parametrize("is_bool", [False, True])
@pytest.mark.parametrize(("hidden", "safe"), [(-np.inf, False), (-np.inf, True), (LOWEST, False)])
def test_a_wholly_masked_row(check, rng, rows, is_bool, hidden, safe):
    descriptor, mask = AttentionDescriptor(masked_score=float(hidden), safe_softmax=safe), np.zeros((rows, 150), bool)
    mask[::2, :9] = True
    arrays = operands(rng, descriptor, rows=rows, keys=150)
    arrays.append(mask if is_bool else np.where(mask, 0, hidden).astype("float32"))
    network = layer_on(descriptor, *arrays)
    [got] = check.on("CpuAcc", network, arrays).run(*arrays)
    want = arrays[2].mean(2) if hidden == LOWEST else np.full((2, 2, 8), 0 if safe else np.nan)
    np.testing.assert_allclose(got[:, :, 1], want, atol=1e-6)
    assert_same(check(network, arrays), [got])


@pytest.mark.parametrize("rows", [1, 20])
def test_hidden_blocks_are_never_read(rng, rows):
    arrays = [*operands(rng, AttentionDescriptor(), rows=rows, keys=300), np.full((rows, 300), LOWEST)]
    arrays[3][:, 130:140] = 0
    model = armnnpy.load(layer_on(AttentionDescriptor(), *arrays), ["CpuAcc"])
    want = model.run(*arrays)
    for array in arrays[1:3]:
        array[:, :, :128] = array[:, :, 144:] = np.nan
    np.testing.assert_array_equal(model.run(*arrays), want)


@pytest.mark.parametrize("rows", [2, 20])
def test_nan_and_large_scores_stay_in_their_rows(check, rng, rows):
    arrays = operands(rng, AttentionDescriptor(), rows=rows, keys=150)
    arrays[0][0, 0, 0, 0] = np.nan
    arrays[0][0, 0, 1] *= 1e6
    [got] = check.on("CpuAcc", layer_on(AttentionDescriptor(), *arrays), arrays).run(*arrays)
    assert np.isnan(got).sum() == 8


@pytest.mark.parametrize(
    ("shapes", "problem"),
    [
        ([(4, 8), (5, 7), (5, 8)], "do not fit keys"),
        ([(4, 8), (5, 8), (6, 8)], "5 keys, but 6 values"),
        ([(3, 4, 8), (2, 5, 8), (2, 5, 8)], "do not broadcast"),
        ([(4, 8), (5, 8), (5, 8), (2, 4, 5)], "mask must broadcast"),
    ],
)
def test_shapes_that_do_not_fit(shapes, problem):
    with pytest.raises(armnnpy.LayerValidationError, match=problem):
        single_layer(AttentionDescriptor(), *map(TensorInfo, shapes))
