"""The audio front end, and the Hadamard rotation."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from harness import ModelWriter, assert_same, single_operator

import armnnpy

MFCC = {
    "dct_coefficient_count": 13,
    "filterbank_channel_count": 40,
    "lower_frequency_limit": 20,
    "upper_frequency_limit": 4000,
}


def custom(rng, name, inputs, output_shape=(), **options):
    w = ModelWriter(rng)
    operands = [w.input(*each) for each in inputs]
    return single_operator(w, name, operands, w.tensor(output_shape), custom=flexbuffers.Dumps(options))


def mfcc(rng, frequencies=257, **options):
    return custom(rng, "Mfcc", [((2, 3, frequencies),), ((1,), "int32")], **MFCC | options)


def rotation(rng, shape, size, signs=None):
    options = {"hadamard_size": size, "random_binary_vector": signs or [1] * min(size, 64)}
    return custom(rng, "aeq.hadamard_rotation", [(shape,)], shape, **options)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize(("samples", "window", "stride"), [(1600, 480, 160), (64, 16, 40), (9, 2, 1), (5, 8, 4)])
def test_spectrogram(check, rng, samples, window, stride, squared):
    options = {"window_size": window, "stride": stride, "magnitude_squared": squared}
    check(custom(rng, "AudioSpectrogram", [((samples, 2),)], **options))


@pytest.mark.parametrize(
    ("frequencies", "options"),
    [
        (257, {}),
        (17, {"dct_coefficient_count": 40}),  # some bands get no frequency
        (129, {"lower_frequency_limit": 0, "upper_frequency_limit": 3333.9, "filterbank_channel_count": 13}),
    ],
)
def test_mfcc_follows_the_sample_rate_of_each_run(check, rng, frequencies, options):
    power = rng.uniform(0, 50, (2, 3, frequencies)).astype("float32")
    power[0, 0] = 0
    check(mfcc(rng, frequencies, **options), *([power, np.int32([rate])] for rate in (16000, 8000, 44100)))


def test_mfcc_takes_frequencies_beyond_the_spectrogram_as_silent(rng):
    power = rng.uniform(0, 50, (2, 3, 129)).astype("float32")
    widened = np.pad(power, [(0, 0), (0, 0), (0, 128)])
    narrow = armnnpy.load(mfcc(rng, 129), ["CpuRef"]).run(power, [6000])
    assert_same(narrow, armnnpy.load(mfcc(rng, 257), ["CpuRef"]).run(widened, [12000]))


@pytest.mark.parametrize(("shape", "size"), [((3, 5), 1), ((2, 3, 12), 4), ((5, 64), 64), ((1, 3, 4096), 2048)])
def test_hadamard_rotation_runs_on_the_float_backends(check, rng, shape, size):
    model = rotation(rng, shape, size)
    check(model, resolver="BUILTIN")
    for backend in {"CpuAcc", "GpuAcc"} & set(check.backends):
        check.on(backend, model).close()


def test_hadamard_rotation_between_layers_that_fuse_with_it(check, rng):
    w = ModelWriter(rng)
    x, options = w.input((1, 3, 256)), flexbuffers.Dumps({"hadamard_size": 128})
    scaled = w.op("MUL", [x, w.constant(rng.normal(size=256), "float32")], w.like(x), "MulOptions")
    rotated = w.op("aeq.hadamard_rotation", [scaled], w.like(x), custom=options)
    model = w.finish(w.op("ADD", [rotated, x], w.like(x), "AddOptions"))
    check(model, resolver="BUILTIN")
    for backend in {"CpuAcc", "GpuAcc"} & set(check.backends):
        check.on(backend, model).close()


def test_hadamard_rotation_leaves_the_signs_out_as_litert_does(check, rng):
    check(rotation(rng, (2, 8), 8, [1, -1, -1, 1, -1, 1, 1, -1]), resolver="BUILTIN")


def test_two_hadamard_rotations_cancel_at_any_rank(check, rng):
    x = rng.normal(size=(2, 1, 3, 128)).astype("float32")
    model = rotation(rng, x.shape, 128)
    assert_same(check(model, check(model, [x], litert=False), litert=False), [x])


def test_bad_options_are_refused(rng):
    audio = [((64, 1),)]
    for model, error, message in [
        (rotation(rng, (1, 6), 6), armnnpy.LayerValidationError, "power of two"),
        (rotation(rng, (1, 6), 4), armnnpy.LayerValidationError, "multiple of 4"),
        (custom(rng, "AudioSpectrogram", audio, window_size=8), armnnpy.ParseError, "stride is missing"),
        (custom(rng, "AudioSpectrogram", audio, window_size=8, stride=0), armnnpy.LayerValidationError, "stride"),
        (custom(rng, "AudioSpectrogram", audio, window_size=2**30, stride=1), armnnpy.LimitError, "tensor_bytes"),
        (mfcc(rng, lower_frequency_limit=float("nan")), armnnpy.ParseError, "lower_frequency_limit"),
        (mfcc(rng, dct_coefficient_count=41), armnnpy.LayerValidationError, "bands"),
        (mfcc(rng, filterbank_channel_count=2**30), armnnpy.LimitError, "tensor_bytes"),
    ]:
        with pytest.raises(error, match=message):
            armnnpy.load(model, ["CpuRef"])
    with pytest.raises(armnnpy.ExecutionError, match="sample rate"):
        armnnpy.load(mfcc(rng), ["CpuRef"]).run(np.ones((2, 3, 257), "float32"), [0])
