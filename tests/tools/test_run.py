import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import ModelWriter
from PIL import Image

import armnnpy
from armnnpy import tools


def test_outputs_are_saved_as_stored_or_as_real_values(cli):
    assert cli("run", "digits.tflite", "digit.png", "-o", "stored.npz").status == 0
    assert cli("run", "digits.tflite", "digit.png", "-o", "real.npz", "--dequantize").status == 0
    assert (np.load("stored.npz")["scores"][0, 4], np.load("real.npz")["scores"][0, 4]) == (127, 255 / 256)


def test_a_bad_file_in_a_folder_does_not_lose_the_rest(cli):
    Path("my pictures").mkdir()
    for name in ("a.png", "é.png", ".hidden"):
        shutil.copy("digit.png", f"my pictures/{name}")
    Path("my pictures/b.png").write_text("not a picture")
    status, out, err = cli("run", "digits.tflite", "my pictures", "--labels", "digits.txt", "-o", "all.npz")
    assert (status, out.count("four (class 4)"), err.count("\n")) == (1, 2, 1)
    assert "b.png is damaged" in err
    assert list(np.load("all.npz")) == ["a.png/scores", "é.png/scores"]


def test_files_of_one_name_are_saved_under_their_folders(cli):
    for folder in ("set/cat", "set/dog"):
        Path(folder).mkdir(parents=True)
        shutil.copy("digit.png", f"{folder}/1.png")
    cli("run", "digits.tflite", "set", "-c", "ref", "-o", "all.npz")
    assert list(np.load("all.npz")) == ["cat/1.png/scores", "dog/1.png/scores"]


def test_files_of_another_kind_in_a_folder_are_passed_over_with_a_word(cli):
    Path("set").mkdir()
    for name in ("digit.png", "digits.txt", "digits.tflite"):
        shutil.copy(name, "set")
    status, out, err = cli("run", "digits.tflite", "set", "--top", 1)
    assert (status, out.split()[:3]) == (0, ["0.9961", "class", "4"])
    assert "Passed over 2 files of another kind in set: digits.tflite, digits.txt." in err


def test_a_signature_is_chosen_by_its_key(cli, shared):
    model = shared / "models" / "lyra_quantizer_f32.tflite"
    encode = armnnpy.load(model, "ref").signatures["encode"]
    arrays = {name: np.full(binding.shape, 2, binding.dtype) for name, binding in encode.inputs.items()}
    np.savez("in.npz", **arrays)
    assert cli("run", model, "in.npz", "-c", "ref", "--signature", "encode", "-o", "out.npz").status == 0
    np.testing.assert_equal(dict(np.load("out.npz")), encode(**arrays))
    assert "Did you mean 'encode'" in cli("run", model, "-c", "ref", "--signature", "encod").err


def test_an_embedding_is_not_printed_as_classes(cli):
    assert cli("run", "digits.tflite", "digit.png", "--tensor", "mean").out.startswith("mean int8[1,64] [")
    assert "  class 4\n" in cli("run", "digits.tflite", "digit.png", "--tensor", "logits", "--top", 1).out


