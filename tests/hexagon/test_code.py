"""What the generated code holds, and how many packets it takes. Counts are exact, so they can be tests."""

import re
import struct
from pathlib import Path

import pytest
from harness import random_array
from harness.quantized import one_layer, quantization, weighted_layer

import armnnpy
from armnnpy import (
    Convolution2dDescriptor,
    DepthwiseConvolution2dDescriptor,
    MeanDescriptor,
    Pooling2dDescriptor,
    SoftmaxDescriptor,
    tools,
)
from armnnpy.backends import registry
from armnnpy.tools.engines import available_backends

pytestmark = pytest.mark.backend("Hexagon")
HVX_FLOAT = re.compile(r"\bv\d+(:\d+)?\.(sf|hf|bf|qf16|qf32)\b")


def profiled(rng, network, **options):
    model = armnnpy.load(network, ["Hexagon"], profile=True, backend_options={"Hexagon": options})
    model.run(*(random_array(rng, binding.shape, binding.dtype) for binding in model.inputs))
    return model


def counts(model):
    """Packets, instructions and HVX instructions of a model's one workload."""
    (event,) = (event for event in model.profiler.events()[-1].children[-1].children if event.workload)
    return [measurement.value for measurement in event.measurements]


@pytest.mark.parametrize(
    ("build", "instruction"),
    [
        (lambda rng: weighted_layer(rng, Convolution2dDescriptor(), "int8", (1, 2, 2, 8), (8, 1, 1, 8)), "vrmpy"),
        (
            lambda rng: weighted_layer(rng, DepthwiseConvolution2dDescriptor(), "uint8", (1, 3, 3, 8), (1, 2, 2, 8), 3),
            "vmpy",
        ),
        (lambda rng: one_layer(rng, MeanDescriptor((2, 3)), "uint8", (1, 32, 8, 8)), "vrmpy"),
        (lambda rng: one_layer(rng, MeanDescriptor((1, 2)), "float16", (1, 8, 8, 32)), "vadd"),
        (
            lambda rng: one_layer(rng, SoftmaxDescriptor(), "uint8", (1, 30), output=armnnpy.Quantization(1 / 256)),
            "vlut32",
        ),
    ],
)
def test_code_holds_hvx_integer_instructions_and_no_float_ones(rng, tmp_path, build, instruction):
    packets, instructions, vector = counts(profiled(rng, build(rng), dump_dir=tmp_path / "kernels"))
    assert packets < instructions <= 4 * packets and 0 < vector < instructions
    (source,) = (tmp_path / "kernels").glob("*.s")
    assert f" {instruction}(" in source.read_text()
    assert not HVX_FLOAT.search(source.read_text())
    elf = source.with_suffix(".o").read_bytes()
    assert elf[:4] == b"\x7fELF" and struct.unpack_from("<H", elf, 18) == (164,)


def test_the_pattern_finds_hvx_float_instructions():
    from armnnpy.compiler.llvm import F32, I32, PTR, Function
    from armnnpy.compiler.llvm.compiler import Machine, compile_assembly

    function = Function("double", [PTR], I32)
    values = function.parameters[0].pointing_to(F32)
    values.store(values.load(32, 128) + (values + 32).load(32, 128), 128)
    v68 = Machine("hexagon-unknown-linux-musl", "hexagonv68", "+hvxv68,+hvx-length128b,+hvx-qfloat")
    assert HVX_FLOAT.search(compile_assembly([function], v68))


def test_a_kernel_finds_the_constants_that_llvm_stores_beside_it(check, rng, tmp_path):
    network = one_layer(rng, Pooling2dDescriptor("average", (6, 1), (3, 2)), "int8", (1, 11, 3, 17))
    check.on("Hexagon", network, backend_options={"Hexagon": {"dump_dir": tmp_path}})
    assert any("@PCREL" in source.read_text() for source in tmp_path.glob("*.s"))


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize(
    ("descriptor", "shape"),
    [
        (MeanDescriptor((2, 3)), (1, 1056, 16, 16)),
        (MeanDescriptor((1, 2)), (1, 16, 16, 1056)),
        (Pooling2dDescriptor("average", layout="nchw"), (1, 1056, 16, 16)),
        (Pooling2dDescriptor("average", (16, 16)), (1, 16, 16, 1056)),
    ],
)
def test_hvx_pools_in_a_sixteenth_of_the_packets(rng, dtype, descriptor, shape):
    output = quantization(rng, dtype) if isinstance(descriptor, MeanDescriptor) else None
    network = one_layer(rng, descriptor, dtype, shape, output=output)
    vector, scalar = counts(profiled(rng, network)), counts(profiled(rng, network, hvx=False))
    assert 16 * vector[0] <= scalar[0] and scalar[2] == 0


def test_a_pointwise_convolution_does_150_products_a_packet(rng):
    network = weighted_layer(rng, Convolution2dDescriptor(), "int8", (1, 14, 14, 512), (512, 1, 1, 512))
    assert 150 <= 196 * 512 * 512 / counts(profiled(rng, network))[0] <= 256


def test_reports_say_that_it_is_emulated(rng):
    model = profiled(rng, one_layer(rng, MeanDescriptor((1,)), "int8", (3, 200)))
    text, report = model.profiler.as_json(), model.profiler.report()
    assert list(report.layers[0].counts.values()) == counts(model)
    assert "Emulated packets" in report.as_table()
    assert all(f'"Emulated {name}_#' in text for name in ("packets", "instructions", "HVX instructions"))
    for statement in (text, report.as_table(), report.as_html(), armnnpy.backend_info("Hexagon").caveat):
        assert all(words in statement for words in ("mulated", "says nothing about a DSP", "not run on hardware"))


def test_it_is_used_only_when_asked_for():
    assert "Hexagon" not in (*registry.DEFAULT, *available_backends({}))


def test_bench_never_recommends_it():
    found = tools.bench(Path(__file__).parents[2] / "examples" / "digits.tflite", "Hexagon", seconds=0)
    assert "emulated" in found.timings[0].caveat and found.recommended is None


@pytest.mark.parametrize("options", [{"timeout": 0}, {"timeout": "soon"}, {"dump_dir": 3}, {"dump_dir": __file__}])
def test_bad_options(rng, options):
    with pytest.raises(armnnpy.InvalidArgumentError, match=next(iter(options))):
        profiled(rng, one_layer(rng, MeanDescriptor((1,)), "int8", (3, 200)), **options)
