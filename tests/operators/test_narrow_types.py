"""Computed tensors of bfloat16, int4, uint4 and int2."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import ModelWriter

import armnnpy

BACKENDS = ["CpuRef", "CpuAcc", "GpuAcc"]


def narrow(w, kind, size, scale=0, zero=0):
    tensor = w.tensor((size,), "int8", scale, zero)
    w.table.tensors[tensor].type = getattr(fb.TensorType, kind)
    return tensor


def there_and_back(w, kind, size, names=("CAST", "CAST"), **quantization):
    held = w.op(names[0], [w.input((size,))], narrow(w, kind, size, **quantization))
    return w.finish(w.op(names[1], [held], w.tensor((size,))))


@pytest.mark.parametrize("backend", BACKENDS)
def test_bfloat16_rounds_at_and_beside_every_tie(require, oracle, rng, backend):
    require(backend)
    upper = np.arange(1 << 16, dtype="uint32") << 16
    x = (upper[:, None] | np.array([0, 0x7FFF, 0x8000, 0x8001], "uint32")).ravel().view("float32")
    x = x[(upper & 0x7F800000 != 0).repeat(4)]  # backends may flush denormals
    model = there_and_back(ModelWriter(rng), "BFLOAT16", x.size)
    np.testing.assert_array_equal(armnnpy.load(model, [backend]).run(x)[0], oracle.run(model, [[x]])[0][0])


def test_each_bfloat16_result_is_rounded(check, rng):
    w = ModelWriter(rng)
    x = w.op("CAST", [w.input((40,))], narrow(w, "BFLOAT16", 40))
    y = w.op("MAXIMUM", [w.op("TANH", [x], narrow(w, "BFLOAT16", 40)), x], narrow(w, "BFLOAT16", 40))
    check(w.finish(w.op("CAST", [y], w.tensor((40,)))))


def test_a_bfloat16_input_and_output_are_float32_arrays(rng):
    w = ModelWriter(rng)
    w.table.inputs.append(x := narrow(w, "BFLOAT16", 2))
    model = w.finish(w.op("CAST", [x], w.tensor((2,))), w.op("NEG", [x], narrow(w, "BFLOAT16", 2)))
    wide, negated = armnnpy.load(model).run(np.array([1 + 2**-9, 1.7], "float32"))
    assert wide.tolist() == (-negated).tolist() == [1, 1.703125]


@pytest.mark.parametrize("kind", ["INT4", "UINT4"])
def test_quantizing_saturates_at_four_bits(check, rng, kind):
    x = np.arange(-41, 42, dtype="float32") / 4
    model = there_and_back(ModelWriter(rng), kind, x.size, ("QUANTIZE", "DEQUANTIZE"), scale=0.5, zero=1)
    assert len(np.unique(check(model, [x]))) == 16


@pytest.mark.parametrize(("kind", "levels"), [("INT4", 16), ("UINT4", 16), ("INT2", 4)])
def test_casting_saturates(check, rng, kind, levels):
    x = np.array([*np.arange(-20, 20, 0.75), 1e9, -np.inf, np.nan], "float32")
    assert len(np.unique(check(there_and_back(ModelWriter(rng), kind, x.size), [x]))) == levels


@pytest.mark.parametrize(("name", "source", "kind"), [("BITCAST", "int16", "BFLOAT16"), ("CAST", "int32", "INT4")])
def test_what_depends_on_the_width_is_refused(rng, name, source, kind):
    w = ModelWriter(rng)
    with pytest.raises(armnnpy.UnsupportedError, match=f"bits of {kind.lower()}"):
        armnnpy.load(w.finish(w.op(name, [w.input((4,), source, 0)], narrow(w, kind, 4))))


def test_float8_is_refused_by_name(rng):
    with pytest.raises(armnnpy.UnsupportedError, match="float8_e5m2"):
        armnnpy.load(there_and_back(ModelWriter(rng), "FLOAT8_E5M2", 4))