def test_a_terminal_gets_a_progress_bar(cli, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    _, out, err = cli("run", "digits.tflite", "digit.png", "digit.png")
    assert "Running" in err
    assert out.count("class 4") == 2  # the results are not drawn into the bar's stream


def test_a_model_with_two_inputs_takes_two_files_or_one_archive(cli, rng):
    writer = ModelWriter(rng)
    a, b = writer.input((2,), name="a"), writer.input((2,), name="b")
    Path("sub.tflite").write_bytes(writer.finish(writer.op("SUB", [a, b], writer.like(a))))
    Path("a.txt").write_text("5 7")
    np.save("b.npy", [1, 2])
    np.savez("both.npz", b=[1, 2], a=[5, 7])
    for files in (["a.txt", "b.npy"], ["both.npz"]):
        [run] = cli("run", "sub.tflite", *files, "--json").json()["runs"]
        assert run["outputs"][0]["values"] == [4, 5]
    assert "takes 2 inputs, but got 1 file." in cli("run", "sub.tflite", "a.txt").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.tflite", "Cannot read absent.tflite"),
        ("digit.png", "not a .tflite or .onnx model"),
        ("digits.tflite absent.png", "Cannot read absent.png"),
        ("digits.tflite digit.png -c GpuAc", "Did you mean 'GpuAcc'"),
        ("digits.tflite digit.png --option CpuAcc.targt=sse2", "Did you mean 'target'"),
        ("digits.tflite digit.png --labels digits.tflite", "not Unicode text"),
        ("digits.tflite digit.png --labels few.txt", "2 labels, which fit none of the outputs"),
        ("digits.tflite digit.png -s image=big", "NAME=SIZES"),
        ("digits.tflite digit.png -o digit.png", "also uses that file"),
        ("digits.tflite digit.png --pictures digits.txt", "Name a folder"),
        ("digits.tflite digit.png --profile absent/p.json", "no folder absent"),
    ],
)
def test_a_failure_is_one_message(cli, arguments, message):
    Path("few.txt").write_text("yes\nno\n")
    status, out, err = cli("run", *arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_the_python_calls_refuse_what_is_not_a_model_or_a_path(cli):
    model = armnnpy.load("digits.tflite", "ref")
    [prediction] = tools.run(model, "digit.png", labels=np.arange(10) * 10)
    assert prediction.findings[0].label == "40"
    with pytest.raises(armnnpy.InvalidArgumentError, match=r"call model\.run"):
        tools.run(model, np.zeros((1, 28, 28, 1), "int8"))
    with pytest.raises(armnnpy.InvalidArgumentError, match=r"result of armnnpy\.load"):
        tools.read_input("digits.tflite", "digit.png")


def test_packed_labels_and_normalization(cli, shared):
    path = shared / "models" / "mobilenet_v1_075_192_uint8.tflite"
    metadata = armnnpy.load(path, "ref").metadata
    assert (len(metadata.labels), metadata.inputs[0].mean, metadata.inputs[0].std) == (1001, (127.5,), (127.5,))
    out = cli("run", path, shared / "inputs" / "grace_hopper.bmp", "-c", "ref").out
    assert "military uniform (class 653)" in out.splitlines()[0]


def test_detections_are_listed_and_drawn(cli, shared):
    model, photo = shared / "models" / "ssd_mobilenet_v1_uint8.tflite", shared / "inputs" / "grace_hopper.bmp"
    [run] = cli("run", model, photo, "-c", "ref", "--pictures", "drawn", "--json").json()["runs"]
    assert [found["label"] for found in run["findings"]] == ["person", "tie"]
    left, top, right, bottom = map(round, run["findings"][1]["box"])
    changed = np.any(np.asarray(Image.open("drawn/grace_hopper.detections.png")) != np.asarray(Image.open(photo)), 2)
    assert changed[bottom - 1, left + 1 : right - 1].all()
    assert not changed[(top + bottom) // 2, (left + right) // 2]


def test_a_detector_warns_of_a_label_count_that_cannot_fit(cli, shared):
    model, photo = shared / "models" / "ssd_mobilenet_v1_uint8.tflite", shared / "inputs" / "grace_hopper.bmp"
    err = cli("run", model, photo, "-c", "ref", "--labels", "digits.txt").err
    assert "10 labels for objects, but the detector has 90 classes" in err


def test_a_mask_has_the_pictures_size_and_holds_class_numbers(cli, rng):
    writer = ModelWriter(rng)
    x = writer.input((1, 16, 16, 3), "uint8")  # each pixel's class is its strongest colour
    Path("colours.tflite").write_bytes(writer.finish(x))
    Path("colours.txt").write_text("red\ngreen\nblue")
    picture = Image.new("RGB", (64, 32), "blue")
    picture.paste("lime", (0, 0, 16, 32))
    picture.save("flag.png")
    out = cli("run", "colours.tflite", "flag.png", "--labels", "colours.txt", "--pictures", ".").out
    assert out.splitlines() == [" 75.0%  blue (class 2)", " 25.0%  green (class 1)"]
    assert np.asarray(Image.open("flag.mask.png")).tolist() == [[1] * 16 + [2] * 48] * 32
    cli("run", "colours.tflite", "flag.png", "--pictures", ".", "--overlay")
    assert Image.open("flag.overlay.png").size == picture.size
