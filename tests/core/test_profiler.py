import itertools
import json
import re
import threading
from html.parser import HTMLParser
from importlib.resources import files

import jsonschema
import numpy as np
import pytest

import armnnpy
from armnnpy import FullyConnectedDescriptor, MeanDescriptor, Network, Profile, Profiler, TensorInfo
from armnnpy.profiling import profiler as recording
from armnnpy.profiling.events import COPY

SCHEMA = json.loads(files("armnnpy.profiling").joinpath("profile.schema.json").read_text())
X = np.ones((2, 3, 4), "float32")


def profiled(backend="CpuRef", runs=3, name="mean", profile=True):
    network = Network()
    mean = network.add(MeanDescriptor(axis=(1,)), network.add_input(TensorInfo(X.shape)), name=name)
    network.add_output(network.add(FullyConnectedDescriptor(), mean, np.ones((5, 4), "float32"), name="dense"))
    model = armnnpy.load(network, backend, profile=profile)
    for _ in range(runs):
        assert model.run(X)[0].tolist() == [[4] * 5] * 2
    return model


def events(node):
    """Every event's label, number and contents, depth-first."""
    for key, value in node.items():
        if isinstance(value, dict) and value.get("type") == "Event":
            label, number = key.rsplit("_#", 1)
            yield label, int(number), value
            yield from events(value)


@pytest.mark.parametrize(("backend", "prefix"), [("CpuRef", "Ref"), ("CpuAcc", "Cpu"), ("GpuAcc", "Cl")])
def test_the_json_has_arm_nns_form(backend, prefix, require):
    require(backend)
    document = json.loads(profiled(backend).profiler.as_json())
    jsonschema.validate(document, SCHEMA)
    root = document["ArmNN"]
    sections = ["Graph", "optimize_measurements", "loaded_network_measurements", "inference_measurements"]
    assert [key.split("_#")[0] for key in root] == [*sections, "format_version", "about"]
    numbers = [number for _, number, _ in events(root)]
    assert numbers == list(range(1, len(numbers) + 1))

    by_label = {label: (number, event) for label, number, event in events(root)}
    number, execute = by_label[f"mean_{prefix}MeanWorkload_Execute"]
    assert by_label[f"mean_{prefix}MeanWorkload_configure"][1]["GUID"] == execute["GUID"]
    assert execute["backend"] == backend
    length, start, stop = (execute[f"Wall clock time{part}_#{number}"]["raw"] for part in ("", " (Start)", " (Stop)"))
    assert len(length) == 3
    np.testing.assert_allclose(np.subtract(stop, start), length, atol=0.01)
    timers = [key for key in execute if re.fullmatch(rf"OpenClKernelTimer/0: \w+ GWS\[.+\]_#{number}", key)]
    assert len(timers) == (backend == "GpuAcc")

    [entry] = [entry for entry in root["Graph"] if entry["GUID"] == execute["GUID"]]
    assert entry["Input 0"] == {"Shape": "[2,3,4]", "DataType": "Float32", "Num Dims": "3"}
    assert (entry["Name"], entry["Axis"], entry["KeepDims"]) == (f"{prefix}MeanWorkload_Construct", "1", "false")

    labels = [label for label, _, _ in events(by_label["inference_measurements"][1])]
    assert labels[:5] == ["PrepareInputs", "PrepareOutputs", "Execute", "Working Memory Allocation", COPY]


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_a_convolution_lists_its_weights_and_its_resolved_window(backend, require):
    require(backend)
    network, descriptor = Network(), armnnpy.Convolution2dDescriptor(stride=(2, 1), padding="same")
    x, weights = network.add_input(TensorInfo((1, 8, 8, 2))), np.ones((4, 3, 5, 2), "float32")
    network.add_output(network.add(descriptor, x, weights, np.ones(4, "float32")))
    document = json.loads(armnnpy.load(network, backend, profile=True).profiler.as_json())
    jsonschema.validate(document, SCHEMA)
    [entry] = document["ArmNN"]["Graph"]
    assert (entry["Weights 0"]["Shape"], entry["Bias 0"]["Shape"]) == ("[4,3,5,2]", "[4]")
    assert (entry["Padding(T,L,B,R)"], entry["Stride(X,Y)"]) == ("(0,2,1,2)", "(1,2)")


