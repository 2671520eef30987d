"""What a profile records and explains, and asking a backend about one layer."""

import json
import re
from pathlib import Path

import pytest

import armnnpy.tools
from armnnpy import Profile


def event(time, **fields):
    return {"type": "Event", "Wall clock time_#1": {"type": "Measurement", "raw": [time], "unit": "us"}, **fields}


def profile(*rows, **about):
    """Each row is its layers, its time and its other fields."""
    workloads = {
        f"w_#{number}": event(time, layers=layers.split(), **{"backend": "CpuAcc"} | fields)
        for number, (layers, time, fields) in enumerate(rows, 2)
    }
    run = event(sum(time for _, time, _ in rows), **workloads)
    return Profile(json.dumps({"ArmNN": {"inference_measurements_#1": run, "about": about}}))


def test_a_profile_says_what_ran_on_what_and_what_bounds_it(cli):
    assert cli("run", "digits.tflite", "digit.png", "--threads", 1, "--profile", "p.json").status == 0
    found = cli("report", "p.json", "--json", "--html", "p.html").json()
    about, first = found["about"], found["layers"][0]
    assert (about["model"], about["version"], about["options"]["threads"]) == ("digits.tflite", armnnpy.__version__, 1)
    target = armnnpy.backend_info("CpuAcc").devices[0]["target"]
    assert about["backends"]["CpuAcc"]["device"]["target"] == target
    assert list(about["backends"]["CpuAcc"]["peaks"]["gflops"]) == ["int8"]
    assert first["inputs"] == [{"name": "image", "shape": [1, 28, 28, 1], "dtype": "int8"}]
    assert all(layer["bound"] in ("arithmetic", "memory") for layer in found["layers"] if layer["backend"])
    for text in (cli("report", "p.json").out, Path("p.html").read_text()):
        assert all(word in text for word in ("digits.tflite", target, "scores", "int8[1,10]", "Operator", "Bound"))


def test_the_longer_of_arithmetic_and_traffic_is_the_bound():
    peaks = {"gflops": {"int8": 100}, "gbps": {"1000000": 50, "9000000": 10}}
    found = profile(
        ("dense", 40, {"multiply_adds": 1_000_000, "arithmetic": "int8", "bytes": 500_000}),
        ("large", 400, {"multiply_adds": 1_000_000, "arithmetic": "int8", "bytes": 3_000_000}),
        ("unmeasured", 5, {"multiply_adds": 10, "arithmetic": "int16", "bytes": 10}),
        backends={"CpuAcc": {"device": {}, "options": {}, "peaks": peaks}},
    )
    bounds = [(layer.bound, layer.share_of_bound) for layer in found.layers]
    assert bounds == [("arithmetic", 0.5), ("memory", 0.75), ("", None)]
    assert "add up" not in found.as_table()


def test_totals_and_the_slowest_layers_first():
    mean, dense = {"operator": "Mean"}, {"operator": "FullyConnected", "backend": "CpuRef"}
    found = profile(("small", 1, mean), ("middle", 3, dense), ("large", 4, mean))
    assert found.totals("operator") == [("Mean", 2, 5, 0.625), ("FullyConnected", 1, 3, 0.375)]
    assert [total.name for total in found.totals("backend")] == ["CpuAcc", "CpuRef"]
    for text in (found.as_table(slowest_first=True), found.as_html(slowest_first=True).partition("<h2>Layers")[2]):
        assert text.index("large") < text.index("middle")
    assert found.as_table().index("middle") < found.as_table().index("large")


def test_profiles_that_fuse_differently_are_compared_over_the_same_layers():
    before = profile(("a b", 10, {}), ("c", 5, {}), ("d", 2, {"backend": "CpuRef"}), ("gone", 1, {}))
    after = profile(("a", 3, {}), ("b c", 4, {}), ("d", 8, {}), ("new", 6, {}))
    changes = after.compare(before)
    assert [(each.name, each.before, each.after) for each in changes] == [
        ("a + b + c", 15, 7),
        ("d", 2, 8),
        ("new", None, 6),
        ("gone", 1, None),
    ]
    assert (changes[1].backend_before, changes[1].change) == ("CpuRef", 6)


def test_report_against_names_the_settings_that_differ(cli):
    for name, fast_math in (("a.json", False), ("b.json", True)):
        model = armnnpy.load("digits.tflite", "ref", fast_math=fast_math)
        model.profiler.enabled = True
        model.run(armnnpy.tools.read_input(model, "digit.png"))
        Path(name).write_text(model.profiler.as_json())
    out = cli("report", "b.json", "--against", "a.json").out
    assert "Mean:0:3" in out
    assert re.search("Options: fast_math=False.* -> fast_math=True", out)
    assert len(cli("report", "b.json", "--against", "a.json", "--html", "p.html", "--json").json()["changes"]) == 7
    assert "Ratio" in Path("p.html").read_text()
    assert "not a profile" in cli("report", "b.json", "--against", "digits.txt").err


def test_inspect_lists_the_names_that_outputs_takes(cli):
    assert cli("inspect", "digits.tflite", "--tensors").out.splitlines()[4].split() == [
        "Mean:0:3",
        "int8[1,64]",
        "mean",
    ]


def test_backends_answers_about_one_layer(cli):
    def ask(words):
        return cli("backends", "ref", "--layer", *words.split())

    convolution = "convolution2d --input int8[1,8,8,4]@0.5,-3 --input int8[2,3,3,4]@0.1 --input none -p stride=2"
    assert ask(f"{convolution} -p activation=0,6 -p padding=valid").out == "CpuRef: supported\n"
    answer = ask("Mean --input float32[2,3] -p axis=7 --json").json()["CpuRef"]
    expected = armnnpy.is_layer_supported("ref", armnnpy.MeanDescriptor(axis=(7,)), [armnnpy.TensorInfo((2, 3))])
    assert answer == {"supported": False, "reason": expected.reason}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--layer Meen", "Did you mean 'Mean'"),
        ("--layer Mean -p axes=1", "Did you mean 'axis'"),
        ("--layer Mean --input 2x3", "A tensor is like"),
        ("--layer Reshape --input float32[2]", "Reshape needs shape"),
        ("--layer FullyConnected -p activation=relu", "one or two numbers"),
        ("--input float32[2]", "Name its type with --layer"),
    ],
)
def test_a_badly_spelled_layer_is_refused(cli, words, message):
    assert message in cli("backends", "ref", *words.split()).err
