"""What the PyArmNN facade converts and refuses, where PyArmNN 20.08's own tests show that it does."""

import json
from types import SimpleNamespace

import pytest

import armnnpy.compat.pyarmnn as ann


def test_list_fields_take_tuples_and_keep_a_copy():
    sizes = [1, 2]
    descriptor = ann.SpaceToBatchNdDescriptor(sizes, ((1, 2), [3, 4]))
    sizes.clear()
    assert (descriptor.m_BlockShape, descriptor.m_PadList) == ([1, 2], [(1, 2), (3, 4)])
    descriptor.m_BlockShape = (3, 4)
    assert descriptor.m_BlockShape == [3, 4]


@pytest.mark.parametrize("field", ["m_BlockShape", "m_Crops"])
@pytest.mark.parametrize("value", [1, 1.5, "12", {1: 2}, [1.5], [(1, 2, 3)], [(1.5, 2)]])
def test_list_fields_refuse_anything_else(field, value):
    with pytest.raises(TypeError):
        setattr(ann.BatchToSpaceNdDescriptor(), field, value)


def test_mistakes_raise_the_originals_types():
    with pytest.raises(ValueError, match="Invalid index 1"):
        ann.INetwork().AddInputLayer(0).GetOutputSlot(0)[1]
    with pytest.raises(ValueError, match="one argument"):
        ann.Tensor("info", "data")
    with pytest.raises(TypeError, match="TensorShape"):
        ann.CreateDescriptorForConcatenation([{1: 2}], 0)
    options = ann.CreationOptions()
    options.m_ProfilingOptions.m_TimelineEnabled = True
    with pytest.raises(RuntimeError, match="m_EnableProfiling"):
        ann.IRuntime(options)


def test_older_spellings_are_understood():
    assert ann.OptimizerOptions(False, False, True, True).m_ImportEnabled
    assert list(ann.TensorShape((1, 224 / 2))) == [1, 112]


def test_workloads_in_arm_nns_own_json_get_their_backends():
    event = {"type": "Event", "Wall clock time_#2": {"type": "Measurement", "raw": [1.0], "unit": "us"}}
    names = "RefMean", "NeonMean", "ClReflect", "EthosNMean", "CopyMemGeneric"
    execution = event | {f"{name}Workload_Execute_#3": event for name in names}
    text = json.dumps({"ArmNN": {"inference_measurements_#1": {"Execute_#2": execution}}})
    workloads = ann.get_profiling_data(SimpleNamespace(as_json=lambda: text)).per_workload_execution_data
    assert [each["backend"] for each in workloads.values()] == ["CpuRef", "CpuAcc", "GpuAcc", "EthosNAcc", "Unknown"]
