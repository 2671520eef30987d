"""Trained models on real inputs whose answers are known. They are skipped where the models are absent."""

import numpy as np
import pytest
from harness import assert_same, random_array
from PIL import Image

import armnnpy

pytestmark = pytest.mark.parametrize("backend", ["CpuRef", pytest.param("CpuAcc", marks=pytest.mark.backend("CpuAcc"))])


@pytest.fixture
def load(shared, backend):
    backends = list(dict.fromkeys([backend, "CpuRef"]))
    return lambda name, **options: armnnpy.load(shared / "models" / f"{name}.tflite", backends, **options)


@pytest.fixture
def on_photograph(shared, load):
    def run(name, **options):
        model = load(name, **options)
        _, height, width, _ = model.inputs[0].shape
        pixels = np.array(Image.open(shared / "inputs" / "grace_hopper.bmp").resize((width, height)))[None]
        scaled = {"uint8": pixels, "int8": pixels - 128.0, "float32": pixels / 127.5 - 1}[model.inputs[0].dtype.name]
        return model.run(scaled.astype(model.inputs[0].dtype))

    return run


@pytest.mark.parametrize("name", ["mobilenet_v2_100_224_int8", "mobilenet_v1_075_192_uint8"])
def test_the_photograph_shows_a_uniform(on_photograph, name):
    assert on_photograph(name)[0].argmax() == 653


def test_the_first_detection_is_a_person(on_photograph):
    _, classes, scores, _ = on_photograph("ssd_mobilenet_v1_uint8")
    assert classes[0, 0] == 0
    assert scores[0, 0] > 0.5


def test_the_centre_pixel_is_a_person(on_photograph):
    assert on_photograph("deeplabv3_257_f32")[0][0, 128, 128].argmax() == 15


def test_fast_math_keeps_the_answers_of_float_models(shared, load, on_photograph):
    assert on_photograph("deeplabv3_257_f32", fast_math=True)[0][0, 128, 128].argmax() == 15
    assert load("mnist_lstm_f32", fast_math=True).run(np.load(shared / "inputs" / "digit3_f32.npy"))[0].argmax() == 3


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("person_detect_int8", {"person_int8": 1, "no_person_int8": 0}),
        ("micro_speech_int8", {"yes_features_int8": 2, "no_features_int8": 3}),
        ("mnist_lstm_f32", {"digit3_f32": 3}),
    ],
)
def test_known_classes(shared, load, name, answers):
    model = load(name)
    for file, answer in answers.items():
        assert model.run(np.load(shared / "inputs" / f"{file}.npy"))[0].argmax() == answer


def test_the_16x8_keyword_spotter_gives_its_makers_output(shared, load):
    x, golden = (np.load(shared / "inputs" / f"kws_int16_{part}.npy") for part in ("in", "golden"))
    assert_same(load("kws_ds_cnn_s_int16x8").run(x), [golden])


@pytest.mark.parametrize("name", ["wakeword_okay_nabu_int8", "dtln_lstm_int8"])
def test_a_stream_of_audio_stays_exact_and_resets(shared, load, oracle, rng, name):
    model = load(name)
    runs = [[random_array(rng, each.shape, each.dtype) for each in model.inputs] for _ in range(60)]
    expected = oracle.run((shared / "models" / f"{name}.tflite").read_bytes(), runs)
    for _ in range(2):
        for arrays, want in zip(runs, expected):
            assert_same(model.run(*arrays), want)
        model.reset()