def test_the_schema_refuses_a_damaged_profile():
    text = profiled().profiler.as_json()
    for old, new in [('"raw"', '"values"'), ('"backend"', '"device"'), ('"format_version": 1', '"format_version": 2')]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(json.loads(text.replace(old, new)), SCHEMA)


def test_nothing_is_recorded_until_it_is_enabled():
    model = profiled(profile=False)
    with model.profiler.event("mine"):
        model.run(X)
    assert model.profiler.events() == []
    model.profiler.enabled = True
    model.run(X)
    assert len(model.profiler.report().run_times) == 1


def test_each_thread_nests_its_own_events():
    def other():
        with profiler.event("other"):
            pass

    profiler = Profiler(enabled=True)
    with profiler.event("outer"), profiler.event("inner"):
        thread = threading.Thread(target=other)
        thread.start()
        thread.join()
    tree = [(event.label, [child.label for child in event.children]) for event in profiler.events()]
    assert tree == [("outer", ["inner"]), ("other", [])]


@pytest.mark.parametrize(("limit", "value", "kept"), [("KEPT_RUNS", 5, 5), ("KEPT_EVENTS", 30, 3)])
def test_a_long_run_keeps_the_load_and_the_latest_runs(monkeypatch, limit, value, kept):
    monkeypatch.setattr(recording, limit, value)
    profiler = profiled(runs=30).profiler  # each run has 9 events
    assert len(profiler.report().run_times) == kept
    assert "RefMeanWorkload_configure" in profiler.as_json()


def measured(values, unit="us", **fields):
    return {"type": "Event", "Wall clock time_#1": {"type": "Measurement", "raw": values, "unit": unit}, **fields}


def test_the_tables_figures():
    dense = measured([2, 3, 900], layers=["dense"], backend="CpuAcc", multiply_adds=6000, bytes=1500)
    workloads = {"dense_#2": dense, "RefMeanWorkload_Execute_#3": measured([0.001] * 3, "ms")}  # the last is Arm NN's
    profile = Profile(json.dumps({"ArmNN": {"inference_measurements_#1": measured([5, 6, 950], **workloads)}}))
    layers, operators, backends, closing = profile.as_table().split("\n\n")
    assert [line.split() for line in layers.splitlines()[1:]] == [
        ["dense", "CpuAcc", "3.00", "us", "75.0%", "4.00", "0.50"],
        ["RefMeanWorkload_Execute", "1.00", "us", "25.0%"],
    ]
    assert operators.splitlines()[1].split() == ["dense", "1", "3.00", "us", "75.0%"]
    assert backends.splitlines()[1].split() == ["CpuAcc", "1", "3.00", "us", "75.0%"]
    assert closing.startswith("3 runs, median 6.00 us\nThe rows add up to 4.00 us, not to the run's 6.00 us.")


def test_the_trace_nests_runs_in_the_users_events():
    model = profiled(runs=0)
    with model.profiler.event("frame"):
        model.run(X)
    spans = {event["name"]: event for event in json.loads(model.profiler.report().as_chrome_trace())["traceEvents"]}
    nested = [spans[name] for name in ("frame", "Inference", "dense")]
    assert len({span["tid"] for span in nested}) == 1
    for outer, inner in itertools.pairwise(nested):
        assert outer["ts"] <= inner["ts"] <= inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]
    assert spans["dense"]["args"]["multiply_adds"] == 2 * 4 * 5


def test_names_stay_text_in_the_page_and_the_table():
    class Page(HTMLParser):
        def __init__(self):
            super().__init__()
            self.tags, self.text = set(), ""

        def handle_starttag(self, tag, attributes):
            self.tags.update([tag, *dict(attributes)])

        def handle_data(self, data):
            self.text += data

    name = '"><script src=x onload=y>[bold]$title\x1b[2J'
    profile, page = profiled(name=name).profiler.report(), Page()
    page.feed(profile.as_html(name))
    assert not page.tags & {"script", "src", "href", "onload"}
    for text in (page.text, profile.as_table()):
        assert name.replace("\x1b", "\\x1b") in text


@pytest.mark.parametrize("text", ["", "[]", '{"ArmNN": 3}', '{"ArmNN": {"a_#1": {"type": "Event"}}}'])
def test_other_text_is_not_a_profile(text):
    with pytest.raises(armnnpy.InvalidArgumentError, match="not a profile"):
        Profile(text)


def test_a_later_format_is_refused():
    with pytest.raises(armnnpy.InvalidArgumentError, match="Upgrade"):
        Profile('{"ArmNN": {"format_version": 2}}')
