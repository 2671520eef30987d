"""Fields of the file that change the arithmetic: operator versions, quant_spec, and options that are absent."""

import numpy as np
import pytest
import tflite
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers
from harness import ModelWriter, single_operator
from harness.writer import pack

import armnnpy
from armnnpy.parsers.tflite.operator import ENTRIES
from armnnpy.parsers.tflite.versions import newest_version

SPECS = ["int2_fp32_int4_e8m0_drq", "cint2_fp32_int4_e8m0_drq"]


def test_every_field_that_the_schema_package_cannot_see_is_accounted_for():
    """A newer LiteRT fails this until the parser reads, or refuses, what it added."""
    unseen = set()
    for name in dir(fb):
        if name.endswith("T") and hasattr(tflite, name[:-1]):
            known = {accessor.lower() for accessor in dir(getattr(tflite, name[:-1]))}
            unseen |= {f"{name[:-1]}.{field}" for field in vars(getattr(fb, name)()) if field.lower() not in known}
    read, refused = {"FullyConnectedOptions.quantSpec"}, {"Tensor.externalBuffer"}
    assert unseen == read | refused | {"Model.externalBuffers", "Model.externalBufferGroups"}


def at_version(w, version):
    tree = w.tree()
    tree.operatorCodes[0].version = version
    return pack(tree)


def test_the_newest_versions_are_those_of_litert(rng):
    for name in ENTRIES.keys() & vars(fb.BuiltinOperator).keys():
        w = ModelWriter(rng)
        w.code(name)
        w.output(w.input((1,)))
        Interpreter(model_content=at_version(w, newest_version(name)))
        with pytest.raises(ValueError, match="version"):
            Interpreter(model_content=at_version(w, newest_version(name) + 1))


def test_a_newer_version_is_refused_by_name(rng):
    w = ModelWriter(rng)
    w.output(w.op("TANH", [w.input((2,))], w.tensor((2,))))
    assert not armnnpy.load(at_version(w, 3), ["CpuRef"]).run(np.zeros(2, "float32"))[0].any()
    with pytest.raises(armnnpy.UnsupportedError, match=r"version 4 of TANH.*up to version 3"):
        armnnpy.load(at_version(w, 4))


def with_spec(rng, spec, depth=64, kind=fb.TensorType.INT2, **options):
    """FULLY_CONNECTED on [2, 5, depth] floats. Its scales are powers of two, so that its sums are exact."""
    w, count = ModelWriter(rng), 6
    weights = w.constant(rng.integers(-128, 128, (count, depth)), "int8", 2.0 ** rng.integers(-4, 0, count))
    w.table.tensors[weights].type = kind
    inputs = [w.input((2, 5, depth)), weights, w.constant(rng.normal(size=count), "float32")]
    stored = np.frombuffer(spec if isinstance(spec, bytes) else flexbuffers.Dumps(spec), "uint8")
    return single_operator(
        w, "FULLY_CONNECTED", inputs, w.tensor(()), "FullyConnectedOptions", quantSpec=stored, **options
    )


@pytest.mark.backend("CpuAcc", "GpuAcc")
@pytest.mark.parametrize(("spec", "dilation"), list(zip(SPECS, [0.0, 1.5])))
def test_quant_spec(check, rng, spec, dilation):
    options = {"keepNumDims": dilation > 0, "fusedActivationFunction": int(dilation > 0)}
    model = with_spec(rng, {"spec": spec, "act_dilation": dilation}, **options)
    noise = rng.normal(size=(2, 5, 64)) * rng.uniform(0.1, 9, (2, 5, 1))
    ties = rng.integers(-14, 15, noise.shape) / 2
    ties[..., ::32] = (7 + dilation) * rng.choice([-1, 1], (2, 5, 2))
    check(model, *([x.astype("float32")] for x in (noise, ties, noise * 0, noise * 1e33)))
    check.on("CpuAcc", model)


@pytest.mark.parametrize(
    ("spec", "changes", "problem"),
    [
        ({"spec": "int3_fp8"}, {}, "quant_spec 'int3_fp8'"),
        ({}, {}, "quant_spec None"),
        (b"\x01\x02\x03", {}, "quant_spec's bytes are not a FlexBuffers map"),
        ({"spec": SPECS[0]}, {}, "act_dilation"),
        ({"spec": SPECS[0], "act_dilation": -1.0}, {}, "act_dilation"),
        ({"spec": SPECS[0], "act_dilation": 0}, {"depth": 48}, "blocks of 32"),
        ({"spec": SPECS[0], "act_dilation": 0}, {"kind": fb.TensorType.INT4}, "int2 weights"),
    ],
)
def test_a_quant_spec_that_litert_lacks_is_refused(rng, spec, changes, problem):
    with pytest.raises(armnnpy.ArmnnError, match=problem):
        armnnpy.load(with_spec(rng, spec, **changes))


@pytest.mark.parametrize("name", ["ADD", "SUB"])
def test_int16_sums_without_options_rescale_in_the_general_way(check, rng, name):
    def result(*options, **fields):
        w = ModelWriter(rng)
        inputs = [w.input((8,), "int16", scale) for scale in (2**-10, 2**-12)]
        model = single_operator(w, name, inputs, w.tensor((8,), "int16", 2**-10), *options, **fields)
        return check(model, [np.repeat([5, -5], 4).astype("int16"), np.array([2, -2, 6, -6] * 2, "int16")])[0].tolist()

    table = f"{name.title()}Options"
    assert result() == result(table, potScaleInt16=False) != result(table)
