"""Animations, video and recordings, as a run for each frame or window."""

import json
import struct
import sys
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from harness import ModelWriter
from PIL import Image

import armnnpy
from armnnpy import ArmnnWarning, Network, TensorInfo, tools
from armnnpy.tools import InputOptions
from armnnpy.tools.files import sounds

GREYS = (0, 100, 200)
RATE = 1000
ONE = 1 << 16


def echo(shape, dtype="float32"):
    network = Network()
    network.add_output(network.add_input(TensorInfo(shape, dtype), "x"))
    return armnnpy.load(network, "ref")


def grey_frames():
    return [Image.new("RGB", (32, 16), (level,) * 3) for level in GREYS]


def write_clip(path, pictures):
    with tools.VideoWriter(path) as clip:
        for index, picture in enumerate(pictures):
            clip.add(picture, index / 4)


def ramp(path, count):
    soundfile.write(path, np.arange(1, count + 1) / 1024, RATE, "FLOAT")
    return path


@pytest.mark.parametrize(
    ("name", "times"), [("a.gif", [0, 0.25, 0.5]), ("a.png", [0, 0.25, 0.5]), ("a.tif", [None] * 3)]
)
def test_other_frames_get_a_warning_or_a_run_each(tmp_path, name, times):
    first, *others = grey_frames()
    first.save(tmp_path / name, save_all=True, append_images=others, duration=250)
    model = echo((1, 2, 2, 3), "uint8")
    with pytest.warns(ArmnnWarning, match="has 3 frames, and only the first is read.*--all-frames"):
        [only] = tools.run(model, tmp_path / name)
    assert only.frame is None
    found = list(tools.run(model, tmp_path / name, options=InputOptions(all_frames=True)))
    assert [(each.frame, each.time, each.outputs["x"].max()) for each in found] == list(zip(range(3), times, GREYS))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.webm", "clip.mkv"])
def test_a_video_runs_frame_by_frame(tmp_path, name):
    write_clip(tmp_path / name, grey_frames())
    model = echo((1, 2, 2, 3), "uint8")
    found = list(tools.run(model, tmp_path / name))
    assert [each.time for each in found] == [0, 0.25, 0.5]
    np.testing.assert_allclose([each.outputs["x"].mean() for each in found], GREYS, atol=4)
    with pytest.warns(ArmnnWarning, match="only the first is read"):
        assert tools.read_input(model, tmp_path / name).max() < 4


def test_a_video_that_is_stored_sideways_is_turned_upright(tmp_path):
    write_clip(tmp_path / "flat.mp4", [Image.fromarray(np.repeat([[0, 255]] * 16, 16, axis=1).astype("uint8"))])
    upright, anticlockwise = (struct.pack(">5i", *row) for row in ((ONE, 0, 0, 0, ONE), (0, -ONE, 0, ONE, 0)))
    before, _, after = (tmp_path / "flat.mp4").read_bytes().rpartition(upright)  # the track's display matrix
    (tmp_path / "turned.mp4").write_bytes(before + anticlockwise + after)
    pixels = tools.read_input(echo((1, -1, -1, 1), "uint8"), tmp_path / "turned.mp4")[0, ..., 0]
    assert pixels.shape == (32, 16)
    assert pixels[0, 0] > 200 > 50 > pixels[-1, 0]


def test_a_video_gives_json_lines_a_progress_bar_and_an_annotated_copy(cli, monkeypatch):
    digit = Image.open("digit.png").resize((141, 141))  # an odd size, which the encoder cannot take as it is
    write_clip("clip.mp4", [digit] * 3)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    status, out, err = cli("run", "digits.tflite", "clip.mp4", "--json-lines", "--video", "copy.mp4", "-o", "all.npz")
    lines = [json.loads(line) for line in out.splitlines()]
    assert [(line["time"], line["findings"][0]["index"]) for line in lines] == [(0, 4), (0.25, 4), (0.5, 4)]
    assert (status, "Running" in err) == (0, True)
    assert list(np.load("all.npz")) == ["0/scores", "1/scores", "2/scores"]
    assert [run["frame"] for run in cli("run", "digits.tflite", "clip.mp4", "--json").json()["runs"]] == [0, 1, 2]
    with av.open("copy.mp4") as copy:
        frames = list(copy.decode(video=0))
    assert [frame.time for frame in frames] == [0, 0.25, 0.5]
    assert np.asarray(frames[0].to_image())[:16, :40].max() > 150 > np.asarray(digit)[:16, :40].max()  # the caption


