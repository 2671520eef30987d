"""The tensor-core kernels. An NVIDIA card runs the real instructions. For Oclgrind they are spelled out here."""

import pytest
from gpu.networks import ATTENTIONS, attention, convolve, open_attention, open_convolutions
from harness import ModelWriter, random_array

from armnnpy import Convolution2dDescriptor, ElementwiseBinaryDescriptor, Network, Quantization, TensorInfo, load
from armnnpy.backends.cl.codegen.multistage import MultistageTiling
from armnnpy.backends.cl.codegen.source import kernel_file
from armnnpy.backends.cl.passes import separable as fusion
from armnnpy.backends.cl.runtime import launches
from armnnpy.backends.cl.runtime.device import open_device
from armnnpy.backends.cl.workloads.builder import Builder

# The fragments of mma.m16n8k16 and mma.m16n8k32, as the PTX manual lays them out over a warp.
EMULATION = """
INLINE SUM word_products(uint a, uint b) {
#if IS_PACKED
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return products.x + products.y + products.z + products.w;
#else
  return dot(vload_half2(0, (private const half *)&a), vload_half2(0, (private const half *)&b));
#endif
}

void emulate(local uint *words, uint id, SUM *upper, SUM *lower, uint4 a, uint2 b) {
  vstore8((uint8)(a, b, 0, 0), id, words);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint column = 0; column < 2; column++) {
    for (uint k = 0; k < 4; k++) {
      const uint8 x = vload8(id / 4 * 4 + k, words), w = vload8(id / 32 * 32 + (id % 4 * 2 + column) * 4 + k, words);
      upper[column] += word_products(x.s0, w.s4) + word_products(x.s2, w.s5);
      lower[column] += word_products(x.s1, w.s4) + word_products(x.s3, w.s5);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

float exchange(local float *values, uint id, float value, uint bits) {
  values[id] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  value = values[id ^ bits];
  barrier(CLK_LOCAL_MEM_FENCE);
  return value;
}

#define EXCHANGE(result, value, bits) result = exchange((local float *)scratch + 4 * LOCAL_VECTORS, id, value, bits)
#define MULTIPLY(upper, lower, a0, a1, a2, a3, b0, b1) \\
  emulate((local uint *)scratch + 4 * LOCAL_VECTORS, id, upper, lower, (uint4)(a0, a1, a2, a3), (uint2)(b0, b1))
"""


@pytest.fixture(autouse=True)
def tensor_cores(opencl_device, any_variant, monkeypatch):
    device, program = open_device(None), launches.single_program
    if device.traits.tensor_cores:
        return
    if "Oclgrind" not in device.name:
        pytest.skip(f"{device.name} has no tensor cores")

    def emulated(*arguments):
        text = program(*arguments).replace(kernel_file("mma"), EMULATION)
        return text.replace("scratch[LOCAL_VECTORS]", "scratch[LOCAL_VECTORS + 2 * THREADS]")

    monkeypatch.setattr(launches, "single_program", emulated)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32"])
@pytest.mark.parametrize("multiple", [1, 8], ids=["gathered", "whole pieces"])
def test_convolutions(on_gpu, pretend, monkeypatch, rng, cases, dtype, multiple):
    monkeypatch.setattr(fusion, "_pays", lambda *_: True)
    for _ in cases:
        pretend(tensor_cores=True, max_group=64, local_bytes=16384)
        w, (depth, count) = ModelWriter(rng), (int(n) for n in rng.integers(2, 6, 2) * multiple)
        y = convolve(w, w.input((1, *rng.integers(3, 7, 2), depth), dtype), count, rng.integers(1, 4, 2))
        y = convolve(w, convolve(w, y, count, (2, 2), depthwise=True), int(rng.integers(1, 35)))
        model = on_gpu(w.finish(y), fast_math=True, tolerance=5e-3, profile=True)
        assert model.profiler.as_json().count("tensor_cores GWS") == 2


@pytest.fixture
def multistage_only(monkeypatch, rng):
    """A convolution takes a random one of its multistage tilings."""

    def choose(self, kernel, found, generate):
        found = [each for each in found if isinstance(each, MultistageTiling)] or found
        return found[rng.integers(len(found))]

    monkeypatch.setattr(Builder, "choose", choose)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32"])
def test_multistage_convolutions(on_gpu, pretend, multistage_only, rng, cases, dtype):
    """The second has padding and more steps than stages, and both may have ragged edges."""
    for _ in cases:
        pretend(tensor_cores=True, sequences=False, max_group=64, local_bytes=16384)
        w, depth = ModelWriter(rng), int(rng.choice([16, 32, 48]))
        y = convolve(w, w.input((1, *rng.integers(3, 7, 2), 16), dtype), depth)
        y = convolve(w, y, int(rng.integers(1, 70)), (3, int(rng.integers(2, 4))), stride=int(rng.integers(1, 3)))
        model = on_gpu(w.finish(y), fast_math=True, tolerance=5e-3, profile=True)
        assert model.profiler.as_json().count("multistage_tensor_cores GWS") == (1 if dtype == "float32" else 2)


def test_multistage_with_a_residual_at_any_size(at_sizes, pretend, multistage_only, built, rng):
    pretend(tensor_cores=True, sequences=False, max_group=128, local_bytes=32768)
    network, steps = Network(), Quantization(0.05, 3)
    x = network.add_input(TensorInfo((1, -1, 7, 48), "int8", steps))
    weights = network.add_constant(random_array(rng, (48, 2, 1, 48), "int8"), Quantization(0.0005))
    y = network.add(Convolution2dDescriptor(1, "same"), x, weights, quantization=steps)
    network.add_output(network.add(ElementwiseBinaryDescriptor("add"), x, y, quantization=Quantization(0.1)))
    at_sizes(network, [(3,), (11,), (2,)])
    assert built[-1] == "multistage_tensor_cores"


@pytest.mark.parametrize(("side", "is_multistage"), [(2, False), (160, True)])
def test_only_large_products_are_multistage(pretend, built, monkeypatch, rng, side, is_multistage):
    pretend(tensor_cores=True, sequences=False, units=132, max_group=256, registers=168)
    monkeypatch.setattr(Builder, "choose", lambda self, kernel, found, generate: found[0])
    w = ModelWriter(rng)
    load(w.finish(convolve(w, w.input((1, side, side, 512), "int8"), 128)), ["GpuAcc"])
    assert ("multistage_tensor_cores" in built) == is_multistage


@pytest.mark.parametrize(("name", "depth", "width"), list(zip(ATTENTIONS, (8, 40, 32, 16), (24, 8, 72, 32))))
def test_attention(on_gpu, pretend, rng, cases, name, depth, width):
    for _ in cases:
        pretend(tensor_cores=True, max_group=64, local_bytes=22000)
        network, arrays = attention(rng, name, int(rng.integers(16, 20)), int(rng.integers(1, 70)), depth, width)
        model = on_gpu(network, arrays, fast_math=True, tolerance=3e-3, profile=True)
        assert "attention_tensor_cores GWS" in model.profiler.as_json()


def test_run_time_sizes(at_sizes, pretend, built, rng):
    pretend(tensor_cores=True, sequences=False, max_group=32, local_bytes=22000)
    at_sizes(open_convolutions(rng, "int8"), [(5, 4), (3, 7)])
    assert "tensor_cores" in built[-4:]
    at_sizes(open_attention(8), [(3,), (17,)], tolerance=3e-3, fast_math=True)
    assert built[-1] == "attention_tensor_cores"