def test_video_failures_name_their_remedy(cli, monkeypatch):
    Path("bad.mp4").write_text("not a video")
    assert "The video bad.mp4 cannot be read" in cli("run", "digits.tflite", "bad.mp4").err
    assert "End its name in one of .mp4" in cli("run", "digits.tflite", "bad.mp4", "--video", "copy.txt").err
    assert "No video is saved" in cli("run", "digits.tflite", "digit.png", "--video", "copy.mp4").err
    assert not Path("copy.mp4").exists()
    monkeypatch.setitem(sys.modules, "av", None)
    assert "`video` extra" in cli("run", "digits.tflite", "bad.mp4").err


@pytest.mark.parametrize("block", [3, 64])
@pytest.mark.parametrize(
    ("count", "hop", "starts"),
    [(8, 4, [0, 4]), (9, 4, [0, 4, 8]), (8, 2, [0, 2, 4]), (9, 2, [0, 2, 4, 6]), (20, 9, [0, 9, 18]), (17, 9, [0, 9])],
)
def test_windows_start_a_hop_apart_until_the_recording_is_covered(tmp_path, monkeypatch, block, count, hop, starts):
    monkeypatch.setattr(sounds, "_BLOCK", block)
    options = InputOptions(sample_rate=RATE, hop=hop / RATE)
    found = list(tools.run(echo((1, 4)), ramp(tmp_path / "ramp.wav", count), options=options))
    padded = [*range(1, count + 1), 0, 0, 0]
    assert [each.time for each in found] == [start / RATE for start in starts]
    assert [(each.outputs["x"][0] * 1024).tolist() for each in found] == [padded[start:][:4] for start in starts]


def test_state_carries_between_windows_and_not_between_files(tmp_path):
    network, total = Network(), armnnpy.Variable("total", TensorInfo((2,)))
    before = network.add(armnnpy.ReadVariableDescriptor(total))
    after = network.add(armnnpy.ElementwiseBinaryDescriptor("add"), before, network.add_input(TensorInfo((2,))))
    network.add(armnnpy.AssignVariableDescriptor(total), after)
    network.add_output(after, "total")
    model, path = armnnpy.load(network), ramp(tmp_path / "ramp.wav", 6)
    found = tools.run(model, [path, path], options=InputOptions(sample_rate=RATE, all_frames=True), iterations=2)
    assert [each.outputs["total"][0] * 1024 for each in found] == [1, 4, 9] * 2
    with pytest.warns(ArmnnWarning, match="cut short.*--hop"):
        assert len(list(tools.run(model, path, options=InputOptions(sample_rate=RATE)))) == 1


def test_state_that_is_an_input_and_an_output_is_carried_on_request(cli, rng):
    writer = ModelWriter(rng)
    samples, before = writer.input((2,), name="samples"), writer.input((2,), name="before")
    after = writer.op("ADD", [samples, before], writer.tensor((2,), name="after"))
    Path("total.tflite").write_bytes(writer.finish(after, writer.op("NEG", [after], writer.like(after))))
    command = "run", "total.tflite", ramp("ramp.wav", 6), "--all-frames", "--json", "--carry"
    runs = cli(*command, "before=after").json()["runs"]
    assert [run["outputs"][0]["values"][0] * -1024 for run in runs] == [1, 4, 9]
    assert "takes INPUT=OUTPUT" in cli(*command, "before").err


def test_a_long_recording_is_resampled_without_seams_in_flat_memory(tmp_path):
    def tone(rate):
        return np.sin(2 * np.pi * 50 * np.arange(120 * rate) / rate) / 2

    soundfile.write(tmp_path / "tone.wav", tone(48_000), 48_000, "FLOAT")
    expected, options = tone(16_000).reshape(120, -1), InputOptions(sample_rate=16_000, hop=1)
    windows = tools.run(echo((16_000,)), tmp_path / "tone.wav", options=options)
    next(windows)  # it has imported the libraries, and has the filter's ringing
    tracemalloc.start()
    errors = [np.abs(each.outputs["x"] - expected[each.frame]).max() for each in windows]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(errors) == 119
    assert max(errors[:-1]) < 1e-4
    assert peak < (tmp_path / "tone.wav").stat().st_size / 10
